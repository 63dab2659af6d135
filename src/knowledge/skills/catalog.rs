//! Where skills are found, and which one wins a name.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::skill::{self, Skill};
use crate::knowledge::files;
use crate::knowledge::folder::Folder;
use crate::knowledge::names::name_key;
use crate::session::Session;
use crate::sys::fs;
use crate::text::front_matter::FrontMatter;
use crate::text::rank;

/// Lists the folders of skills. An earlier one wins a name over a later one.
fn folders(session: &Session) -> Vec<Folder> {
    let mut folders = Vec::new();
    for project in Folder::projects(&session.workspace()) {
        folders
            .extend([".agent", ".claude", ".agents"].map(|dir| project.join(dir).join("skills")));
    }
    let home = Folder::of_user(session.config().home().to_owned());
    folders.extend([".chatcli", ".claude", ".agents"].map(|dir| home.join(dir).join("skills")));
    folders
}

/// Where skills are looked for. This blocks.
pub fn directories(session: &Session) -> Vec<PathBuf> {
    folders(session).into_iter().map(|folder| folder.dir).collect()
}

/// The skills as they are on disk now, by name. This blocks.
pub fn all(session: &Session) -> Vec<Arc<Skill>> {
    let mut by_name = BTreeMap::<String, Arc<Skill>>::new();
    for skill in folders(session).iter().flat_map(|folder| found_in(session, folder)) {
        let first = by_name.entry(skill.key.clone()).or_insert_with(|| skill.clone());
        if first.source != skill.source && is_preferred(session, &skill) {
            *first = skill;
        }
    }
    by_name.into_values().collect()
}

pub(super) fn found_in(session: &Session, folder: &Folder) -> Vec<Arc<Skill>> {
    let load = |entry: PathBuf| {
        let read = |path: &Path| files::cached(session, path, Skill::read);
        let skill = if files::has_extension(&entry, "md") && !entry.is_dir() {
            read(&entry)
        } else {
            read(&entry.join(skill::MAIN_FILE)).or_else(|| {
                read(files::entries(&entry).iter().find(|path| skill::is_main_file(path))?)
            })
        };
        skill.filter(|skill| folder.admits(session, &skill.path, &skill.real))
    };
    let entries = files::entries(&folder.dir).into_iter();
    let is_readme = |entry: &PathBuf| {
        entry.file_name().is_some_and(|name| name.eq_ignore_ascii_case("README.md"))
    };
    let skills = entries.filter(|entry| !is_readme(entry)).filter_map(load);
    folder.take_within_limit(session, skills, |skill| skill.bytes)
}

/// Whether the original's file of preferences picks this skill's source among those of its name.
fn is_preferred(session: &Session, skill: &Skill) -> bool {
    let read =
        |path: &Path| Ok(FrontMatter::parse(&fs::read_text(path, files::MAX_MARKDOWN_BYTES)?));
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
