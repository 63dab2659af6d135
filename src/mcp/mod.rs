//! The user's and the editor's MCP servers, as tools.

use std::sync::Arc;

use serde_json::Value;

use crate::session::{Session, Shared};
use crate::tools::Tool;

/// After `initialize` is answered: starts the configured servers in the background.
pub fn start(_shared: &Arc<Shared>) {}

/// Starts the `mcpServers` that the editor named for a session, in the background.
pub fn attach(_session: &Arc<Session>, _servers: Vec<Value>) {}

/// Before each model call of a run: adds the servers' tools, and removes those they override.
pub async fn join(_session: &Arc<Session>, _tools: &mut Vec<Tool>) {}

/// At exit: ends every server.
pub async fn stop(_shared: &Arc<Shared>) {}
