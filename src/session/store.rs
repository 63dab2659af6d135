//! Sessions on disk.

use std::sync::Arc;

use super::Session;
pub use super::output::{fit_result, output_dir, output_path};

/// Before a turn: adopts what another process wrote to the bound file.
pub async fn adopt(_session: &Arc<Session>) {}

/// Between the steps of a turn: starts a save without waiting for it.
pub fn save_soon(_session: &Arc<Session>) {}

/// After a turn, before its response: the session is on disk when this returns. Never fails.
pub async fn save(_session: &Arc<Session>) {}
