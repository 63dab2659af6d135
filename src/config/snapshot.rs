//! The snapshot itself, and the ways to read it.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;

use super::kind::{self, Kind};
use super::secrets::is_secret;
use super::settings::{self, Setting};
use crate::auth::vault::Stored;
use crate::auth::{Redactor, Seal, Vault};

/// Where the user's own folder is unless a setting moves it, and how defaults and messages name it.
const USUAL_DIR: &str = "~/.chatcli";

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
            Self::Session => out.write_str("this thread"),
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
    /// The absolute path of the user's own folder, if the environment has moved it.
    pub(super) moved_dir: Option<PathBuf>,
    /// The project that this snapshot was made for, with links resolved.
    pub(super) project: Option<PathBuf>,
    /// The names of the keys that an untrusted project lent.
    pub(super) lent: Vec<String>,
    /// The logins as they were last read. Copies of the snapshot share them.
    pub(super) stored: Arc<Mutex<Arc<Stored>>>,
    /// Masks the secrets among these variables, and the user's logins.
    pub redactor: Redactor,
    /// Encrypts saved conversations. Every snapshot of the process shares it.
    pub seal: Seal,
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

    /// The user's own folder, which is `~/.chatcli` unless `CHATCLI_STATE_DIR` moves it.
    pub fn dir(&self) -> PathBuf {
        self.moved_dir.clone().unwrap_or_else(|| self.expand_home(USUAL_DIR))
    }

    /// The user's own folder, as a message names it.
    pub fn shown_dir(&self) -> Cow<'_, str> {
        self.moved_dir.as_ref().map_or(USUAL_DIR.into(), |dir| dir.to_string_lossy())
    }

    /// A setting's default as it is in force: one in the user's own folder moves with that folder.
    pub fn default_in_force(&self, default: &'static str) -> Cow<'static, str> {
        match default.strip_prefix(USUAL_DIR) {
            Some(rest) => format!("{}{rest}", self.shown_dir()).into(),
            None => default.into(),
        }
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
        let default = self.default_in_force(setting.default);
        let texts = [self.var(setting.name).unwrap_or_default(), &*default];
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
}
