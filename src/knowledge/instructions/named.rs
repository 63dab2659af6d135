//! The instruction files that are found by their names, and the files that they import.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::file::{Format, Instructions};
use crate::config::settings;
use crate::knowledge::files;
use crate::knowledge::folder::Folder;
use crate::session::Session;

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
pub fn standing(session: &Session, projects: &[Folder]) -> Vec<Arc<Instructions>> {
    let Some((project, others)) = projects.split_first() else { return Vec::new() };
    let user = Folder::of_user(session.config().get(&settings::BOOTSTRAP_DIR));
    let mut found = of_directory(session, project);
    if !found.first().is_some_and(|file| file.path.ends_with(AGENTS)) {
        found.splice(..0, with_imports(session, &user, AGENTS));
    }
    found.extend(others.iter().flat_map(|folder| of_directory(session, folder)));
    for name in SIBLINGS {
        let own = with_imports(session, project, name);
        found.extend(if own.is_empty() { with_imports(session, &user, name) } else { own });
        found.extend(others.iter().flat_map(|folder| with_imports(session, folder, name)));
    }
    let workspace = session.workspace();
    let mut below = PathBuf::new();
    for step in workspace.cwd.strip_prefix(&workspace.project).into_iter().flatten() {
        below.push(step);
        found.extend(of_directory(session, &project.join(&below)));
    }
    found
}

/// The `AGENTS.md` of one directory of a project, or what stands in for it. This blocks.
pub fn of_directory(session: &Session, folder: &Folder) -> Vec<Arc<Instructions>> {
    let candidates = [AGENTS].into_iter().chain(STAND_INS);
    let mut loaded = candidates.map(|name| with_imports(session, folder, name));
    let mut found = loaded.find(|files| !files.is_empty()).unwrap_or_default();
    found.extend(with_imports(session, folder, LOCAL));
    found
}

/// A file, followed by those that it imports, level by level.
fn with_imports(session: &Session, folder: &Folder, name: &str) -> Vec<Arc<Instructions>> {
    let first = Instructions::load(session, folder, &folder.dir.join(name), Format::Plain);
    let Some(first) = first else { return Vec::new() };
    let mut seen = HashSet::from([first.real.clone()]);
    let mut found = vec![(first, 0)];
    let mut next = 0;
    while let Some((importer, depth)) = found.get(next).cloned() {
        next += 1;
        for path in
            importer.imports.iter().filter_map(|written| locate(session, &importer, written))
        {
            if !seen.insert(path.clone()) {
                continue;
            }
            if depth == MAX_IMPORT_DEPTH {
                let cause = format!("it is over {MAX_IMPORT_DEPTH} imports deep");
                files::report_skipped(session, &path, cause);
            } else {
                let imported = Instructions::load_import(session, folder, &path);
                found.extend(imported.map(|file| (file, depth + 1)));
            }
        }
    }
    folder.take_within_limit(session, found.into_iter().map(|(file, _)| file), |file| file.bytes)
}

/// The real path of an import. A word that names no file is no import, but the user is told if it
/// looks like markdown that is missing.
fn locate(session: &Session, importer: &Instructions, written: &str) -> Option<PathBuf> {
    let dir = importer.real.parent().unwrap_or(Path::new("/"));
    let path = dir.join(session.config().expand_home(written));
    let real = path.canonicalize().ok().filter(|real| real.is_file());
    if real.is_none() && files::has_extension(&path, "md") {
        let importer = importer.path.display();
        session.notify(format!("`{importer}` imports `{written}`, which does not exist."));
    }
    real
}
