//! Applies the hunks of one file of a patch, as `apply_patch` does.

use std::collections::HashSet;

use super::indentation::indent;
use super::line_numbers;
use super::locate::{Locator, OpenEnds, QuoteMatch};
use super::nearest::nearest;
use super::rewrite::rewrite;
use super::spelling::is_blank;
use super::splice::{self, Patched, Splice, line_at, line_end, line_start};

/// A hunk whose lines occur this often is refused, whatever its headers say.
const MAX_PLACES: usize = 10_000;

/// One change to a file, with the lines around it. No line has a line end.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Hunk {
    /// The lines named after `@@`, such as a class and then its method, which the hunk lies within.
    pub headers: Vec<String>,
    /// The context and the removed lines.
    pub old: Vec<String>,
    /// The context and the added lines.
    pub new: Vec<String>,
    /// The old lines are the last of the file.
    pub ends_file: bool,
}

/// Applies each list of hunks to the result of the list before it. The error completes the sentence
/// "The file was not changed:".
pub fn apply_rounds(text: &str, rounds: &[Vec<Hunk>]) -> Result<Patched, String> {
    let mut patched = Patched { text: text.to_owned(), ..Patched::default() };
    for hunks in rounds {
        let mut next = apply_hunks(&patched.text, hunks)?;
        next.places += patched.places;
        if !patched.interpreted.is_empty() {
            // This round may have moved the earlier ranges, so all that changed is shown.
            next.interpreted = vec![splice::changed_range(text, &next.text)];
        }
        patched = next;
    }
    Ok(patched)
}

fn apply_hunks(text: &str, hunks: &[Hunk]) -> Result<Patched, String> {
    let locator = Locator::new(text);
    let mut located = Vec::new();
    let mut appended = Vec::new();
    for (hunk, number) in hunks.iter().zip(1..) {
        // The format puts lines that have no context at the end of the file.
        let is_unanchored = hunk.old.is_empty() && (hunk.headers.is_empty() || hunk.ends_file);
        if is_unanchored || is_blank(text) && hunk.old.iter().all(|line| is_blank(line)) {
            appended.extend(&hunk.new);
        } else {
            located.push(Located::find(text, &locator, hunk, number)?);
        }
    }
    narrow_by_order(&mut located);

    let splices = located.iter().map(|hunk| hunk.splice(text));
    let mut splices = splices.collect::<Result<Vec<_>, _>>()?;
    splices.retain(|splice| !splice.range.is_empty() || !splice.replacement.is_empty());
    splices.sort_by_key(|splice| (splice.range.start, splice.range.end));
    let mut patched = splice::apply(text, &splices)
        .ok_or("two hunks change the same lines. Join them into one.")?;
    if !appended.is_empty() {
        if !patched.text.is_empty() && !patched.text.ends_with('\n') {
            patched.text.push('\n');
        }
        let start = patched.text.len();
        patched.text.extend(appended.iter().map(|line| format!("{line}\n")));
        patched.interpreted.push(start..patched.text.len());
        patched.places += 1;
    }
    Ok(patched)
}

/// A hunk, and the places where it could apply.
struct Located<'a> {
    /// Its position among the file's hunks, from 1.
    number: usize,
    old: Vec<&'a str>,
    new: Vec<&'a str>,
    /// They are in order, and there is at least one.
    places: Vec<QuoteMatch>,
    had_line_numbers: bool,
    has_header: bool,
}

