//! The parts of a changed file that the user and the model are shown.

use std::ops::Range;
use std::path::Path;

use super::matching::{line_at, shared_end, shared_start};
use crate::session::Session;
use crate::text;
use crate::turn::Content;

/// A bigger file's diff shows only the lines around the change.
const MAX_DIFF: usize = 128 << 10;
/// This many unchanged lines are shown on each side of a change.
const CONTEXT: usize = 3;

/// Gives the diff for a dialog or a result. `old` is `None` for a new file.
pub(super) fn diff(session: &Session, path: &Path, old: Option<&str>, new: &str) -> Vec<Content> {
    let mut before = old.unwrap_or_default();
    let mut after = new;
    let mut note = None;
    if before.len().max(after.len()) > MAX_DIFF {
        let same_start = &after[..shared_start(before, after)];
        let start = same_start.rmatch_indices('\n').nth(CONTEXT).map_or(0, |(end, _)| end + 1);
        let same_end = &after[after.len() - shared_end(&before[start..], &after[start..])..];
        let last_shown = same_end.match_indices('\n').nth(CONTEXT);
        let cut = last_shown.map_or(0, |(end, _)| same_end.len() - end - 1);
        before = &before[start..before.len() - cut];
        after = &after[start..after.len() - cut];
        note = Some(format!("A large file, shown in part from line {}.", line_at(new, start)));
    }
    let bounded = |side| text::ends(&session.redact(side), MAX_DIFF).into_owned();
    let old = old.map(|_| bounded(before));
    let diff = Content::Diff { path: path.to_owned(), old, new: bounded(after) };
    [diff].into_iter().chain(note.map(Content::Text)).collect()
}

/// Gives the lines around some ranges of a text as `read_file` would, each after a newline.
pub(super) fn numbered(text: &str, ranges: &[Range<usize>]) -> String {
    const MAX_LINES: usize = 60;
    let around = |range: &Range<usize>| {
        line_at(text, range.start).saturating_sub(CONTEXT)..=line_at(text, range.end) + CONTEXT
    };
    let wanted: Vec<_> = ranges.iter().take(MAX_LINES).map(around).collect();
    let is_wanted = |(_, number): &(&str, usize)| wanted.iter().any(|lines| lines.contains(number));
    let mut lines = text.lines().zip(1..).filter(is_wanted);
    let mut shown = String::new();
    for (line, number) in lines.by_ref().take(MAX_LINES) {
        // A cut line could end in half a secret, which would not be recognised.
        let line = if line.len() < 500 { line } else { "[a long line]" };
        shown += &format!("\n{number}\t{line}");
    }
    if let Some((_, number)) = lines.next() {
        shown += &format!("\n[The change goes on at line {number}.]");
    }
    shown
}
