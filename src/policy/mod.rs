//! Decides whether an action runs, is asked about or is refused.

mod action;

use std::path::Path;
use std::sync::Arc;

pub use action::{Action, Shell};

use crate::session::Session;

pub enum Verdict {
    Allow { sandboxed: bool },
    Ask { reason: String },
    Deny { reason: String },
}

/// `demoted` turns an allow into an ask, for a tool outside a template's `allowed-tools`.
pub async fn judge(_session: &Arc<Session>, action: &Action, demoted: bool) -> Verdict {
    if action.automatic && !demoted {
        return Verdict::Allow { sandboxed: false };
    }
    Verdict::Ask { reason: "no rule allows it".into() }
}

/// For a walk of a permitted directory: whether each file found may be read too. Blocks.
pub fn readable(_session: &Session) -> impl Fn(&Path) -> bool + Send + Sync + use<> {
    |_| true
}
