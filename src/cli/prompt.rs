//! `chatcli -p` is a small client that drives one turn through the same stack as an editor.

use std::sync::Arc;

use agent_client_protocol_schema::ProtocolVersion;
use agent_client_protocol_schema::v1::{
    InitializeRequest, PromptRequest, RequestPermissionOutcome, RequestPermissionResponse,
    SelectedPermissionOutcome, SetSessionConfigOptionRequest,
};
use layers::schema::method;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, DuplexStream, Lines};

use super::console::{Console, SessionUpdate, printable};
use super::support::{CommandResult, shutdown_token};
use crate::acp::{APPROVAL_PICKER, Agent};
use crate::config::ApprovalLevel;
use crate::session::Process;

const PIPE_BYTES: usize = 64 << 10;
const JSON_RPC_VERSION: &str = "2.0";

pub async fn run(
    prompt: String,
    level: Option<ApprovalLevel>,
    process: &Arc<Process>,
) -> CommandResult {
    if prompt.trim().is_empty() {
        return Err("the prompt is empty; try `chatcli -p \"explain this project\"`".into());
    }
    process.is_one_shot.set(true);
    let agent = Agent::new(process.clone());
    let shutdown = shutdown_token()?;
    let (to_agent, agent_input) = tokio::io::duplex(PIPE_BYTES);
    let (agent_output, from_agent) = tokio::io::duplex(PIPE_BYTES);
    let serving =
        layers::serve(agent_input, agent_output, |peer| agent.stack(peer), shutdown.clone());
    let from_agent = BufReader::new(from_agent).lines();
    let client = Client { to_agent, from_agent, console: Console::default() };
    let ((), outcome) =
        tokio::join!(serving, shutdown.run_until_cancelled(client.run_turn(prompt, level)));
    agent.shut_down().await;
    outcome.unwrap_or_else(|| Err("stopped".into()))
}

struct Client {
    to_agent: DuplexStream,
    from_agent: Lines<BufReader<DuplexStream>>,
    console: Console,
}

/// Any message from the agent. Its params or result are read once their type is known.
#[derive(Deserialize)]
struct Incoming<'a> {
    #[serde(borrow)]
    id: Option<&'a RawValue>,
    method: Option<&'a str>,
    #[serde(borrow)]
    params: Option<&'a RawValue>,
    #[serde(borrow)]
    result: Option<&'a RawValue>,
    error: Option<layers::Error>,
}

impl Client {
    async fn run_turn(mut self, prompt: String, level: Option<ApprovalLevel>) -> CommandResult {
        /// A session that is given no directory opens in the process's own.
        #[derive(Serialize)]
        struct NewSessionHere {}
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Opened {
            session_id: String,
        }
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Ended {
            stop_reason: String,
        }

        let IgnoredAny =
            self.request(method::INITIALIZE, InitializeRequest::new(ProtocolVersion::V1)).await?;
        let Opened { session_id } = self.request(method::NEW_SESSION, NewSessionHere {}).await?;
        if let Some(level) = level {
            let choice =
                SetSessionConfigOptionRequest::new(session_id.clone(), APPROVAL_PICKER, level.id());
            let IgnoredAny = self.request(method::SET_CONFIG_OPTION, choice).await?;
        }
        let request = PromptRequest::new(session_id, vec![prompt.into()]);
        let ended = self.request(method::PROMPT, request).await;
        self.console.end_line()?;
        let Ended { stop_reason } = ended?;
        match stop_reason.as_str() {
            "end_turn" => Ok(()),
            _ => Err(format!("the turn ended early: {stop_reason}").into()),
        }
    }

    /// Sends a request, and serves the agent's updates and dialogs until its response comes.
    async fn request<R: DeserializeOwned>(
        &mut self,
        method: &str,
        params: impl Serialize,
    ) -> CommandResult<R> {
        #[derive(Serialize)]
        struct Request<'a, Params> {
            jsonrpc: &'a str,
            id: &'a str,
            method: &'a str,
            params: Params,
        }
        #[derive(Deserialize)]
        struct Notified {
            update: SessionUpdate,
        }

        self.send(Request { jsonrpc: JSON_RPC_VERSION, id: method, method, params }).await?;
        while let Some(line) = self.from_agent.next_line().await? {
            let message: Incoming = serde_json::from_str(&line)?;
            match (message.method, message.error) {
                (Some(method::UPDATE), _) => {
                    let Notified { update } = parse(message.params)?;
                    self.console.show(update)?;
                }
                (Some(method::REQUEST_PERMISSION), _) => {
                    self.answer_dialog(message.id, message.params).await?;
                }
                (Some(_), _) => {}
                (None, Some(error)) => return Err(printable(error.message()).into()),
                (None, None) => return Ok(parse(message.result)?),
            }
        }
        Err("the agent stopped".into())
    }

    async fn answer_dialog(
        &mut self,
        id: Option<&RawValue>,
        params: Option<&RawValue>,
    ) -> CommandResult {
        #[derive(Serialize)]
        struct Response<'a> {
            jsonrpc: &'a str,
            id: Option<&'a RawValue>,
            result: RequestPermissionResponse,
        }

        let outcome = match self.console.ask(parse(params)?).await? {
            Some(option_id) => {
                RequestPermissionOutcome::Selected(SelectedPermissionOutcome::new(option_id))
            }
            None => RequestPermissionOutcome::Cancelled,
        };
        let result = RequestPermissionResponse::new(outcome);
        self.send(Response { jsonrpc: JSON_RPC_VERSION, id, result }).await
    }

    async fn send(&mut self, message: impl Serialize) -> CommandResult {
        let mut line = serde_json::to_vec(&message)?;
        line.push(b'\n');
        Ok(self.to_agent.write_all(&line).await?)
    }
}

fn parse<T: DeserializeOwned>(member: Option<&RawValue>) -> serde_json::Result<T> {
    serde_json::from_str(member.unwrap_or(RawValue::NULL).get())
}
