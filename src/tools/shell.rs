//! Shell commands.

use std::path::PathBuf;
use std::time::Duration;

use super::{Call, Output, Permit};
use crate::policy::Action;
use crate::session::Kind;

/// The call for one shell line: `run_command`, a block of agent mode, or a line of a template.
/// `dir` is resolved. Its output's text is what the command printed, then a non-zero exit code.
pub fn call(line: &str, dir: PathBuf, timeout: Duration) -> Call {
    let action = Action::new("@coder exec").runs(line, dir);
    Call::new(line, Kind::Execute, action, |_: Permit| async { Ok(Output::default()) })
        .timeout(timeout)
}
