//! Answers the benchmark's cheap request as chatcli does: typed params, a response and an update.

use std::sync::atomic::{AtomicU64, Ordering};

use agent_client_protocol::v1::schema::{
    CurrentModeUpdate, InitializeRequest, InitializeResponse, NewSessionRequest,
    NewSessionResponse, SessionNotification, SessionUpdate, SetSessionModeRequest,
    SetSessionModeResponse,
};
use agent_client_protocol::{Agent, Result, Stdio, on_receive_request};

static SESSIONS: AtomicU64 = AtomicU64::new(0);

#[tokio::main]
async fn main() -> Result<()> {
    Agent
        .v1()
        .on_receive_request(
            async |request: InitializeRequest, responder, _| {
                responder.respond(InitializeResponse::new(request.protocol_version))
            },
            on_receive_request!(),
        )
        .on_receive_request(
            async |_: NewSessionRequest, responder, _| {
                let id = SESSIONS.fetch_add(1, Ordering::Relaxed);
                responder.respond(NewSessionResponse::new(format!("{id:036}")))
            },
            on_receive_request!(),
        )
        .on_receive_request(
            async |request: SetSessionModeRequest, responder, connection| {
                responder.respond(SetSessionModeResponse::new())?;
                let mode = CurrentModeUpdate::new(request.mode_id);
                let update = SessionUpdate::CurrentModeUpdate(mode);
                connection.send_notification(SessionNotification::new(request.session_id, update))
            },
            on_receive_request!(),
        )
        .connect_to(Stdio::new())
        .await
}
