//! `run_command`: reads the arguments, in our words or another agent's, and makes the call.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::execution::Execution;
use super::{launch, proc};
use crate::config::settings;
use crate::session::{CallKind, Session};
use crate::text;
use crate::tools::arguments::{self, positive};
use crate::tools::{Access, BuiltIn, ToolInfo, files};
use crate::turn::PreparedCall;

const MAX_TIMEOUT: Duration = Duration::from_secs(3600);
/// The title is the command itself, up to this length. A dialog also shows the whole of it.
const TITLE_BYTES: usize = 1000;

#[derive(Deserialize, JsonSchema)]
pub struct Arguments {
    #[serde(alias = "command")]
    #[schemars(with = "String")]
    cmd: CommandLine,
    #[serde(default, alias = "cwd", alias = "workdir", alias = "working_directory")]
    dir: String,
    #[schemars(description = "Seconds")]
    timeout: Option<i64>,
    #[schemars(skip)]
    timeout_ms: Option<i64>,
    #[serde(default)]
    #[schemars(skip)]
    run_in_background: bool,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "`cmd` must be of type string")]
enum CommandLine {
    Text(String),
    /// Codex's `shell` takes a program and its arguments, most often `["bash", "-lc", LINE]`.
    Words(Vec<String>),
}

impl CommandLine {
    fn into_text(self) -> Result<String, String> {
        let words = match self {
            Self::Text(line) => return Ok(line),
            Self::Words(words) => words,
        };
        match words.iter().map(String::as_str).collect::<Vec<_>>()[..] {
            ["bash" | "/bin/bash" | "sh" | "/bin/sh", "-c" | "-lc", line] => Ok(line.to_owned()),
            ref words => shlex::try_join(words.iter().copied())
                .map_err(|_| "The command holds a NUL character.".to_owned()),
        }
    }
}

pub struct RunCommand;

impl BuiltIn for RunCommand {
    type Args = Arguments;

    const INFO: ToolInfo = ToolInfo {
        name: "run_command",
        description: "Run a line in a fresh shell with no input, and wait for its end.",
        aliases: &["Bash", "shell", "shell_command", "exec_command"],
        in_agent_files: ToolInfo::RUNS_COMMANDS,
        original_names: &["coder"],
        subject: "@coder exec",
        access: Access::Changes,
        waits: false,
        for_subagents: true,
    };

    const HARMLESS_ARGUMENTS: &[&str] = &[
        "description",
        "justification",
        "prefix_rule",
        "yield_time_ms",
        "max_output_tokens",
        "login",
    ];

    fn prepare(arguments: Arguments, session: &Arc<Session>) -> Result<PreparedCall, String> {
        let line = arguments.cmd.into_text()?;
        let dir = arguments::resolve(session, &arguments.dir)?;
        if let Some(patch) = files::patch_from_command(&line, &dir, session) {
            return patch;
        }
        launch::check(&line)?;
        files::check_command_for_mask(session, &line)?;
        if arguments.run_in_background {
            return Ok(proc::start(line, dir));
        }
        let timeout = match (positive(arguments.timeout), positive(arguments.timeout_ms)) {
            (Some(seconds), _) => Duration::from_secs(seconds as u64),
            (None, Some(milliseconds)) => Duration::from_millis(milliseconds as u64),
            (None, None) => session.config().get(&settings::COMMAND_TIMEOUT),
        };
        Ok(call(&line, dir, timeout))
    }

    fn uses(arguments: &Arguments, name: &str) -> bool {
        !(arguments.run_in_background && name.starts_with("timeout"))
    }

    fn translate(alias: &str, arguments: &mut Map<String, Value>) {
        // Claude Code counts its `timeout` in milliseconds.
        if alias.eq_ignore_ascii_case("Bash")
            && let Some(timeout) = arguments.remove("timeout")
        {
            arguments.insert("timeout_ms".to_owned(), timeout);
        }
    }
}

/// The call for one shell line, in the resolved directory `dir`. The text of its result is what the
/// command printed, followed by its exit code unless that is zero.
fn call(line: &str, dir: PathBuf, timeout: Duration) -> PreparedCall {
    let action = RunCommand::INFO.action().runs(line, dir.clone());
    let title = text::ends(line.trim(), TITLE_BYTES).into_owned();
    let timeout = if timeout.is_zero() { MAX_TIMEOUT } else { timeout.min(MAX_TIMEOUT) };
    PreparedCall::new(title, CallKind::Execute, action, Execution::new(line, dir)).timeout(timeout)
}
