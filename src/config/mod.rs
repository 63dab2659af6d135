//! A snapshot of the environment and `.env` files. The process's own environment never changes.

pub mod browser;
mod dotenv;
pub mod http;
mod kind;
mod layering;
pub mod profiles;
mod redact;
pub mod secrets;
pub mod settings;
pub mod trust;

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

pub use kind::{amount, days, size, switch};
use parking_lot::Mutex;
pub use redact::{MASK, is_secret, redact, remember_secret};
pub use settings::Setting;

use crate::sys::text;

pub const YEAR: Duration = Duration::from_hours(365 * 24);

#[derive(Clone, Debug, PartialEq)]
pub enum Source {
    Environment,
    File(PathBuf),
    /// Set by a command, for one session.
    Session,
}

impl fmt::Display for Source {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Environment => out.write_str("the environment"),
            Self::File(path) => path.display().fmt(out),
            Self::Session => out.write_str("this session"),
        }
    }
}

#[derive(Clone)]
pub struct Config {
    values: BTreeMap<String, (String, Source)>,
    home: PathBuf,
    /// The project that this snapshot was made for, with links resolved.
    project: Option<PathBuf>,
    /// Keys that an untrusted project lent.
    lent: Vec<String>,
    /// The logins, as last read.
    stored: Arc<Mutex<Arc<secrets::Stored>>>,
    /// The `.env` files that were read, strongest first.
    pub files: Vec<PathBuf>,
    /// What is broken or was ignored, in words for the user. The first turn shows them.
    pub problems: Vec<String>,
}

impl Config {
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

    /// A variable as it may be printed: without a secret, or a URL's password and query.
    pub fn shown(&self, name: &str) -> Option<String> {
        let value = self.var(name)?;
        if is_secret(name) {
            return Some("(set, hidden)".into());
        }
        let plain = match url::Url::parse(value) {
            Ok(url) if url.has_host() && value.contains(['@', '?']) => {
                url.origin().ascii_serialization() + url.path()
            }
            // A proxy may be written without its scheme.
            _ if name.to_uppercase().ends_with("_PROXY") => value.rsplit('@').next()?.to_owned(),
            _ => value.to_owned(),
        };
        Some(redact(&plain).into_owned())
    }

    /// The value if it is of the setting's kind, else the default.
    pub fn text(&self, setting: &Setting) -> &str {
        self.var(setting.name)
            .filter(|value| setting.kind.check(value).is_ok())
            .unwrap_or(setting.default)
    }

    pub fn path(&self, setting: &Setting) -> PathBuf {
        self.expand_home(self.text(setting))
    }

    /// The value as `parse` reads it; what it cannot read gives the default.
    pub fn parsed<T: Default>(&self, setting: &Setting, parse: impl Fn(&str) -> Option<T>) -> T {
        parse(self.text(setting)).or_else(|| parse(setting.default)).unwrap_or_default()
    }

    pub fn flag(&self, setting: &Setting) -> bool {
        self.parsed(setting, switch)
    }

    pub fn number(&self, setting: &Setting) -> usize {
        self.parsed(setting, |digits| digits.parse().ok())
    }

    /// At most a year, so that it can be added to any moment.
    pub fn duration(&self, setting: &Setting) -> Duration {
        self.parsed(setting, text::duration).min(YEAR)
    }

    /// How long the user has to answer a dialog or a form. Even with `0` or `off` there is an end.
    pub fn dialog_timeout(&self) -> Duration {
        let limit = text::duration(self.text(&settings::PERMISSION_TIMEOUT));
        limit.filter(|limit| !limit.is_zero()).unwrap_or(Duration::from_hours(24)).min(YEAR)
    }

    /// Whether an untrusted project gave this key, which then counts only if the user has none.
    pub fn is_lent(&self, name: &str) -> bool {
        self.lent.iter().any(|lent| lent == name)
    }

    /// The whole environment of a child process: ours, less our credentials.
    pub fn child_environment(&self) -> impl Iterator<Item = (&str, &str)> {
        let passed = |name: &str| {
            self.text(&settings::PASS_ENV).split([',', ' ']).any(|passed| passed == name)
        };
        self.values
            .iter()
            .filter(|(_, (_, source))| *source == Source::Environment)
            .map(|(name, (value, _))| (name.as_str(), value.as_str()))
            .filter(move |(name, _)| !redact::is_credential(name) || passed(name))
    }
}
