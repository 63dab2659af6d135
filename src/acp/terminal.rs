//! A command that runs in the editor's terminal.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use agent_client_protocol_schema::v1::{
    CreateTerminalRequest, EnvVariable, KillTerminalRequest, ReleaseTerminalRequest, SessionId,
    TerminalOutputRequest, WaitForTerminalExitRequest,
};
use async_trait::async_trait;
use futures::FutureExt;
use layers::{Link, Peer, RequestError};
use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Serialize};
use tokio::sync::oneshot;
use tokio::time::timeout;
use tokio_util::task::TaskTracker;

use crate::sys;
use crate::turn::{Launch, Screen, Terminal, Unavailable};

/// The editor may take this long where no user is involved. It may be busy, and Zed formats a file
/// before it answers a write and starts a login shell for a terminal.
pub const EDITOR_TIMEOUT: Duration = Duration::from_secs(12);
/// An answer that nobody waits for any more is still taken for this long.
const LATE_ANSWER_TIMEOUT: Duration = Duration::from_secs(300);
/// The end of a turn waits this long for terminals that are still being started.
const SETTLE_TIMEOUT: Duration = Duration::from_millis(700);
const MAX_OUTPUT_BYTES: u64 = 1_000_000;
/// A command that a signal ended has no exit code, so it is given this one.
const SIGNAL_EXIT_CODE: i32 = 128;

/// The editor's terminals, as one turn uses them.
#[derive(Default)]
pub struct Terminals {
    /// Any fault of a terminal sets this, so that the turn's later commands do not meet it again.
    broken: Arc<AtomicBool>,
    /// These tasks wait for the answers to `terminal/create`.
    starting: TaskTracker,
}

impl Terminals {
    pub async fn start(
        &self,
        link: &Link,
        launch: &Launch,
    ) -> Result<Box<dyn Terminal>, Unavailable> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Created {
            terminal_id: String,
        }

        if self.broken.load(Relaxed) || launch.dir.to_str().is_none() {
            return Err(Unavailable::NotOffered);
        }
        let session_id = SessionId::new(link.session_id().clone());
        let variables = launch.variables.iter().map(|(name, value)| EnvVariable::new(name, value));
        let request = CreateTerminalRequest::new(session_id.clone(), &launch.program)
            .args(launch.arguments.clone())
            .env(variables.collect())
            .cwd(launch.dir.clone())
            .output_byte_limit(MAX_OUTPUT_BYTES);
        let peer = link.peer();
        let broken = self.broken.clone();
        let create = async move {
            let Created { terminal_id: id } = peer.request("terminal/create", request).await?;
            Ok(EditorTerminal { peer, session_id, id, has_exited: false.into(), broken })
        };
        // A terminal that comes after Stop, or too late, must still be released. So a task waits for
        // it, and drops it if nobody takes it.
        let (sender, created) = oneshot::channel();
        self.starting
            .spawn(timeout(LATE_ANSWER_TIMEOUT, async { drop(sender.send(create.await)) }));
        let fault = match timeout(EDITOR_TIMEOUT, created).await {
            Ok(Ok(Ok(terminal))) => return Ok(Box::new(terminal)),
            Ok(Ok(Err(RequestError::Client(_)))) => Unavailable::NotOffered,
            Ok(Ok(Err(error))) => Unavailable::Failed(error.to_string()),
            Ok(Err(_)) | Err(_) => Unavailable::Silent,
        };
        self.broken.store(true, Relaxed);
        Err(fault)
    }

    /// Waits briefly for the terminals that are still being started, so that they end with the turn.
    pub async fn settle(&self) {
        self.starting.close();
        _ = timeout(SETTLE_TIMEOUT, self.starting.wait()).await;
    }
}

struct EditorTerminal {
    /// A terminal stays with the client that made it, even if another takes the session over.
    peer: Peer,
    session_id: SessionId,
    id: String,
    /// This is set once the editor has reported an exit, so that `drop` need not kill the command.
    has_exited: AtomicBool,
    broken: Arc<AtomicBool>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ExitStatus {
    exit_code: Option<i64>,
    signal: Option<String>,
}

impl EditorTerminal {
    async fn request<R: DeserializeOwned>(
        &self,
        method: &str,
        params: impl Serialize,
    ) -> Result<R, Unavailable> {
        let response = self.peer.request(method, params).await;
        response.map_err(|error| self.note_fault(Unavailable::Failed(error.to_string())))
    }

    /// Sends a request at once, so that it precedes the turn's response, and ignores its answer.
    fn send_and_forget(&self, method: &'static str, params: impl Serialize + Send + 'static) {
        let peer = self.peer.clone();
        let mut request = Box::pin(async move { peer.request::<IgnoredAny>(method, params).await });
        if (&mut request).now_or_never().is_none() {
            sys::spawn(async { timeout(LATE_ANSWER_TIMEOUT, request).await });
        }
    }

    fn note_fault(&self, cause: Unavailable) -> Unavailable {
        self.broken.store(true, Relaxed);
        cause
    }

    /// Gives the exit code, if `status` says that the command has ended.
    fn note_exit(&self, status: ExitStatus) -> Option<i32> {
        let code = match (status.exit_code, status.signal) {
            (Some(code), _) => code as i32,
            (None, Some(_)) => SIGNAL_EXIT_CODE,
            (None, None) => return None,
        };
        self.has_exited.store(true, Relaxed);
        Some(code)
    }
}

#[async_trait]
impl Terminal for EditorTerminal {
    fn id(&self) -> &str {
        &self.id
    }

    async fn wait(&self) -> Result<i32, Unavailable> {
        let request = WaitForTerminalExitRequest::new(self.session_id.clone(), self.id.clone());
        let status = self.request("terminal/wait_for_exit", request).await?;
        self.note_exit(status)
            .ok_or_else(|| self.note_fault(Unavailable::Failed("it gave no exit status".into())))
    }

    async fn screen(&self) -> Result<Screen, Unavailable> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Response {
            output: String,
            #[serde(default)]
            truncated: bool,
            exit_status: Option<ExitStatus>,
        }

        let request = TerminalOutputRequest::new(self.session_id.clone(), self.id.clone());
        let response = timeout(EDITOR_TIMEOUT, self.request("terminal/output", request)).await;
        let Response { output, truncated, exit_status } =
            response.map_err(|_| self.note_fault(Unavailable::Silent))??;
        let exit_code = exit_status.and_then(|status| self.note_exit(status));
        Ok(Screen { text: output, truncated, exit_code })
    }
}

impl Drop for EditorTerminal {
    fn drop(&mut self) {
        if !self.has_exited.load(Relaxed) {
            let kill = KillTerminalRequest::new(self.session_id.clone(), self.id.clone());
            self.send_and_forget("terminal/kill", kill);
        }
        let release = ReleaseTerminalRequest::new(self.session_id.clone(), self.id.clone());
        self.send_and_forget("terminal/release", release);
    }
}
