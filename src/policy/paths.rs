//! The one check of resolved paths, for every tool and for the files that commands name.

use std::borrow::Cow;
use std::collections::VecDeque;
use std::path::{Component, MAIN_SEPARATOR, Path, PathBuf};
use std::sync::Arc;

use globset::{GlobBuilder, GlobSet};

use super::shell::NamedPath;
use super::{file, git, places};
use crate::config::{Config, settings};
use crate::session::{Session, Workspace, store};
use crate::sys::fs;
use crate::trust;

/// This many directory entries are examined for one command's wildcards, and again for secrets.
pub const MAX_ENTRIES: usize = 20_000;
/// What compiling one wildcard counts as.
const GLOB_COST: usize = 20;
/// The longest name of a file.
const MAX_PATTERN: usize = 255;

/// These hold other people's code, whose certificates and test keys are not the user's secrets.
pub const VENDORED: [&str; 6] =
    [".git", "node_modules", "site-packages", "vendor", "target", "Pods"];

/// The scripts that hooks run are kept here by custom.
const HOOK_FOLDERS: [&str; 2] = [".claude/hooks", ".chatcli/hooks"];

pub struct Paths {
    config: Arc<Config>,
    workspace: Arc<Workspace>,
    home: PathBuf,
    /// The user's own folder, resolved.
    own: PathBuf,
    /// These directories are outside the roots, but there to be read.
    pub open: Vec<PathBuf>,
    /// Where the project's `.env` leads.
    environment: PathBuf,
    /// The files of the user's logins, wherever the settings put them.
    pub logins: [PathBuf; 3],
}

/// Makes the test of whether a resolved path may hold secrets. This blocks.
pub fn secret_test(session: &Session) -> impl Fn(&Path) -> bool + Send + Sync + use<> {
    let paths = Paths::new(session);
    move |path| paths.is_secret(path)
}

impl Paths {
    /// Resolves the places that matter to a session. This blocks.
    pub fn new(session: &Session) -> Self {
        let config = session.config();
        let workspace = session.workspace();
        let extra = config.get(&settings::EXTRA_READ_PATHS);
        let extra = std::env::split_paths(&extra)
            .map(|path| config.expand_home(&path.to_string_lossy()))
            .filter(|path| path.is_absolute());
        // This is done for most calls, and nearly all of these places share their way from the root.
        let home = workspace.resolve(config.home());
        let resolve = |path: PathBuf| match path.strip_prefix(config.home()) {
            Ok(inside) => Workspace::resolve_in(&home, inside),
            Err(_) => workspace.resolve(path),
        };
        let own_dir = config.dir();
        let own = resolve(own_dir.clone());
        let resolve = |path: PathBuf| match path.strip_prefix(&own_dir) {
            Ok(inside) => Workspace::resolve_in(&own, inside),
            Err(_) => resolve(path),
        };
        let own_open = [store::output_dir(&config), own_dir.join("skills")];
        let logins_dir = resolve(config.get(&settings::AUTH_DIR));
        Self {
            open: extra.chain(own_open).map(resolve).collect(),
            own,
            environment: workspace.resolve(".env"),
            logins: ["credentials.json", "auth-profiles.json", ".auth-key"]
                .map(|name| Workspace::resolve_in(&logins_dir, name)),
            home,
            config,
            workspace,
        }
    }

