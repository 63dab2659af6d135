//! Shell commands.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use super::{Call, Output, Permit};
use crate::policy::Action;
use crate::session::{Kind, Session};
use crate::sys::process;

/// The call for one shell line: `run_command`, a block of agent mode, or a line of a template.
/// `dir` is resolved. Its output's text is what the command printed, then a non-zero exit code.
pub fn call(line: &str, dir: PathBuf, timeout: Duration) -> Call {
    let action = Action::new("@coder exec").runs(line, dir);
    Call::new(line, Kind::Execute, action, |_: Permit| async { Ok(Output::default()) })
        .timeout(timeout)
}

/// Runs a permitted line with no call to show it: its exit code and the ends of its output.
/// Dropping the future ends it.
pub async fn run_quietly(
    session: &Arc<Session>,
    line: &str,
    dir: &Path,
    _sandboxed: bool,
) -> Result<(i32, String), String> {
    let mut command = super::child::command(&session.config(), "sh").await;
    command.args(["-c", line]).current_dir(dir);
    process::run(command, 16_000).await.map_err(|error| format!("Cannot run the command: {error}."))
}
