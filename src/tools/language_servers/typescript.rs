//! Asks TypeScript's server for a file's diagnostics.
//!
//! What it publishes by itself names no version, starts with an empty list, and is left out for a
//! sound file. So it could not tell a clean edit from one that has yet to be checked.

use std::path::Path;

use serde::Deserialize;
use serde_json::{Value, json};

use super::connection::{Connection, Stopped};
use super::protocol::{Diagnostic, Position, Range, uri};

const COMMAND: &str = "typescript.tsserverRequest";

#[derive(Deserialize)]
struct Findings {
    body: Vec<Finding>,
}

#[derive(Deserialize)]
struct Finding {
    start: Start,
    text: String,
    category: String,
}

/// Both numbers count from 1.
#[derive(Deserialize)]
struct Start {
    line: u32,
    offset: u32,
}

impl From<Finding> for Diagnostic {
    fn from(Finding { start, text, category }: Finding) -> Self {
        let start = Position {
            line: start.line.saturating_sub(1),
            character: start.offset.saturating_sub(1),
        };
        let severity = match category.as_str() {
            "error" => 1,
            "warning" => 2,
            _ => 4,
        };
        Self { range: Range { start }, severity: Some(severity), message: text }
    }
}

/// Whether the server that gave this answer to `initialize` can be asked.
pub(super) fn can_be_asked(initialized: &Value) -> bool {
    let commands = initialized["capabilities"]["executeCommandProvider"]["commands"].as_array();
    commands.is_some_and(|commands| commands.iter().any(|command| command == COMMAND))
}

/// Gives `None` if the server refuses.
pub(super) async fn diagnostics(
    connection: &Connection,
    path: &Path,
) -> Result<Option<Vec<Diagnostic>>, Stopped> {
    let mut diagnostics = Vec::new();
    for kind in ["syntacticDiagnosticsSync", "semanticDiagnosticsSync"] {
        let params = json!({"command": COMMAND, "arguments": [kind, {"file": uri(path)}]});
        let response = connection.request("workspace/executeCommand", &params).await?;
        let findings = response.ok().and_then(|result| Findings::deserialize(result).ok());
        let Some(findings) = findings else { return Ok(None) };
        diagnostics.extend(findings.body.into_iter().map(Diagnostic::from));
    }
    Ok(Some(diagnostics))
}
