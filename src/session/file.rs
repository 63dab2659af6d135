//! A session's file. `docs/sessions.md` describes the format.

use std::collections::BTreeMap;
use std::fs::{File, Metadata};
use std::io::{self, BufRead, BufReader, Read};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::value::RawValue;

use super::entry::tick;
use super::{History, Mode, record};
use crate::config::Config;
use crate::llm::{Choice, Spend};
use crate::sys::fs;

/// The original's version of the file.
const VERSION: u64 = 2;
/// The version of what is under `acp`. Every released one must open forever.
const FORMAT: u64 = 1;
const MAX_BYTES: u64 = 1 << 30;
const MAX_HEAD_BYTES: u64 = 64 << 10;
pub(super) const AUTOSAVE_PREFIX: &str = "mcp-";

/// Whether retention may delete the session of this name.
pub(super) fn is_autosave(name: &str) -> bool {
    name.starts_with(AUTOSAVE_PREFIX) || name.starts_with("autosave-")
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(
        "{0:?} is not a session name: use up to 250 letters, digits, `_`, `.` and `-`, \
         starting with a letter or digit"
    )]
    Name(String),
    #[error("names that start like {0} are for autosaves, which expire; choose another")]
    Reserved(String),
    #[error("there is no saved session {0}")]
    Missing(String),
    #[error("a saved session {0} already exists; choose another name or delete it")]
    Taken(String),
    #[error("there is nothing to save yet; send a prompt first")]
    Empty,
    #[error("{0} is damaged ({1}) and was left untouched; repair it or move it away")]
    Damaged(PathBuf, String),
    #[error("{0} has the newer format {1} and was left untouched; update chatcli")]
    Newer(PathBuf, u64),
    #[error("{0} is over the limit of 1 GiB and was left untouched; shorten it or move it away")]
    TooLarge(PathBuf),
    #[error("{0}: {1}; check its permissions and the free space")]
    Io(PathBuf, io::Error),
}

/// A checked name, and where its file is.
#[derive(Clone, PartialEq)]
pub(super) struct Place {
    pub name: String,
    pub path: PathBuf,
}

/// Tells one write of a file from another, even within one tick of the file system's clock.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(super) struct Stamp {
    pub modified: SystemTime,
    bytes: u64,
    inode: u64,
}

/// What we keep of a session besides its messages.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Facts {
    pub cwd: Option<PathBuf>,
    #[serde(deserialize_with = "or_default")]
    pub additional_directories: Vec<PathBuf>,
    #[serde(deserialize_with = "or_default")]
    pub mode: Mode,
    #[serde(deserialize_with = "or_default")]
    pub choice: Choice,
    #[serde(deserialize_with = "or_default")]
    pub spend: Spend,
    #[serde(deserialize_with = "or_default", skip_serializing_if = "Option::is_none")]
    pub binding: Option<Binding>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Binding {
    pub name: String,
    /// Of the bound file, when we last read or wrote it.
    pub stamp: Option<Stamp>,
    /// The bound file lacks some of this history.
    pub behind: bool,
}

/// The top-level keys that are not ours to change.
pub(super) type Kept = BTreeMap<String, Box<RawValue>>;

pub(super) struct Saved {
    pub history: History,
    pub facts: Facts,
    pub kept: Kept,
    pub stamp: Stamp,
}

