//! Makes the change that a model means at a place that it has misquoted.
//!
//! What the model means is the difference between its quote and its new text. So a line that both
//! have stays exactly as the file has it, and so do the blank lines that the model did not touch.

use std::ops::Range;

use similar::{DiffTag, TextDiff};

use super::indentation::{FirstLine, Pair, indent, reindent};
use super::locate::QuoteMatch;
use super::spelling::{Spelling, is_blank};
use super::splice::{Splice, line_end, line_start, shared_end, shared_start};

/// Gives `None` if it is not certain how the new lines are to be indented.
pub(super) fn rewrite(
    text: &str,
    place: &QuoteMatch,
    quoted: &[&str],
    new: &[&str],
) -> Option<Splice> {
    let first_line = if !place.starts_line {
        FirstLine::Bare
    } else if quoted.first().is_some_and(|line| is_blank(line)) {
        FirstLine::Whole
    } else {
        FirstLine::MaybeBare
    };
    let range = with_quoted_blank_lines(text, place, quoted);
    let found = Passage::new(text[range.clone()].split_inclusive('\n'));
    let mut quoted = Passage::new(quoted.iter().copied());
    let pairs = quoted.lines.iter().zip(&found.lines);
    let pairs: Vec<Pair> = pairs
        .map(|(quoted, found)| Pair { quoted, found: found.trim_end_matches(['\r', '\n']) })
        .collect();
    let written_gaps = Passage::new(new.iter().copied()).gaps;
    let new = reindent(text, &pairs, new, first_line)?;
    let new = Passage::new(new.iter().map(String::as_str));
    let requoted: Vec<String> = pairs
        .iter()
        .map(|pair| indent(pair.found).to_owned() + &pair.quoted[indent(pair.quoted).len()..])
        .collect();
    quoted.lines = requoted.iter().map(String::as_str).collect();

    let first_line_end = line_end(text, place.range.start);
    let newline = if text[..first_line_end].ends_with("\r\n") { "\r\n" } else { "\n" };
    let merger = Merger { found, quoted, new, written_gaps, newline, spelling: place.spelling };
    let mut replacement = merger.merge();
    // The replacement ends as the replaced text did, unless whole lines are removed.
    let old = &text[range.clone()];
    if !old.ends_with('\n') {
        replacement.truncate(without_line_end(&replacement).len());
    } else if replacement.is_empty() && !place.starts_line {
        replacement += newline;
    }
    Some(Splice { range, replacement, is_interpreted: true })
}

fn without_line_end(text: &str) -> &str {
    text.strip_suffix("\r\n").or_else(|| text.strip_suffix('\n')).unwrap_or(text)
}

/// Widens a place by the blank lines at the quote's ends, as far as the file has them.
fn with_quoted_blank_lines(text: &str, place: &QuoteMatch, quoted: &[&str]) -> Range<usize> {
    let leading = quoted.iter().take_while(|line| is_blank(line)).count();
    let trailing = quoted.iter().rev().take_while(|line| is_blank(line)).count();
    let before = text[..line_start(text, place.range.start)].split_inclusive('\n').rev();
    let after = text[place.range.end..].split_inclusive('\n');
    let before: usize = before.take(leading).take_while(|line| is_blank(line)).map(str::len).sum();
    let after: usize = after.take(trailing).take_while(|line| is_blank(line)).map(str::len).sum();
    place.range.start - before..place.range.end + after
}

/// Lines, with the blank ones set apart.
struct Passage<'a> {
    /// The lines that are not blank.
    lines: Vec<&'a str>,
    /// The blank lines before each of `lines`, and lastly those after them all.
    gaps: Vec<Vec<&'a str>>,
}

impl<'a> Passage<'a> {
    fn new(all: impl Iterator<Item = &'a str>) -> Self {
        let mut passage = Self { lines: Vec::new(), gaps: Vec::new() };
        let mut gap = Vec::new();
        for line in all {
            if is_blank(line) {
                gap.push(line);
            } else {
                passage.lines.push(line);
                passage.gaps.push(std::mem::take(&mut gap));
            }
        }
        passage.gaps.push(gap);
        passage
    }
}

/// `found` and `quoted` have the same lines at the same indexes, but for their spelling. Only the
/// lines of `found` have line ends.
struct Merger<'a> {
    found: Passage<'a>,
    quoted: Passage<'a>,
    new: Passage<'a>,
    /// The gaps of `new` as the model wrote them, before they were indented anew.
    written_gaps: Vec<Vec<&'a str>>,
    newline: &'static str,
    spelling: Spelling,
}

