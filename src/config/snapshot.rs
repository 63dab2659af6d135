//! The snapshot itself, and the ways to read it.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;

use super::kind::{self, Kind};
use super::secrets::{self, is_secret};
use super::settings::{self, Setting};
use crate::auth::vault::Stored;
use crate::auth::{Redactor, Vault};

/// Where a variable's value came from.
#[derive(Clone, Debug, PartialEq)]
pub enum Source {
    Environment,
    File(PathBuf),
    /// A command set it, for one session.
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
pub(super) struct Variable {
    pub value: String,
    pub source: Source,
}

#[derive(Clone)]
pub struct Config {
    pub(super) variables: BTreeMap<String, Variable>,
    pub(super) home: PathBuf,
    /// The project that this snapshot was made for, with links resolved.
    pub(super) project: Option<PathBuf>,
    /// The names of the keys that an untrusted project lent.
    pub(super) lent: Vec<String>,
    /// The logins as they were last read. Copies of the snapshot share them.
    pub(super) stored: Arc<Mutex<Arc<Stored>>>,
    /// Masks the secrets among these variables, and the user's logins.
    pub redactor: Redactor,
    /// The `.env` files that were read, strongest first.
    pub files: Vec<PathBuf>,
    /// What is broken or was ignored, in words for the user. The first turn shows them.
    pub problems: Vec<String>,
}

impl Config {
    /// A copy with one value set for a session.
    pub fn with(&self, name: &str, value: &str) -> Self {
        let mut copy = self.clone();
        let variable = Variable { value: value.to_owned(), source: Source::Session };
        copy.variables.insert(name.to_owned(), variable);
        copy
    }

    /// The user's home directory.
    pub fn home(&self) -> &Path {
        &self.home
    }

    /// The user's own folder, `~/.chatcli`.
    pub fn dir(&self) -> PathBuf {
        self.home.join(".chatcli")
    }

    /// A path as the user wrote it, with a leading `~` expanded.
    pub fn expand_home(&self, path: &str) -> PathBuf {
        kind::expand_home(path, &self.home)
    }

    /// Any variable, trimmed, unless it is blank.
    pub fn var(&self, name: &str) -> Option<&str> {
        Some(self.variables.get(name)?.value.trim()).filter(|value| !value.is_empty())
    }

    pub fn source(&self, name: &str) -> Option<&Source> {
        self.var(name).and(self.variables.get(name)).map(|variable| &variable.source)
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
        Some(self.redact(&plain).into_owned())
    }

    /// The setting's value, or its default if it is unset or cannot be read.
    pub fn get<K: Kind>(&self, setting: &Setting<K>) -> K::Value {
        let texts = [self.var(setting.name).unwrap_or_default(), setting.default];
        let mut given = texts.into_iter().filter(|text| !text.is_empty());
        given.find_map(|text| K::parse(text, &self.home)).unwrap_or_default()
    }

    /// The text with this configuration's secrets masked.
    pub fn redact<'a>(&self, text: &'a str) -> Cow<'a, str> {
        self.redactor.redact(text)
    }

    /// The store of the user's logins.
    pub fn vault(&self) -> Vault {
        Vault {
            dir: self.get(&settings::AUTH_DIR),
            keychain_timeout: self.get(&settings::KEYCHAIN_TIMEOUT),
            redactor: self.redactor.clone(),
        }
    }

    /// The logins as they were last read.
    pub fn logins(&self) -> Arc<Stored> {
        self.stored.lock().clone()
    }

    /// Reads the logins again, since another process may have changed them. This blocks.
    pub fn read_logins(&self) {
        let stored = Arc::new(self.vault().stored());
        *self.stored.lock() = stored;
    }

    /// Whether an untrusted project gave this key, which then counts only if the user has none.
    pub fn is_lent(&self, name: &str) -> bool {
        self.lent.iter().any(|lent| lent == name)
    }

    /// The whole environment of a child process: ours, less our credentials.
    pub fn child_environment(&self) -> impl Iterator<Item = (&str, &str)> {
        let exceptions = self.get(&settings::PASS_ENV);
        let is_passed = move |name: &str| exceptions.split([',', ' ']).any(|passed| passed == name);
        self.variables
            .iter()
            .filter(|(_, variable)| variable.source == Source::Environment)
            .map(|(name, variable)| (name.as_str(), variable.value.as_str()))
            .filter(move |(name, _)| !secrets::is_credential(name) || is_passed(name))
    }
}
