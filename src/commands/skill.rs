//! `/skill`, and skills as commands.

use std::sync::Arc;

use super::{Command, Listed};
use crate::session::Session;

pub const COMMANDS: &[Command] = &[];

/// The skills that a user can invoke by name.
pub async fn listed(_session: &Arc<Session>) -> Vec<Listed> {
    Vec::new()
}
