//! Finds the first lines of a long output that look like the errors of a compiler or a test runner.

use std::collections::BTreeMap;
use std::mem;
use std::sync::LazyLock;

use regex::RegexSet;

/// Later lines are not looked at, so that a flood of output is not slowed.
const MAX_LINES: usize = 200_000;
/// This much of a line is looked at, and this much of it is kept.
const EXAMINED_BYTES: usize = 1000;
const KEPT_BYTES: usize = 160;

struct Kind {
    pattern: &'static str,
    /// Each kind has its own limit, or a thousand failed tests would crowd out their one cause.
    most: usize,
}

/// The kind that says more comes first.
const KINDS: [Kind; 2] = [
    // These lines say what went wrong.
    Kind {
        pattern: concat!(
            r"^E  +\S|^panic: |panicked at |ERROR[:\]] ",
            r"|(?:^|: |- |fatal )error(?:\[[A-Z0-9]+\]| [A-Z]+[0-9]+)?: |^ *[0-9]+:[0-9]+ +error ",
            r"|(?:^|\s)(?:[a-z_.]+\.)?(?:[A-Z][A-Za-z]*)?(?:Error|Exception)(?: \[[A-Z_]+\])?: +\S",
        ),
        most: 3,
    },
    // These say only which test failed.
    Kind { pattern: r"(?:^|\s)FAIL(?:ED)?(?::|\s|$)|^\s*(?:not ok|[✖✘✗×●]) ", most: 2 },
];

static PATTERNS: LazyLock<RegexSet> = LazyLock::new(|| {
    RegexSet::new(KINDS.map(|kind| kind.pattern)).expect("the patterns are constants")
});

/// An error, with the lines around it, which often give its place or its message.
struct Found {
    kind: usize,
    number: usize,
    before: String,
    line: String,
    after: String,
}

#[derive(Default)]
pub struct ErrorLines {
    /// The lines before the one with this number are passed over.
    first: usize,
    lines_ended: usize,
    open_line: String,
    last_line: String,
    found: Vec<Found>,
}

impl ErrorLines {
    pub fn from_line(first: usize) -> Self {
        Self { first, ..Self::default() }
    }

    /// Takes the next part of the output, which may end anywhere in a line. It must be plain and
    /// masked already, since a secret in a clipped line can no longer be found.
    pub fn push(&mut self, text: &str) {
        for piece in text.split_inclusive('\n') {
            if self.lines_ended == MAX_LINES {
                return;
            }
            self.open_line += super::head(piece, EXAMINED_BYTES - self.open_line.len());
            if piece.ends_with('\n') {
                self.end_line();
            }
        }
    }

    fn end_line(&mut self) {
        self.lines_ended += 1;
        let number = self.lines_ended;
        let whole = self.open_line.trim_end().to_owned();
        self.open_line.clear();
        if number < self.first {
            return;
        }
        let before = mem::replace(&mut self.last_line, clipped(&whole));
        let line = &self.last_line;
        if let Some(found) = self.found.last_mut().filter(|found| found.number + 1 == number) {
            found.after.clone_from(line);
        } else if PATTERNS.is_match(&whole)
            && let Some(kind) = PATTERNS.matches(&whole).into_iter().next()
            && self.found.iter().filter(|found| found.kind == kind).count() < KINDS[kind].most
            && self.found.iter().all(|found| found.line != *line && found.after != *line)
        {
            self.found.push(Found {
                kind,
                number,
                before,
                line: line.clone(),
                after: String::new(),
            });
        }
    }

    /// The errors before line `end`, with their numbers, in at most `max` bytes.
    pub fn numbered(&self, end: usize, max: usize) -> String {
        let mut by_worth: Vec<_> = self.found.iter().collect();
        by_worth.sort_by_key(|found| found.kind);
        let mut shown = BTreeMap::new();
        let mut room = max;
        for Found { number, before, line, after, .. } in by_worth {
            let lines = (number - 1..end).zip([before, line, after]);
            let lines: Vec<_> = lines
                .filter(|(_, line)| !line.is_empty())
                .map(|(number, line)| (number, format!("{number}\t{line}\n")))
                .collect();
            let size: usize = lines.iter().map(|(_, line)| line.len()).sum();
            if *number < end && size <= room {
                room -= size;
                shown.extend(lines);
            }
        }
        shown.into_values().collect()
    }
}

fn clipped(line: &str) -> String {
    let kept = super::head(line, KEPT_BYTES);
    if kept.len() < line.len() { format!("{kept}…") } else { kept.to_owned() }
}