impl<'a> Located<'a> {
    fn find(text: &str, locator: &Locator, hunk: &'a Hunk, number: usize) -> Result<Self, String> {
        let mut old: Vec<&str> = hunk.old.iter().map(String::as_str).collect();
        let mut new: Vec<&str> = hunk.new.iter().map(String::as_str).collect();
        if old.iter().all(|line| is_blank(line)) {
            return Err(format!("hunk {number} has no context. Add the lines around the change."));
        }
        let mut places = locator.places(&old, OpenEnds::default(), MAX_PLACES);
        let unnumbered = line_numbers::strip(&old, &new).filter(|_| places.is_empty());
        let had_line_numbers = unnumbered.is_some();
        if let Some(unnumbered) = unnumbered {
            old = unnumbered.quoted;
            new = unnumbered.new;
            places = locator.places(&old, OpenEnds::default(), MAX_PLACES);
        }
        if places.is_empty() {
            let nearest = nearest(text, &old);
            return Err(format!("the lines of hunk {number} were not found. {nearest}"));
        }
        if places.len() == MAX_PLACES {
            return Err(format!("the lines of hunk {number} occur too often. Add more context."));
        }

        if hunk.ends_file {
            places.retain(|place| is_blank(&text[place.range.end..]));
        }
        for header in &hunk.headers {
            narrow_by_header(text, locator, header, &mut places);
        }
        if places.is_empty() {
            return Err(format!(
                "the lines of hunk {number} are in the file, but not where its `@@` line or \
                 `*** End of File` puts them. Read the file again."
            ));
        }
        if places.iter().any(|place| is_exact(text, place, &old)) {
            places.retain(|place| is_exact(text, place, &old));
        }
        Ok(Self {
            number,
            old,
            new,
            places,
            had_line_numbers,
            has_header: !hunk.headers.is_empty(),
        })
    }

    fn splice(&self, text: &str) -> Result<Splice, String> {
        let Self { number, old, new, places, .. } = self;
        if let [first, second, ..] = places.as_slice() {
            let advice = if self.has_header {
                "Its `@@` line does not tell them apart, so add more context"
            } else {
                "Add more context, or name the enclosing function after `@@`"
            };
            return Err(format!(
                "the lines of hunk {number} occur {} times, first at lines {} and {}. {advice}.",
                places.len(),
                line_at(text, first.range.start),
                line_at(text, second.range.start)
            ));
        }
        let place = &places[0];
        let rewritten = rewrite_with_unsigned_context(text, place, old, new);
        let Some(splice) = rewritten.or_else(|| rewrite(text, place, old, new)) else {
            return Err(format!(
                "hunk {number} is indented differently from the file, so the depth of its new \
                 lines is not certain. {}",
                nearest(text, old)
            ));
        };
        let is_interpreted = self.had_line_numbers || !is_exact(text, place, old);
        Ok(Splice { is_interpreted, ..splice.narrowed(text) })
    }
}

/// Models forget the space that marks a line of context, and then the first space of its
/// indentation is taken for that mark. The added lines are right all the same, and must not be
/// shifted with the context. This gives `None` for a hunk without that slip.
fn rewrite_with_unsigned_context(
    text: &str,
    place: &QuoteMatch,
    old: &[&str],
    new: &[&str],
) -> Option<Splice> {
    let old_lines: HashSet<&str> = old.iter().copied().collect();
    let context: HashSet<&str> =
        new.iter().copied().filter(|line| old_lines.contains(line)).collect();
    let first_added = new.iter().find(|line| !context.contains(*line) && !is_blank(line));
    if first_added.is_some_and(|line| is_shifted_too(line, &context)) {
        return None;
    }
    let restore = |line: &&str| {
        let space = if context.contains(line) && !line.is_empty() { " " } else { "" };
        format!("{space}{line}")
    };
    let old: Vec<String> = old.iter().map(restore).collect();
    let new: Vec<String> = new.iter().map(restore).collect();
    let old: Vec<&str> = old.iter().map(String::as_str).collect();
    let new: Vec<&str> = new.iter().map(String::as_str).collect();
    if !is_exact(text, place, &old) {
        return None;
    }
    rewrite(text, place, &old, &new)
}

/// Whether an added line lacks the space that its context lacks. Levels are even, but the stars of a
/// block comment stand one deeper, so the depths of the context count first.
fn is_shifted_too(added: &str, context: &HashSet<&str>) -> bool {
    let depth = indent(added).len();
    let depths = || context.iter().filter(|line| !is_blank(line)).map(|line| indent(line).len());
    let fits_as_written = depths().any(|written| written == depth);
    let fits_the_file = depths().any(|written| written + 1 == depth);
    if fits_as_written == fits_the_file { depth % 2 == 1 } else { fits_as_written }
}

