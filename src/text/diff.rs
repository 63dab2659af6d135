//! The difference of two texts, in git's notation.

use std::time::Duration;

use similar::TextDiff;

/// Git shows this many unchanged lines around a change.
pub const USUAL_CONTEXT: usize = 3;
/// Long texts that differ throughout could take minutes. After this time a coarser diff is given,
/// which is still right.
const TIME_LIMIT: Duration = Duration::from_secs(1);

/// The hunks that turn `old` into `new`, each with `context` unchanged lines on either side.
pub fn unified(old: &str, new: &str, context: usize) -> String {
    let lines = TextDiff::configure().timeout(TIME_LIMIT).diff_lines(old, new);
    lines.unified_diff().context_radius(context).to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_hunk_has_as_much_context_as_is_asked_for() {
        let hunk = unified("a\nb\nc\nd\ne\n", "a\nb\nC\nd\ne\n", 1);
        assert_eq!(hunk, "@@ -2,3 +2,3 @@\n b\n-c\n+C\n d\n");
    }
}
