//! Templates: files whose expanded text becomes the user's turn.

use std::sync::Arc;

use super::Listed;
use crate::session::Session;
use crate::tools::{Overrides, Turn};

/// The templates as they are on disk now, by name.
pub async fn listed(_session: &Arc<Session>) -> Vec<Listed> {
    Vec::new()
}

/// Calls `changed` when a template may have changed on disk, until the session closes. Blocks.
pub fn watch(_session: &Arc<Session>, _changed: impl Fn() + Send + Sync + 'static) {}

/// The prompt that `/name arguments` stands for, with its shell lines run, if it is a template.
pub async fn expand(_turn: &Turn, _name: &str, _arguments: &str) -> Option<(String, Overrides)> {
    None
}

/// For `/config commands`: templates with their sources, and what was skipped and why.
pub async fn report(_session: &Arc<Session>) -> String {
    String::new()
}
