//! The instruction files that are found by their names, and the files that they import.

use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;

use super::file::{Format, Instructions};
use crate::config::settings;
use crate::knowledge::files::{self, FileStamp, Found};
use crate::knowledge::folder::Folder;
use crate::knowledge::scan::Scan;
use crate::text;

const AGENTS: &str = "AGENTS.md";
/// The original reads these beside `AGENTS.md`, in this order.
const SIBLINGS: [&str; 4] = ["SOUL.md", "USER.md", "IDENTITY.md", "RULES.md"];
/// Other agents' names for `AGENTS.md`. They are often copies of each other, so only the first
/// that exists counts.
const STAND_INS: [&str; 5] = [
    "CLAUDE.md",
    ".claude/CLAUDE.md",
    "GEMINI.md",
    ".cursorrules",
    ".github/copilot-instructions.md",
];
/// This one is personal, and goes on top of the shared file.
const LOCAL: &str = "CLAUDE.local.md";
const MAX_IMPORT_DEPTH: usize = 5;

/// The files that apply to every turn. A project's file replaces the user's of the same name. Those
/// of other roots, and of each directory on the way down to `cwd`, are added. This blocks.
pub fn standing(scan: &Scan) -> Vec<Arc<Instructions>> {
    let config = scan.session.config();
    let Some((project, others)) = scan.projects.split_first() else { return Vec::new() };
    if !config.get(&settings::BOOTSTRAP) {
        return Vec::new();
    }
    let user = match config.get(&settings::BOOTSTRAP_DIR) {
        dir if dir == scan.own.dir => scan.own.clone(),
        dir => Folder::of_user(scan.session, dir),
    };
    let mut found = of_directory(scan, project);
    match found.first().filter(|file| file.path.ends_with(AGENTS)).cloned() {
        Some(winner) => note_replaced(scan, &user, AGENTS, &winner),
        None => drop(found.splice(..0, with_imports(scan, &user, AGENTS))),
    }
    found.extend(others.iter().flat_map(|folder| of_directory(scan, folder)));
    for name in SIBLINGS {
        found.extend(first_of(scan, [(project, name), (&user, name)]));
        found.extend(others.iter().flat_map(|folder| with_imports(scan, folder, name)));
    }
    let workspace = scan.session.workspace();
    let mut below = project.clone();
    for step in workspace.cwd.strip_prefix(&workspace.project).into_iter().flatten() {
        below = below.join(step);
        found.extend(of_directory(scan, &below));
    }
    found
}

/// The `AGENTS.md` of one directory of a project, or what stands in for it. This blocks.
pub fn of_directory(scan: &Scan, folder: &Folder) -> Vec<Arc<Instructions>> {
    let candidates = [AGENTS].into_iter().chain(STAND_INS);
    let mut found = first_of(scan, candidates.map(|name| (folder, name)));
    found.extend(with_imports(scan, folder, LOCAL));
    found
}

/// The first of these files that can be used, with its imports.
fn first_of<'a>(
    scan: &Scan,
    candidates: impl IntoIterator<Item = (&'a Folder, &'a str)>,
) -> Vec<Arc<Instructions>> {
    let mut found: Vec<Arc<Instructions>> = Vec::new();
    for (folder, name) in candidates {
        match found.first() {
            Some(winner) => note_replaced(scan, folder, name, winner),
            None => found = with_imports(scan, folder, name),
        }
    }
    found
}

/// Only a survey looks for a file that would not be used anyway.
fn note_replaced(scan: &Scan, folder: &Folder, name: &str, winner: &Instructions) {
    if scan.is_survey()
        && let Some(replaced) = folder.find(name)
    {
        scan.pass_over_for(&replaced.path, &winner.path);
    }
}

/// A file, followed by those that it imports, level by level.
fn with_imports(scan: &Scan, folder: &Folder, name: &str) -> Vec<Arc<Instructions>> {
    let load = |file| Instructions::load(scan, folder, &file, Format::Plain);
    let Some(first) = folder.find(name).and_then(load) else { return Vec::new() };
    let mut seen = HashSet::from([first.real.clone()]);
    let mut found = vec![(first, 0)];
    let mut next = 0;
    while let Some((importer, depth)) = found.get(next).cloned() {
        next += 1;
        for file in importer.imports.iter().filter_map(|written| locate(scan, &importer, written)) {
            if !seen.insert(file.path.clone()) {
                continue;
            }
            if depth == MAX_IMPORT_DEPTH {
                scan.skip(&file.path, format!("it is over {MAX_IMPORT_DEPTH} imports deep"));
            } else {
                let imported = Instructions::load_import(scan, folder, &file);
                found.extend(imported.map(|file| (file, depth + 1)));
            }
        }
    }
    scan.take_within_limit(folder, found.into_iter().map(|(file, _)| file), |file| file.bytes)
}

/// An import, by its real path. A word that names no file is no import, but the user is told if it
/// looks like markdown that is missing.
fn locate(scan: &Scan, importer: &Instructions, written: &str) -> Option<Found> {
    let dir = importer.real.parent().unwrap_or(Path::new("/"));
    let path = dir.join(scan.session.config().expand_home(written));
    let stamp = FileStamp::of(&path).filter(|stamp| !stamp.is_dir);
    if stamp.is_none() && files::has_extension(&path, "md") {
        let importer = text::code(importer.path.display());
        scan.skip(&path, format!("{importer} imports it, but it does not exist"));
    }
    Some(Found { stamp: stamp?, path: path.canonicalize().ok()? })
}
