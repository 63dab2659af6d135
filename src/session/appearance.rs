//! What the user saw of a conversation that its messages do not tell. It is stored for replays, and
//! no model is sent it.

use serde::{Deserialize, Serialize};

/// What the user saw of one entry, besides its message.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Appearance {
    /// A prompt that mentions something, as the user put it together. Its message has the mentioned
    /// files' text in place of their names.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub parts: Vec<PromptPart>,
    /// How full the window was with this reply.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub usage: Option<WindowUse>,
    /// Whether this reply is a plan that the user was asked to approve.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_proposal: bool,
    /// Paragraphs of our own that followed it, such as a question to the user.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub afterwords: Vec<String>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum PromptPart {
    Typed(String),
    Mention { uri: String, name: String },
}

/// A conversation takes up `used` tokens of a window of `window`.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct WindowUse {
    pub used: u64,
    pub window: u64,
}

impl Appearance {
    /// Each afterword of the entry with this id, with the id that it is shown under.
    pub fn afterwords_with_ids(&self, entry: u64) -> impl Iterator<Item = (u64, &str)> {
        let ids = (0..).map(move |number| entry.wrapping_add(number));
        ids.zip(self.afterwords.iter().map(String::as_str))
    }

    /// The typed words of a prompt that has mentions, or their names if nothing was typed.
    pub(super) fn words_for_title(&self) -> Option<String> {
        let mut typed = Vec::new();
        let mut names = Vec::new();
        for part in &self.parts {
            match part {
                PromptPart::Typed(words) if words.trim().is_empty() => {}
                PromptPart::Typed(words) => typed.push(words.as_str()),
                PromptPart::Mention { name, .. } => names.push(name.as_str()),
            }
        }
        [typed, names].into_iter().find(|words| !words.is_empty()).map(|words| words.join(" "))
    }
}