/// Whether the file has the very lines at a place, with the blank ones at their ends.
fn is_exact(text: &str, place: &QuoteMatch, old: &[&str]) -> bool {
    let leading = old.iter().take_while(|line| is_blank(line)).count();
    let (blank, rest) = old.split_at(leading);
    let before = text[..place.range.start].lines().rev().take(leading);
    let after = text[place.range.start..].lines().take(rest.len());
    before.eq(blank.iter().rev().copied()) && after.eq(rest.iter().copied())
}

/// Keeps the places in the block that a header opens, or else those behind the header. A header
/// that the file does not have says nothing.
fn narrow_by_header(text: &str, locator: &Locator, header: &str, places: &mut Vec<QuoteMatch>) {
    let mut lines = locator.places(&[header], OpenEnds::default(), MAX_PLACES);
    if lines.is_empty() {
        lines = locator.places(&[header], OpenEnds { start: true, end: true }, MAX_PLACES);
    }
    let starts: Vec<usize> = lines.iter().map(|line| line_start(text, line.range.start)).collect();
    let Some(&first) = starts.first() else { return };
    let mut blocks = Vec::new();
    for start in starts {
        if blocks.last().is_none_or(|(_, end)| *end <= start) {
            blocks.push((start, block_end(text, start)));
        }
    }
    let is_in_block = |place: &QuoteMatch| {
        let opened = blocks.partition_point(|(start, _)| *start < place.range.end);
        blocks[..opened].last().is_some_and(|(_, end)| place.range.start < *end)
    };
    if places.iter().any(is_in_block) {
        places.retain(is_in_block);
    } else {
        places.retain(|place| place.range.end > first);
    }
}

/// Gives the offset of the next line that is no deeper than the line at `start`. A line that starts
/// with a bracket belongs to the block, as the end of a long signature does. The block of a heading
/// ends at the next heading of its rank or a higher one.
fn block_end(text: &str, start: usize) -> usize {
    let depth = indent(&text[start..]).len();
    let rank = heading_rank(&text[start..]);
    let is_inside = |line: &&str| match rank {
        Some(rank) => heading_rank(line).is_none_or(|other| other > rank),
        None => {
            let continues = is_blank(line) || line.trim_start().starts_with([')', '{', '}', ']']);
            continues || indent(line).len() > depth
        }
    };
    let body = line_end(text, start);
    body + text[body..].split_inclusive('\n').take_while(is_inside).map(str::len).sum::<usize>()
}

/// Gives the number of `#` marks if a text starts with a Markdown heading.
fn heading_rank(text: &str) -> Option<usize> {
    let rest = text.trim_start_matches('#');
    (rest.len() < text.len() && rest.starts_with(' ')).then(|| text.len() - rest.len())
}

