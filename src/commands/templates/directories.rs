//! The directories in which we and other agents keep templates.

use std::path::{Path, PathBuf};

use Format::{Markdown, Prompt, Toml};

use crate::config::Config;

/// Each directory with the formats of its files, in order of precedence. Those without `~` are in
/// the project.
const DIRECTORIES: &[(&str, &[Format])] = &[
    (".chatcli/commands", &[Markdown]),
    (OWN, &[Markdown]),
    (".claude/commands", &[Markdown]),
    (".devin/workflows", &[Markdown]),
    (".windsurf/workflows", &[Markdown]),
    (".cursor/commands", &[Markdown]),
    (".opencode/commands", &[Markdown]),
    (".gemini/commands", &[Toml]),
    (".qwen/commands", &[Toml, Markdown]),
    (".github/prompts", &[Prompt]),
    (CODEX, &[Markdown]),
    ("~/.cursor/commands", &[Markdown]),
    ("~/.config/opencode/commands", &[Markdown]),
    ("~/.gemini/commands", &[Toml]),
    ("~/.qwen/commands", &[Toml, Markdown]),
    ("~/.claude/commands", &[Markdown]),
    (".agents/commands", &[Markdown]),
    (".opencode/command", &[Markdown]),
    ("~/.config/opencode/command", &[Markdown]),
];

/// This one moves with the rest of the user's own folder.
const OWN: &str = "~/.chatcli/commands";
/// Codex reads only the top level, so its users keep retired prompts in subfolders.
const CODEX: &str = "~/.codex/prompts";

#[derive(Clone, Copy, PartialEq)]
pub enum Format {
    Markdown,
    /// Copilot's markdown, which has a suffix of its own.
    Prompt,
    Toml,
}

impl Format {
    /// The format of a file with this lower-case name, and the name without its suffix.
    pub fn of(name: &str) -> Option<(Self, &str)> {
        let suffixes = [(Prompt, ".prompt.md"), (Markdown, ".md"), (Toml, ".toml")];
        suffixes.into_iter().find_map(|(format, suffix)| Some((format, name.strip_suffix(suffix)?)))
    }
}

pub struct Directory {
    pub path: PathBuf,
    pub formats: &'static [Format],
    /// Whether its subfolders hold templates, whose names then start with theirs.
    pub has_namespaces: bool,
    /// A project may have been cloned from anyone, so its templates must really lie under this
    /// root. It is `None` for a directory of the user's own.
    pub confined_to: Option<PathBuf>,
}

pub fn all(config: &Config, project: &Path) -> Vec<Directory> {
    let home = config.home();
    let is_home = project == home;
    // With one spelling for both, a directory that is listed twice has the same bytes.
    let project = if is_home { home } else { project };
    let mut directories: Vec<Directory> = Vec::new();
    for &(dir, formats) in DIRECTORIES {
        let in_home = dir.strip_prefix("~/");
        let path = match in_home {
            Some(_) if dir == OWN => config.dir().join("commands"),
            Some(dir) => home.join(dir),
            None => project.join(dir),
        };
        let confined_to = (in_home.is_none() && !is_home).then(|| project.to_owned());
        if directories.iter().all(|earlier| earlier.path.as_os_str() != path.as_os_str()) {
            directories.push(Directory {
                path,
                formats,
                has_namespaces: dir != CODEX,
                confined_to,
            });
        }
    }
    directories
}
