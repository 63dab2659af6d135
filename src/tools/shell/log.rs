//! The end of what a background job has printed, and the wait for a line of it.

use std::collections::VecDeque;

use regex::Regex;
use tokio::sync::oneshot;

use crate::text::terminal::plain;

const KEPT_BYTES: usize = 256 << 10;

/// Positions count from the first byte that the job printed, whether or not that is still kept.
#[derive(Default)]
pub struct Log {
    kept: VecDeque<u8>,
    dropped_bytes: usize,
    dropped_lines: usize,
    /// The end of the last line that a wait found. The next wait begins here, so that waiting for
    /// a second "compiled" is not answered by the first.
    found_until: usize,
    /// `watch_for` sets it. Output is checked as it arrives, so a flood cannot hide the line.
    watcher: Option<Watcher>,
}

struct Watcher {
    pattern: Regex,
    /// The start of the first line that has not been seen whole.
    position: usize,
    found: oneshot::Sender<String>,
}

impl Log {
    pub fn push(&mut self, bytes: &[u8]) {
        self.kept.extend(bytes);
        self.check_new_lines();
        let excess = self.kept.len().saturating_sub(KEPT_BYTES);
        self.dropped_lines += self.kept.drain(..excess).filter(|byte| *byte == b'\n').count();
        self.dropped_bytes += excess;
    }

    /// Gives the first line that matches and that no earlier wait has passed.
    pub fn watch_for(&mut self, pattern: Regex) -> oneshot::Receiver<String> {
        let (found, receiver) = oneshot::channel();
        self.watcher = Some(Watcher { pattern, position: self.found_until, found });
        self.check_new_lines();
        receiver
    }

    fn check_new_lines(&mut self) {
        let Some(mut watcher) = self.watcher.take().filter(|it| !it.found.is_closed()) else {
            return;
        };
        watcher.position = watcher.position.max(self.dropped_bytes);
        let unchecked = &self.kept.make_contiguous()[watcher.position - self.dropped_bytes..];
        for bytes in unchecked.split_inclusive(|byte| *byte == b'\n') {
            let line = plain(&String::from_utf8_lossy(bytes));
            if watcher.pattern.is_match(&line) {
                self.found_until = watcher.position + bytes.len();
                // The wait may have ended this very moment, and then nobody needs the line.
                let _ = watcher.found.send(line);
                return;
            }
            if bytes.ends_with(b"\n") {
                watcher.position += bytes.len();
            }
        }
        self.watcher = Some(watcher);
    }

    /// The last `count` lines, after a note of how many came before them.
    pub fn last_lines(&mut self, count: usize) -> String {
        let text = plain(&String::from_utf8_lossy(self.kept.make_contiguous()));
        let lines: Vec<&str> = text.lines().collect();
        let (earlier, last) = lines.split_at(lines.len().saturating_sub(count));
        match self.dropped_lines + earlier.len() {
            0 => last.join("\n"),
            hidden => format!("[Earlier lines left out: {hidden}]\n{}", last.join("\n")),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn watch(log: &mut Log) -> oneshot::Receiver<String> {
        log.watch_for(Regex::new("built").expect("the pattern is valid"))
    }

    #[test]
    fn each_wait_finds_the_next_line_even_in_pieces() {
        let mut log = Log::default();
        log.push(b"\x1b[32mbuilt\x1b[0m 1\n");
        assert_eq!(watch(&mut log).try_recv().as_deref(), Ok("built 1"));
        let mut second = watch(&mut log);
        log.push(b"bui");
        assert!(second.try_recv().is_err());
        log.push(&[b"lt 2\n", &[b'\n'; KEPT_BYTES][..]].concat());
        assert_eq!(second.try_recv().as_deref(), Ok("built 2"));
    }

    #[test]
    fn lines_that_are_not_shown_are_counted() {
        let mut log = Log::default();
        log.push("line\n".repeat(100_000).as_bytes());
        assert_eq!(log.last_lines(1), "[Earlier lines left out: 99999]\nline");
    }
}