/// The first line of a file of ours, which is all that a listing reads.
#[derive(Serialize, Deserialize)]
pub(super) struct Head {
    version: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub title: Option<String>,
    pub acp: Ours,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Ours {
    format: u64,
    pub empty: bool,
    /// The length of the file after this line. If it is wrong, something else edited the file.
    rest: u64,
    #[serde(flatten)]
    pub facts: Facts,
}

pub(super) fn dir(config: &Config) -> PathBuf {
    config.dir().join("sessions")
}

impl Stamp {
    pub fn of(metadata: &Metadata) -> Self {
        #[cfg(unix)]
        let inode = std::os::unix::fs::MetadataExt::ino(metadata);
        #[cfg(not(unix))]
        let inode = 0;
        let modified = metadata.modified().unwrap_or(SystemTime::UNIX_EPOCH);
        Self { modified: modified.max(SystemTime::UNIX_EPOCH), bytes: metadata.len(), inode }
    }
}

impl Place {
    pub fn named(config: &Config, name: &str) -> Result<Self, Error> {
        let allowed = |c: char| c.is_ascii_alphanumeric() || "_.-".contains(c);
        let starts_well = name.starts_with(|c: char| c.is_ascii_alphanumeric());
        if !starts_well || name.len() > 250 || !name.chars().all(allowed) {
            return Err(Error::Name(crate::text::one_line(name, 80)));
        }
        Ok(Self { name: name.to_owned(), path: dir(config).join(format!("{name}.json")) })
    }

    pub fn autosave(config: &Config, id: &str) -> Result<Self, Error> {
        Self::named(config, id)?;
        Self::named(config, &format!("{AUTOSAVE_PREFIX}{id}"))
    }

    /// The autosave of this id, or else the file of that name.
    pub fn of_session(config: &Config, id: &str) -> Result<Self, Error> {
        let autosave = Self::autosave(config, id)?;
        if autosave.stamp()?.is_some() { Ok(autosave) } else { Self::named(config, id) }
    }

    fn failed(&self) -> impl Fn(io::Error) -> Error {
        |error| match error.kind() {
            io::ErrorKind::NotFound | io::ErrorKind::NotADirectory => {
                Error::Missing(self.name.clone())
            }
            io::ErrorKind::FileTooLarge => Error::TooLarge(self.path.clone()),
            _ => Error::Io(self.path.clone(), error),
        }
    }

    /// `None` if there is no file.
    pub fn stamp(&self) -> Result<Option<Stamp>, Error> {
        match self.path.metadata().map_err(self.failed()) {
            Err(Error::Missing(_)) => Ok(None),
            other => Ok(Some(Stamp::of(&other?))),
        }
    }

    pub fn remove(&self) -> Result<(), Error> {
        std::fs::remove_file(&self.path).map_err(self.failed())
    }

    pub fn read(&self) -> Result<Saved, Error> {
        // Stamped first: a write in between is then noticed, rather than taken for ours.
        let stamp = Stamp::of(&self.path.metadata().map_err(self.failed())?);
        let bytes = fs::read(&self.path, MAX_BYTES).map_err(self.failed())?;
        let text = str::from_utf8(&bytes).map_err(|_| damaged(&self.path)("it is not UTF-8"))?;
        parse(&self.path, text.trim_start_matches('\u{feff}'), stamp)
    }

    /// Reads only the first line, unless the file is not as we wrote it.
    pub fn head(&self, stamp: Stamp) -> Result<Head, Error> {
        let mut line = String::new();
        let file = File::open(&self.path).map_err(self.failed())?;
        let length = BufReader::new(file.take(MAX_HEAD_BYTES)).read_line(&mut line).unwrap_or(0);
        let head = line.strip_suffix(",\n").map(|line| serde_json::from_str(&format!("{line}}}")));
        let whole = |head: &Head| {
            head.acp.format <= FORMAT
                && head.acp.rest.checked_add(length as u64) == Some(stamp.bytes)
        };
        match head.and_then(Result::ok).filter(whole) {
            Some(head) => Ok(head),
            None => self.read().map(|saved| Head::of(&saved.history, saved.facts, 0)),
        }
    }

