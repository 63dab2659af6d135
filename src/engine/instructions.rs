//! Each mode's system prompt.

use crate::session::{Mode, Workspace};

/// Follows the coder's prompt in a subagent.
pub const DELEGATED: &str = "Another agent gave you this task and sees only your last reply: put every finding in it, with paths.";

pub fn system(mode: Mode, workspace: &Workspace, context: &str) -> String {
    let role = mode.spec().prompt;
    let mut system = format!(
        "{role}\n\nWorking directory: {} ({})",
        workspace.cwd.display(),
        std::env::consts::OS
    );
    for dir in &workspace.additional {
        system += &format!("\nAlso in the project: {}", dir.display());
    }
    if !context.is_empty() {
        system += &format!("\n\n{context}");
    }
    system
}
