//! Gathers what the parsers and the language servers say of an edit, in a bounded time.

use std::path::Path;
use std::time::Duration;

use futures::future::join_all;
use tokio::time::Instant;

use super::problem::{self, EditedFile};
use super::syntax::Syntax;
use super::watch;
use crate::config::settings;
use crate::tools::language_servers::Language;
use crate::turn::Turn;
use crate::{policy, sys};

/// An edit is promised to take at most two seconds longer, and this leaves some of them spare.
const MAX_WAIT: Duration = Duration::from_millis(1800);

/// Whether there is a parser or a language server for this kind of file.
pub fn can_check(path: &Path) -> bool {
    Syntax::of(path).is_some() || Language::of(path).is_some()
}

/// Gives the text to add to an edit's result. It is empty if the edit broke nothing.
pub async fn new_errors(turn: &Turn, files: Vec<EditedFile>) -> String {
    if !turn.session.config().get(&settings::DIAGNOSTICS) {
        return String::new();
    }
    let deadline = Instant::now() + MAX_WAIT;
    let reports = files.into_iter().map(|file| report(turn, file, deadline));
    join_all(reports).await.concat()
}

async fn report(turn: &Turn, file: EditedFile, deadline: Instant) -> String {
    let syntax = Syntax::of(&file.path);
    let session = turn.session.clone();
    let path = file.path.clone();
    // An error message quotes the file.
    if !sys::blocking(move || policy::readable(&session)(&path)).await {
        return String::new();
    }
    let checked = file.clone();
    if let Some(syntax) = syntax
        && let Some(report) = sys::blocking(move || syntax_report(syntax, &checked, deadline)).await
    {
        // A server would only repeat a syntax error, with all that follows from it.
        watch::postpone(turn, &file);
        return report;
    }
    watch::server_report(turn, file, deadline).await.unwrap_or_default()
}

/// Gives `None` if the edit caused no syntax error. This blocks.
fn syntax_report(syntax: Syntax, file: &EditedFile, deadline: Instant) -> Option<String> {
    let name = &file.name;
    let problems = |text| syntax.problems(text, deadline.into_std());
    let caused = problems(&file.new).and_then(|after| {
        let before = if after.is_empty() { Vec::new() } else { problems(&file.old)? };
        Some(problem::caused(file, &before, &after))
    });
    match caused {
        None => Some(format!("\n[{name} took too long to be checked for errors.]")),
        Some(caused) if caused.is_empty() => None,
        Some(caused) => Some(format!(
            "\n[The edit was made, and a parser finds new syntax errors:]{}",
            problem::listed(name, &caused)
        )),
    }
}
