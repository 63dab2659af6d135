//! Cutting and shaping text, always between characters.

pub mod diff;
pub mod error_lines;
pub mod front_matter;
pub mod rank;
pub mod terminal;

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
    let head = head(text, max - max / 3);
    let tail = tail(text, max / 3);
    format!("{head}\n[… {} bytes left out …]\n{tail}", text.len() - head.len() - tail.len()).into()
}

/// Whether the whole text fits a pattern in which `*` is any text.
pub fn fits(pattern: &str, text: &str) -> bool {
    let mut pieces = pattern.split('*');
    let Some(mut rest) = pieces.next().and_then(|first| text.strip_prefix(first)) else {
        return false;
    };
    let Some(last) = pieces.next_back() else { return rest.is_empty() };
    for piece in pieces {
        let Some((_, after)) = rest.split_once(piece) else { return false };
        rest = after;
    }
    rest.ends_with(last)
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
    let fence = "`".repeat(3.max(longest_run_of_backticks(text) + 1));
    format!("{fence}{language}\n{}\n{fence}", text.trim_end_matches('\n'))
}

/// A markdown code span of one line that no content can close early.
pub fn code(text: impl std::fmt::Display) -> String {
    let text = text.to_string().replace(['\r', '\n'], " ");
    let ticks = "`".repeat(longest_run_of_backticks(&text) + 1);
    let margin = if ticks.len() > 1 || text.is_empty() { " " } else { "" };
    format!("{ticks}{margin}{text}{margin}{ticks}")
}

fn longest_run_of_backticks(text: &str) -> usize {
    text.split(|c| c != '`').map(str::len).max().unwrap_or(0)
}

/// A markdown list, which wraps in a narrow panel where a table would break inside its words. Each
/// item is kept to one line, so that it cannot add another.
pub fn list(items: impl IntoIterator<Item: AsRef<str>>) -> String {
    let bullets =
        items.into_iter().map(|item| format!("- {}", one_line(item.as_ref(), usize::MAX)));
    bullets.collect::<Vec<_>>().join("\n")
}

/// Joins paragraphs with blank lines, and leaves out those that are empty.
pub fn paragraphs(paragraphs: impl IntoIterator<Item = String>) -> String {
    let filled = paragraphs.into_iter().filter(|paragraph| !paragraph.is_empty());
    filled.collect::<Vec<_>>().join("\n\n")
}

/// Writes a count with its noun, as in `1 message` or `2 messages`.
pub fn counted(count: usize, one: &str, many: &str) -> String {
    format!("{count} {}", if count == 1 { one } else { many })
}

/// Reads `90s`, `1h30m`, `1.5h`, `500ms`, or whole seconds.
pub fn duration(text: &str) -> Option<Duration> {
    let text = text.trim();
    match text.parse() {
        Ok(seconds) => Some(Duration::from_secs(seconds)),
        Err(_) => text.parse::<jiff::SignedDuration>().ok()?.try_into().ok(),
    }
}

/// Writes a duration as people do, such as `1m 30s`. From one second up, fractions are dropped.
pub fn spoken(duration: Duration) -> String {
    let rounded = match i64::try_from(duration.as_secs()).unwrap_or(i64::MAX) {
        0 => jiff::SignedDuration::from_millis(duration.subsec_millis().into()),
        seconds => jiff::SignedDuration::from_secs(seconds),
    };
    format!("{rounded:#}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_star_is_any_text() {
        assert!(fits("a*c*e", "abcde") && fits("*", "") && fits("a*", "a"));
        assert!(!fits("a*a", "a") && !fits("a*x*e", "abcde") && !fits("a", "ab"));
    }

    #[test]
    fn cuts_fall_between_characters() {
        assert_eq!((head("aéé", 2), tail("ééa", 2)), ("a", "a"));
        assert_eq!(ends("0123456789", 6), "0123\n[… 4 bytes left out …]\n89");
        assert_eq!(one_line(" a \n b  c ", 3), "a b…");
    }

    #[test]
    fn content_cannot_break_out_of_a_fence() {
        assert_eq!(fenced("", "```\n"), "````\n```\n````");
    }

    #[test]
    fn content_cannot_break_out_of_a_span_or_a_bullet() {
        assert_eq!(code("a.rs"), "`a.rs`");
        assert_eq!(code("`a`\nb"), "`` `a` b ``");
        assert_eq!(list(["a\n- b", "c"]), "- a - b\n- c");
    }

    #[test]
    fn durations_are_read_and_written_as_people_write_them() {
        assert_eq!(duration(" 1h30m "), Some(Duration::from_mins(90)));
        assert_eq!(duration("90").map(spoken).as_deref(), Some("1m 30s"));
        assert_eq!(duration("-5s"), None);
    }
}
