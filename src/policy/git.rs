//! Finds the settings and hooks by which a repository makes even `git status` run a program.

use std::path::{Path, PathBuf};

use crate::sys::fs;

const MAX_CONFIG: u64 = 1 << 20;
/// Submodules examined, at any depth.
const MAX_MODULES: usize = 256;

/// Keys, in any section, whose value a read-only subcommand may run, or that lead elsewhere.
const RUNNING_KEYS: [&str; 14] = [
    "fsmonitor",
    "external",
    "textconv",
    "command",
    "clean",
    "smudge",
    "process",
    "program",
    "pager",
    "alternaterefscommand",
    "sshcommand",
    "gitproxy",
    "uploadpack",
    "partialclone",
];
/// The one hook that a read-only subcommand runs.
const HOOK: &str = "post-index-change";

/// The repository that git finds from `directory`: its working tree and its git directories.
fn repository(directory: &Path) -> Option<(&Path, Vec<PathBuf>)> {
    directory.ancestors().find_map(|tree| {
        let dot_git = tree.join(".git");
        let own = match fs::read_text(&dot_git, 4096) {
            Ok(link) => tree.join(link.strip_prefix("gitdir:")?.trim()),
            Err(_) if dot_git.join("HEAD").exists() => dot_git,
            // A clone can carry a bare repository, settings and all, as plain files.
            Err(_) if tree.join("HEAD").is_file() => tree.to_owned(),
            Err(_) => return None,
        };
        let common = fs::read_text(&own.join("commondir"), 4096).map(|path| own.join(path.trim()));
        Some((tree, common.into_iter().chain([own]).collect()))
    })
}

/// Each setting of a git directory as section, key and value, in lower case but for the value.
fn settings(git_dir: &Path) -> Vec<(String, String, String)> {
    let mut found = Vec::new();
    for name in ["config", "config.worktree"] {
        let Ok(bytes) = fs::optional(fs::read(&git_dir.join(name), MAX_CONFIG)) else {
            found.push(("include".into(), "path".into(), name.into()));
            continue;
        };
        let mut section = String::new();
        for line in String::from_utf8_lossy(&bytes.unwrap_or_default()).lines() {
            let mut line = line.trim_start_matches('\u{feff}').trim();
            while let Some(header) = line.strip_prefix('[') {
                let name = header.split([' ', '\t', ']', '.']).next().unwrap_or_default();
                section = name.to_lowercase();
                // A setting may follow on the same line, after a name that holds brackets itself.
                line = after_header(header).trim();
            }
            let (key, value) = line.split_once('=').unwrap_or((line, ""));
            if !line.is_empty() && !line.starts_with(['#', ';']) {
                found.push((
                    section.clone(),
                    key.trim().to_lowercase(),
                    value.trim().trim_matches('"').into(),
                ));
            }
        }
    }
    found
}

fn after_header(header: &str) -> &str {
    let (mut quoted, mut escaped) = (false, false);
    let closes = |c| {
        quoted ^= c == '"' && !escaped;
        escaped = c == '\\' && !escaped;
        c == ']' && !quoted
    };
    header.split_once(closes).map_or("", |(_, rest)| rest)
}

fn hook_directories(tree: &Path, git_dir: &Path) -> Vec<PathBuf> {
    let moved = settings(git_dir).into_iter().filter(|(_, key, _)| key == "hookspath");
    moved.map(|(.., path)| tree.join(path)).chain([git_dir.join("hooks")]).collect()
}

/// The settings files and hook directories of the repository that holds `directory`. Blocks.
pub fn controls(directory: &Path) -> Vec<PathBuf> {
    let Some((tree, git_dirs)) = repository(directory) else { return Vec::new() };
    let of = |git_dir: &PathBuf| {
        [hook_directories(tree, git_dir), vec![git_dir.join("config")]].concat()
    };
    git_dirs.iter().flat_map(of).collect()
}

/// What would make a read-only git command in `directory` run a program, if anything. Blocks.
pub fn runs_code(directory: &Path) -> Option<String> {
    let (tree, mut pending) = repository(directory)?;
    // `git status` enters each submodule, whose git directory may be its own.
    let modules = fs::read_text(&tree.join(".gitmodules"), MAX_CONFIG).unwrap_or_default();
    let paths = modules
        .lines()
        .filter_map(|line| line.trim().strip_prefix("path")?.trim().strip_prefix('='));
    let nested =
        paths.take(MAX_MODULES).filter_map(|path| Some(repository(&tree.join(path.trim()))?.1));
    pending.extend(nested.flatten());
    pending.iter().find_map(|git_dir| {
        let runs = |(section, key, value): &(String, String, String)| {
            let is_harmless = matches!(&**value, "true" | "false")
                || ["clean -- %f", "smudge -- %f", "filter-process"]
                    .contains(&value.strip_prefix("git-lfs ").unwrap_or("-"));
            section.starts_with("include") || RUNNING_KEYS.contains(&&**key) && !is_harmless
        };
        let setting = settings(git_dir).into_iter().find(runs);
        setting.map(|(section, key, _)| format!("setting `{section}.{key}`")).or_else(|| {
            let has_hook =
                hook_directories(tree, git_dir).iter().any(|hooks| hooks.join(HOOK).exists());
            has_hook.then(|| format!("hook `{HOOK}`"))
        })
    })
}
