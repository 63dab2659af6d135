//! Replaces one quoted text by another, as `patch_file` does.

use memchr::memmem;

use super::indentation::indent;
use super::line_numbers;
use super::locate::{Locator, OpenEnds};
use super::nearest::nearest;
use super::rewrite::rewrite;
use super::spelling::is_blank;
use super::splice::{self, Patched, line_at, line_start};

/// A replacement of every occurrence may add at most this many bytes.
const MAX_GROWTH: usize = 32 << 20;

/// Replaces the one place where `search` stands, or with `all` every exact occurrence. The error
/// completes the sentence "The file was not changed:".
pub fn replace(text: &str, search: &str, new: &str, all: bool) -> Result<Patched, String> {
    if search.is_empty() {
        return Err("the search text is empty.".into());
    }
    // Where line ends are mixed, the model sees and quotes them all as LF.
    let is_even = search.contains('\r') || !text.contains('\r');
    let even = if is_even { text } else { &text.replace("\r\n", "\n") };
    let Some(first) = memmem::find(even.as_bytes(), search.as_bytes()) else {
        return replace_loosely(text, search, new);
    };
    let count = || memmem::find_iter(even.as_bytes(), search).count();
    if all {
        if count().saturating_mul(new.len()) > MAX_GROWTH {
            return Err("the result would be too large.".into());
        }
        return Ok(replace_exactly(text, even, search, new));
    }
    // The count leaves out a second match that overlaps the first.
    if let Some(second) = memmem::find(&even.as_bytes()[first + 1..], search.as_bytes()) {
        return Err(format!(
            "the search text occurs {} times, first at lines {} and {}. Quote more of the \
             surrounding lines, or set `all`.",
            count().max(2),
            line_at(even, first),
            line_at(even, first + 1 + second)
        ));
    }

    let before = &even[line_start(even, first)..first];
    // The later lines of an exact quote prove its depth, except those at the margin, which read the
    // same whatever the model takes a level to be.
    let mut later_lines = search.trim().lines().skip(1);
    let depth_is_unproven = !before.is_empty()
        && is_blank(before)
        && new.trim().contains('\n')
        && later_lines.all(|line| is_blank(line) || indent(line).is_empty());
    if depth_is_unproven && !indent(search).is_empty() && !is_blank(search) {
        return replace_loosely(text, search, new);
    }
    let mut patched = replace_exactly(text, even, search, new);
    if depth_is_unproven {
        patched.interpreted.push(splice::changed_range(text, &patched.text));
    }
    Ok(patched)
}

/// Replaces in `text` each match that `even` has, which is `text` with or without the CR of each
/// CRLF. New lines end like the line that they go into.
fn replace_exactly(text: &str, even: &str, search: &str, new: &str) -> Patched {
    let dropped = text.match_indices("\r\n").take(text.len() - even.len());
    let crlf_ends: Vec<usize> =
        dropped.enumerate().map(|(earlier, (at, _))| at - earlier).collect();
    let in_text = |at| at + crlf_ends.partition_point(|end| *end < at);
    let with_crlf = if new.contains('\r') { new } else { &new.replace('\n', "\r\n") };
    let deletes_lines = new.is_empty() && search.ends_with('\n');

    let mut patched = Patched::default();
    let mut copied = 0;
    let mut line_end = 0;
    for at in memmem::find_iter(even.as_bytes(), search) {
        if line_end <= at {
            line_end = even[at..].find('\n').map_or(even.len(), |end| at + end);
        }
        let before = &text[copied..in_text(at)];
        // Left behind, a deleted line's indentation would join the next line.
        let unindented = before.trim_end_matches([' ', '\t']);
        let starts_line = unindented.is_empty() || unindented.ends_with('\n');
        patched.text += if deletes_lines && starts_line { unindented } else { before };
        patched.text += if crlf_ends.binary_search(&line_end).is_ok() { with_crlf } else { new };
        patched.places += 1;
        copied = in_text(at + search.len());
    }
    patched.text += &text[copied..];
    patched
}

