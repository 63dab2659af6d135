//! What comes of a tool call.

use crate::llm::Image;
use crate::session::{Content, Location, ShownCall};

/// What a call's work gives back.
#[derive(Clone, Default)]
pub struct Output {
    /// The model gets this text, after secrets are masked and an oversized part is put in a file.
    pub text: String,
    pub images: Vec<Image>,
    /// What the user sees. By default that is the start of the text, and nothing for a good read.
    pub shown: Option<Vec<Content>>,
    /// If there are any, they replace the call's locations.
    pub locations: Vec<Location>,
    pub failed: bool,
    /// Whether the turn goes back to the user once this reply's calls have their results.
    pub ends_turn: bool,
}

impl From<String> for Output {
    fn from(text: String) -> Self {
        Self { text, ..Self::default() }
    }
}

impl Output {
    pub fn failure(text: impl Into<String>) -> Self {
        Self { text: text.into(), failed: true, ..Self::default() }
    }
}

/// How a call came out of the tool stack.
#[derive(Default)]
pub struct Finished {
    pub output: Output,
    /// What the user saw, for a replay. It is `None` for a call that was silent or skipped.
    pub shown: Option<ShownCall>,
    /// Whether the policy or the user did not let it run.
    pub refused: bool,
    /// Whether it let time pass on purpose.
    pub waited: bool,
}

impl Finished {
    /// The result of a call that was neither run nor shown. `reason` completes "Not run: ".
    pub fn skipped(reason: &str) -> Self {
        Self { output: Output::failure(format!("Not run: {reason}.")), ..Self::default() }
    }

    /// The result of a call that was not begun because the user stopped the turn.
    pub fn stopped() -> Self {
        Self::skipped("the user stopped the turn")
    }
}
