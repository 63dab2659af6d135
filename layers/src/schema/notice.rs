//! What an agent tells the user in passing, apart from its messages.

use serde::{Deserialize, Serialize};

/// A live event that is no part of the session's history. The user may never see it, so what they
/// have to act on belongs in a message.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Notice {
    pub severity: NoticeSeverity,
    /// This is plain text that can stand alone, and is never empty.
    pub title: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
}

/// How a client should present a [`Notice`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum NoticeSeverity {
    Info,
    Warning,
    Error,
}

impl Notice {
    /// Makes a notice whose title is the first sentence or line of `text`, and whose description is
    /// the rest. Blank text makes none.
    pub fn new(severity: NoticeSeverity, text: &str) -> Option<Self> {
        let text = text.trim();
        let ends = [text.find(". ").map(|stop| stop + 1), text.find('\n')];
        let (title, rest) = text.split_at(ends.into_iter().flatten().min().unwrap_or(text.len()));
        let description = (!rest.is_empty()).then(|| rest.trim_start().to_owned());
        (!title.is_empty()).then(|| Self { severity, title: title.to_owned(), description })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_title_is_the_first_sentence_or_line() {
        for (text, title, description) in [
            (" a.rs is gone. Look again. ", "a.rs is gone.", Some("Look again.")),
            ("Skipped:\n\none. two", "Skipped:", Some("one. two")),
            ("Done.", "Done.", None),
        ] {
            let notice = Notice::new(NoticeSeverity::Info, text).unwrap();
            assert_eq!((&*notice.title, notice.description.as_deref()), (title, description));
        }
        assert_eq!(Notice::new(NoticeSeverity::Info, " \n"), None);
    }
}
