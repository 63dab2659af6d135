//! The editor's files, terminals and forms, as the tools' port.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use async_trait::async_trait;
use futures::FutureExt;
use futures::future::BoxFuture;
use layers::{Link, Peer, RequestError};
use parking_lot::Mutex;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};
use tokio::sync::oneshot;
use tokio::time::timeout;
use tokio_util::task::TaskTracker;

use super::initialize::Capabilities;
use crate::turn::{Editor, Launch, Screen, Terminal, Unavailable};

/// How long the editor may take where no user is involved. It may be busy, and Zed formats a file
/// before it answers a write and starts a login shell for a terminal.
const PATIENCE: Duration = Duration::from_secs(12);
/// How long an answer that nobody waits for is still taken.
const AFTERMATH: Duration = Duration::from_secs(300);
const TERMINAL_BYTES: usize = 1_000_000;

/// The port for one turn.
pub fn new(link: Link) -> Arc<dyn Editor> {
    let (overdue, terminals_broken, starting) = Default::default();
    Arc::new(Remote { link, overdue, terminals_broken, starting })
}

/// A fault is remembered, so that it costs one wait or one call.
struct Remote {
    link: Link,
    /// Until this is ready, the editor is not asked about files.
    overdue: Mutex<Option<BoxFuture<'static, ()>>>,
    terminals_broken: Arc<AtomicBool>,
    starting: TaskTracker,
}

impl Remote {
    fn require(&self, pointer: &str) -> Result<(), Unavailable> {
        let capabilities = self.link.peer().get::<Capabilities>();
        capabilities.filter(|offered| offered.has(pointer)).map(drop).ok_or(Unavailable::NotOffered)
    }

    async fn file_request(
        &self,
        method: &'static str,
        path: &Path,
        content: Option<&str>,
    ) -> Result<Value, Unavailable> {
        self.overdue.lock().take_if(|answer| answer.now_or_never().is_some());
        if self.overdue.lock().is_some() {
            return Err(Unavailable::Silent);
        }
        let (link, path) = (self.link.clone(), path.to_str().ok_or(Unavailable::NotOffered)?);
        let mut params = json!({"sessionId": link.session_id(), "path": path});
        if let Some(content) = content {
            params["content"] = json!(content);
        }
        let mut request = async move { link.request(method, params).await }.boxed();
        if let Ok(answer) = timeout(PATIENCE, &mut request).await {
            return answer.map_err(failed);
        }
        tracing::warn!(method, "the editor did not answer; using the disk");
        *self.overdue.lock() = Some(match content {
            // Withdrawn, since it could come to land on top of a later edit.
            Some(_) => std::future::pending().boxed(),
            None => request.map(drop).boxed(),
        });
        Err(Unavailable::Silent)
    }
}

#[async_trait]
impl Editor for Remote {
    fn has_buffers(&self) -> bool {
        self.require("/fs/readTextFile").is_ok()
    }

    async fn read(&self, path: &Path) -> Result<String, Unavailable> {
        self.require("/fs/readTextFile")?;
        let mut answer = self.file_request("fs/read_text_file", path, None).await?;
        serde_json::from_value(answer.get_mut("content").map(Value::take).unwrap_or_default())
            .map_err(failed)
    }

    async fn write(&self, path: &Path, text: &str) -> Result<(), Unavailable> {
        self.require("/fs/writeTextFile")?;
        self.file_request("fs/write_text_file", path, Some(text)).await.map(drop)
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
        let create = async move {
            let Created { terminal_id: id } = peer.request("terminal/create", params).await?;
            let params = json!({"sessionId": session, "terminalId": id});
            Ok(RemoteTerminal { peer, id, params, exited: false.into(), broken })
        };
        // A task, so that a terminal that comes after Stop, or too late, is still released.
        let (sender, created) = oneshot::channel();
        self.starting.spawn(timeout(AFTERMATH, async { drop(sender.send(create.await)) }));
        let fault = match timeout(PATIENCE, created).await {
            Ok(Ok(Ok(terminal))) => return Ok(Box::new(terminal)),
            Ok(Ok(Err(RequestError::Client(_)))) => Unavailable::NotOffered,
            Ok(Ok(Err(error))) => failed(error),
            _ => Unavailable::Silent,
        };
        self.terminals_broken.store(true, Relaxed);
        Err(fault)
    }

    async fn settle(&self) {
        self.starting.close();
        let _ = timeout(Duration::from_millis(700), self.starting.wait()).await;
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
            answer.map_err(|_| self.fault(Unavailable::Silent))??;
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
                tokio::spawn(async { timeout(AFTERMATH, request).await });
            }
        }
    }
}

fn failed(cause: impl ToString) -> Unavailable {
    Unavailable::Failed(cause.to_string())
}
