//! The files in a context, and the modes that say how much of them it holds.

use serde::{Deserialize, Serialize};

use crate::compat::Unknown;
use crate::text;

/// How a context is scanned and served. The words are the original's.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum ContextMode {
    Summary,
    Chunked,
    Smart,
    Knowledge,
    #[default]
    #[serde(other)]
    Full,
}

impl ContextMode {
    pub fn word(self) -> &'static str {
        match self {
            Self::Summary => "summary",
            Self::Chunked => "chunked",
            Self::Smart => "smart",
            Self::Knowledge => "knowledge",
            Self::Full => "full",
        }
    }

    /// The most files and bytes that a scan takes.
    pub(super) fn limits(self) -> (usize, usize) {
        let (files, mebibytes) = match self {
            Self::Summary => (1000, 5),
            Self::Chunked => (1000, 100),
            Self::Smart => (200, 20),
            Self::Knowledge => (5000, 100),
            Self::Full => (500, 50),
        };
        (files, mebibytes << 20)
    }

    /// The part of a file that this mode keeps: its first lines for a summary, and else all of it.
    pub(super) fn excerpt(self, content: &str) -> &str {
        if self != Self::Summary {
            return content;
        }
        let lines: usize = content.split_inclusive('\n').take(10).map(str::len).sum();
        text::head(content, lines.min(500))
    }
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct ContextFile {
    pub path: String,
    pub content: String,
    pub size: u64,
    #[serde(rename = "Type")]
    pub language: String,
    #[serde(flatten)]
    pub(super) unknown: Unknown,
}

pub(super) fn content_bytes<'a>(files: impl IntoIterator<Item = &'a ContextFile>) -> usize {
    files.into_iter().map(|file| file.content.len()).sum()
}
