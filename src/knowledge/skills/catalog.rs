//! Where skills are found, and which one wins a name.

use std::collections::{BTreeMap, VecDeque};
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

/// The folders that hold a `skills` folder, in a project and in the user's home. An earlier one wins
/// a name over a later one.
const IN_PROJECT: [&str; 8] =
    [".agent", ".claude", ".agents", ".codex", ".cursor", ".gemini", ".github", ".opencode"];
const IN_HOME: [&str; 8] = [
    ".chatcli",
    ".claude",
    ".agents",
    ".codex",
    ".cursor",
    ".gemini",
    ".copilot",
    ".config/opencode",
];

/// A collection that was cloned whole has its skills a few folders down.
const MAX_GROUP_DEPTH: usize = 5;
/// Groups are searched before every turn, so only this many folders of one `skills` folder are.
const MAX_GROUPS: usize = 500;

fn folders(session: &Session) -> Vec<Folder> {
    let mut folders = Vec::new();
    for project in Folder::projects(&session.workspace()) {
        folders.extend(IN_PROJECT.map(|dir| project.join(dir).join("skills")));
    }
    let home = Folder::of_user(session.config().home().to_owned());
    folders.extend(IN_HOME.map(|dir| home.join(dir).join("skills")));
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
    let paths = main_files(session, &folder.dir).into_iter();
    let skills = paths.filter_map(|path| files::cached(session, &path, Skill::read));
    let admitted = skills.filter(|skill| folder.admits(session, &skill.path, &skill.real));
    folder.take_within_limit(session, admitted, |skill| skill.bytes)
}

/// Finds the main file of each skill in a `skills` folder, the shallowest first. A subfolder that is
/// no skill is a group, in which only folders count, since its loose markdown is documentation.
fn main_files(session: &Session, top: &Path) -> Vec<PathBuf> {
    let mut found = Vec::new();
    let mut pending: VecDeque<_> =
        files::entries(top).into_iter().map(|entry| (entry, 0)).collect();
    let mut groups = 0;
    while let Some((entry, depth)) = pending.pop_front() {
        let usual = entry.join(skill::MAIN_FILE);
        if usual.exists() {
            found.push(usual);
        } else if !entry.is_dir() {
            let is_readme =
                entry.file_name().is_some_and(|name| name.eq_ignore_ascii_case("README.md"));
            if depth == 0 && files::has_extension(&entry, "md") && !is_readme {
                found.push(entry);
            }
        } else if groups == MAX_GROUPS {
            let cause = format!("it has over {MAX_GROUPS} folders that are no skills");
            files::report_skipped(session, &top.join("…"), cause);
        } else if !entry.ends_with("node_modules") {
            groups += 1;
            let inside = files::entries(&entry);
            if let Some(main) = inside.iter().find(|path| skill::is_main_file(path)) {
                found.push(main.clone());
            } else if depth < MAX_GROUP_DEPTH {
                pending.extend(inside.into_iter().map(|path| (path, depth + 1)));
            }
        }
    }
    found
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
