//! A server that runs as our child.

use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use futures::TryStreamExt;
use rmcp::RoleClient;
use rmcp::transport::Transport;
use rmcp::transport::async_rw::AsyncRwTransport;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, BufReader};
use tokio::process::{ChildStderr, ChildStdout};
use tokio::time::{sleep, timeout};
use tokio_util::io::{ReaderStream, StreamReader};
use tokio_util::task::AbortOnDropHandle;

use super::entry::Program;
use super::link::{Failure, MAX_MESSAGE_BYTES};
use super::log::Log;
use crate::config::Config;
use crate::sys::process::Group;
use crate::sys::text;
use crate::tools::child;

pub struct Child {
    group: Group,
    log: Arc<Log>,
    stderr: Option<AbortOnDropHandle<Option<String>>>,
    last_words: Option<String>,
}

impl Child {
    pub async fn start(
        program: &Program,
        log: &Arc<Log>,
        config: &Arc<Config>,
    ) -> Result<(Self, impl Transport<RoleClient> + use<>), Failure> {
        let Program { command: name, args, env, cwd } = program;
        let mut command = child::command(config, config.expand_home(name)).await;
        command.args(args).envs(env.iter().cloned());
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        if let Some(cwd) = cwd {
            if !tokio::fs::metadata(cwd).await.is_ok_and(|found| found.is_dir()) {
                return Err(Failure::Lasting(format!(
                    "its `cwd`, {}, is no directory",
                    cwd.display()
                )));
            }
            command.current_dir(cwd);
        }
        let cannot_start = |cause: std::io::Error| {
            Failure::Lasting(format!("`{name}` cannot be started: {cause}"))
        };
        let mut group = Group::spawn(command).map_err(cannot_start)?;
        let child = &mut group.child;
        let (Some(stdin), Some(stdout), Some(stderr)) =
            (child.stdin.take(), child.stdout.take(), child.stderr.take())
        else {
            return Err(cannot_start(std::io::ErrorKind::BrokenPipe.into()));
        };
        let stderr = Some(AbortOnDropHandle::new(tokio::spawn(record(stderr, log.clone()))));
        let transport = AsyncRwTransport::new_client(paced(stdout), stdin)
            .with_max_line_length(MAX_MESSAGE_BYTES);
        Ok((Self { group, log: log.clone(), stderr, last_words: None }, transport))
    }

    pub fn has_exited(&mut self) -> bool {
        !matches!(self.group.child.try_wait(), Ok(None))
    }

    /// Ready when it has exited, with its status and the last line that it printed.
    pub async fn exit(&mut self) -> Failure {
        let status = self
            .group
            .child
            .wait()
            .await
            .map_or_else(|error| error.to_string(), |status| status.to_string());
        if let Some(stderr) = self.stderr.take() {
            self.last_words = timeout(Duration::from_millis(200), stderr)
                .await
                .ok()
                .and_then(Result::ok)
                .flatten();
        }
        let said = self.last_words.as_deref().map(|line| {
            format!(" after printing “{}”", text::one_line(&self.log.masked(line), 200))
        });
        Failure::Passing(format!("it ended ({status}){}", said.unwrap_or_default()))
    }
}

/// Pauses after a read of many lines, so that a flood of noise slows the server down, not us.
fn paced(stdout: ChildStdout) -> impl AsyncRead + Send + Unpin {
    StreamReader::new(Box::pin(ReaderStream::new(stdout).and_then(async |bytes| {
        let pauses = memchr::memchr_iter(b'\n', &bytes).count() as u64 / 64;
        if pauses > 0 {
            sleep(Duration::from_millis(2 * pauses)).await;
        }
        Ok(bytes)
    })))
}

/// Copies the start of each line to the log, and gives the last one.
async fn record(stderr: ChildStderr, log: Arc<Log>) -> Option<String> {
    const PIECE: u64 = 16 << 10;
    let (mut stderr, mut last, mut starts_line) = (BufReader::new(stderr), None, true);
    for count in 1u64.. {
        let mut piece = Vec::new();
        if !matches!((&mut stderr).take(PIECE).read_until(b'\n', &mut piece).await, Ok(1..)) {
            break;
        }
        let line = String::from_utf8_lossy(&piece);
        if std::mem::replace(&mut starts_line, line.ends_with('\n')) && !line.trim().is_empty() {
            log.push(last.insert(line.into_owned()));
        }
        // A flood slows the server down, not us.
        if count % 256 == 0 {
            sleep(Duration::from_millis(5)).await;
        }
    }
    last
}
