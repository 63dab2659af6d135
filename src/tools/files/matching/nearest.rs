//! Shows a model what the file has where its quote was probably meant to be.

use std::collections::HashMap;

/// Only this many lines of a quote are compared, and shown.
const MAX_LINES: usize = 20;

/// Gives a sentence with the lines that share the most words with the quote.
pub(super) fn nearest(text: &str, quoted: &[&str]) -> String {
    let quoted = &quoted[..quoted.len().min(MAX_LINES)];
    let mut rows_of_word: HashMap<&str, Vec<usize>> = HashMap::new();
    for (row, line) in quoted.iter().enumerate() {
        for word in words(line) {
            let rows = rows_of_word.entry(word).or_default();
            if !rows.contains(&row) {
                rows.push(row);
            }
        }
    }
    // Each shared word votes for the line at which the quote would then start.
    let mut votes = vec![0; text.lines().count()];
    for (index, line) in text.lines().enumerate() {
        for word in words(line) {
            for row in rows_of_word.get(word).into_iter().flatten() {
                votes[index.saturating_sub(*row)] += word.len();
            }
        }
    }
    let winner = votes.iter().enumerate().rev().max_by_key(|(_, votes)| **votes);
    let Some((start, 1..)) = winner else { return "Read the file again.".into() };
    let mut shown = String::from("The nearest text is:");
    for (index, line) in text.lines().enumerate().skip(start).take(quoted.len()) {
        let line = if line.len() < 500 { line.trim_end() } else { "[a long line]" };
        shown += &format!("\n{}\t{line}", index + 1);
    }
    shown
}

fn words(line: &str) -> impl Iterator<Item = &str> {
    line.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty())
}
