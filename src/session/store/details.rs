//! What is saved of a session besides its messages.

use std::path::PathBuf;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer, Serialize};

use super::stamp::Stamp;
use crate::llm::{Choice, Spend};
use crate::session::approval::Approval;
use crate::session::mode::Mode;

/// `tracking::details` takes these from a session, and `lifecycle::restore` gives them back to one.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct SessionDetails {
    pub cwd: Option<PathBuf>,
    #[serde(deserialize_with = "or_default")]
    pub additional_directories: Vec<PathBuf>,
    #[serde(deserialize_with = "or_default")]
    pub mode: Mode,
    #[serde(deserialize_with = "or_default")]
    pub choice: Choice,
    #[serde(deserialize_with = "or_default", skip_serializing_if = "Approval::is_default")]
    pub approval: Approval,
    #[serde(deserialize_with = "or_default", skip_serializing_if = "Option::is_none")]
    pub persona: Option<String>,
    #[serde(deserialize_with = "or_default")]
    pub spend: Spend,
    #[serde(deserialize_with = "or_default", skip_serializing_if = "Option::is_none")]
    pub binding: Option<Binding>,
    /// Whether `chatcli -p` wrote the file, which then counts against that command's own quota.
    #[serde(deserialize_with = "or_default", skip_serializing_if = "std::ops::Not::not")]
    pub one_shot: bool,
}

/// The named file that a session is written through to, as its autosave records it.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Binding {
    pub name: String,
    /// The stamp that the named file had when we last read or wrote it.
    pub stamp: Option<Stamp>,
    /// Whether the named file lacks some of this history.
    pub behind: bool,
}

/// A setting that cannot be read must not cost the conversation, so it gets its default.
fn or_default<'de, D: Deserializer<'de>, T: DeserializeOwned + Default>(
    from: D,
) -> Result<T, D::Error> {
    Ok(serde_json::from_value(Deserialize::deserialize(from)?).unwrap_or_default())
}
