//! Lists what the files hold. It starts nothing.

use super::unread;
use crate::policy::{SetupFile, claude};
use crate::session::Session;
use crate::trust::Finding;
use crate::{hooks, mcp, text};

/// This blocks.
pub fn survey(session: &Session) -> Vec<Finding> {
    let claude_files = SetupFile::of_claude_code(session);
    let mut findings = hooks::findings(session, &claude_files);
    findings.extend(of_claude_files(session, &claude_files));
    findings.extend(mcp::ProjectServers::read(session, &claude_files).findings);
    findings.extend(unread::of_project(session, &claude_files));
    findings.extend(unread::of_user(session, &claude_files));
    findings
}

/// Their rules, and which of them cannot be read at all. This blocks.
pub(super) fn of_claude_files(session: &Session, files: &[SetupFile]) -> Vec<Finding> {
    let unreadable = |file: &SetupFile| {
        let fault = format!("{}; none of its rules or hooks count", file.json.as_ref().err()?);
        Some(file.fault("Claude Code's settings", fault))
    };
    files.iter().filter_map(unreadable).chain(claude::findings(session, files)).collect()
}

/// What was found and where, in Markdown.
pub fn described(session: &Session, finding: &Finding) -> String {
    let file = match finding.file.strip_prefix(&session.workspace().cwd) {
        Ok(inside) => inside.display().to_string(),
        Err(_) => finding.file.display().to_string(),
    };
    let file = text::code(&file);
    if finding.what.is_empty() { file } else { format!("{} in {file}", finding.what) }
}
