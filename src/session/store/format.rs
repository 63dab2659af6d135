//! The text of a session's file. `docs/sessions.md` describes the format.

use std::collections::BTreeMap;
use std::path::Path;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::details::SessionDetails;
use super::error::Error;
use super::top_level::TopLevel;
use crate::session::digest::Digest;
use crate::session::entry::tick;
use crate::session::history::History;
use crate::session::past::Past;
use crate::session::{bulk, record};

/// The original's version of the file.
const VERSION: u64 = 2;
/// The format of a file that holds its whole conversation. Every released format opens forever.
const SELF_CONTAINED: u64 = 1;
/// The format of a file that refers to the archive, which a release before it must not rewrite.
const WITH_ARCHIVE: u64 = 2;
const NEWEST_FORMAT: u64 = WITH_ARCHIVE;

/// No file that is larger than this is read, and so none is written.
pub(super) const MAX_BYTES: u64 = 1 << 30;

/// The top-level keys of a file that belong to other programs, and are written back as they came.
pub(super) type OtherKeys = BTreeMap<String, Box<RawValue>>;

/// All that a session's file holds.
pub(super) struct Contents {
    pub history: History,
    pub details: SessionDetails,
    pub other_keys: OtherKeys,
}

/// The first line of a file that we wrote, which is all that a listing reads.
#[derive(Serialize, Deserialize)]
pub(super) struct Head {
    version: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub title: Option<String>,
    pub acp: AcpHead,
}

/// What we keep under the top-level key `acp`.
#[derive(Serialize, Deserialize)]
pub(super) struct AcpHead {
    format: u64,
    /// Whether the conversation has no messages.
    pub empty: bool,
    /// The length of the file after this line. If it is wrong, something else edited the file.
    rest: u64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub past: Option<Past>,
    /// The files of the archive that hold the bulk of this file's messages.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub bulk: Vec<Digest>,
    #[serde(flatten)]
    pub details: SessionDetails,
}

impl Head {
    /// `rest` is the number of bytes that follow this line in the file.
    pub fn new(history: &History, details: SessionDetails, rest: usize) -> Self {
        let past = history.past.clone();
        let bulk = bulk::names(&history.entries);
        let format = if past.is_none() && bulk.is_empty() { SELF_CONTAINED } else { WITH_ARCHIVE };
        let empty = history.is_empty();
        let acp = AcpHead { format, empty, rest: rest as u64, past, bulk, details };
        Self { version: VERSION, title: history.title(), acp }
    }

    /// Reads the first line of a file of `file_bytes`, unless that file is not as we wrote it.
    pub fn parse(line: &str, file_bytes: u64) -> Option<Self> {
        let unclosed = line.strip_suffix(",\n")?;
        let head: Self = serde_json::from_str(&format!("{unclosed}}}")).ok()?;
        let is_whole = head.acp.rest.checked_add(line.len() as u64) == Some(file_bytes);
        (is_whole && head.acp.format <= NEWEST_FORMAT).then_some(head)
    }
}

/// The text of a file: its head, and then one message on each line.
pub(super) fn render(
    history: &History,
    details: &SessionDetails,
    other_keys: &OtherKeys,
) -> serde_json::Result<String> {
    let (earlier, current) = history.entries.split_at(history.start);
    let mut pieces = Vec::new();
    for (key, entries) in [("\"chat_history\":[", current), (",\n\"acp_earlier\":[", earlier)] {
        pieces.push(key);
        for (index, entry) in entries.iter().enumerate() {
            pieces.push(if index == 0 { "\n" } else { ",\n" });
            pieces.push(entry.json()?.get());
        }
        pieces.push("]");
    }
    let keys: Vec<_> = other_keys.keys().map(serde_json::to_string).collect::<Result<_, _>>()?;
    for (key, value) in keys.iter().zip(other_keys.values()) {
        pieces.extend([",\n", key, ":", value.get()]);
    }
    pieces.push("}\n");

    let rest = pieces.iter().map(|piece| piece.len()).sum();
    let mut text = serde_json::to_string(&Head::new(history, details.clone(), rest))?;
    // The head's closing brace moves to the end of the file.
    text.pop();
    text.reserve(rest + 2);
    text.push_str(",\n");
    text.extend(pieces);
    Ok(text)
}