/// Hunks come in the order of the file, so each lies behind the earliest place of the one before
/// it, and before the latest place of the one after it. Hunks that are out of order stay as they
/// are.
fn narrow_by_order(hunks: &mut [Located]) {
    let mut narrowed: Vec<Vec<QuoteMatch>> = hunks.iter().map(|hunk| hunk.places.clone()).collect();
    let mut earliest = None;
    for places in &mut narrowed {
        places.retain(|place| earliest.is_none_or(|earliest| place.range.start > earliest));
        let Some(first) = places.first() else { return };
        earliest = Some(first.range.start);
    }
    let mut latest = usize::MAX;
    for (hunk, mut places) in hunks.iter_mut().zip(narrowed).rev() {
        places.retain(|place| place.range.start < latest);
        let Some(last) = places.last() else { return };
        latest = last.range.start;
        hunk.places = places;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const TWINS: &str = "def a():\n    return 1\n\ndef b():\n    return 1\n";

    fn hunk(header: &str, old: &str, new: &str) -> Hunk {
        let lines = |text: &str| text.lines().map(str::to_owned).collect();
        Hunk { headers: lines(header), old: lines(old), new: lines(new), ends_file: false }
    }

    fn applied(text: &str, hunks: &[Hunk]) -> Result<String, String> {
        apply_hunks(text, hunks).map(|patched| patched.text)
    }

    #[test]
    fn a_header_the_order_or_the_end_of_the_file_tells_twins_apart() {
        let second = Ok("def a():\n    return 1\n\ndef b():\n    return 2\n".to_owned());
        let change = |header| hunk(header, "    return 1", "    return 2");
        assert_eq!(applied(TWINS, &[change("def b():")]), second);
        assert_eq!(applied(TWINS, &[change("def b")]), second);
        assert_eq!(applied(TWINS, &[Hunk { ends_file: true, ..change("") }]), second);
        assert_eq!(applied(TWINS, &[hunk("", "def b():", "def b():"), change("")]), second);
        assert_eq!(applied(TWINS, &[change("def a():")]), Ok(TWINS.replacen('1', "2", 1)));
        assert_eq!(applied(TWINS, &[change(""), change("")]), Ok(TWINS.replace('1', "2")));
    }

    #[test]
    fn a_hunk_whose_place_is_not_certain_is_refused() {
        for (hunks, cause) in [
            (vec![hunk("", "    return 1", "    pass")], "occur 2 times"),
            (vec![hunk("def b():", "def a():", "def c():")], "not where its `@@` line"),
            (vec![hunk("def a():", "", "    x = 1")], "no context"),
            (vec![hunk("", "def a():", "x():"), hunk("", "def a():", "y():")], "same lines"),
        ] {
            let refusal = applied(TWINS, &hunks);
            assert!(refusal.as_ref().is_err_and(|why| why.contains(cause)), "{refusal:?}");
        }
    }

    #[test]
    fn context_that_lost_its_mark_does_not_shift_the_added_lines() {
        let hunks = [hunk("", "   a\n   b", "   a\n    new\n   b")];
        assert_eq!(applied("    a\n    b\n", &hunks), Ok("    a\n    new\n    b\n".to_owned()));
    }

    #[test]
    fn a_line_added_to_a_block_comment_lines_up_whether_or_not_it_lost_a_space_too() {
        for added in ["* new", " * new"] {
            let hunks = [hunk("", "* a\n* b", &format!("* a\n{added}\n* b"))];
            let expected = "/**\n * a\n * new\n * b\n */\n";
            assert_eq!(applied("/**\n * a\n * b\n */\n", &hunks), Ok(expected.to_owned()));
        }
    }

    #[test]
    fn the_spaces_on_a_blank_line_change_just_as_the_hunk_says() {
        for (text, old, new, expected) in [
            ("a\n  \nb\n", "a\n  \nb", "a\n\nb", "a\n\nb\n"),
            ("a\r\n  \r\nb\r\n", "a\n  \nb", "A\n\nb", "A\r\n\r\nb\r\n"),
            ("a\n  \nb\n\nc\n", "a\n  \nb\n\nc", "a\n  \nc", "a\n  \nc\n"),
            ("a\n  \nb\n", "a\n\nb", "A\n\nb", "A\n  \nb\n"),
        ] {
            assert_eq!(applied(text, &[hunk("", old, new)]), Ok(expected.to_owned()));
        }
    }

    #[test]
    fn a_heading_tells_the_sections_of_a_changelog_apart() {
        let log = "# Next\n\n## Fixes\n\n# 2.0\n\n## Fixes\n\n# 1.0\n\n## Fixes\n";
        let change = |header| [hunk(header, "## Fixes", "## Fixes\n- new")];
        assert_eq!(applied(log, &change("# Next")), Ok(log.replacen("Fixes", "Fixes\n- new", 1)));
        let refusal = applied(log, &change("# 3.0"));
        assert!(refusal.is_err_and(|why| why.contains("does not tell them apart")));
    }

    #[test]
    fn hunks_may_share_context_or_come_out_of_order() {
        let hunks = [hunk("", "b\nc", "b\nC"), hunk("", "a\nb", "A\nb"), hunk("", "", "d")];
        assert_eq!(applied("a\nb\nc", &hunks), Ok("A\nb\nC\nd\n".to_owned()));
    }
}
