//! The client's end of the protocol. It sends one request at a time, and hands the agent's updates
//! and dialogs to the console.

use agent_client_protocol_schema::v1::{
    CancelNotification, RequestPermissionOutcome, RequestPermissionResponse,
    SelectedPermissionOutcome,
};
use layers::error;
use layers::schema::{ContentBlock, StopReason, method};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, DuplexStream, Lines};
use tokio_util::sync::CancellationToken;

use super::console::{Choice, Console};
use super::summary::Failure;

const JSON_RPC_VERSION: &str = "2.0";
const NOBODY_TO_ASK: &str = "there is nobody to ask, since a script started this run";

pub struct Client {
    to_agent: DuplexStream,
    from_agent: Lines<BufReader<DuplexStream>>,
    /// This fires when the process is told to end.
    interrupt: CancellationToken,
    pub console: Console,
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

/// The response to a prompt.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct TurnEnd {
    pub stop_reason: StopReason,
    #[serde(default, rename = "_meta")]
    pub meta: Extensions,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Extensions {
    pub chatcli: OurExtension,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct OurExtension {
    pub command_failed: bool,
    pub ended_by_hook: bool,
}

/// A request, or without an id a notification.
#[derive(Serialize)]
struct OutgoingCall<'a, Params> {
    jsonrpc: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    id: Option<&'a str>,
    method: &'a str,
    params: Params,
}

#[derive(Serialize)]
struct Response<'a> {
    jsonrpc: &'a str,
    id: Option<&'a RawValue>,
    #[serde(flatten)]
    outcome: Outcome,
}

#[derive(Serialize)]
#[serde(rename_all = "lowercase")]
enum Outcome {
    Result(RequestPermissionResponse),
    Error(layers::Error),
}

impl Client {
    pub fn new(
        to_agent: DuplexStream,
        from_agent: DuplexStream,
        interrupt: CancellationToken,
        console: Console,
    ) -> Self {
        Self { to_agent, from_agent: BufReader::new(from_agent).lines(), interrupt, console }
    }

    /// Runs a turn. An interrupt stops it as an editor's Stop does, so what it did is saved.
    pub async fn prompt(
        &mut self,
        session_id: &str,
        prompt: Vec<ContentBlock>,
    ) -> Result<TurnEnd, Failure> {
        #[derive(Serialize)]
        #[serde(rename_all = "camelCase")]
        struct Params<'a> {
            session_id: &'a str,
            prompt: Vec<ContentBlock>,
        }

        match self.request(method::PROMPT, Params { session_id, prompt }).await {
            Err(Failure::Interrupted) => {
                let params = CancelNotification::new(session_id.to_owned());
                let method = method::CANCEL;
                self.send(OutgoingCall { jsonrpc: JSON_RPC_VERSION, id: None, method, params })
                    .await?;
                self.response().await
            }
            response => response,
        }
    }

    pub async fn request<R: DeserializeOwned>(
        &mut self,
        method: &str,
        params: impl Serialize,
    ) -> Result<R, Failure> {
        self.send(OutgoingCall { jsonrpc: JSON_RPC_VERSION, id: Some(method), method, params })
            .await?;
        let interrupt = self.interrupt.clone();
        interrupt.run_until_cancelled(self.response()).await.unwrap_or(Err(Failure::Interrupted))
    }

    /// Serves the agent's updates and dialogs until the response to the open request comes.
    async fn response<R: DeserializeOwned>(&mut self) -> Result<R, Failure> {
        #[derive(Deserialize)]
        struct Notified<'a> {
            #[serde(borrow)]
            update: &'a RawValue,
        }

        while let Some(line) = self.from_agent.next_line().await? {
            let message: Incoming = serde_json::from_str(&line)?;
            match (message.method, message.error) {
                (Some(method::UPDATE), _) => {
                    let Notified { update } = parse(message.params)?;
                    self.console.show(update)?;
                }
                (Some(method::REQUEST_PERMISSION), _) if !self.interrupt.is_cancelled() => {
                    let choice = self.console.ask(parse(message.params)?).await?;
                    self.answer(message.id, choice).await?;
                }
                (Some(method::ELICIT), _) => {
                    self.console.skip_question(parse(message.params)?);
                    self.answer(message.id, Choice::NobodyThere).await?;
                }
                (Some(_), _) => {}
                (None, Some(error)) => return Err(Failure::Agent(error)),
                (None, None) => return Ok(parse(message.result)?),
            }
        }
        Err(Failure::Failed("the agent stopped".to_owned()))
    }

    async fn answer(&mut self, id: Option<&RawValue>, choice: Choice) -> Result<(), Failure> {
        let result = |outcome| Outcome::Result(RequestPermissionResponse::new(outcome));
        let outcome = match choice {
            Choice::Button(option_id) => result(RequestPermissionOutcome::Selected(
                SelectedPermissionOutcome::new(option_id),
            )),
            Choice::Dismissed => result(RequestPermissionOutcome::Cancelled),
            // The protocol's other answers would all tell the agent that the user had decided.
            Choice::NobodyThere => Outcome::Error(error::internal(NOBODY_TO_ASK)),
        };
        self.send(Response { jsonrpc: JSON_RPC_VERSION, id, outcome }).await
    }

    async fn send(&mut self, message: impl Serialize) -> Result<(), Failure> {
        let mut line = serde_json::to_vec(&message)?;
        line.push(b'\n');
        Ok(self.to_agent.write_all(&line).await?)
    }
}

fn parse<'a, T: Deserialize<'a>>(member: Option<&'a RawValue>) -> serde_json::Result<T> {
    serde_json::from_str(member.unwrap_or(RawValue::NULL).get())
}
