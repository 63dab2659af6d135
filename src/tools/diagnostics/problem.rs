//! Errors in a text, and how new ones are told from those that were there before.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::text;

/// A bigger file is seldom written by hand, and parsing it would slow down each edit.
pub(super) const MAX_BYTES: usize = 512 << 10;
/// A file's report lists this many errors.
pub(super) const MAX_LISTED: usize = 10;

#[derive(Clone)]
pub struct EditedFile {
    pub path: PathBuf,
    /// Its name in messages.
    pub name: String,
    /// The text before the edit, which is empty for a new file.
    pub old: Arc<str>,
    pub new: Arc<str>,
}

impl EditedFile {
    /// The error is a note for the model, which says why the file is not checked.
    pub fn new(path: &Path, name: &str, old: &str, new: &str) -> Result<Self, String> {
        if old.len().max(new.len()) > MAX_BYTES {
            return Err(format!("[{name} is too large to be checked for errors.]"));
        }
        Ok(Self { path: path.to_owned(), name: name.to_owned(), old: old.into(), new: new.into() })
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Problem {
    /// Lines and columns count from 1.
    pub line: usize,
    pub column: usize,
    pub message: String,
    /// This follows the message. It depends on the whole file, so no problem is known by it.
    pub hint: &'static str,
}

impl Problem {
    pub fn new(line: usize, column: usize, message: impl Into<String>) -> Self {
        Self { line, column, message: message.into(), hint: "" }
    }
}

/// Gives the problems of the new text that the old one did not have. An edit moves lines and may
/// change a faulty one, so each old problem excuses one new one with its message, and by preference
/// one on a line that reads the same.
pub(super) fn caused(old: &str, before: &[Problem], new: &str, after: &[Problem]) -> Vec<Problem> {
    let old_lines: Vec<&str> = old.lines().collect();
    let new_lines: Vec<&str> = new.lines().collect();
    let mut caused = after.to_vec();
    let mut unmatched = Vec::new();
    for old in before {
        let old_line = old_lines.get(old.line.wrapping_sub(1));
        let is_same = |new: &Problem| {
            new.message == old.message && new_lines.get(new.line.wrapping_sub(1)) == old_line
        };
        match caused.iter().position(is_same) {
            Some(index) => drop(caused.remove(index)),
            None => unmatched.push(old),
        }
    }
    for old in unmatched {
        if let Some(index) = caused.iter().position(|new| new.message == old.message) {
            caused.remove(index);
        }
    }
    caused
}

/// Gives a line for each problem, with a newline before it.
pub(super) fn listed(name: &str, problems: &[Problem], most: usize) -> String {
    let mut list = String::new();
    for Problem { line, column, message, hint } in problems.iter().take(most) {
        list += &format!("\n{name}:{line}:{column}: {}{hint}", text::one_line(message, 250));
    }
    if problems.len() > most {
        list += &format!("\n[There are {} more.]", problems.len() - most);
    }
    list
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_old_problem_that_moved_or_whose_line_changed_is_not_new() {
        let at = |line, message: &str| Problem::new(line, 1, message);
        let before = [at(1, "no x"), at(2, "no y")];
        let after = [at(1, "no x"), at(2, "no x"), at(3, "no y")];
        assert_eq!(
            caused("f(x)\ng(y)\n", &before, "h(x)\nf(x)\ng(y, 1)\n", &after),
            [at(1, "no x")]
        );
    }
}
