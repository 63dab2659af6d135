//! A server that runs as our child process.

use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use futures::stream::BoxStream;
use rmcp::RoleClient;
use rmcp::model::{ClientJsonRpcMessage, ServerJsonRpcMessage};
use rmcp::transport::Transport;
use rmcp::transport::async_rw::AsyncRwTransport;
use tokio::io::{Empty, empty};
use tokio::process::{ChildStderr, ChildStdin};
use tokio::time::timeout;
use tokio_util::task::AbortOnDropHandle;

use super::failure::ConnectionFailure;
use super::log::Log;
use super::spec::Program;
use super::{message, streams};
use crate::config::{Config, child, read_env_file};
use crate::sys::process::Group;
use crate::{sys, text};

pub struct Child {
    group: Group,
    log: Arc<Log>,
    /// The task that copies its stderr to the log. `exit` takes the last line from it.
    stderr: Option<AbortOnDropHandle<Option<String>>>,
    /// The last line of its stderr, once it has exited.
    last_words: Option<String>,
}

impl Child {
    pub async fn start(
        program: &Program,
        log: &Arc<Log>,
        config: &Arc<Config>,
    ) -> Result<(Self, Pipes), ConnectionFailure> {
        let Program { command: name, args, env, env_file, cwd } = program;
        let mut command = child::command(config, config.expand_home(name)).await;
        if let Some(path) = env_file.clone() {
            let variables = sys::blocking(move || read_env_file(&path)).await.map_err(|cause| {
                ConnectionFailure::Permanent(format!("its `envFile` cannot be read: {cause}"))
            })?;
            variables.iter().for_each(|(_, value)| log.hide(value));
            command.envs(variables);
        }
        command.args(args).envs(env.iter().cloned());
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        if let Some(cwd) = cwd {
            if !tokio::fs::metadata(cwd).await.is_ok_and(|found| found.is_dir()) {
                return Err(ConnectionFailure::Permanent(format!(
                    "its `cwd`, {}, is no directory",
                    cwd.display()
                )));
            }
            command.current_dir(cwd);
        }
        let cannot_start = |cause: std::io::Error| {
            ConnectionFailure::Permanent(format!("`{name}` cannot be started: {cause}"))
        };
        let mut group = Group::spawn(command).await.map_err(cannot_start)?;
        let child = &mut group.child;
        let (Some(stdin), Some(stdout), Some(stderr)) =
            (child.stdin.take(), child.stdout.take(), child.stderr.take())
        else {
            return Err(cannot_start(std::io::ErrorKind::BrokenPipe.into()));
        };
        let stderr = Some(AbortOnDropHandle::new(sys::spawn(copy_to_log(stderr, log.clone()))));
        let pipes = Pipes {
            input: AsyncRwTransport::new_client(empty(), stdin),
            output: streams::lines(stdout, message::MAX_BYTES),
            log: log.clone(),
        };
        Ok((Self { group, log: log.clone(), stderr, last_words: None }, pipes))
    }

    pub fn has_exited(&mut self) -> bool {
        !matches!(self.group.child.try_wait(), Ok(None))
    }

    /// Completes when it has exited. The failure gives its status and the last line that it printed.
    pub async fn exit(&mut self) -> ConnectionFailure {
        let status = match self.group.child.wait().await {
            Ok(status) => status.to_string(),
            Err(error) => error.to_string(),
        };
        // A process that it started may keep the pipe open, so the wait for its end is short.
        if let Some(stderr) = self.stderr.take()
            && let Ok(Ok(last_line)) = timeout(Duration::from_millis(200), stderr).await
        {
            self.last_words = last_line;
        }
        let said = self.last_words.as_deref().map(|line| {
            format!(" after printing “{}”", text::one_line(&self.log.masked(line), 200))
        });
        ConnectionFailure::Temporary(format!("it ended ({status}){}", said.unwrap_or_default()))
    }
}

/// A child's stdin and stdout. The SDK writes the messages, and we read them more forgivingly.
pub struct Pipes {
    input: AsyncRwTransport<RoleClient, Empty, ChildStdin>,
    output: BoxStream<'static, String>,
    log: Arc<Log>,
}

impl Transport<RoleClient> for Pipes {
    type Error = std::io::Error;

    fn send(
        &mut self,
        message: ClientJsonRpcMessage,
    ) -> impl Future<Output = std::io::Result<()>> + Send + 'static {
        self.input.send(message)
    }

    async fn receive(&mut self) -> Option<ServerJsonRpcMessage> {
        loop {
            let line = self.output.next().await?;
            match message::read(&line) {
                Some(message) => return Some(message),
                None if line.trim().is_empty() => {}
                None => self.log.push(&line),
            }
        }
    }

    async fn close(&mut self) -> std::io::Result<()> {
        self.input.close().await
    }
}

/// Copies each line to the log, and returns the last one.
async fn copy_to_log(stderr: ChildStderr, log: Arc<Log>) -> Option<String> {
    let mut lines = streams::lines(stderr, Log::MAX_READ_BYTES);
    let mut last = None;
    while let Some(line) = lines.next().await {
        if !line.trim().is_empty() {
            log.push(&line);
            last = Some(line);
        }
    }
    last
}
