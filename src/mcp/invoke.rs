//! Makes a request of one of a session's servers. Its errors are words for the model.

use std::sync::Arc;

use serde_json::Value;

use super::failure::RequestError;
use super::offering::Offering;
use super::peer::{ConnectedServer, Operation};
use super::registry;
use super::requester::Requester;
use super::server::Server;
use crate::session::Session;

/// A server that was connected a moment ago.
pub struct ReadyServer {
    server: Arc<Server>,
    pub connected: Arc<ConnectedServer>,
    pub offering: Arc<Offering>,
}

impl ReadyServer {
    /// Finds the session's server of this name, and waits if it is restarting. A call looks for
    /// its server only when it runs, since that may have been replaced while a dialog was open.
    pub async fn find(session: &Arc<Session>, name: &str) -> Result<Self, String> {
        let gone = || format!("The MCP server `{name}` no longer offers this.");
        let mut servers = registry::servers(session).await.into_iter();
        let server = servers.find(|server| server.spec.name == name).ok_or_else(gone)?;
        let status = tokio::time::timeout(server.spec.call_timeout, server.settled()).await;
        let status = status.map_err(|_| format!("The MCP server `{name}` is still starting."))?;
        let connected = status.connected.ok_or_else(|| status.notice.unwrap_or_else(gone))?;
        Ok(Self { server, connected, offering: status.offering })
    }

    /// The result of the operation, as JSON.
    pub async fn run(
        &self,
        operation: &Operation,
        requester: Requester<'_>,
    ) -> Result<Value, String> {
        let changes_before = self.connected.state.tool_changes();
        let result = self.connected.run(operation, requester).await;
        // A call that unlocks tools is made so that the very next step can use them.
        if self.connected.state.tool_changes() != changes_before {
            self.server.relisted(&self.offering).await;
        }
        result.map_err(|error| self.explain(&error))
    }

    pub fn explain(&self, error: &RequestError) -> String {
        if matches!(error, RequestError::NeedsLogin) {
            return self.server.login_advice();
        }
        let cause = self.server.log.masked(&error.to_string());
        format!("The MCP server `{}` failed: {cause}", self.server.spec.name)
    }
}
