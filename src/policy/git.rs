//! Finds the settings and hooks by which a repository makes even `git status` run a program.

use std::io;
use std::path::{Path, PathBuf};

use crate::sys::fs;

const MAX_CONFIG: u64 = 1 << 20;
/// No more submodules than this are examined, at any depth.
const MAX_MODULES: usize = 256;

/// A read-only subcommand may run the value of these keys, in whichever section they are.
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

/// Finds the repository that git would from `directory`: its working tree and its git directories.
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

struct GitSetting {
    /// The section and the key are in lower case.
    section: String,
    key: String,
    value: String,
}

/// Reads a git directory's settings. An unreadable file may hold anything, as an include may.
fn settings(git_dir: &Path) -> Vec<GitSetting> {
    let of = |name: &str| {
        let unknown = |_| {
            vec![GitSetting { section: "include".into(), key: "path".into(), value: name.into() }]
        };
        read_settings(&git_dir.join(name)).unwrap_or_else(unknown)
    };
    ["config", "config.worktree"].into_iter().flat_map(of).collect()
}

fn read_settings(file: &Path) -> io::Result<Vec<GitSetting>> {
    let bytes = fs::optional(fs::read(file, MAX_CONFIG))?.unwrap_or_default();
    let mut found = Vec::new();
    let mut section = String::new();
    for line in String::from_utf8_lossy(&bytes).lines() {
        let mut line = line.trim_start_matches('\u{feff}').trim();
        while let Some(header) = line.strip_prefix('[') {
            let name = header.split([' ', '\t', ']', '.']).next().unwrap_or_default();
            section = name.to_lowercase();
            // A setting may follow on the same line, after a name that holds brackets itself.
            line = split_unquoted(header, &[']']).1.trim();
        }
        let line = split_unquoted(line, &['#', ';']).0;
        let (key, value) = line.split_once('=').unwrap_or((line, ""));
        if !line.is_empty() {
            found.push(GitSetting {
                section: section.clone(),
                key: key.trim().to_lowercase(),
                value: value.trim().replace('"', ""),
            });
        }
    }
    Ok(found)
}

/// Returns the text before and after the first of `marks` that is outside quotes.
fn split_unquoted<'a>(text: &'a str, marks: &[char]) -> (&'a str, &'a str) {
    let mut quoted = false;
    let mut escaped = false;
    for (at, c) in text.char_indices() {
        quoted ^= c == '"' && !escaped;
        escaped = c == '\\' && !escaped;
        if marks.contains(&c) && !quoted {
            return (&text[..at], &text[at + c.len_utf8()..]);
        }
    }
    (text, "")
}

fn hook_directories(tree: &Path, git_dir: &Path) -> Vec<PathBuf> {
    let moved = settings(git_dir).into_iter().filter(|setting| setting.key == "hookspath");
    moved.map(|setting| tree.join(setting.value)).chain([git_dir.join("hooks")]).collect()
}

/// Lists the settings files and hook directories of the repository of `directory`. This blocks.
pub fn controls(directory: &Path) -> Vec<PathBuf> {
    let Some((tree, git_dirs)) = repository(directory) else { return Vec::new() };
    let of = |git_dir: &PathBuf| {
        [hook_directories(tree, git_dir), vec![git_dir.join("config")]].concat()
    };
    git_dirs.iter().flat_map(of).collect()
}

/// Says how a read-only git command in `directory` could come to run a program. This blocks.
pub fn runs_code(directory: &Path) -> Option<String> {
    let mut pending = vec![directory.to_owned()];
    let mut modules = 0;
    while let Some(directory) = pending.pop() {
        let Some((tree, git_dirs)) = repository(&directory) else { continue };
        if let Some(cause) = git_dirs.iter().find_map(|git_dir| program_in(tree, git_dir)) {
            return Some(format!("{cause} makes git run a program"));
        }
        // `git status` enters each submodule that is checked out, and obeys its settings.
        let Ok(listed) = read_settings(&tree.join(".gitmodules")) else {
            return Some("`.gitmodules` cannot be read".into());
        };
        for setting in listed.iter().filter(|setting| setting.key == "path") {
            modules += 1;
            if modules > MAX_MODULES {
                return Some(format!(
                    "submodules are more than the {MAX_MODULES} that are checked"
                ));
            }
            let module = tree.join(&setting.value);
            if module.join(".git").exists() {
                pending.push(module);
            }
        }
    }
    None
}

/// Finds the setting or hook of one git directory that names a program.
fn program_in(tree: &Path, git_dir: &Path) -> Option<String> {
    let runs = |GitSetting { section, key, value }: &GitSetting| {
        let is_harmless = matches!(&**value, "true" | "false")
            || ["clean -- %f", "smudge -- %f", "filter-process"]
                .contains(&value.strip_prefix("git-lfs ").unwrap_or("-"));
        section.starts_with("include") || RUNNING_KEYS.contains(&&**key) && !is_harmless
    };
    let setting = settings(git_dir).into_iter().find(runs);
    setting.map(|GitSetting { section, key, .. }| format!("setting `{section}.{key}`")).or_else(
        || {
            let has_hook =
                hook_directories(tree, git_dir).iter().any(|hooks| hooks.join(HOOK).exists());
            has_hook.then(|| format!("hook `{HOOK}`"))
        },
    )
}
