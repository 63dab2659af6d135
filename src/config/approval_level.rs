//! How much the agent may do without asking.

use std::fmt;
use std::path::Path;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::kind::Kind;

/// `deny` rules, and the dialogs that only the user can answer, hold at every level.
#[derive(Clone, Copy, Debug, Default, PartialEq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ApprovalLevel {
    Plan,
    Edits,
    Sandbox,
    Auto,
    /// A level that a later version saved is read as this one.
    #[default]
    #[serde(other)]
    Interactive,
}

impl ApprovalLevel {
    /// The levels in order, from the one that runs the least unasked.
    pub const ALL: [Self; 5] =
        [Self::Plan, Self::Interactive, Self::Edits, Self::Sandbox, Self::Auto];

    pub fn id(self) -> &'static str {
        match self {
            Self::Plan => "plan",
            Self::Interactive => "interactive",
            Self::Edits => "edits",
            Self::Sandbox => "sandbox",
            Self::Auto => "auto",
        }
    }

    /// The name in an editor's picker, where it stands among other pickers' choices.
    pub fn name(self) -> &'static str {
        match self {
            Self::Plan => "Plan",
            Self::Interactive => "Ask first",
            Self::Edits => "Allow edits",
            Self::Sandbox => "Sandbox",
            Self::Auto => "Auto",
        }
    }

    pub fn description(self) -> &'static str {
        match self {
            Self::Plan => "Only what reads runs, and the model presents a plan for you to approve.",
            Self::Interactive => {
                "You are asked about edits, and about commands that may change things."
            }
            Self::Edits => "Edits inside the project run unasked, and commands still ask.",
            Self::Sandbox => "Edits and commands run unasked, and every command is confined.",
            Self::Auto => "All runs unasked and unconfined, but for what is dangerous or denied.",
        }
    }
}

impl fmt::Display for ApprovalLevel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.id())
    }
}

impl FromStr for ApprovalLevel {
    type Err = String;

    fn from_str(word: &str) -> Result<Self, String> {
        match word.trim().to_lowercase().as_str() {
            "automode" | "on" => Ok(Self::Auto),
            "ask" | "manual" | "off" => Ok(Self::Interactive),
            id => {
                let found = Self::ALL.into_iter().find(|level| level.id() == id);
                found.ok_or_else(|| format!("write {}", Self::advice()))
            }
        }
    }
}

impl Kind for ApprovalLevel {
    type Value = Self;

    fn parse(text: &str, _home: &Path) -> Option<Self> {
        text.parse().ok()
    }

    fn advice() -> String {
        format!("one of {}", Self::ALL.map(Self::id).join(", "))
    }
}
