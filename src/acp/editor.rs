//! The editor's files, terminals and forms, as the tools' port.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use async_trait::async_trait;
use futures::FutureExt;
use layers::{Link, Peer, RequestError};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};
use tokio::time::timeout;

use super::initialize::Capabilities;
use crate::tools::{Editor, Launch, Screen, Terminal, Unavailable};

/// How long the editor may take to answer, where no user is involved.
const PATIENCE: Duration = Duration::from_secs(5);
/// Zed formats a file before it answers a write, and starts a login shell for a terminal.
const LONG_PATIENCE: Duration = Duration::from_secs(10);
const TERMINAL_BYTES: usize = 64 << 10;

/// The port for one turn.
pub fn new(link: Link) -> Arc<dyn Editor> {
    Arc::new(Remote { link, files_hang: false.into(), terminals_broken: Arc::default() })
}

/// A fault is remembered for the rest of the turn, so that it costs one wait or one call.
struct Remote {
    link: Link,
    files_hang: AtomicBool,
    terminals_broken: Arc<AtomicBool>,
}

impl Remote {
    fn require(&self, pointer: &str) -> Result<(), Unavailable> {
        let capabilities = self.link.peer().get::<Capabilities>();
        capabilities.filter(|offered| offered.has(pointer)).map(drop).ok_or(Unavailable::NotOffered)
    }

    async fn file_request(
        &self,
        method: &str,
        mut params: Value,
        patience: Duration,
    ) -> Result<Value, Unavailable> {
        if !self.files_hang.load(Relaxed) {
            params["sessionId"] = json!(self.link.session_id());
            if let Ok(answer) = timeout(patience, self.link.request(method, params)).await {
                return answer.map_err(failed);
            }
            tracing::warn!(method, "the editor did not answer; using the disk for this turn");
            self.files_hang.store(true, Relaxed);
        }
        Err(silent())
    }
}

#[async_trait]
impl Editor for Remote {
    fn has_buffers(&self) -> bool {
        self.require("/fs/readTextFile").is_ok()
    }

    async fn read(&self, path: &Path) -> Result<String, Unavailable> {
        self.require("/fs/readTextFile")?;
        let params = json!({"path": path.to_str().ok_or(Unavailable::NotOffered)?});
        let mut answer = self.file_request("fs/read_text_file", params, PATIENCE).await?;
        serde_json::from_value(answer.get_mut("content").map(Value::take).unwrap_or_default())
            .map_err(failed)
    }

    async fn write(&self, path: &Path, text: &str) -> Result<(), Unavailable> {
        self.require("/fs/writeTextFile")?;
        let params =
            json!({"path": path.to_str().ok_or(Unavailable::NotOffered)?, "content": text});
        self.file_request("fs/write_text_file", params, LONG_PATIENCE).await.map(drop)
    }

    async fn start(&self, launch: &Launch) -> Result<Box<dyn Terminal>, Unavailable> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Created {
            terminal_id: String,
        }

        self.require("/terminal")?;
        let broken = self.terminals_broken.clone();
        let cwd = launch.dir.to_str().filter(|_| !broken.load(Relaxed));
        let variables =
            launch.variables.iter().map(|(name, value)| json!({"name": name, "value": value}));
        let (peer, session) = (self.link.peer(), json!(self.link.session_id()));
        let params = json!({
            "sessionId": session,
            "command": launch.program,
            "args": launch.arguments,
            "env": variables.collect::<Value>(),
            "cwd": cwd.ok_or(Unavailable::NotOffered)?,
            "outputByteLimit": TERMINAL_BYTES,
        });
        // A task, so that a terminal that comes after Stop, or too late, is still released.
        let creation = tokio::spawn(timeout(60 * PATIENCE, async move {
            let Created { terminal_id: id } = peer.request("terminal/create", params).await?;
            let params = json!({"sessionId": session, "terminalId": id});
            Ok(RemoteTerminal { peer, id, params, exited: false.into(), broken })
        }));
        let fault = match timeout(LONG_PATIENCE, creation).await {
            Ok(Ok(Ok(Ok(terminal)))) => return Ok(Box::new(terminal)),
            Ok(Ok(Ok(Err(RequestError::Client(_))))) => Unavailable::NotOffered,
            Ok(Ok(Ok(Err(error)))) => failed(error),
            _ => silent(),
        };
        self.terminals_broken.store(true, Relaxed);
        Err(fault)
    }

    async fn ask(
        &self,
        call_id: &str,
        message: &str,
        form: Value,
    ) -> Result<Option<Map<String, Value>>, Unavailable> {
        self.require("/elicitation/form")?;
        let params = json!({
            "sessionId": self.link.session_id(),
            "toolCallId": call_id,
            "mode": "form",
            "message": message,
            "requestedSchema": form,
        });
        let answer: Value = self.link.ask("elicitation/create", params).await.map_err(failed)?;
        match (answer["action"].as_str(), answer["content"].as_object()) {
            (Some("accept"), Some(filled)) => Ok(Some(filled.clone())),
            (Some("decline"), _) => Ok(None),
            _ => Err(failed("the form was dismissed")),
        }
    }
}

struct RemoteTerminal {
    peer: Peer,
    id: String,
    params: Value,
    exited: AtomicBool,
    broken: Arc<AtomicBool>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Exit {
    exit_code: Option<i64>,
    signal: Option<String>,
}

impl RemoteTerminal {
    async fn request<R: DeserializeOwned>(&self, method: &str) -> Result<R, Unavailable> {
        self.peer.request(method, &self.params).await.map_err(|error| self.fault(failed(error)))
    }

    fn fault(&self, cause: Unavailable) -> Unavailable {
        self.broken.store(true, Relaxed);
        cause
    }

    fn code(&self, exit: Exit) -> Option<i32> {
        let code = exit.exit_code.map(|code| code as i32).or(exit.signal.map(|_| 128));
        self.exited.fetch_or(code.is_some(), Relaxed);
        code
    }
}

#[async_trait]
impl Terminal for RemoteTerminal {
    fn id(&self) -> &str {
        &self.id
    }

    async fn wait(&self) -> Result<i32, Unavailable> {
        let exit = self.request("terminal/wait_for_exit").await?;
        self.code(exit).ok_or_else(|| self.fault(failed("it gave no exit status")))
    }

    async fn screen(&self) -> Result<Screen, Unavailable> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Answer {
            output: String,
            #[serde(default)]
            truncated: bool,
            exit_status: Option<Exit>,
        }

        let answer = timeout(PATIENCE, self.request("terminal/output")).await;
        let Answer { output, truncated, exit_status } =
            answer.map_err(|_| self.fault(silent()))??;
        Ok(Screen {
            text: output,
            truncated,
            exit_code: exit_status.and_then(|exit| self.code(exit)),
        })
    }
}

impl Drop for RemoteTerminal {
    fn drop(&mut self) {
        let methods = ["terminal/kill", "terminal/release"];
        for method in methods.into_iter().skip(self.exited.load(Relaxed).into()) {
            let (peer, params) = (self.peer.clone(), self.params.clone());
            let mut request = Box::pin(async move { peer.request::<Value>(method, params).await });
            // The first poll sends it, so that it comes before the turn's response.
            if (&mut request).now_or_never().is_none() {
                tokio::spawn(async { timeout(60 * PATIENCE, request).await });
            }
        }
    }
}

fn failed(cause: impl ToString) -> Unavailable {
    Unavailable::Failed(cause.to_string())
}

fn silent() -> Unavailable {
    failed("it did not answer")
}
