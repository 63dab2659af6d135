//! Cutting and shaping text, always between characters.

pub mod front_matter;
pub mod rank;

use std::borrow::Cow;
use std::time::Duration;

/// At most the first `max` bytes.
pub fn head(text: &str, max: usize) -> &str {
    &text[..text.floor_char_boundary(max)]
}

/// At most the last `max` bytes.
pub fn tail(text: &str, max: usize) -> &str {
    &text[text.ceil_char_boundary(text.len().saturating_sub(max))..]
}

/// The text if it fits in `max` bytes, else its two ends around a note of what is missing.
pub fn ends(text: &str, max: usize) -> Cow<'_, str> {
    if text.len() <= max {
        return text.into();
    }
    let (head, tail) = (head(text, max - max / 3), tail(text, max / 3));
    format!("{head}\n[… {} bytes left out …]\n{tail}", text.len() - head.len() - tail.len()).into()
}

/// One line of at most `max` characters and an ellipsis, with white space collapsed.
pub fn one_line(text: &str, max: usize) -> String {
    let mut spaced =
        text.split_whitespace().flat_map(|word| " ".chars().chain(word.chars())).skip(1);
    let mut line: String = spaced.by_ref().take(max).collect();
    if spaced.next().is_some() {
        line.push('…');
    }
    line
}

/// A markdown code block that no content can close early.
pub fn fenced(language: &str, text: &str) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(3.max(longest + 1));
    format!("{fence}{language}\n{}\n{fence}", text.trim_end_matches('\n'))
}

/// A markdown table. Cells stay text: they cannot add a column or a row.
pub fn table<const N: usize>(
    header: [&str; N],
    rows: impl IntoIterator<Item = [String; N]>,
) -> String {
    let mut table = format!("| {} |\n|{}", header.join(" | "), "---|".repeat(N));
    for row in rows {
        let cells = row.map(|cell| one_line(&cell, usize::MAX).replace('|', "\\|"));
        table += &format!("\n| {} |", cells.join(" | "));
    }
    table
}

/// `90s`, `1h30m`, `1.5h`, `500ms`, or whole seconds.
pub fn duration(text: &str) -> Option<Duration> {
    let text = text.trim();
    match text.parse() {
        Ok(seconds) => Some(Duration::from_secs(seconds)),
        Err(_) => text.parse::<jiff::SignedDuration>().ok()?.try_into().ok(),
    }
}

/// A duration as people write it, such as `1m 30s`. Whole seconds, from one second up.
pub fn spoken(duration: Duration) -> String {
    let rounded = match i64::try_from(duration.as_secs()).unwrap_or(i64::MAX) {
        0 => jiff::SignedDuration::from_millis(duration.subsec_millis().into()),
        seconds => jiff::SignedDuration::from_secs(seconds),
    };
    format!("{rounded:#}")
}
