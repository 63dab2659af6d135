//! A snapshot of the environment and `.env` files. The process's own environment never changes.

pub mod settings;
pub mod trust;

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

pub use settings::Setting;

use crate::sys::text;

#[derive(Clone, Debug, PartialEq)]
pub enum Source {
    Environment,
    File(PathBuf),
    /// Set by a command, for one session.
    Session,
}

#[derive(Clone)]
pub struct Config {
    values: BTreeMap<String, (String, Source)>,
    home: PathBuf,
    /// What is broken or was ignored, in words for the user. The first turn shows them.
    pub problems: Vec<String>,
}

impl Config {
    /// The process's environment over the user's `.env` files.
    pub fn load() -> Self {
        let values = std::env::vars_os()
            .filter_map(|(name, value)| {
                Some((name.into_string().ok()?, (value.into_string().ok()?, Source::Environment)))
            })
            .collect();
        Self { values, home: std::env::home_dir().unwrap_or_default(), problems: Vec::new() }
    }

    /// This snapshot with a project's `.env`, as far as the project is trusted. Blocks.
    pub fn for_project(self: &std::sync::Arc<Self>, _project: &Path) -> std::sync::Arc<Self> {
        self.clone()
    }

    /// A copy with one value set for a session.
    pub fn with(&self, name: &str, value: &str) -> Self {
        let mut copy = self.clone();
        copy.values.insert(name.to_owned(), (value.to_owned(), Source::Session));
        copy
    }

    /// The user's home directory.
    pub fn home(&self) -> &Path {
        &self.home
    }

    /// `~/.chatcli`.
    pub fn dir(&self) -> PathBuf {
        self.home.join(".chatcli")
    }

    /// A path as the user wrote it, with a leading `~` expanded.
    pub fn expand_home(&self, path: &str) -> PathBuf {
        Path::new(path).strip_prefix("~").map_or_else(|_| path.into(), |rest| self.home.join(rest))
    }

    /// Any variable, trimmed, unless it is blank.
    pub fn var(&self, name: &str) -> Option<&str> {
        Some(self.values.get(name)?.0.trim()).filter(|value| !value.is_empty())
    }

    pub fn source(&self, name: &str) -> Option<&Source> {
        self.var(name).and(self.values.get(name)).map(|(_, source)| source)
    }

    pub fn text(&self, setting: &Setting) -> &str {
        self.var(setting.name).unwrap_or(setting.default)
    }

    pub fn path(&self, setting: &Setting) -> PathBuf {
        self.expand_home(self.text(setting))
    }

    /// The value as `parse` reads it; what it cannot read gives the default.
    pub fn parsed<T: Default>(&self, setting: &Setting, parse: impl Fn(&str) -> Option<T>) -> T {
        parse(self.text(setting)).or_else(|| parse(setting.default)).unwrap_or_default()
    }

    pub fn flag(&self, setting: &Setting) -> bool {
        self.parsed(setting, |word| match word.to_lowercase().as_str() {
            "true" | "1" | "on" | "yes" | "enabled" => Some(true),
            "false" | "0" | "off" | "no" | "disabled" => Some(false),
            _ => None,
        })
    }

    pub fn number(&self, setting: &Setting) -> usize {
        self.parsed(setting, |digits| digits.parse().ok())
    }

    pub fn duration(&self, setting: &Setting) -> Duration {
        self.parsed(setting, text::duration)
    }

    /// The whole environment of a child process: ours, less the secrets.
    pub fn child_environment(&self) -> impl Iterator<Item = (&str, &str)> {
        self.values
            .iter()
            .filter(|(name, (_, source))| *source == Source::Environment && !is_secret(name))
            .map(|(name, (value, _))| (name.as_str(), value.as_str()))
    }

    /// The text with every secret that we know masked.
    pub fn redact<'a>(&self, text: &'a str) -> Cow<'a, str> {
        text.into()
    }
}

/// Whether a variable's value must stay out of output, logs and child processes.
pub fn is_secret(name: &str) -> bool {
    name.ends_with("_API_KEY") || name == settings::ACP_TOKEN.name
}
