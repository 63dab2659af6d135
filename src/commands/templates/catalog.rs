//! Where templates are found, and which file wins a name.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::template::Template;
use crate::commands::registry::Registry;
use crate::knowledge::FileStamp;
use crate::sys::fs;

const MAX_FILE_BYTES: u64 = 512 << 10;
/// This many entries are looked at in one directory, its namespaces included.
const MAX_ENTRIES: usize = 2_000;
/// One scan reads this many bytes at most.
const MAX_TOTAL_BYTES: u64 = 32 << 20;
/// The coarsest clock of a file system ticks this slowly, so two writes this close together can
/// leave the same stamp.
const CLOCK_TICK: Duration = Duration::from_secs(2);

const MARKDOWN: &str = ".md";
const PROMPT: &str = ".prompt.md";
const TOML: &str = ".toml";
/// This is the only directory whose subfolders are not namespaces.
const CODEX: &str = "~/.codex/prompts";

/// Each directory with its files' suffix, in order of precedence. Those without `~` are in the
/// project.
const DIRECTORIES: [(&str, &str); 15] = [
    (".chatcli/commands", MARKDOWN),
    ("~/.chatcli/commands", MARKDOWN),
    (".claude/commands", MARKDOWN),
    (".devin/workflows", MARKDOWN),
    (".windsurf/workflows", MARKDOWN),
    (".cursor/commands", MARKDOWN),
    (".opencode/commands", MARKDOWN),
    (".gemini/commands", TOML),
    (".qwen/commands", TOML),
    (".github/prompts", PROMPT),
    (CODEX, MARKDOWN),
    ("~/.cursor/commands", MARKDOWN),
    ("~/.config/opencode/commands", MARKDOWN),
    ("~/.gemini/commands", TOML),
    ("~/.qwen/commands", TOML),
];

pub struct Directory {
    pub path: PathBuf,
    suffix: &'static str,
    has_namespaces: bool,
}

pub fn directories(home: &Path, project: &Path) -> Vec<Directory> {
    let mut directories: Vec<Directory> = Vec::new();
    for (dir, suffix) in DIRECTORIES {
        let path = dir.strip_prefix("~/").map_or_else(|| project.join(dir), |dir| home.join(dir));
        if directories.iter().all(|earlier| earlier.path != path) {
            directories.push(Directory { path, suffix, has_namespaces: dir != CODEX });
        }
    }
    directories
}

/// A template without its body. With bodies, each open project would hold a copy of all the user's
/// templates.
pub struct Summary {
    pub path: PathBuf,
    suffix: &'static str,
    pub about: String,
    pub hint: Option<String>,
}

impl Summary {
    /// Reads the whole template. This blocks.
    pub fn load(&self) -> Option<Template> {
        read(&self.path, self.suffix, &mut { MAX_TOTAL_BYTES }).ok()
    }
}

#[derive(Default)]
pub struct Catalog {
    pub templates: BTreeMap<String, Summary>,
    /// The files that were not taken, each with the reason.
    pub skipped: Vec<(PathBuf, String)>,
    /// Each directory and file that was looked at, as it stood just before.
    sources: Vec<(PathBuf, Option<FileStamp>)>,
    /// A source was so new that its stamp may miss the next write.
    unsettled: bool,
}

impl Catalog {
    /// Whether a new scan would find the same. It opens no file, but it blocks.
    pub fn is_current(&self) -> bool {
        !self.unsettled && self.sources.iter().all(|(path, stamp)| FileStamp::of(path) == *stamp)
    }

    fn depend_on(&mut self, path: &Path) {
        self.sources.push((path.to_owned(), FileStamp::of(path)));
        let age = path.metadata().ok().and_then(|file| file.modified().ok()?.elapsed().ok());
        self.unsettled |= age.is_some_and(|age| age < CLOCK_TICK);
    }