    /// Spells `path` with the home directory as `~`.
    fn spelt<'a>(&self, path: &'a Path) -> Cow<'a, str> {
        respelt(path, &self.home, "~/").unwrap_or_else(|| path.to_string_lossy())
    }

    /// Spells `path` as `places` knows it, to which the user's own folder is `~/.chatcli` wherever
    /// it is.
    fn usual_spelling<'a>(&self, path: &'a Path) -> Cow<'a, str> {
        respelt(path, &self.own, "~/.chatcli/").unwrap_or_else(|| self.spelt(path))
    }

    /// Spells `path` for a message.
    pub fn shown(&self, path: &Path) -> String {
        let inside = self.workspace.contains(path);
        format!("`{}`", if inside { self.workspace.short(path).into() } else { self.spelt(path) })
    }

    pub fn is_inside(&self, path: &Path) -> bool {
        self.workspace.contains(path)
    }

    pub fn is_open(&self, path: &Path) -> bool {
        self.is_inside(path) || self.open.iter().any(|directory| path.starts_with(directory))
    }

    pub fn is_secret(&self, path: &Path) -> bool {
        // A search asks about each of its files, and parsing or comparing whole paths is slow.
        let bytes = path.as_os_str().as_encoded_bytes();
        let name = &bytes[memchr::memrchr(MAIN_SEPARATOR as u8, bytes).map_or(0, |at| at + 1)..];
        let is_same =
            |other: &PathBuf| other.as_os_str().as_encoded_bytes().ends_with(name) && other == path;
        let is_named_so = places::is_secret(&self.usual_spelling(path))
            || is_same(&self.environment)
            || self.logins.iter().any(is_same);
        if !is_named_so {
            return name == b".npmrc" && holds_npm_token(path);
        }
        // A directory such as `.env` or `py3.env` is a Python environment.
        !(self.is_inside(path) && path.to_string_lossy().ends_with(".env") && path.is_dir())
    }

    /// Finds a file of credentials below `directory` that is neither hidden nor ignored, and so is
    /// searched even by `rg`. Keys are passed over, since those in plain sight belong to tests.
    /// This blocks.
    pub fn visible_secret_below(
        &self,
        directory: &Path,
        only_names: &[String],
        budget: &mut usize,
    ) -> Option<PathBuf> {
        let names = name_filter(only_names);
        for entry in ignore::Walk::new(directory).flatten() {
            *budget = budget.checked_sub(1)?;
            let name = entry.file_name().to_string_lossy().to_lowercase();
            let is_reached = names.as_ref().is_none_or(|names| names.is_match(&name));
            if is_reached && places::is_credentials_name(&name) && self.is_secret(entry.path()) {
                return Some(entry.into_path());
            }
        }
        None
    }

    /// Finds a secret below `directory` whose name fits `only_names`, looking at the nearest entries
    /// first and counting them off `budget`. This blocks.
    pub fn secret_below(
        &self,
        directory: &Path,
        only_names: &[String],
        budget: &mut usize,
    ) -> Option<PathBuf> {
        *budget = budget.checked_sub(GLOB_COST * only_names.len())?;
        let names = name_filter(only_names);
        let mut pending = VecDeque::from([directory.to_owned()]);
        while let Some(directory) = pending.pop_front() {
            for entry in directory.read_dir().into_iter().flatten().flatten() {
                *budget = budget.checked_sub(1)?;
                let path = entry.path();
                let is_reached =
                    names.as_ref().is_none_or(|names| names.is_match(entry.file_name()));
                if is_reached && self.is_secret(&path) {
                    return Some(path);
                }
                let is_vendored = VENDORED.iter().any(|name| path.ends_with(name));
                if !is_vendored && entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                    pending.push_back(path);
                }
            }
        }
        None
    }

    /// Whether a change to `path` could break or take over the system or the user's account.
    pub fn is_vital(&self, path: &Path) -> bool {
        let spelt = self.spelt(path);
        places::is_vital(&spelt) && (spelt.starts_with('~') || !self.is_inside(path))
    }

    /// Whether a change to `path` could give the agent more than the user allowed. This blocks.
    pub fn is_guarded(&self, path: &Path) -> bool {
        places::is_guarded(&self.usual_spelling(path))
            || self
                .guarded()
                .iter()
                .any(|guarded| path.starts_with(guarded) && !self.is_environment(guarded))
    }

    /// Whether `path` is a Python environment that is called `.env`.
    pub fn is_environment(&self, path: &Path) -> bool {
        path == self.environment && path.is_dir()
    }

    /// Says where this session's policy, MCP, `.env` and hook files really are. This blocks.
    pub fn guarded(&self) -> Vec<PathBuf> {
        let mut paths = vec![file::user_path(&self.config), self.config.get(&settings::MCP_CONFIG)];
        paths.extend(
            self.config.var(settings::DOTENV.name).map(|path| self.config.expand_home(path)),
        );
        for root in &self.workspace.roots {
            paths.extend(trust::covered_files().chain(HOOK_FOLDERS).map(|name| root.join(name)));
            paths.extend(git::controls(root));
        }
        paths.extend([trust::CLAUDE_FILES[0], HOOK_FOLDERS[0]].map(|name| self.home.join(name)));
        let resolve = |path: PathBuf| {
            let mut folders = self.workspace.roots.iter().chain([&self.home]);
            match folders.find_map(|folder| Some((folder, path.strip_prefix(folder).ok()?))) {
                Some((folder, inside)) => Workspace::resolve_in(folder, inside),
                None => self.workspace.resolve(&path),
            }
        };
        let paths = paths.into_iter().map(resolve);
        paths.filter(|path| !self.workspace.roots.contains(path)).collect()
    }

    /// Lists the files that a command started in `directory` means by `named`, unless there is no
    /// telling. `budget` counts down the directory entries examined. This blocks.
    pub fn expand(
        &self,
        directory: &Path,
        named: &NamedPath,
        budget: &mut usize,
    ) -> Option<Vec<PathBuf>> {
        if named.text.starts_with('~') && !Path::new(&named.text).starts_with("~") {
            return None;
        }
        let path = self.config.expand_home(&named.text);
        let mut found = vec![directory.to_owned()];
        for component in path.components() {
            let name = component.as_os_str().to_string_lossy();
            if named.glob
                && matches!(component, Component::Normal(_))
                && name.contains(['*', '?', '['])
            {
                let leads = named.text.starts_with(&*name);
                let matches = found.iter().map(|parent| matching(parent, &name, leads, budget));
                found = matches.collect::<Option<Vec<_>>>()?.concat();
            } else {
                found.iter_mut().for_each(|path| path.push(component));
            }
        }
        if found.is_empty() {
            found.push(directory.join(path));
        }
        Some(found.into_iter().map(|path| self.workspace.resolve(path)).collect())
    }
}