/// Reads the text of the file at `path`, whichever program and release wrote it.
pub(super) fn parse(path: &Path, text: &str) -> Result<Contents, Error> {
    #[derive(Default, Deserialize)]
    struct Numbered {
        format: u64,
    }
    #[derive(Deserialize)]
    struct WithFormat {
        acp: Option<Numbered>,
    }
    #[derive(Default, Deserialize)]
    struct Archived {
        past: Option<Past>,
    }
    let damaged = |cause: serde_json::Error| Error::damaged(path, cause);

    let TopLevel { mut keys, earlier, current } = match serde_json::from_str(text) {
        Ok(top_level) => top_level,
        Err(cause) => {
            // A later format may have changed the very shape of the lists.
            if let Ok(WithFormat { acp: Some(Numbered { format }) }) = serde_json::from_str(text) {
                check_format(path, format)?;
            }
            return Err(damaged(cause));
        }
    };
    let is_bare_list = text.trim_start().starts_with('[');
    let version: u64 = value_or_default(keys.remove("version")).map_err(damaged)?;
    if version < VERSION && !is_bare_list {
        return Err(Error::damaged(path, "it has no version of 2 or more"));
    }
    let acp = keys.remove("acp");
    let Numbered { format } = value_or_default(acp).map_err(damaged)?;
    check_format(path, format)?;
    let Archived { past } = value_or_default(acp).map_err(damaged)?;

    let mut history = History { past, changed: tick(), ..History::default() };
    for messages in [earlier, current] {
        history.start = history.entries.len();
        let position = history.archived_messages().saturating_add(history.entries.len());
        let entries = record::read_all(messages, position);
        history.entries.extend(entries.map_err(|cause| Error::damaged(path, cause))?);
    }

    // A title that merely repeats the first prompt follows it, if that turn is ever undone.
    let title: String = value_or_default(keys.remove("title")).map_err(damaged)?;
    if !title.trim().is_empty() && history.title().as_ref() != Some(&title) {
        history.title = Some(title);
    }
    let details = value_or_default(acp).map_err(damaged)?;
    let other_keys = keys.into_iter().map(|(key, value)| (key, value.to_owned())).collect();
    Ok(Contents { history, details, other_keys })
}

fn check_format(path: &Path, format: u64) -> Result<(), Error> {
    if format > NEWEST_FORMAT { Err(Error::Newer(path.to_owned(), format)) } else { Ok(()) }
}

/// The value of a key, or the default if the key is missing or `null`.
fn value_or_default<T: DeserializeOwned + Default>(
    raw: Option<&RawValue>,
) -> serde_json::Result<T> {
    let value: Option<T> = serde_json::from_str(raw.map_or("null", RawValue::get))?;
    Ok(value.unwrap_or_default())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parsed(text: &str) -> Result<Contents, Error> {
        parse(Path::new("file"), text)
    }

    #[test]
    fn messages_are_found_in_any_order_of_the_keys_or_as_a_bare_list() {
        let hi = r#"{"role": "user", "content": "Hi"}"#;
        let text = format!(
            r#"{{"chat_history": [{hi}, {hi}], "x": [1], "acp_earlier": [{hi}], "version": 2}}"#
        );
        let Contents { history, other_keys, .. } = parsed(&text).ok().unwrap();
        assert_eq!((history.entries.len(), history.start, other_keys["x"].get()), (3, 1, "[1]"));
        assert_eq!(parsed(&format!(" [{hi}]")).ok().unwrap().history.entries.len(), 1);
        assert!(parsed(r#"{"version": 2, "chat_history": null}"#).ok().unwrap().history.is_empty());
    }

    #[test]
    fn a_later_format_is_named_as_such_whatever_its_lists_look_like() {
        let with_format = |format| {
            parsed(&format!(
                r#"{{"version": 2, "chat_history": 1, "acp": {{"format": {format}}}}}"#
            ))
        };
        assert!(matches!(with_format(NEWEST_FORMAT + 1), Err(Error::Newer(..))));
        assert!(matches!(with_format(NEWEST_FORMAT), Err(Error::Damaged(..))));
    }
}
