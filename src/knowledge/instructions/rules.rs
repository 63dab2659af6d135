//! The folders of rules: ours, Claude Code's, Cursor's and Copilot's.

use std::collections::HashMap;
use std::sync::Arc;

use super::file::{Format, Instructions};
use crate::knowledge::files::{self, Found};
use crate::knowledge::folder::Folder;
use crate::knowledge::scan::Scan;

/// Other agents' folders in a project, each with the suffix and the format of its files.
const OF_OTHER_AGENTS: [(&str, &str, Format); 3] = [
    (".claude/rules", ".md", Format::Rule),
    (".cursor/rules", ".mdc", Format::Cursor),
    (".github/instructions", ".instructions.md", Format::Copilot),
];

/// Gives the user's rules, then the projects'. One in a project's `.chatcli/rules` replaces the
/// user's of the same name. This blocks.
pub fn all(scan: &Scan) -> Vec<Arc<Instructions>> {
    let ours = |folder: Folder| {
        let files = folder.entries().into_iter().filter_map(Found::at).collect();
        load(scan, &folder, files, ".md", Format::Rule)
    };
    let local: Vec<_> =
        scan.projects.iter().flat_map(|project| ours(project.join(".chatcli/rules"))).collect();
    let local_by_name: HashMap<_, _> =
        local.iter().map(|rule| (rule.path.file_name(), &rule.path)).collect();
    let mut rules = Vec::new();
    for rule in ours(scan.own.join("rules")) {
        match local_by_name.get(&rule.path.file_name()).copied() {
            Some(winner) => scan.pass_over_for(&rule.path, winner),
            None => rules.push(rule.clone()),
        }
    }
    rules.extend(local);
    rules.extend(scan.projects.iter().flat_map(|project| of_other_agents(scan, project)));
    rules
}

/// Other agents' rules in a project, or in one of its packages. This blocks.
pub fn of_other_agents(scan: &Scan, parent: &Folder) -> Vec<Arc<Instructions>> {
    let mut rules = Vec::new();
    for (dir, suffix, format) in OF_OTHER_AGENTS {
        let Some(folder) = parent.existing(dir) else { continue };
        rules.extend(load(scan, &folder, scan.files_below(&folder), suffix, format));
    }
    rules
}

fn load(
    scan: &Scan,
    folder: &Folder,
    files: Vec<Found>,
    suffix: &str,
    format: Format,
) -> Vec<Arc<Instructions>> {
    let (named, others): (Vec<_>, Vec<_>) =
        files.iter().partition(|file| file.path.to_string_lossy().to_lowercase().ends_with(suffix));
    for misnamed in others.iter().filter(|file| files::has_extension(&file.path, "md")) {
        scan.pass_over(&misnamed.path, format_args!("a rule's name here must end in `{suffix}`"));
    }
    let rules = named.into_iter().filter_map(|file| Instructions::load(scan, folder, file, format));
    scan.take_within_limit(folder, rules, |rule| rule.bytes)
}
