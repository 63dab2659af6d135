//! Keeps the two ends of a stream that may be of any length.

use std::collections::VecDeque;

use crate::text;

/// The first and the last `limit` bytes of a stream.
pub struct Capture {
    limit: usize,
    head: Vec<u8>,
    tail: VecDeque<u8>,
    total: usize,
}

impl Capture {
    pub fn new(limit: usize) -> Self {
        Self { limit, head: Vec::new(), tail: VecDeque::new(), total: 0 }
    }

    pub fn push(&mut self, bytes: &[u8]) {
        self.total = self.total.saturating_add(bytes.len());
        self.head.extend(&bytes[..bytes.len().min(self.limit - self.head.len())]);
        self.tail.extend(bytes);
        self.tail.drain(..self.tail.len().saturating_sub(self.limit));
    }

    /// How many bytes have passed.
    pub fn total(&self) -> usize {
        self.total
    }

    /// A copy whose ends have passed through `clean`. A cut of up to half the limit that is made
    /// in the copy falls in text that `clean` has seen with its surroundings.
    pub fn cleaned(&self, clean: impl Fn(&str) -> String) -> Self {
        if self.total <= self.limit {
            let whole = clean(&String::from_utf8_lossy(&self.head));
            let mut copy = Self::new(self.limit.max(whole.len()));
            copy.push(whole.as_bytes());
            return copy;
        }
        let head = clean(&self.head(self.limit / 2)).into_bytes();
        let tail = clean(&self.tail(self.limit / 2)).into_bytes().into();
        Self { head, tail, ..*self }
    }

    /// At most the first `max` bytes, up to the end of a line if there is one.
    fn head(&self, max: usize) -> String {
        let head = String::from_utf8_lossy(&self.head);
        let head = text::head(&head, max);
        head.rfind('\n').filter(|end| *end > max / 2).map_or(head, |end| &head[..=end]).to_owned()
    }

    /// The number of the first line that `ends` does not show whole.
    pub fn first_cut_line(&self, max: usize) -> usize {
        self.head(max.min(self.limit) / 3).matches('\n').count() + 1
    }

    /// At most the last `max` bytes, from the start of a line if there is one.
    pub fn tail(&self, max: usize) -> String {
        let start = self.tail.len().saturating_sub(max);
        let bytes: Vec<u8> = self.tail.range(start..).copied().collect();
        let tail = String::from_utf8_lossy(&bytes);
        match tail.split_once('\n') {
            _ if bytes.len() == self.total => &tail,
            Some((_, lines)) if lines.len() > max / 2 => lines,
            _ => tail.trim_start_matches('\u{fffd}'),
        }
        .to_owned()
    }

    /// Everything if it fits in `max` bytes, else the two ends around a note of what is missing.
    pub fn ends(&self, max: usize) -> String {
        self.ends_around("", max)
    }

    /// What `ends_around` shows after `inset`.
    pub fn last_end(&self, inset: &str, max: usize) -> String {
        let max = max.min(self.limit);
        self.tail((max - max / 3).saturating_sub(inset.len()))
    }

    /// Like `ends`, with `inset` after the note. Its room is taken from the last end.
    pub fn ends_around(&self, inset: &str, max: usize) -> String {
        let max = max.min(self.limit);
        if self.total <= max {
            return String::from_utf8_lossy(&self.head).into_owned();
        }
        let (head, tail) = (self.head(max / 3), self.last_end(inset, max));
        let head = head.strip_suffix('\n').unwrap_or(&head);
        let missing = self.total.saturating_sub(head.len() + tail.len());
        format!("{head}\n[… {missing} bytes left out …]\n{inset}{tail}")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn capture(limit: usize, text: &str) -> Capture {
        let mut capture = Capture::new(limit);
        for piece in text.as_bytes().chunks(3) {
            capture.push(piece);
        }
        capture
    }

    #[test]
    fn a_short_stream_is_kept_whole() {
        assert_eq!(capture(20, "héllo\n").ends(20), "héllo\n");
    }

    #[test]
    fn a_long_stream_keeps_whole_lines_of_both_ends_and_counts_the_rest() {
        let text: String = (10..40).map(|number| format!("{number}\n")).collect();
        assert_eq!(
            capture(21, &text).ends(21),
            "10\n11\n[… 73 bytes left out …]\n36\n37\n38\n39\n"
        );
        assert_eq!(capture(21, &text).first_cut_line(21), 3);
    }
}
