//! Finds the settings and hooks by which a repository makes even `git status` run a program.

use std::io;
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

/// Section, key and value, in lower case but for the value.
type Setting = (String, String, String);

/// The settings of a git directory. A file that cannot be read may hold anything, as an include may.
fn settings(git_dir: &Path) -> Vec<Setting> {
    let of = |name: &str| {
        let unknown = |_| vec![("include".into(), "path".into(), name.into())];
        read_settings(&git_dir.join(name)).unwrap_or_else(unknown)
    };
    [of("config"), of("config.worktree")].concat()
}

fn read_settings(file: &Path) -> io::Result<Vec<Setting>> {
    let bytes = fs::optional(fs::read(file, MAX_CONFIG))?.unwrap_or_default();
    let (mut found, mut section) = (Vec::new(), String::new());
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
            found.push((section.clone(), key.trim().to_lowercase(), value.trim().replace('"', "")));
        }
    }
    Ok(found)
}

/// The text before and after the first of `marks` that is outside quotes.
fn split_unquoted<'a>(text: &'a str, marks: &[char]) -> (&'a str, &'a str) {
    let (mut quoted, mut escaped) = (false, false);
    let splits = |c| {
        quoted ^= c == '"' && !escaped;
        escaped = c == '\\' && !escaped;
        marks.contains(&c) && !quoted
    };
    text.split_once(splits).unwrap_or((text, ""))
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

/// How a read-only git command in `directory` could come to run a program, if it could. Blocks.
pub fn runs_code(directory: &Path) -> Option<String> {
    let (mut pending, mut modules) = (vec![directory.to_owned()], 0);
    while let Some(directory) = pending.pop() {
        let Some((tree, git_dirs)) = repository(&directory) else { continue };
        if let Some(cause) = git_dirs.iter().find_map(|git_dir| program_in(tree, git_dir)) {
            return Some(format!("{cause} makes git run a program"));
        }
        // `git status` enters each submodule that is checked out, and obeys its settings.
        let Ok(listed) = read_settings(&tree.join(".gitmodules")) else {
            return Some("`.gitmodules` cannot be read".into());
        };
        for (.., path) in listed.iter().filter(|(_, key, _)| key == "path") {
            modules += 1;
            if modules > MAX_MODULES {
                return Some(format!(
                    "submodules are more than the {MAX_MODULES} that are checked"
                ));
            }
            pending.extend(Some(tree.join(path)).filter(|module| module.join(".git").exists()));
        }
    }
    None
}

/// The setting or hook of one git directory that names a program.
fn program_in(tree: &Path, git_dir: &Path) -> Option<String> {
    let runs = |(section, key, value): &Setting| {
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
}
