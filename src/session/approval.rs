//! What the user has approved for one thread.

use serde::{Deserialize, Serialize};

use crate::config::ApprovalLevel;

/// The policy fills and reads this. It is saved with the thread, so it holds after a restart.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Approval {
    /// The approval level that the user chose, or `None` to leave it to the configuration.
    pub level: Option<ApprovalLevel>,
    /// The command prefixes that may run without a dialog.
    pub allowed: Vec<String>,
    /// The hosts that may be reached without a dialog.
    pub hosts: Vec<String>,
}

impl Approval {
    pub(super) fn is_default(&self) -> bool {
        *self == Self::default()
    }
}
