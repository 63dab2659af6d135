//! Searches the content of a file, and writes its matches in grep's notation.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use grep_matcher::Matcher;
use grep_regex::RegexMatcher;
use grep_searcher::{Searcher, Sink, SinkContext, SinkMatch};

use crate::config::Config;
use crate::text;

/// Of a longer line, this many bytes around the match are shown.
const MAX_LINE: usize = 300;
/// Half a secret would not be recognised, so this much on each side is masked before the cut.
const MASKED_MARGIN: usize = 4096;

/// The searcher looks at this much of a text in memory to tell whether it is binary.
const SMALL_FILE: usize = 64 << 10;

/// What one file holds of the term.
#[derive(Default)]
pub struct Hits {
    /// The matching lines and their context, as far as there was room for them.
    pub lines: Vec<Line>,
    /// The length of those lines together.
    pub bytes: usize,
    pub matching_lines: usize,
    pub is_binary: bool,
}

/// One line of a result, with its line end.
#[derive(Clone)]
pub struct Line {
    pub text: String,
    pub is_context: bool,
}

impl Line {
    pub fn found(text: String) -> Self {
        Self { text, is_context: false }
    }
}

/// Takes the searcher's findings for one file.
pub struct Collector<'a> {
    pub path: &'a Path,
    /// Gives the name that starts a file's lines, if one does. Most files never need it.
    pub name_of: &'a dyn Fn(&Path) -> Option<String>,
    pub matcher: &'a RegexMatcher,
    pub config: &'a Config,
    /// Past this many bytes of text, matches are only counted.
    pub room: usize,
    pub hits: Hits,
}

impl Collector<'_> {
    fn add(&mut self, is_context: bool, number: u64, line: &[u8]) {
        if self.hits.bytes < self.room {
            let mark = if is_context { '-' } else { ':' };
            let name = (self.name_of)(self.path).map(|name| format!("{name}{mark}"));
            let line = excerpt(line, self.matcher, |text| self.config.redact(text).into_owned());
            let text = format!("{}{number}{mark}{line}\n", name.unwrap_or_default());
            self.hits.bytes += text.len();
            self.hits.lines.push(Line { text, is_context });
        }
    }
}

impl Sink for Collector<'_> {
    type Error = io::Error;

    fn matched(&mut self, _: &Searcher, found: &SinkMatch) -> io::Result<bool> {
        for (line, number) in found.lines().zip(found.line_number().unwrap_or(1)..) {
            self.hits.matching_lines += 1;
            self.add(false, number, line);
        }
        Ok(true)
    }

    fn context(&mut self, _: &Searcher, line: &SinkContext) -> io::Result<bool> {
        self.add(true, line.line_number().unwrap_or(0), line.bytes());
        Ok(true)
    }

    fn binary_data(&mut self, _: &Searcher, _: u64) -> io::Result<bool> {
        self.hits.is_binary = true;
        Ok(false)
    }
}

/// Searches one file after another, on one thread.
pub struct FileSearcher {
    pub searcher: Searcher,
    /// The start of the file that is being searched. It is kept so that its room is used again.
    start: Vec<u8>,
}

impl FileSearcher {
    pub fn new(searcher: Searcher) -> Self {
        Self { searcher, start: Vec::with_capacity(SMALL_FILE) }
    }

    /// Most files are small and have no match. Searched whole, their lines need not be counted.
    pub fn search(&mut self, collector: &mut Collector) -> io::Result<()> {
        let matcher = collector.matcher;
        let file = File::open(collector.path)?;
        self.start.clear();
        if (&file).take(SMALL_FILE as u64).read_to_end(&mut self.start)? < SMALL_FILE {
            self.searcher.search_slice(matcher, &self.start, collector)
        } else {
            self.searcher.search_reader(matcher, self.start.as_slice().chain(file), collector)
        }
    }
}

/// The line, or of a long one the part around its first match, with `…` where it was cut.
fn excerpt(line: &[u8], matcher: &RegexMatcher, mask: impl Fn(&str) -> String) -> String {
    let first_match =
        |bytes: &[u8]| matcher.find(bytes).ok().flatten().map_or(0, |found| found.start());
    let line = line.trim_ascii_end();
    let at = first_match(line);
    let around = &line[at.saturating_sub(MASKED_MARGIN)..line.len().min(at + MASKED_MARGIN)];
    let masked = mask(&String::from_utf8_lossy(around));
    if masked.len() <= MAX_LINE && around.len() == line.len() {
        return masked;
    }
    let start = first_match(masked.as_bytes()).saturating_sub(MAX_LINE / 3);
    let rest = &masked[masked.floor_char_boundary(start)..];
    let shown = text::head(rest, MAX_LINE);
    let before = if rest.len() < masked.len() { "…" } else { "" };
    let after = if shown.len() < rest.len() { "…" } else { "" };
    format!("{before}{shown}{after}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_line_is_cut_around_its_match() {
        let matcher = RegexMatcher::new("needle").expect("the pattern is valid");
        let line = format!("{}needle{}\r\n", "é".repeat(50_000), "b".repeat(50_000));
        let shown = excerpt(line.as_bytes(), &matcher, str::to_owned);
        assert_eq!(shown, format!("…{}needle{}…", "é".repeat(50), "b".repeat(194)));
        assert_eq!(excerpt(b"  a needle\n", &matcher, str::to_owned), "  a needle");
    }
}
