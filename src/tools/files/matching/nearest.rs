//! Shows a model what the file has where its quote was probably meant to be.

use std::collections::{HashMap, HashSet};

/// Only this many lines of a quote are compared, and shown.
const MAX_LINES: usize = 20;
/// Lines that are less like the quote than this would send the model to the wrong place.
const LEAST_LIKENESS: f64 = 0.5;

/// Gives a sentence with the lines that are most like the quote, if any are much like it.
pub(super) fn nearest(text: &str, quoted: &[&str]) -> String {
    let quoted = &quoted[..quoted.len().min(MAX_LINES)];
    let start = likeliest_start(text, quoted);
    let found: Vec<&str> = text.lines().skip(start).take(quoted.len()).collect();
    let (wanted, present) = (distinct_words(quoted), distinct_words(&found));
    let shared = wanted.intersection(&present).map(|word| word.len()).sum();
    let held = quoted.iter().zip(&found).filter(|(row, line)| holds(line, row));
    let held: Vec<&str> = held.map(|(row, _)| *row).collect();
    let share_held = size(&distinct_words(&held)) as f64 / size(&wanted).max(1) as f64;
    if likeness(shared, size(&wanted), size(&present)).max(share_held) < LEAST_LIKENESS {
        return "Read the file again.".into();
    }
    let mut shown = String::from("The nearest text is:");
    for (number, line) in (start + 1..).zip(found) {
        let line = if line.len() < 500 { line.trim_end() } else { "[a long line]" };
        shown += &format!("\n{number}\t{line}");
    }
    shown
}

#[derive(Default)]
struct QuotedWord {
    /// The rows of the quote that have it.
    rows: Vec<usize>,
    /// The last line of the file that had it, so that it counts once in a line.
    last_line: Option<usize>,
}

/// Each line of the file votes, by its likeness to each row of the quote, for the line at which the
/// quote would then start. A line that holds the row outvotes any that is only like it. This takes
/// one pass.
fn likeliest_start(text: &str, quoted: &[&str]) -> usize {
    let mut quoted_words: HashMap<&str, QuotedWord> = HashMap::new();
    let mut row_sizes = Vec::new();
    for (row, line) in quoted.iter().enumerate() {
        let words = distinct_words(&[*line]);
        row_sizes.push(size(&words));
        for word in words {
            quoted_words.entry(word).or_default().rows.push(row);
        }
    }
    // The votes are shifted by this much, since the quote may start above the first line.
    let shift = quoted.len();
    let mut votes = vec![0.0; text.lines().count() + shift];
    for (index, line) in text.lines().enumerate() {
        let mut shared = [0; MAX_LINES];
        let mut line_size = 0;
        for word in words(line) {
            if let Some(known) = quoted_words.get_mut(word) {
                if known.last_line.replace(index) == Some(index) {
                    continue;
                }
                known.rows.iter().for_each(|row| shared[*row] += word.len());
            }
            line_size += word.len();
        }
        for (row, &row_size) in row_sizes.iter().enumerate() {
            let is_held = shared[row] > 0 && holds(line, quoted[row]);
            let worth = f64::from(is_held) + likeness(shared[row], row_size, line_size);
            votes[index + shift - row] += worth * row_size as f64;
        }
    }
    let winner = votes.iter().enumerate().rev().max_by(|(_, a), (_, b)| f64::total_cmp(a, b));
    winner.map_or(0, |(start, _)| start.saturating_sub(shift))
}

/// Whether the line has the row as it stands, perhaps with more, such as a comment.
fn holds(line: &str, row: &str) -> bool {
    line.contains(row.trim())
}

/// The share of two texts' words that they have in common, from 0 to 1. What only one of them has
/// counts against it, so a long line gains nothing from its length.
fn likeness(shared: usize, size: usize, other_size: usize) -> f64 {
    (2 * shared) as f64 / (size + other_size).max(1) as f64
}

/// Words are weighed by their length, since a long one says more.
fn size(words: &HashSet<&str>) -> usize {
    words.iter().map(|word| word.len()).sum()
}

fn distinct_words<'a>(lines: &[&'a str]) -> HashSet<&'a str> {
    lines.iter().copied().flat_map(words).collect()
}

fn words(line: &str) -> impl Iterator<Item = &str> {
    line.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty())
}
