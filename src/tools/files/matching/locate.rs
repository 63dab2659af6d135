//! Finds the places where a quote stands, whatever its spacing, blank lines and typographic marks.

use std::iter;
use std::ops::Range;

use memchr::memmem;
use unicode_normalization::char::is_combining_mark;

use super::spelling::{Spelling, is_blank};
use super::splice::line_end;

/// Where a quote stands, from its first line that is not blank to its last.
#[derive(Clone)]
pub(super) struct QuoteMatch {
    /// It includes the indentation if `starts_line`, and the line end if `ends_line`.
    pub range: Range<usize>,
    pub starts_line: bool,
    pub ends_line: bool,
    /// The spelling in which the quote matched.
    pub spelling: Spelling,
}

/// Which ends of a quote may lie within a line.
#[derive(Clone, Copy, Default)]
pub(super) struct OpenEnds {
    pub start: bool,
    pub end: bool,
}

/// A text that has been prepared for any number of searches.
pub(super) struct Locator<'a> {
    indexes: Vec<Index<'a>>,
}

impl<'a> Locator<'a> {
    pub fn new(text: &'a str) -> Self {
        let mut indexes = vec![Index::new(text, Spelling::ONE_HYPHEN)];
        if text.contains(['\u{2014}', '\u{2015}']) {
            indexes.push(Index::new(text, Spelling::TWO_HYPHENS));
        }
        Self { indexes }
    }

    /// Gives the first `limit` places of a quote, in order. A blank quote has none.
    pub fn places(&self, quoted: &[&str], open: OpenEnds, limit: usize) -> Vec<QuoteMatch> {
        let mut by_spelling = self.indexes.iter().map(|index| index.places(quoted, open, limit));
        by_spelling.find(|places| !places.is_empty()).unwrap_or_default()
    }
}

struct Index<'a> {
    text: &'a str,
    spelling: Spelling,
    /// The plain spelling of each line that is not blank, with a newline on both sides.
    plain: String,
    /// Where each of those lines starts.
    starts: Vec<LineStart>,
}

#[derive(Clone, Copy)]
struct LineStart {
    in_plain: usize,
    in_text: usize,
}

impl<'a> Index<'a> {
    fn new(text: &'a str, spelling: Spelling) -> Self {
        let mut plain = String::from("\n");
        let mut starts = Vec::new();
        let mut in_text = 0;
        for line in text.split_inclusive('\n') {
            if !is_blank(line) {
                starts.push(LineStart { in_plain: plain.len(), in_text });
                plain += &spelling.plain(line);
                plain.push('\n');
            }
            in_text += line.len();
        }
        Self { text, spelling, plain, starts }
    }

    fn places(&self, quoted: &[&str], open: OpenEnds, limit: usize) -> Vec<QuoteMatch> {
        let visible = quoted.iter().filter(|line| !is_blank(line));
        let wanted = visible.map(|line| self.spelling.plain(line)).collect::<Vec<_>>().join("\n");
        if wanted.is_empty() {
            return Vec::new();
        }
        let before = if open.start { "" } else { "\n" };
        let after = if open.end { "" } else { "\n" };
        let needle = [before, &wanted, after].concat();
        let finder = memmem::Finder::new(&needle);
        // Matches may overlap, so each search starts one byte after the last match did.
        let find_from = |from: usize| Some(from + finder.find(&self.plain.as_bytes()[from..])?);
        let matches = iter::successors(find_from(0), |last| find_from(last + 1));
        let ranges = matches.map(|at| at + before.len()..at + before.len() + wanted.len());
        ranges.filter_map(|range| self.place(range)).take(limit).collect()
    }

    fn place(&self, plain: Range<usize>) -> Option<QuoteMatch> {
        if self.splits_word(plain.start) || self.splits_word(plain.end) {
            return None;
        }
        let first = self.line_with(plain.start);
        let last = self.line_with(plain.end);
        let starts_line = first.in_plain == plain.start;
        let ends_line = self.plain[plain.end..].starts_with('\n');
        let mut range = first.in_text..line_end(self.text, last.in_text);
        if !starts_line {
            let line = &self.text[first.in_text..line_end(self.text, first.in_text)];
            let rest = plain.start - first.in_plain..self.spelling.plain(line).len();
            range.start += self.spelling.source(line, rest)?.start;
        }
        if !ends_line {
            let line = &self.text[last.in_text..range.end];
            range.end =
                last.in_text + self.spelling.source(line, 0..plain.end - last.in_plain)?.end;
        }
        Some(QuoteMatch { range, starts_line, ends_line, spelling: self.spelling })
    }

    fn line_with(&self, in_plain: usize) -> LineStart {
        self.starts[self.starts.partition_point(|start| start.in_plain <= in_plain) - 1]
    }

    fn splits_word(&self, offset: usize) -> bool {
        let in_word = |c: char| c.is_ascii_alphanumeric() || c == '_';
        let (before, after) = self.plain.split_at(offset);
        (before.ends_with(in_word) && after.starts_with(in_word))
            || after.starts_with(is_combining_mark)
    }
}
