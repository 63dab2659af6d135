//! Which skills go with a turn, and how much of each.

use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::Mutex;

use super::catalog;
use super::pins::is_pinned;
use super::skill::Skill;
use crate::config::settings;
use crate::knowledge::assembled::{Assembled, Recipient, add_section};
use crate::knowledge::budget::Budget;
use crate::knowledge::names::name_key;
use crate::knowledge::prompt::Prompt;
use crate::knowledge::scan::Scan;
use crate::session::{Section, Session};
use crate::sys::Part;
use crate::text;

/// The list from which the model picks a skill to load may have this many bytes.
const MAX_LIST_BYTES: usize = 8000;
/// Only this many `$ARGUMENTS` in a skill are filled, so that a long prompt is not multiplied
/// without end.
const MAX_PLACEHOLDERS: usize = 32;

/// Each turn fills this as it starts, and the `skill` tool reads it.
#[derive(Default)]
struct OfferedSkills(Mutex<Vec<Arc<Skill>>>);

impl Part for OfferedSkills {
    type Scope = Session;
}

/// The skills that the running turn was put together from, and that the model may look at.
pub fn offered(session: &Session) -> Vec<Arc<Skill>> {
    session.parts.get::<OfferedSkills>().0.lock().clone()
}

/// The resolved folders of those skills, whose files the model may read unasked.
pub fn directories_in_use(session: &Session) -> Vec<PathBuf> {
    offered(session).iter().filter_map(|skill| Some(skill.dir()?.to_owned())).collect()
}

/// Adds the list of skills, and the text of those that are invoked, pinned or triggered. An agent's
/// own skills count as pinned.
pub fn add(scan: &Scan, recipient: &Recipient, prompt: &Prompt, assembled: &mut Assembled) {
    let session = scan.session;
    let mut skills = catalog::scan_for(scan);
    skills.retain(|skill| scan.may_send(recipient.may_read, &skill.path, &skill.real));
    session.parts.get::<OfferedSkills>().0.lock().clone_from(&skills);

    // What the user asks for by name is never cut.
    let mut invoked = None;
    if let Some((key, arguments)) = prompt.command()
        && let Some(skill) = skills.iter().find(|skill| skill.user_invocable && skill.key == key)
    {
        let title = format!("Skill {0}: the user ran /{0}, so follow it", skill.name);
        let body = skill.instructions().replacen("$ARGUMENTS", arguments, MAX_PLACEHOLDERS);
        add_section(&mut assembled.invoked, &title, &body);
        invoked = Some(skill.as_ref());
    }
    let automatic: Vec<&Skill> =
        skills.iter().map(Arc::as_ref).filter(|skill| !skill.manual_only).collect();
    if has_skill_tool(recipient) {
        add_section(
            &mut assembled.stable,
            "Skills",
            &list_for_model(&automatic, MAX_LIST_BYTES.min(recipient.free_bytes / 8)),
        );
    }
    let mut pinned = of_agent(session, recipient, &skills);
    let mut triggered = Vec::new();
    for skill in automatic {
        if pinned.iter().all(|other| other.key != skill.key) {
            let group = if is_pinned(session, skill) { &mut pinned } else { &mut triggered };
            group.push(skill);
        }
    }
    triggered.retain(|skill| {
        skill.applies_to(prompt) && invoked.is_none_or(|invoked| invoked.key != skill.key)
    });

    let mut budget =
        Budget::of(&session.config(), &settings::SKILL_BUDGET).within(recipient.free_bytes / 4);
    let mut cut_short = include(&pinned, recipient, &mut budget, &mut assembled.stable);
    cut_short.extend(include(&triggered, recipient, &mut budget, &mut assembled.relevant));
    if !cut_short.is_empty() {
        let names = text::one_line(&cut_short.join(", "), 200);
        session.notify(format!("Skills were cut short to fit {}: {names}.", budget.limit()));
    }

    let in_use = || invoked.iter().chain(&triggered).chain(&pinned);
    assembled.choice.model = in_use().find_map(|skill| skill.choice.model.clone());
    assembled.choice.effort = in_use().find_map(|skill| skill.choice.effort);
}

pub const SKILL_TOOL: &[&str] = &["skill", "activate_skill"];

fn has_skill_tool(recipient: &Recipient) -> bool {
    recipient.has_tool(SKILL_TOOL, true)
}

/// The skills that the recipient's agent names. The user is told of any that is missing.
fn of_agent<'a>(
    session: &Session,
    recipient: &Recipient,
    skills: &'a [Arc<Skill>],
) -> Vec<&'a Skill> {
    let Some(agent) = recipient.agent else { return Vec::new() };
    let mut found = Vec::new();
    for name in &agent.skills {
        let key = name_key(name);
        match skills.iter().find(|skill| skill.key == key) {
            Some(skill) => found.push(skill.as_ref()),
            None => session.notify(format!(
                "The agent {} names the skill {}, which was not found.",
                text::code(&agent.name),
                text::code(name)
            )),
        }
    }
    found
}

/// Appends a section for each skill. Returns the names of those that did not fit whole.
fn include(
    skills: &[&Skill],
    recipient: &Recipient,
    budget: &mut Budget,
    to: &mut Vec<Section>,
) -> Vec<String> {
    let mut cut_short = Vec::new();
    for skill in skills {
        let whole = skill.instructions();
        let mut body = budget.cut(&whole).to_owned();
        if body.len() < whole.len() {
            cut_short.push(skill.name.clone());
            if has_skill_tool(recipient) && !body.is_empty() {
                body += "\n[Cut short; the skill tool has the rest.]";
            }
        }
        add_section(to, &format!("Skill {}", skill.name), &body);
    }
    cut_short
}

fn list_for_model(skills: &[&Skill], bytes: usize) -> String {
    if skills.is_empty() {
        return String::new();
    }
    let described: Vec<_> =
        skills.iter().map(|skill| (skill.name.as_str(), skill.description.as_str())).collect();
    let list = Budget::new(bytes).list_described(&described);
    format!(
        "When one fits the task, load it with the skill tool first; `list` searches them.\n{list}"
    )
}
