//! How much of the prompt each kind of text may take.

use crate::config::kind::Count;
use crate::config::{Config, Setting};
use crate::llm::Model;
use crate::text;

/// About this many tokens go to a mode's own prompt with its tools.
const MODE_PROMPT_TOKENS: u64 = 3000;

/// The bytes of a model's window that the budgets share: at four bytes a token, half of what the
/// reply and the mode's own prompt leave. The other half is for the conversation.
pub fn free_bytes(model: &Model) -> usize {
    let free = model.window.saturating_sub(model.max_output.saturating_add(MODE_PROMPT_TOKENS));
    usize::try_from(free.max(model.window / 4).saturating_mul(2)).unwrap_or(usize::MAX)
}

/// A number of bytes that texts use up as they are added.
#[derive(Clone)]
pub struct Budget {
    left: usize,
    /// The setting that the limit comes from. It is `None` when the model's window is the limit.
    variable: Option<&'static str>,
}

impl Budget {
    pub fn new(bytes: usize) -> Self {
        Self { left: bytes, variable: None }
    }

    /// The budget that a setting allows, where 0 means no limit.
    pub fn of(config: &Config, setting: &Setting<Count>) -> Self {
        let left = Some(config.get(setting)).filter(|bytes| *bytes > 0);
        Self { left: left.unwrap_or(usize::MAX), variable: Some(setting.name) }
    }

    /// Lowers the budget to `share`, which is a part of the model's free bytes, if that is less.
    pub fn within(self, share: usize) -> Self {
        if share < self.left { Self::new(share) } else { self }
    }

    pub fn left(&self) -> usize {
        self.left
    }

    /// Names what limits it, in words for the user.
    pub fn limit(&self) -> String {
        self.variable.map_or("this model's context window".into(), |name| format!("`{name}`"))
    }

    /// Uses up `bytes` if that many are left, and says whether they were.
    pub fn take(&mut self, bytes: usize) -> bool {
        let fits = bytes <= self.left;
        if fits {
            self.left -= bytes;
        }
        fits
    }

    /// Takes as much of `text` as there is room for.
    pub fn cut<'a>(&mut self, text: &'a str) -> &'a str {
        let head = text::head(text, self.left);
        self.left -= head.len();
        head
    }

    /// A markdown list of the items that there is room for.
    pub fn list(&mut self, items: impl IntoIterator<Item = String>) -> String {
        self.keep_fitting(items.into_iter().map(|item| format!("- {item}\n"))).concat()
    }

    /// A list of names with their descriptions. The more there are, the shorter each description.
    pub fn list_described(&mut self, items: &[(&str, &str)]) -> String {
        let share = self.left.checked_div(items.len()).unwrap_or_default();
        self.list(items.iter().map(|(name, description)| {
            format!("{name}: {}", text::head(description, share.saturating_sub(name.len() + 5)))
        }))
    }

    /// Keeps the texts that there is room for. One that is too long does not hold up the rest.
    pub fn keep_fitting(&mut self, texts: impl IntoIterator<Item = String>) -> Vec<String> {
        let mut kept = Vec::new();
        for text in texts {
            if self.take(text.len()) {
                kept.push(text);
            }
        }
        kept
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_item_is_passed_over_and_later_ones_still_fit() {
        let items = ["one", "far too long", "two"].map(String::from);
        assert_eq!(Budget::new(12).list(items), "- one\n- two\n");
    }

    #[test]
    fn a_cut_falls_between_characters() {
        let mut budget = Budget::new(3);
        assert_eq!(budget.cut("ééé"), "é");
        assert_eq!(budget.left(), 1);
    }
}
