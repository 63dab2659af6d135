//! Where skills are found, and which one wins a name.

use std::collections::{BTreeMap, VecDeque};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::skill::{self, Skill};
use crate::knowledge::files::{self, Found};
use crate::knowledge::folder::Folder;
use crate::knowledge::names::name_key;
use crate::knowledge::scan::Scan;
use crate::session::Session;
use crate::sys::fs;
use crate::text::front_matter::FrontMatter;
use crate::text::{self, rank};

/// The folders of skills in a project, and in the user's home besides our own. An earlier one wins a
/// name over a later one.
const IN_PROJECT: [&str; 8] = [
    ".agent/skills",
    ".claude/skills",
    ".agents/skills",
    ".codex/skills",
    ".cursor/skills",
    ".gemini/skills",
    ".github/skills",
    ".opencode/skills",
];
const IN_HOME: [&str; 7] = [
    ".claude/skills",
    ".agents/skills",
    ".codex/skills",
    ".cursor/skills",
    ".gemini/skills",
    ".copilot/skills",
    ".config/opencode/skills",
];

/// A collection that was cloned whole has its skills a few folders down.
const MAX_GROUP_DEPTH: usize = 5;
/// Groups are searched before every turn, so only this many folders of one `skills` folder are.
const MAX_GROUPS: usize = 500;

/// Each place where skills may be, as a folder and a path below it. An earlier one wins a name.
fn places<'a>(scan: &'a Scan) -> impl Iterator<Item = (&'a Folder, &'static str)> {
    let in_projects = scan.projects.iter().flat_map(|project| IN_PROJECT.map(|dir| (project, dir)));
    in_projects.chain([(&scan.own, "skills")]).chain(IN_HOME.map(|dir| (&scan.home, dir)))
}

/// Where skills are looked for. This blocks.
pub fn directories(session: &Session) -> Vec<PathBuf> {
    places(&Scan::new(session)).map(|(parent, dir)| parent.dir.join(dir)).collect()
}

/// The skills as they are on disk now, by name. This blocks.
pub fn all(session: &Session) -> Vec<Arc<Skill>> {
    scan_for(&Scan::new(session))
}

pub fn scan_for(scan: &Scan) -> Vec<Arc<Skill>> {
    let mut by_name = BTreeMap::<String, Arc<Skill>>::new();
    let folders = places(scan).filter_map(|(parent, dir)| parent.existing(dir));
    for mut skill in folders.flat_map(|folder| found_in(scan, &folder)) {
        let winner = by_name.entry(skill.key.clone()).or_insert_with(|| skill.clone());
        if winner.source != skill.source && is_preferred(scan, &skill) {
            std::mem::swap(winner, &mut skill);
        }
        scan.pass_over_for(&skill.path, &winner.path);
    }
    if scan.is_survey() {
        for skill in by_name.values() {
            for inner in skill.inner_skills() {
                let outer = text::code(&skill.name);
                scan.pass_over(&inner, format!("it is no skill by itself, but a file of {outer}"));
            }
        }
    }
    by_name.into_values().collect()
}

pub(super) fn found_in(scan: &Scan, folder: &Folder) -> Vec<Arc<Skill>> {
    let files = main_files(scan, folder).into_iter();
    let skills = files.filter_map(|file| scan.load(folder, &file, Skill::parse));
    scan.take_within_limit(folder, skills, |skill| skill.bytes)
}

/// Finds the main file of each skill in a `skills` folder, the shallowest first. A subfolder that is
/// no skill is a group, in which only folders count, since its loose markdown is documentation.
fn main_files(scan: &Scan, top: &Folder) -> Vec<Found> {
    let mut found = Vec::new();
    let mut pending: VecDeque<_> = top.entries().into_iter().map(|entry| (entry, 0)).collect();
    let mut groups = 0;
    while let Some((path, depth)) = pending.pop_front() {
        if let Some(usual) = Found::at(path.join(skill::MAIN_FILE)) {
            found.push(usual);
            continue;
        }
        let Some(entry) = Found::at(path.clone()) else {
            if depth == 0 {
                scan.skip(&path, "it is a link that leads nowhere");
            }
            continue;
        };
        if !entry.stamp.is_dir {
            if depth == 0 && files::is_markdown_but_no_readme(&path) {
                found.push(entry);
            }
        } else if groups == MAX_GROUPS {
            let cause = format!("it has over {MAX_GROUPS} folders that are no skills");
            scan.skip(&top.dir.join("…"), cause);
        } else if !path.ends_with("node_modules") {
            groups += 1;
            let inside = top.entries_of(&entry);
            if let Some(main) = inside.iter().find(|path| skill::is_main_file(path)) {
                found.extend(Found::at(main.clone()));
            } else if depth < MAX_GROUP_DEPTH {
                pending.extend(inside.into_iter().map(|path| (path, depth + 1)));
                note_hidden_skills(scan, &path);
            }
        }
    }
    found
}

/// A cloned collection may keep skills for work on itself, as any project does. A survey names them.
fn note_hidden_skills(scan: &Scan, group: &Path) {
    if !scan.is_survey() {
        return;
    }
    let folders = IN_PROJECT.iter().map(|dir| group.join(dir));
    for folder in folders.filter(|folder| folder.is_dir()) {
        scan.pass_over(&folder, "a collection's hidden folders are not searched for skills");
    }
}

/// Whether the original's file of preferences picks this skill's source among those of its name.
fn is_preferred(scan: &Scan, skill: &Skill) -> bool {
    let read =
        |path: &Path| Ok(FrontMatter::parse(&fs::read_text(path, files::MAX_MARKDOWN_BYTES)?));
    (scan.own.find("skill-preferences.yaml"))
        .and_then(|file| files::cached(scan.session, &file, read))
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