impl Merger<'_> {
    fn merge(&self) -> String {
        let mut merged = String::new();
        let mut quoted_from = 0;
        let mut new_from = 0;
        for operation in TextDiff::from_slices(&self.quoted.lines, &self.new.lines).ops() {
            if operation.tag() != DiffTag::Equal {
                continue;
            }
            for (in_quoted, in_new) in operation.old_range().zip(operation.new_range()) {
                self.push_change(&mut merged, quoted_from..in_quoted, new_from..in_new);
                self.push_line(&mut merged, self.found.lines[in_quoted]);
                quoted_from = in_quoted + 1;
                new_from = in_new + 1;
            }
        }
        let removed = quoted_from..self.quoted.lines.len();
        self.push_change(&mut merged, removed, new_from..self.new.lines.len());
        merged
    }

    /// Pushes what lies between two unchanged lines: the added lines, and the gaps around them.
    fn push_change(&self, merged: &mut String, removed: Range<usize>, added: Range<usize>) {
        let misspelled: Vec<usize> = removed
            .clone()
            .filter(|index| self.found.lines[*index].trim() != self.quoted.lines[*index].trim())
            .collect();
        for index in added.start..=added.end {
            let gap = match self.untouched_gap(&removed, &added, index) {
                Some(in_found) => &self.found.gaps[in_found],
                None => &self.new.gaps[index],
            };
            gap.iter().for_each(|line| self.push_line(merged, line));
            if index < added.end {
                let line = self.new.lines[index];
                self.push_line(
                    merged,
                    self.respelled(line, &misspelled).as_deref().unwrap_or(line),
                );
            }
        }
    }

    /// Gives the quoted gap that the new text's gap at `index` merely repeats, if there is one.
    fn untouched_gap(
        &self,
        removed: &Range<usize>,
        added: &Range<usize>,
        index: usize,
    ) -> Option<usize> {
        let repeats = |in_quoted: &usize, in_new: usize| self.repeats_gap(*in_quoted, in_new);
        let counterpart = if removed.len() == added.len() {
            Some(removed.start + index - added.start)
        } else if removed.is_empty() {
            // Lines were put into one gap. It stays behind them, unless the model gave them room.
            let is_repeated_before = repeats(&removed.start, added.start);
            (index == added.end && is_repeated_before).then_some(removed.end)
        } else if added.is_empty() {
            // Two gaps have become one, and the wider of them survives.
            let ends = [removed.start, removed.end].into_iter().filter(|end| repeats(end, index));
            ends.max_by_key(|end| self.found.gaps[*end].len())
        } else if index == added.start {
            Some(removed.start)
        } else {
            (index == added.end).then_some(removed.end)
        };
        counterpart.filter(|in_quoted| repeats(in_quoted, index))
    }

    /// Whether a gap of the new text is a quoted one over again. The spaces on its blank lines count
    /// only if the model quoted them rightly, since only then can it mean to change them.
    fn repeats_gap(&self, in_quoted: usize, in_new: usize) -> bool {
        let quoted = &self.quoted.gaps[in_quoted];
        let new = &self.written_gaps[in_new];
        let found = self.found.gaps[in_quoted].iter().map(|line| without_line_end(line));
        if found.eq(quoted.iter().copied()) { quoted == new } else { quoted.len() == new.len() }
    }

    /// If a new line is mostly one of the misspelled quoted lines, this gives it back the file's
    /// spelling where it has not changed.
    fn respelled(&self, line: &str, misspelled: &[usize]) -> Option<String> {
        let new = line.trim();
        let likeness = |index: &usize| {
            let quoted = self.quoted.lines[*index].trim();
            shared_start(quoted, new) + shared_end(quoted, new)
        };
        let index = misspelled.iter().copied().max_by_key(likeness)?;
        let quoted = self.quoted.lines[index].trim();
        if 2 * likeness(&index) < quoted.len().min(new.len()) {
            return None;
        }
        let respelled = self.spelling.respell(quoted, self.found.lines[index].trim(), new)?;
        Some(line.replacen(new, &respelled, 1))
    }

    fn push_line(&self, merged: &mut String, line: &str) {
        *merged += line;
        if !line.ends_with('\n') {
            *merged += self.newline;
        }
    }
}
