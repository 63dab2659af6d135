//! Asks Pyright for a file's diagnostics.
//!
//! Once it has parsed a new text, it publishes the type errors of the old one under the new version,
//! and corrects them only when it has checked the file, which may be seconds later. Its answer to a
//! request is final. We do not announce that we ask, since it would then stop checking by itself,
//! which is the only sign that it has loaded the project.

use std::path::Path;

use serde::Deserialize;
use serde_json::json;

use super::connection::{Connection, Stopped};
use super::protocol::{Diagnostic, uri};

#[derive(Deserialize)]
struct Report {
    items: Vec<Diagnostic>,
}

/// Whether this is the program of Pyright or of one of its forks.
pub(super) fn is_named(program: &str) -> bool {
    program.contains("pyright")
}

/// Gives `None` if the server refuses, as old versions do.
pub(super) async fn diagnostics(
    connection: &Connection,
    path: &Path,
) -> Result<Option<Vec<Diagnostic>>, Stopped> {
    let params = json!({"textDocument": {"uri": uri(path)}});
    let response = connection.request("textDocument/diagnostic", &params).await?;
    let report = response.ok().and_then(|result| Report::deserialize(result).ok());
    Ok(report.map(|report| report.items))
}
