//! What is remembered of the messages that have left memory for the archive.

use serde::{Deserialize, Serialize};

use super::digest::Digest;

/// The start of a conversation, which lies in the archive as a chain of chapters.
///
/// Only the newest chapter is named, and each chapter names the one before it. So this is as small
/// for a thread of years as for one of a day.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Past {
    /// The newest chapter.
    pub chapter: Digest,
    /// The number of messages in all chapters together.
    pub messages: usize,
    /// The number of turns that begin in them.
    pub turns: usize,
    /// The title that their first prompt gives to the conversation.
    pub title: Option<String>,
    /// The digest of that prompt's words, by which another copy of the conversation is recognised.
    pub opening: Option<Digest>,
}