fn replace_loosely(text: &str, search: &str, new: &str) -> Result<Patched, String> {
    let locator = Locator::new(text);
    let mut quoted: Vec<&str> = search.lines().collect();
    let mut new_lines: Vec<&str> = new.lines().collect();
    // White space at an end of the quote says that the line starts or ends there.
    let is_visible = |character: char| !is_blank(character.encode_utf8(&mut [0; 4]));
    let open =
        OpenEnds { start: search.starts_with(is_visible), end: search.ends_with(is_visible) };
    let mut places = locator.places(&quoted, open, 2);
    if places.is_empty()
        && let Some(unnumbered) = line_numbers::strip(&quoted, &new_lines)
    {
        quoted = unnumbered.quoted;
        new_lines = unnumbered.new;
        places = locator.places(&quoted, OpenEnds::default(), 2);
    }
    let place = match places.as_slice() {
        [place] => place,
        [] => return Err(format!("the search text was not found. {}", nearest(text, &quoted))),
        [first, second, ..] => {
            return Err(format!(
                "the search text was not found as quoted, and text like it occurs more than once, \
                 first at lines {} and {}. Quote it exactly, with more of the surrounding lines.",
                line_at(text, first.range.start),
                line_at(text, second.range.start)
            ));
        }
    };
    if !place.ends_line && new.ends_with('\n') {
        new_lines.push("");
    }
    let splice = rewrite(text, place, &quoted, &new_lines).map(|splice| splice.narrowed(text));
    splice.and_then(|splice| splice::apply(text, &[splice])).ok_or_else(|| {
        format!(
            "the search text is indented differently from the file, so the depth of the new lines \
             is not certain. Quote whole lines exactly. {}",
            nearest(text, &quoted)
        )
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// That is what remains of a search for a byte order mark.
    #[test]
    fn an_empty_search_is_refused() {
        assert!(replace("", "", "a", false).is_err() && replace("é", "", "a", true).is_err());
    }

    /// Checks rows of a text, a search text, its replacement and the result.
    #[track_caller]
    fn assert_results(rows: &[[&str; 4]]) {
        for [text, search, new, expected] in rows {
            let result = replace(text, search, new, false).map(|patched| patched.text);
            assert_eq!(result.as_deref(), Ok(*expected), "{search:?} in {text:?}");
        }
    }

    #[test]
    fn a_quote_that_starts_behind_the_indentation_keeps_the_depth_of_new_lines() {
        let text = "def f():\n    for x in y:\n        a()\n        \n        b()\n";
        let search = "a()\n\n        b()\n";
        let new = format!("{search}    return n\n");
        assert_results(&[[text, search, &new, &format!("{text}    return n\n")]]);
    }

    #[test]
    fn misquoted_blank_lines_stay_as_the_file_has_them() {
        assert_results(&[
            ["a\n\nb\nc\n", "a\nb\nc", "a\nB\nc", "a\n\nB\nc\n"],
            ["a\n\nb\nc\n", "a\nb\nc", "a\n\nb\nC", "a\n\nb\nC\n"],
            ["a\nb\nc\n", "a\n\nb\nc\n\n", "a\n\nb\nC\n\n", "a\nb\nC\n"],
            ["a\nb\n\nc\n", "a\nb\nc", "a\nc", "a\n\nc\n"],
            ["a\n\nb\n\nc\n", "a\nb\n\nc", "a\nb\nc", "a\n\nb\nc\n"],
        ]);
    }

    #[test]
    fn copied_line_numbers_are_taken_off() {
        assert_results(&[
            ["f:\n  a\n\n  b\n", "2\t  a\n3\n4\t  b", "  a\n\n  c", "f:\n  a\n\n  c\n"],
            ["a\nb\n", "   1→a\n   2→b", "   1→a\nx\n   2→b", "a\nx\nb\n"],
            ["a\nb\n", "1: a\n2: b", "1: a\n404: gone", "a\n404: gone\n"],
            ["1\ta\n2\tb\n", "1\ta\n2\tb", "1\ta\n2\tc", "1\ta\n2\tc\n"],
        ]);
    }

    #[test]
    fn typographic_marks_match_their_ascii_and_are_kept() {
        assert_results(&[
            ["say(\"good\u{a0}day\");\n", "good day", "bye", "say(\"bye\");\n"],
            [
                "# It’s “on”\nx = 1\n",
                "# It's \"on\"\nx = 1",
                "# It's \"on\"\nx = 2",
                "# It’s “on”\nx = 2\n",
            ],
            ["so a — b is 1; ok\n", "a -- b is 1", "a -- b is 2", "so a — b is 2; ok\n"],
            ["x = ‘a’\r\ny\n", "'a'", "", "x = \r\ny\n"],
        ]);
    }

    #[test]
    fn new_lines_take_the_files_indentation() {
        let nested = "def f():\n    if a:\n        b\n";
        assert_results(&[
            [nested, "  if a:\n    b", "  if a:\n    b\n  c", &format!("{nested}    c\n")],
            [nested, "if a:\n    b", "if a:\n    b\nc", &format!("{nested}    c\n")],
            [nested, "\tif a:\n\t\tb", "\tif a:\n\t\tb\nc", &format!("{nested}c\n")],
            [nested, "if a:\n    b", "    if a:\n        b\n    c", &format!("{nested}    c\n")],
            ["f(\n\tx)\n", "f(\n    x)", "f(\n    g(\n        x))", "f(\n\tg(\n\t\tx))\n"],
        ]);
    }

    #[test]
    fn quoted_lines_at_the_margin_say_nothing_of_the_depth_of_new_lines() {
        let (text, new) = ("if a:\n    b\nc\n", "  b\n  d\nc");
        assert_results(&[[text, "  b\nc", new, "if a:\n    b\n    d\nc\n"]]);
    }

    #[test]
    fn what_is_not_certain_is_refused() {
        for [text, search, new, cause] in [
            ["if a:\n    if b:\n        x  = 1\n", "    x = 1\n", "    x = 1\ny\n", "not certain"],
            ["if a:\n    x  = 1\n", "x = 1", "x = 1\n    y", "not certain"],
            ["a\n  b\n  c\n", "a\n  b\n    c", "a\n  b\n    c\n    d", "not certain"],
            ["\tx\n\ty\n\tx\n", "  x", "  z", "more than once"],
            ["max  = 10\n", "x = 1", "x = 2", "not found"],
            ["i--;\n", "i-;", "j-;", "not found"],
        ] {
            let refusal = replace(text, search, new, false).map(|patched| patched.text);
            assert!(
                refusal.as_ref().is_err_and(|why| why.contains(cause)),
                "{search}: {refusal:?}"
            );
        }
    }

    #[test]
    fn no_input_panics() {
        let pieces = [
            "a", "b", " ", "  ", "\t", "\n", "\r\n", "…", ".", "—", "-", "\u{a0}", "1\t",
            "\u{200b}", "é",
        ];
        let mut random = fastrand::Rng::with_seed(1);
        let mut text = |most| -> String {
            (0..random.usize(1..most)).map(|_| pieces[random.usize(..pieces.len())]).collect()
        };
        let applied = (0..20_000).filter(|_| replace(&text(14), &text(6), &text(6), false).is_ok());
        assert!(applied.count() > 1000);
    }
}