    pub fn write(&self, history: &History, facts: &Facts, kept: &Kept) -> Result<Stamp, Error> {
        let write = || {
            fs::write_private(&self.path, render(history, facts, kept)?.as_bytes())?;
            Ok(Stamp::of(&self.path.metadata()?))
        };
        write().map_err(|error| Error::Io(self.path.clone(), error))
    }
}

impl Head {
    fn of(history: &History, facts: Facts, rest: usize) -> Self {
        let acp = Ours { format: FORMAT, empty: history.is_empty(), rest: rest as u64, facts };
        Self { version: VERSION, title: history.title(), acp }
    }
}

/// The head, then one message a line.
fn render(history: &History, facts: &Facts, kept: &Kept) -> serde_json::Result<String> {
    let (earlier, current) = history.entries.split_at(history.start);
    let mut rest = Vec::new();
    for (key, entries) in [("\"chat_history\":[", current), (",\n\"acp_earlier\":[", earlier)] {
        rest.push(key);
        for (index, entry) in entries.iter().enumerate() {
            rest.extend([if index == 0 { "\n" } else { ",\n" }, entry.json()?.get()]);
        }
        rest.push("]");
    }
    let keys: Vec<_> = kept.keys().map(serde_json::to_string).collect::<Result<_, _>>()?;
    for (key, value) in keys.iter().zip(kept.values()) {
        rest.extend([",\n", key, ":", value.get()]);
    }
    rest.push("}\n");
    let length = rest.iter().map(|part| part.len()).sum();
    let mut file = serde_json::to_string(&Head::of(history, facts.clone(), length))?;
    // The head's closing brace moves to the end of the file.
    file.pop();
    file.reserve(length + 2);
    file.extend([",\n"].into_iter().chain(rest));
    Ok(file)
}

/// A setting that cannot be read must not cost the conversation.
fn or_default<'de, D: Deserializer<'de>, T: DeserializeOwned + Default>(
    from: D,
) -> Result<T, D::Error> {
    Ok(serde_json::from_value(Deserialize::deserialize(from)?).unwrap_or_default())
}

fn damaged<Cause: std::fmt::Display>(path: &Path) -> impl Fn(Cause) -> Error {
    |cause| Error::Damaged(path.to_owned(), crate::text::one_line(&cause.to_string(), 200))
}

fn parse(path: &Path, text: &str, stamp: Stamp) -> Result<Saved, Error> {
    #[derive(Default, Deserialize)]
    struct Numbered {
        format: u64,
    }
    fn take<T: DeserializeOwned + Default>(value: Option<&RawValue>) -> serde_json::Result<T> {
        Ok(serde_json::from_str::<Option<T>>(value.map_or("null", RawValue::get))?
            .unwrap_or_default())
    }

    let mut keys = BTreeMap::<String, &RawValue>::new();
    let lists = if text.trim_start().starts_with('[') {
        ["null", text]
    } else {
        keys = serde_json::from_str(text).map_err(damaged(path))?;
        if take::<u64>(keys.remove("version")).map_err(damaged(path))? < VERSION {
            return Err(damaged(path)("it has no version of 2 or more"));
        }
        ["acp_earlier", "chat_history"].map(|key| keys.remove(key).map_or("null", RawValue::get))
    };
    let ours = keys.remove("acp");
    let Numbered { format } = take(ours).map_err(damaged(path))?;
    if format > FORMAT {
        return Err(Error::Newer(path.to_owned(), format));
    }
    let title: String = take(keys.remove("title")).map_err(damaged(path))?;
    let mut history = History { changed: tick(), ..History::default() };
    for list in lists {
        history.start = history.entries.len();
        let list: Option<Vec<&RawValue>> = serde_json::from_str(list).map_err(damaged(path))?;
        for raw in list.unwrap_or_default() {
            history.entries.push(record::entry(raw, history.entries.len()).map_err(damaged(path))?);
        }
    }
    // A title that merely repeats the first prompt follows it, if that turn is ever undone.
    let own = |title: &String| !title.trim().is_empty() && Some(title) != history.title().as_ref();
    history.title = Some(title).filter(own);
    let kept = keys.into_iter().map(|(key, value)| (key, value.to_owned())).collect();
    Ok(Saved { history, facts: take(ours).map_err(damaged(path))?, kept, stamp })
}
