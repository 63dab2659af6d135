//! What a rule says of a call, and what the judge says of it in the end.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::shell::Class;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase", try_from = "String")]
pub enum Decision {
    Deny,
    Ask,
    Allow,
}

impl TryFrom<String> for Decision {
    type Error = String;

    fn try_from(word: String) -> Result<Self, String> {
        let mut all = [Self::Allow, Self::Ask, Self::Deny].into_iter();
        all.find(|decision| word.trim().eq_ignore_ascii_case(&decision.to_string()))
            .ok_or_else(|| format!("the action {word:?} is not `allow`, `ask` or `deny`"))
    }
}

impl fmt::Display for Decision {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Deny => "deny",
            Self::Ask => "ask",
            Self::Allow => "allow",
        })
    }
}

pub enum Verdict {
    Allow { sandboxed: bool },
    Ask(Question),
    Deny { reason: String },
}

#[derive(Default)]
pub struct Question {
    pub reason: String,
    /// Only the user can approve it: no rule, no level, and no fallback for a client without dialogs.
    pub immune: bool,
    /// Whether it is asked only because nothing allows it, so that a level below `auto` may.
    pub is_routine: bool,
    /// Whether the command stays confined if the user allows it.
    pub sandboxed: bool,
    /// Whether the dialog is the one that lets a command out of the sandbox.
    pub leaves_sandbox: bool,
    /// The pattern that "always allow" saves, if the dialog offers that.
    pub always_allow: Option<String>,
    /// The pattern that "always reject" saves, if the dialog offers that.
    pub always_reject: Option<String>,
}

#[derive(Serialize)]
pub struct Explanation {
    pub class: Class,
    pub verdict: Decision,
    pub reason: String,
}