    /// Reads every template of these directories. This blocks.
    pub fn scan(directories: &[Directory], registry: &Registry) -> Self {
        let mut catalog = Self::default();
        let mut bytes_left = MAX_TOTAL_BYTES;
        for directory in directories {
            let mut entries_left = MAX_ENTRIES;
            let mut files = Vec::new();
            catalog.depend_on(&directory.path);
            for (path, name) in entries(&directory.path, &mut entries_left) {
                if directory.has_namespaces && path.is_dir() {
                    catalog.depend_on(&path);
                    let namespace = Some(name).filter(|name| is_name(name));
                    let inner = entries(&path, &mut entries_left).into_iter();
                    files.extend(inner.map(|(path, name)| (namespace.clone(), path, name)));
                } else {
                    files.push((None, path, name));
                }
            }
            if entries_left == 0 {
                let why = format!("entries past the first {MAX_ENTRIES} are not read");
                catalog.skipped.push((directory.path.clone(), why));
            }
            for (namespace, path, name) in files {
                let is_other_kind = directory.suffix == MARKDOWN && name.ends_with(PROMPT);
                let Some(stem) = name.strip_suffix(directory.suffix).filter(|_| !is_other_kind)
                else {
                    continue;
                };
                catalog.depend_on(&path);
                let suffix = directory.suffix;
                let added = read(&path, suffix, &mut bytes_left).and_then(|template| {
                    let Template { name, about, hint, .. } = template;
                    let found = Summary { path: path.clone(), suffix, about, hint };
                    catalog.add(registry, namespace, name.as_deref().unwrap_or(stem), found)
                });
                if let Err(why) = added {
                    catalog.skipped.push((path, why));
                }
            }
        }
        catalog
    }

    fn add(
        &mut self,
        registry: &Registry,
        namespace: Option<String>,
        own: &str,
        found: Summary,
    ) -> Result<(), String> {
        let own = own.trim().to_lowercase();
        if !is_name(&own) {
            return Err("its name may hold only `a-z`, `0-9`, `-` and `_`".into());
        }
        let name = match namespace {
            Some(namespace) => format!("{namespace}:{own}"),
            None if registry.is_reserved(&own) => {
                return Err(format!("`/{own}` is a built-in; rename it"));
            }
            None => own,
        };
        if let Some(winner) = self.templates.get(&name) {
            return Err(format!("`/{name}` is taken by `{}`", winner.path.display()));
        }
        self.templates.insert(name, found);
        Ok(())
    }
}

/// Each visible entry with its name in lower case, in order.
fn entries(dir: &Path, left: &mut usize) -> Vec<(PathBuf, String)> {
    let found = dir.read_dir().into_iter().flatten().take(*left).flatten();
    let mut entries: Vec<_> = found
        .map(|entry| (entry.path(), entry.file_name().to_string_lossy().to_lowercase()))
        .collect();
    *left -= entries.len();
    entries.retain(|(_, name)| !name.starts_with('.'));
    entries.sort();
    entries
}

fn is_name(word: &str) -> bool {
    let allowed = |c: char| c.is_ascii_alphanumeric() || c == '-' || c == '_';
    (1..=255).contains(&word.len()) && word.chars().all(allowed)
}

fn read(path: &Path, suffix: &str, bytes_left: &mut u64) -> Result<Template, String> {
    // A cloned project must not be able to send a key file to the model under a template's name.
    let extension = |path: &Path| path.extension().map(std::ffi::OsStr::to_ascii_lowercase);
    if path.is_symlink()
        && path.canonicalize().is_ok_and(|real| extension(&real) != extension(path))
    {
        return Err("it is a link to another kind of file".into());
    }
    if *bytes_left == 0 {
        return Err(format!("all templates together pass {} MiB", MAX_TOTAL_BYTES >> 20));
    }
    let text = fs::read_text(path, MAX_FILE_BYTES).map_err(|error| error.to_string())?;
    *bytes_left = bytes_left.saturating_sub(text.len() as u64);
    if suffix == TOML { Template::toml(&text) } else { Template::markdown(&text) }
}
