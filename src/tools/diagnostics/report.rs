//! Gathers what the parsers and the language servers say of an edit, in a bounded time.

use std::collections::HashSet;
use std::path::Path;

use futures::future::join_all;
use tokio::time::Instant;

use super::problem::{self, EditedFile, Problem};
use super::syntax::Syntax;
use super::watch::{self, MAX_WAIT};
use crate::config::settings;
use crate::tools::language_servers::Language;
use crate::turn::Turn;
use crate::{policy, sys};

/// Further syntax errors mostly follow from the first ones.
const MAX_SYNTAX_ERRORS: usize = 3;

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
        watch::postpone(turn, &file).await;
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
        Some(problem::caused(&file.old, &before, &file.new, &after))
    });
    match caused {
        None => Some(format!("\n[{name} took too long to be checked for errors.]")),
        Some(caused) if caused.is_empty() => None,
        Some(caused) => Some(format!(
            "\n[The edit was made, and a parser finds new syntax errors:]{}",
            problem::listed(name, &without_follow_ons(file, caused), MAX_SYNTAX_ERRORS)
        )),
    }
}

/// After an error a parser stumbles over sound code. So a later error counts only on a line that
/// the edit wrote.
fn without_follow_ons(file: &EditedFile, mut caused: Vec<Problem>) -> Vec<Problem> {
    let old_lines: HashSet<&str> = file.old.lines().collect();
    let new_lines: Vec<&str> = file.new.lines().collect();
    let is_written = |problem: &Problem| {
        new_lines.get(problem.line.wrapping_sub(1)).is_some_and(|line| !old_lines.contains(line))
    };
    let later = caused.split_off(caused.len().min(1));
    caused.extend(later.into_iter().filter(is_written));
    caused.dedup_by_key(|problem| problem.line);
    caused
}
