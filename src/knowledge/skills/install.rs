//! Puts skills into `~/.chatcli/skills`, and takes them out.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;
use std::{fs, io};

use tempfile::TempDir;
use tokio::process::Command;

use super::skill::{self, Skill};
use super::{catalog, pins};
use crate::config::Config;
use crate::knowledge::files::{self, Markdown};
use crate::knowledge::folder::Folder;
use crate::knowledge::names::name_key;
use crate::knowledge::scan::Scan;
use crate::session::Session;
use crate::sys::fs::Scratch;
use crate::sys::{self, process};
use crate::text;

const MAX_FILES: usize = 2000;
const MAX_BYTES: u64 = 50 << 20;
/// How many files of a source are looked through for skills.
const MAX_SEARCHED: usize = 100_000;
const CLONE_TIME: Duration = Duration::from_secs(120);

fn install_folder(scan: &Scan) -> Folder {
    scan.own.join("skills")
}

/// Whether git should fetch this source. No such text is an option or names a remote helper.
pub fn is_git_url(source: &str) -> bool {
    let schemes = ["https://", "http://", "ssh://", "git://", "file://", "git@"];
    schemes.iter().any(|scheme| source.starts_with(scheme))
}

/// Makes a shallow clone, which lasts as long as the `Scratch`, and gives the directory in it that
/// the address names. The address may be a forge's page, such as `…/tree/BRANCH/DIR`.
pub async fn clone(config: &Config, address: &str) -> io::Result<(Scratch, PathBuf)> {
    let page = address.split_once("/tree/").filter(|_| !address.ends_with(".git"));
    let (url, tree) = page.unwrap_or((address, ""));
    let (branch, inside) = tree.split_once('/').unwrap_or((tree, ""));
    if inside.starts_with('/') || inside.split('/').any(|step| step == "..") {
        return Err(io::Error::other(format!("`{inside}` is outside the repository")));
    }
    let url = url.trim_end_matches("/-");
    let temporary = sys::blocking(|| Scratch::create("clone")).await?;
    // A skill without a name of its own takes its directory's.
    let name = Path::new(url).file_stem().unwrap_or("skill".as_ref());
    let checkout = temporary.path().join(name);

    let mut git = Command::new("git");
    git.env_clear().envs(config.child_environment()).current_dir(temporary.path());
    git.env("GIT_ALLOW_PROTOCOL", "https:http:ssh:git:file").env("GIT_TERMINAL_PROMPT", "0");
    git.args(["-c", "core.symlinks=false", "clone", "--quiet", "--depth=1"]);
    git.args((!branch.is_empty()).then(|| format!("--branch={branch}")));
    git.args(["--", url]).arg(&checkout);
    let (code, output) = tokio::time::timeout(CLONE_TIME, process::run(git, 2000))
        .await
        .map_err(|_| io::Error::other(format!("git took over {}", text::spoken(CLONE_TIME))))?
        .map_err(|error| io::Error::other(format!("git could not be run: {error}")))?;
    if code != 0 {
        return Err(io::Error::other(format!(
            "git clone failed: {}",
            config.redact(output.trim())
        )));
    }
    Ok((temporary, checkout.join(inside)))
}

/// Installs the skill at `source`, or else those below it. If `only` is not empty, it names the one
/// to take. Returns what became of each. This blocks.
pub fn from_path(session: &Session, source: &Path, only: &str) -> Vec<String> {
    let scan = Scan::new(session);
    let folder = install_folder(&scan);
    let mut taken: Vec<_> =
        catalog::found_in(&scan, &folder).iter().map(|skill| skill.key.clone()).collect();
    let mut outcomes = Vec::new();
    for path in skill_files(source) {
        outcomes.push(match Markdown::read(&path, None).and_then(Skill::parse) {
            Ok(skill) if !only.is_empty() && skill.key != name_key(only) => continue,
            Err(_) if !only.is_empty() => continue,
            Ok(Skill { key, name, .. }) if taken.contains(&key) => {
                format!(
                    "`{name}` is already installed; `/skill uninstall {name}` first to replace it"
                )
            }
            Ok(skill) => match copy(&skill, &folder.dir) {
                Ok(()) => {
                    taken.push(skill.key);
                    format!("Installed `{}`", skill.name)
                }
                Err(error) => format!("`{}` was not installed: {error}", skill.name),
            },
            Err(error) => {
                let path = path.strip_prefix(source.parent().unwrap_or(source)).unwrap_or(&path);
                format!("`{}` was not installed: {error}", path.display())
            }
        });
    }
    outcomes
}

