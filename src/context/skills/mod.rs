//! Skills: instructions for one kind of task, which enter the prompt when they apply.

pub mod install;
mod skill;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::Mutex;
pub use skill::Skill;

use super::files::{self, Place};
use super::prompt::Prompt;
use super::{Assembled, Budget, name_key, section};
use crate::config::settings;
use crate::session::Session;
use crate::sys::front_matter::FrontMatter;
use crate::sys::{fs, rank, text};

/// The bytes of names and descriptions from which the model picks a skill to load.
const CATALOG: usize = 8000;

/// The keys of a session's pinned skills.
#[derive(Default)]
struct Pins(Mutex<BTreeSet<String>>);

/// Whether the last prompt was put together with a skill that the model may load.
#[derive(Default)]
struct Offered(AtomicBool);

pub fn any_offered(session: &Session) -> bool {
    session.parts.get::<Offered>().0.load(Relaxed)
}

/// In order of precedence.
fn places(session: &Session) -> Vec<Place> {
    let mut places = Vec::new();
    for project in Place::projects(&session.workspace()) {
        places.extend([".agent", ".claude", ".agents"].map(|dir| project.join(dir).join("skills")));
    }
    let home = Place::of_user(session.config().home().to_owned());
    places.extend([".chatcli", ".claude", ".agents"].map(|dir| home.join(dir).join("skills")));
    places
}

/// Where skills are looked for. Blocks.
pub fn directories(session: &Session) -> Vec<PathBuf> {
    places(session).into_iter().map(|place| place.dir).collect()
}

/// The skills as they are on disk now, by name. Blocks.
pub fn all(session: &Session) -> Vec<Arc<Skill>> {
    let mut by_name = BTreeMap::<String, Arc<Skill>>::new();
    for skill in places(session).iter().flat_map(|place| found_in(session, place)) {
        let first = by_name.entry(skill.key.clone()).or_insert_with(|| skill.clone());
        if first.source != skill.source && is_preferred(session, &skill) {
            *first = skill;
        }
    }
    by_name.into_values().collect()
}

fn found_in(session: &Session, place: &Place) -> Vec<Arc<Skill>> {
    let load = |entry: PathBuf| {
        let path = if files::has_extension(&entry, "md") { entry } else { entry.join(skill::FILE) };
        let skill = files::cached(session, &path, Skill::read)?;
        place.admits(session, &path, &skill.real).then_some(skill)
    };
    let entries = files::entries(&place.dir).into_iter();
    entries.filter(|entry| !entry.ends_with("README.md")).filter_map(load).collect()
}

fn is_preferred(session: &Session, skill: &Skill) -> bool {
    let read = |path: &Path| Ok(FrontMatter::parse(&fs::read_text(path, files::MAX_MARKDOWN)?));
    files::cached(session, &session.config().dir().join("skill-preferences.yaml"), read)
        .and_then(|file| file.text(&format!("preferences.{}", skill.key)))
        .is_some_and(|source| source == skill.source)
}

/// Blocks.
pub fn find(session: &Session, name: &str) -> Result<Arc<Skill>, String> {
    let key = name_key(name.trim_start_matches('/'));
    let found = all(session).into_iter().find(|skill| skill.key == key);
    found.ok_or_else(|| format!("there is no skill named `{name}`; `/skill list` shows them"))
}

/// The skills that have to do with the words, best first.
pub fn search(skills: &[Arc<Skill>], words: &str) -> Vec<Arc<Skill>> {
    let mut index = rank::Index::default();
    for skill in skills {
        let labels = skill.triggers.iter().chain(&skill.tags);
        index.add([&skill.name, &skill.description].into_iter().chain(labels).map(String::as_str));
    }
    index.search(words, 20).iter().map(|hit| skills[hit.document].clone()).collect()
}

pub fn is_pinned(session: &Session, skill: &Skill) -> bool {
    session.parts.existing::<Pins>().is_some_and(|pins| pins.0.lock().contains(&skill.key))
}

/// False if it already was as asked.
pub fn set_pinned(session: &Session, skill: &Skill, pinned: bool) -> bool {
    let pins = session.parts.get::<Pins>();
    let mut pins = pins.0.lock();
    if pinned { pins.insert(skill.key.clone()) } else { pins.remove(&skill.key) }
}

pub(super) fn add(session: &Session, prompt: &Prompt, to: &mut Assembled) {
    let skills = all(session);
    let command = prompt.text.strip_prefix('/').map(|text| {
        let (name, arguments) = text.split_once(char::is_whitespace).unwrap_or((text, ""));
        (name_key(name), arguments.trim())
    });
    let invoked = command.and_then(|(key, arguments)| {
        Some((skills.iter().find(|skill| skill.user_invocable && skill.key == key)?, arguments))
    });
    let automatic = || skills.iter().filter(|skill| !skill.manual_only);
    session.parts.get::<Offered>().0.store(automatic().next().is_some(), Relaxed);
    if prompt.has_tools {
        section(&mut to.stable, "Skills", &catalog(&automatic().collect::<Vec<_>>()));
    }

    // What the user asks for by name is never cut, and its wishes come first.
    let mut wishes = Vec::new();
    if let Some((skill, arguments)) = invoked {
        let title = format!("Skill {0}: the user ran /{0}, so follow it now", skill.name);
        section(&mut to.relevant, &title, &skill.instructions().replace("$ARGUMENTS", arguments));
        wishes.push(skill);
    }
    let mut budget = Budget::new(session.config().number(&settings::SKILL_BUDGET));
    let mut cut_short = Vec::new();
    let mut include = |skill: &Skill, to: &mut String| {
        let whole = skill.instructions();
        let mut body = budget.cut(&whole).to_owned();
        if body.len() < whole.len() {
            cut_short.push(skill.name.clone());
            if prompt.has_tools && !body.is_empty() {
                body += "\n[Cut short; the skill tool has the rest.]";
            }
        }
        section(to, &format!("Skill {}", skill.name), &body);
    };
    let (pinned, others): (Vec<_>, Vec<_>) =
        automatic().partition(|skill| is_pinned(session, skill));
    pinned.iter().for_each(|skill| include(skill, &mut to.stable));
    for skill in others {
        if skill.applies_to(prompt) && invoked.is_none_or(|(named, _)| named.key != skill.key) {
            include(skill, &mut to.relevant);
            wishes.push(skill);
        }
    }
    if !cut_short.is_empty() {
        let (names, limit) =
            (text::one_line(&cut_short.join(", "), 200), settings::SKILL_BUDGET.name);
        session.notify(format!("Skills were cut short to fit `{limit}`: {names}."));
    }
    wishes.extend(pinned);
    to.choice.model = wishes.iter().find_map(|skill| skill.model.clone());
    to.choice.effort = wishes.iter().find_map(|skill| skill.effort);
}

/// The more skills there are, the shorter each description.
fn catalog(skills: &[&Arc<Skill>]) -> String {
    let Some(share) = CATALOG.checked_div(skills.len()) else { return String::new() };
    let lines = skills.iter().map(|skill| {
        let description =
            text::head(&skill.description, share.saturating_sub(skill.name.len() + 5));
        format!("{}: {description}", skill.name)
    });
    let list = Budget::new(CATALOG).list(lines);
    format!("When one fits the task, load it with the skill tool first.\n{list}")
}
