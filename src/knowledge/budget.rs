//! How much of the prompt each kind of text may take.

use crate::config::kind::Count;
use crate::config::{Config, Setting};
use crate::llm::Model;
use crate::text;

/// The tokens of a mode's own prompt with its tools.
const OWN_PROMPT: u64 = 3000;

/// The bytes of a model's window that the budgets share: at four bytes a token, half of what the
/// reply and the mode's own prompt leave. The other half is for the conversation.
pub fn room(model: &Model) -> usize {
    let free = model.window.saturating_sub(model.max_output.saturating_add(OWN_PROMPT));
    usize::try_from(free.max(model.window / 4).saturating_mul(2)).unwrap_or(usize::MAX)
}

pub struct Budget {
    /// In bytes.
    left: usize,
    /// The variable that set it, unless the model's window did.
    variable: Option<&'static str>,
}

impl Budget {
    pub fn new(bytes: usize) -> Self {
        Self { left: bytes, variable: None }
    }

    /// What a setting allows, where 0 is no limit.
    pub fn of(config: &Config, setting: &Setting<Count>) -> Self {
        let left = Some(config.get(setting)).filter(|bytes| *bytes > 0);
        Self { left: left.unwrap_or(usize::MAX), variable: Some(setting.name) }
    }

    /// No more than this share of the model's `room`.
    pub fn within(self, share: usize) -> Self {
        if share < self.left { Self::new(share) } else { self }
    }

    pub fn left(&self) -> usize {
        self.left
    }

    /// What limits it, for the user.
    pub fn limit(&self) -> String {
        self.variable.map_or("this model's context window".into(), |name| format!("`{name}`"))
    }

    /// Takes room for all of `bytes`, or none.
    pub fn take(&mut self, bytes: usize) -> bool {
        self.left.checked_sub(bytes).map(|left| self.left = left).is_some()
    }

    /// Takes as much of `text` as there is room for.
    pub fn cut<'a>(&mut self, text: &'a str) -> &'a str {
        let head = text::head(text, self.left);
        self.left -= head.len();
        head
    }

    /// A markdown list of the items that there is room for.
    pub fn list(&mut self, items: impl IntoIterator<Item = String>) -> String {
        let lines = items.into_iter().map(|item| format!("- {item}\n"));
        lines.filter(|line| self.take(line.len())).collect()
    }
}
