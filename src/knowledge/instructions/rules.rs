//! The folders of rules: ours, Claude Code's, Cursor's and Copilot's.

use std::collections::{HashSet, VecDeque};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::file::{Format, Instructions};
use crate::knowledge::files;
use crate::knowledge::folder::Folder;
use crate::session::Session;

/// Other agents' folders in a project, each with the suffix and the format of its files.
const OF_OTHER_AGENTS: [(&str, &str, Format); 3] = [
    (".claude/rules", ".md", Format::Rule),
    (".cursor/rules", ".mdc", Format::Cursor),
    (".github/instructions", ".instructions.md", Format::Copilot),
];
/// Links can make a circle of folders, and all are searched before every turn.
const MAX_SUBFOLDERS: usize = 200;

/// Gives the user's rules, then the projects'. One in a project's `.chatcli/rules` replaces the
/// user's of the same name. This blocks.
pub fn all(session: &Session, projects: &[Folder]) -> Vec<Arc<Instructions>> {
    let ours =
        |folder: Folder| load(session, &folder, files::entries(&folder.dir), ".md", Format::Rule);
    let local: Vec<_> =
        projects.iter().flat_map(|project| ours(project.join(".chatcli/rules"))).collect();
    let replaced: HashSet<_> = local.iter().map(|rule| rule.path.file_name()).collect();
    let mut rules = ours(Folder::of_user(session.config().dir().join("rules")));
    rules.retain(|rule| !replaced.contains(&rule.path.file_name()));
    rules.extend(local);
    for project in projects {
        for (dir, suffix, format) in OF_OTHER_AGENTS {
            let folder = project.join(dir);
            rules.extend(load(session, &folder, files_below(session, &folder.dir), suffix, format));
        }
    }
    rules
}

fn load(
    session: &Session,
    folder: &Folder,
    paths: Vec<PathBuf>,
    suffix: &str,
    format: Format,
) -> Vec<Arc<Instructions>> {
    let named = paths.iter().filter(|path| path.to_string_lossy().to_lowercase().ends_with(suffix));
    let rules = named.filter_map(|path| Instructions::load(session, folder, path, format));
    folder.take_within_limit(session, rules, |rule| rule.bytes)
}

fn files_below(session: &Session, top: &Path) -> Vec<PathBuf> {
    let mut found = Vec::new();
    let mut pending = VecDeque::from(files::entries(top));
    let mut subfolders = 0;
    while let Some(path) = pending.pop_front() {
        if !path.is_dir() {
            found.push(path);
        } else if subfolders == MAX_SUBFOLDERS {
            let cause = format!("it has over {MAX_SUBFOLDERS} subfolders");
            files::report_skipped(session, &top.join("…"), cause);
        } else {
            subfolders += 1;
            pending.extend(files::entries(&path));
        }
    }
    found
}