/// Spells a resolved path with `name` in place of the resolved `folder`, if it is in there.
fn respelt(path: &Path, folder: &Path, name: &str) -> Option<Cow<'static, str>> {
    let folder = folder.as_os_str().as_encoded_bytes();
    let folder = folder.strip_suffix(&[MAIN_SEPARATOR as u8]).unwrap_or(folder);
    let rest = path.as_os_str().as_encoded_bytes().strip_prefix(folder)?;
    let inside = if rest.is_empty() { rest } else { rest.strip_prefix(&[MAIN_SEPARATOR as u8])? };
    Some([name, &String::from_utf8_lossy(inside)].concat().into())
}

/// A project's `.npmrc` mostly holds harmless settings, or names a variable for its token.
fn holds_npm_token(path: &Path) -> bool {
    let text = fs::read_text(path, 1 << 20).unwrap_or_default();
    text.lines()
        .any(|line| (line.contains("_auth") || line.contains("_password")) && !line.contains("${"))
}

/// Returns `None` if the patterns narrow nothing, or if it is unclear what they match.
pub fn name_filter(patterns: &[String]) -> Option<GlobSet> {
    let mut set = GlobSet::builder();
    // To ripgrep, a pattern after `!` only leaves files out.
    for pattern in patterns.iter().filter(|pattern| !pattern.starts_with('!')) {
        let name = pattern.rsplit('/').next().filter(|name| !name.contains("[:"))?;
        set.add(GlobBuilder::new(name).case_insensitive(true).build().ok()?);
    }
    set.build().ok().filter(|set| !set.is_empty())
}

/// Lists the entries of `parent` that the shell puts in place of `pattern`. If that `leads` its
/// word, a name with a dash in front would become an option, and then there is no telling.
fn matching(parent: &Path, pattern: &str, leads: bool, budget: &mut usize) -> Option<Vec<PathBuf>> {
    *budget = budget.checked_sub(GLOB_COST)?;
    if pattern.len() > MAX_PATTERN || pattern.contains("[:") || pattern.contains(['{', '\\']) {
        return None;
    }
    let Ok(glob) = GlobBuilder::new(pattern).build() else { return Some(Vec::new()) };
    let glob = glob.compile_matcher();
    let entries = parent.read_dir().into_iter().flatten().flatten().map(|entry| entry.file_name());
    let mut found = Vec::new();
    for name in entries.chain(["..".into()]) {
        *budget = budget.checked_sub(1)?;
        let first = name.as_encoded_bytes().first().copied();
        if (first != Some(b'.') || pattern.starts_with('.')) && glob.is_match(&name) {
            if leads && first == Some(b'-') {
                return None;
            }
            found.push(parent.join(name));
        }
    }
    Some(found)
}
