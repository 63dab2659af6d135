//! `initialize`: what each side can do.

use std::sync::Arc;

use layers::{Call, Outcome, Reply};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Agent, auth};
use crate::mcp;
use crate::session::store;

/// The client's `clientCapabilities`, kept on its `Peer`.
#[derive(Clone, Default, Deserialize)]
pub struct Capabilities(Arc<Value>);

impl Capabilities {
    /// Whether the member at a JSON pointer, such as `/fs/readTextFile`, is `true` or an object.
    pub fn has(&self, pointer: &str) -> bool {
        matches!(self.0.pointer(pointer), Some(Value::Bool(true) | Value::Object(_)))
    }
}

/// Kept on the `Peer` of a client that says it is Zed.
#[derive(Clone)]
pub struct Zed;

#[derive(Deserialize)]
pub struct Initialize {
    /// Whichever version is asked for, the answer is the one that we speak.
    #[serde(rename = "protocolVersion")]
    _version: Option<u64>,
    #[serde(default, rename = "clientCapabilities")]
    capabilities: Capabilities,
    #[serde(default, rename = "clientInfo")]
    client: Value,
}

pub fn initialize(
    agent: &Agent,
    call: Call,
    Initialize { capabilities, client, .. }: Initialize,
) -> Outcome {
    let mut reply = Reply::json(json!({
        "protocolVersion": 1,
        "agentInfo": { "name": "chatcli", "title": "ChatCLI", "version": env!("CARGO_PKG_VERSION") },
        "agentCapabilities": {
            "loadSession": true,
            "promptCapabilities": { "image": true, "audio": false, "embeddedContext": true },
            "mcpCapabilities": { "http": true, "sse": true },
            "sessionCapabilities": { "list": {}, "resume": {}, "close": {}, "delete": {}, "fork": {}, "additionalDirectories": {} },
            "auth": { "logout": {} },
        },
        "authMethods": auth::methods(&capabilities),
        "_meta": { "steering": { "supported": true } },
    }))?;
    call.peer.set(capabilities);
    if client["name"] == "zed" {
        call.peer.set(Zed);
    }
    let (sent, process) = (reply.sent(), agent.process.clone());
    tokio::spawn(async move {
        sent.await;
        mcp::start(&process);
        store::tidy_later(process).await;
    });
    Ok(reply)
}
