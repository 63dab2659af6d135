//! Runs the programs that print short-lived credentials, such as `gcloud` and `aws`.

use std::io;
use std::process::Stdio;
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncReadExt};

use crate::config::{Config, child};
use crate::providers::Provider;
use crate::sys::process::Group;
use crate::text;

const TIME_LIMIT: Duration = Duration::from_secs(60);
const MAX_OUTPUT: u64 = 64 << 10;

/// The clouds' tools look for a metadata service unless they are told not to.
const NO_METADATA_SERVICE: [(&str, &str); 2] =
    [("AWS_EC2_METADATA_DISABLED", "true"), ("CLOUDSDK_CORE_CHECK_GCE_METADATA", "false")];

/// A program with all that decides what it prints, so that it can be the key of a cache.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct CredentialProgram {
    command_line: String,
    /// The cloud's variables. A child would otherwise miss those that a `.env` file set.
    variables: Vec<(&'static str, Option<String>)>,
}

/// No message quotes the program's output, which may hold a secret.
#[derive(Debug, thiserror::Error)]
pub(super) enum ProgramError {
    #[error("has a quote that is not closed")]
    Unreadable,
    #[error("could not be run ({0})")]
    NotRun(#[from] io::Error),
    #[error("did not finish in {}", text::spoken(TIME_LIMIT))]
    TimedOut,
    #[error("failed: {0}")]
    Failed(String),
    #[error("did not print {0}")]
    WrongOutput(&'static str),
}

impl CredentialProgram {
    pub fn new(command_line: &str, provider: &Provider, config: &Config) -> Self {
        let value_of = |name: &&'static str| (*name, config.var(name).map(str::to_owned));
        Self {
            command_line: command_line.to_owned(),
            variables: provider.cloud_variables.iter().map(value_of).collect(),
        }
    }

    /// The program without its arguments, which may hold a secret.
    pub fn name(&self) -> &str {
        self.command_line.split_whitespace().next().unwrap_or_default()
    }

    /// Runs it without a shell, and gives what it printed. Dropping the future ends it.
    pub async fn run(&self, config: &Config) -> Result<String, ProgramError> {
        let words = shlex::split(&self.command_line).unwrap_or_default();
        let (program, arguments) = words.split_first().ok_or(ProgramError::Unreadable)?;
        let mut command = child::command(config, config.expand_home(program)).await;
        // A value that only the login shell has would choose another account than the one we read.
        for (name, value) in &self.variables {
            match value {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
        command
            .args(arguments)
            // A relative name must not find a file of the project's.
            .current_dir(config.home())
            .envs(NO_METADATA_SERVICE)
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        let mut group = Group::spawn(command).await?;
        let output = read_pipe(group.child.stdout.take());
        let complaint = read_pipe(group.child.stderr.take());
        let finished = async { tokio::try_join!(output, complaint, group.child.wait()) };
        let finished = tokio::time::timeout(TIME_LIMIT, finished).await;
        let (output, complaint, status) = finished.map_err(|_| ProgramError::TimedOut)??;
        if status.success() {
            Ok(output)
        } else if complaint.trim().is_empty() {
            Err(ProgramError::Failed(status.to_string()))
        } else {
            Err(ProgramError::Failed(complaint))
        }
    }
}

async fn read_pipe(pipe: Option<impl AsyncRead + Unpin>) -> io::Result<String> {
    let mut bytes = Vec::new();
    if let Some(pipe) = pipe {
        pipe.take(MAX_OUTPUT).read_to_end(&mut bytes).await?;
    }
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}
