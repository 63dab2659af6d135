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

/// Lists the files and hook directories that steer git in the repository of `directory`, with
/// those of its submodules and linked worktrees. This blocks.
pub fn controls(directory: &Path) -> Vec<PathBuf> {
    const FILES: [&str; 4] = ["config", "config.worktree", "commondir", "gitdir"];
    let Some((tree, mut pending)) = repository(directory) else { return Vec::new() };
    let mut controls = Vec::from_iter(Some(tree.join(".git")).filter(|link| link.is_file()));
    for _ in 0..MAX_MODULES {
        let Some(git_dir) = pending.pop() else { break };
        // The name of a submodule may have slashes, and then these folders merely lead to it.
        if !git_dir.join("HEAD").exists() {
            pending.extend(folders_in(&git_dir));
            continue;
        }
        controls.extend(hook_directories(tree, &git_dir));
        controls.extend(FILES.map(|name| git_dir.join(name)));
        pending.extend(folders_in(&git_dir.join("modules")));
        pending.extend(folders_in(&git_dir.join("worktrees")));
    }
    controls
}

fn folders_in(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let entries = folder.read_dir().into_iter().flatten().flatten();
    entries
        .filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()))
        .map(|entry| entry.path())
}

/// Lists the git directories that a commit in `root` writes to, which may be outside it. A command
/// could point a `.git` file at any repository, so that counts only if it points back. This blocks.
pub fn own_directories(root: &Path) -> Vec<PathBuf> {
    let Some(tree) = root.ancestors().find(|tree| tree.join(".git").exists()) else {
        return Vec::new();
    };
    let dot_git = tree.join(".git");
    if dot_git.symlink_metadata().is_ok_and(|metadata| metadata.is_dir()) {
        return vec![dot_git];
    }
    let own = repository(tree).and_then(|(_, git_dirs)| git_dirs.last()?.canonicalize().ok());
    let Some(own) = own.filter(|own| !own.starts_with(tree)) else { return Vec::new() };
    let leads_to = |named: &str, path: &Path| {
        own.join(named.trim()).canonicalize().is_ok_and(|real| real == path)
    };
    if fs::read_text(&own.join("gitdir"), 4096).is_ok_and(|named| leads_to(&named, &dot_git)) {
        // A linked worktree's directory is `worktrees/NAME` in the common one.
        let worktrees = own.parent().filter(|folder| folder.ends_with("worktrees"));
        return Vec::from_iter(worktrees.and_then(Path::parent).map(Path::to_owned));
    }
    let is_submodule = settings(&own)
        .iter()
        .any(|setting| setting.key == "worktree" && leads_to(&setting.value, tree));
    Vec::from_iter(is_submodule.then_some(own))
}

/// Makes the repository's hooks directory if it is missing, since only what exists can be
/// protected. This blocks.
pub fn make_hooks_directory(root: &Path) {
    for git_dir in own_directories(root) {
        // If we cannot make it, neither can a command.
        let _ = std::fs::create_dir(git_dir.join("hooks"));
    }
}

/// Removes a `commondir` file that is among `added`. It would make git take another folder's
/// settings and hooks for this repository's, and git itself never puts one there. This blocks.
pub fn remove_redirection(root: &Path, added: &[&PathBuf]) {
    for redirection in own_directories(root).into_iter().map(|git_dir| git_dir.join("commondir")) {
        if added.contains(&&redirection)
            && let Err(error) = std::fs::remove_file(redirection)
        {
            tracing::warn!(%error, "a redirection of git could not be removed");
        }
    }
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
