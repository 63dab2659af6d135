//! Which skills go with a turn, and how much of each.

use std::sync::Arc;

use parking_lot::Mutex;

use super::{Skill, all, is_pinned};
use crate::config::settings;
use crate::knowledge::prompt::Prompt;
use crate::knowledge::{Assembled, Budget, Reader, files, section};
use crate::session::Session;
use crate::sys::Part;
use crate::text;

/// The bytes of names and descriptions from which the model picks a skill to load.
const CATALOG: usize = 8000;
/// Of the `$ARGUMENTS` in one skill, so that a long prompt cannot be multiplied without end.
const MAX_PLACEHOLDERS: usize = 32;

#[derive(Default)]
struct Offered(Mutex<Vec<Arc<Skill>>>);

impl Part for Offered {
    type Scope = Session;
}

/// The skills that the running turn was put together from, and that the model may look at.
pub fn offered(session: &Session) -> Vec<Arc<Skill>> {
    session.parts.get::<Offered>().0.lock().clone()
}

pub fn add(session: &Session, reader: &Reader, prompt: &Prompt, to: &mut Assembled) {
    let mut skills = all(session);
    skills.retain(|skill| files::may_send(session, reader, &skill.path, &skill.real));
    session.parts.get::<Offered>().0.lock().clone_from(&skills);

    // What the user asks for by name is never cut.
    let invoked = prompt.command().and_then(|(key, arguments)| {
        let skill = skills.iter().find(|skill| skill.user_invocable && skill.key == key)?;
        let title = format!("Skill {0}: the user ran /{0}, so follow it", skill.name);
        let body = skill.instructions().replacen("$ARGUMENTS", arguments, MAX_PLACEHOLDERS);
        section(&mut to.invoked, &title, &body);
        Some(skill.as_ref())
    });
    let automatic: Vec<&Skill> =
        skills.iter().map(Arc::as_ref).filter(|skill| !skill.manual_only).collect();
    if reader.has_tools {
        section(&mut to.stable, "Skills", &catalog(&automatic, CATALOG.min(reader.room / 8)));
    }
    let (pinned, mut triggered): (Vec<&Skill>, Vec<&Skill>) =
        automatic.into_iter().partition(|skill| is_pinned(session, skill));
    triggered.retain(|skill| {
        skill.applies_to(prompt) && invoked.is_none_or(|invoked| invoked.key != skill.key)
    });

    let mut budget = Budget::of(&session.config(), &settings::SKILL_BUDGET).within(reader.room / 4);
    let mut cut_short = include(&pinned, reader, &mut budget, &mut to.stable);
    cut_short.extend(include(&triggered, reader, &mut budget, &mut to.relevant));
    if !cut_short.is_empty() {
        let names = text::one_line(&cut_short.join(", "), 200);
        session.notify(format!("Skills were cut short to fit {}: {names}.", budget.limit()));
    }

    let in_use = || invoked.iter().chain(&triggered).chain(&pinned);
    to.choice.model = in_use().find_map(|skill| skill.choice.model.clone());
    to.choice.effort = in_use().find_map(|skill| skill.choice.effort);
}

/// Appends a section for each skill. Returns the names of those that did not fit whole.
fn include(
    skills: &[&Skill],
    reader: &Reader,
    budget: &mut Budget,
    to: &mut String,
) -> Vec<String> {
    let mut cut_short = Vec::new();
    for skill in skills {
        let whole = skill.instructions();
        let mut body = budget.cut(&whole).to_owned();
        if body.len() < whole.len() {
            cut_short.push(skill.name.clone());
            if reader.has_tools && !body.is_empty() {
                body += "\n[Cut short; the skill tool has the rest.]";
            }
        }
        section(to, &format!("Skill {}", skill.name), &body);
    }
    cut_short
}

/// The more skills there are, the shorter each description.
fn catalog(skills: &[&Skill], bytes: usize) -> String {
    let Some(share) = bytes.checked_div(skills.len()) else { return String::new() };
    let lines = skills.iter().map(|skill| {
        let description =
            text::head(&skill.description, share.saturating_sub(skill.name.len() + 5));
        format!("{}: {description}", skill.name)
    });
    let list = Budget::new(bytes).list(lines);
    format!(
        "When one fits the task, load it with the skill tool first; `list` searches them.\n{list}"
    )
}