/// Finds the main file of `source` if it is a skill, and else those of the skills below it.
fn skill_files(source: &Path) -> Vec<PathBuf> {
    let mut walk = ignore::WalkBuilder::new(source);
    walk.standard_filters(false).max_depth(Some(6)).sort_by_file_name(Ord::cmp);
    walk.filter_entry(|entry| !matches!(entry.file_name().to_str(), Some(".git" | "node_modules")));
    let found: Vec<_> = (walk.build().flatten().take(MAX_SEARCHED))
        .filter(|entry| entry.file_type().is_some_and(|kind| kind.is_file()))
        .filter(|entry| match entry.depth() {
            0 => files::has_extension(entry.path(), "md"),
            _ => skill::is_main_file(entry.path()),
        })
        .map(ignore::DirEntry::into_path)
        .collect();
    let own = found.iter().find(|path| path.parent() == Some(source)).cloned();
    own.map_or(found, |own| vec![own])
}

/// Copies to a hidden folder and renames that, so that the skill appears whole or not at all.
fn copy(skill: &Skill, into: &Path) -> io::Result<()> {
    let target = into.join(&skill.name);
    if target.symlink_metadata().is_ok() {
        return Err(io::Error::other(format!("`{}` is in the way", target.display())));
    }
    sys::fs::create_private_dir(into)?;
    let staging = TempDir::with_prefix_in(".install", into)?;
    let files = match skill.dir() {
        Some(dir) => {
            skill::own_files(dir).take(MAX_FILES + 1).map(|file| (dir.join(&file), file)).collect()
        }
        None => vec![(skill.real.clone(), skill::MAIN_FILE.into())],
    };
    let bytes: u64 =
        files.iter().flat_map(|(from, _)| from.metadata()).map(|file| file.len()).sum();
    if files.len() > MAX_FILES || bytes > MAX_BYTES {
        let limit = format!("{MAX_FILES} files or {} MiB", MAX_BYTES >> 20);
        return Err(io::Error::other(format!("it has over {limit}")));
    }
    for (from, file) in files {
        let to = staging.path().join(file);
        sys::fs::create_private_dir(to.parent().unwrap_or(staging.path()))?;
        fs::copy(from, to)?;
    }
    fs::rename(staging.path(), target)
}

/// Deletes a skill of `~/.chatcli/skills`. Those elsewhere belong to a project or another agent.
pub fn uninstall(session: &Session, name: &str) -> io::Result<Arc<Skill>> {
    let scan = Scan::new(session);
    let folder = install_folder(&scan);
    let key = name_key(name);
    let Some(skill) = catalog::found_in(&scan, &folder).into_iter().find(|skill| skill.key == key)
    else {
        let elsewhere = catalog::find(catalog::all(session), name).map_err(io::Error::other)?;
        let path = elsewhere.path.display();
        return Err(io::Error::other(format!(
            "`{path}` was not installed by chatcli; delete it yourself"
        )));
    };
    match skill.path.parent().filter(|dir| *dir != folder.dir) {
        // A group may be a link to a checkout of the user's, which is not ours to change.
        Some(dir) if dir.parent() != Some(&folder.dir) => {
            let dir = dir.display();
            return Err(io::Error::other(format!(
                "`{dir}` is part of a collection; delete it yourself"
            )));
        }
        Some(dir) => fs::remove_dir_all(dir)?,
        None => fs::remove_file(&skill.path)?,
    }
    pins::set_pinned(session, &skill, false);
    Ok(skill)
}
