//! Skills: instructions for one kind of task, which enter the prompt when they apply.

pub mod install;
mod selection;
mod skill;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;
pub(super) use selection::add;
pub use selection::offered;
pub use skill::Skill;

use crate::knowledge::files::{self, Place};
use crate::knowledge::name_key;
use crate::session::Session;
use crate::sys::Part;
use crate::sys::fs;
use crate::text::front_matter::FrontMatter;
use crate::text::rank;

/// The keys of a session's pinned skills.
#[derive(Default)]
struct Pins(Mutex<BTreeSet<String>>);

impl Part for Pins {
    type Scope = Session;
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
        let read = |path: &Path| files::cached(session, path, Skill::read);
        let skill = match files::has_extension(&entry, "md") && !entry.is_dir() {
            true => read(&entry),
            false => read(&entry.join(skill::MAIN))
                .or_else(|| read(files::entries(&entry).iter().find(|path| skill::is_main(path))?)),
        };
        skill.filter(|skill| place.admits(session, &skill.path, &skill.real))
    };
    let entries = files::entries(&place.dir).into_iter();
    let is_readme =
        |entry: &PathBuf| entry.file_name().is_some_and(|it| it.eq_ignore_ascii_case("README.md"));
    let skills = entries.filter(|entry| !is_readme(entry)).filter_map(load);
    place.bounded(session, skills, |skill| skill.bytes)
}

fn is_preferred(session: &Session, skill: &Skill) -> bool {
    let read = |path: &Path| Ok(FrontMatter::parse(&fs::read_text(path, files::MAX_MARKDOWN)?));
    files::cached(session, &session.config().dir().join("skill-preferences.yaml"), read)
        .and_then(|file| file.text(&format!("preferences.{}", skill.key)))
        .is_some_and(|source| source == skill.source)
}

pub fn find(skills: Vec<Arc<Skill>>, name: &str) -> Result<Arc<Skill>, String> {
    let key = name_key(name.trim_start_matches('/'));
    let found = skills.into_iter().find(|skill| skill.key == key);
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
