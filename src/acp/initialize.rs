//! Answers `initialize`, in which each side says what it can do.

use agent_client_protocol_schema::ProtocolVersion;
use agent_client_protocol_schema::v1::{
    AgentAuthCapabilities, AgentCapabilities, AuthStatusCapabilities, Implementation,
    InitializeResponse, LogoutCapabilities, McpCapabilities, PromptCapabilities,
    SessionAdditionalDirectoriesCapabilities, SessionCapabilities, SessionCloseCapabilities,
    SessionDeleteCapabilities, SessionForkCapabilities, SessionListCapabilities,
    SessionResumeCapabilities, SessionSystemPromptCapabilities, SessionTitleCapabilities,
};
use layers::schema::InitializeRequest;
use layers::{Call, Outcome, Reply};

use super::agent::Agent;
use super::{auth, steering};
use crate::mcp;
use crate::session::store;
use crate::sys;

/// Whichever version the client asks for, the answer is the one that we speak. The client's
/// capabilities and name are kept on its `Peer`.
pub fn initialize(agent: &Agent, call: Call, request: InitializeRequest) -> Outcome {
    let response = InitializeResponse::new(ProtocolVersion::V1)
        .agent_info(Implementation::new("chatcli", env!("CARGO_PKG_VERSION")).title("ChatCLI"))
        .agent_capabilities(capabilities())
        .auth_methods(auth::methods(&agent.process.config, &request.client_capabilities))
        .meta(steering::advertisement());
    let mut reply = Reply::json(response)?;
    if request.client_capabilities.forms {
        mcp::allow_forms(&agent.process);
    }
    call.peer.set(request.client_capabilities);
    call.peer.set(request.client_info.unwrap_or_default());
    let response_sent = reply.sent();
    let process = agent.process.clone();
    sys::spawn(async move {
        response_sent.await;
        mcp::start(&process);
        store::tidy_later(process).await;
    });
    Ok(reply)
}

fn capabilities() -> AgentCapabilities {
    let sessions = SessionCapabilities::new()
        .list(SessionListCapabilities::new())
        .resume(SessionResumeCapabilities::new())
        .close(SessionCloseCapabilities::new())
        .delete(SessionDeleteCapabilities::new())
        .fork(SessionForkCapabilities::new())
        .title(SessionTitleCapabilities::new())
        .system_prompt(SessionSystemPromptCapabilities::new())
        .additional_directories(SessionAdditionalDirectoriesCapabilities::new());
    let auth = AgentAuthCapabilities::new()
        .status(AuthStatusCapabilities::new())
        .logout(LogoutCapabilities::new());
    AgentCapabilities::new()
        .load_session(true)
        .prompt_capabilities(PromptCapabilities::new().image(true).embedded_context(true))
        .mcp_capabilities(McpCapabilities::new().http(true).sse(true))
        .session_capabilities(sessions)
        .auth(auth)
}
