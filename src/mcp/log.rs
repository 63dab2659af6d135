//! What a server printed and what happened to it, without its secrets.

use std::cmp::Reverse;
use std::collections::{BTreeSet, VecDeque};

use parking_lot::Mutex;

use crate::auth::Redactor;
use crate::text;

const MAX_LINES: usize = 200;
const MAX_LINE_BYTES: usize = 1000;
/// A shorter value, such as `1` or `on`, is no secret, and masking it would garble the log.
const MIN_SECRET_BYTES: usize = 3;

pub struct Log {
    redactor: Redactor,
    lines: Mutex<VecDeque<String>>,
    /// The longest is masked first, so that one inside another leaves nothing of the longer.
    secrets: Mutex<BTreeSet<(Reverse<usize>, String)>>,
}

impl Log {
    /// This is far more than is kept of a line, so that a secret is masked before it can be cut in two.
    pub const MAX_READ_BYTES: usize = 16 << 10;

    pub fn new(redactor: Redactor) -> Self {
        Self { redactor, lines: Mutex::default(), secrets: Mutex::default() }
    }

    /// Masks this value in all that is logged from now on.
    pub fn hide(&self, secret: &str) {
        let lines = secret.lines().map(str::trim).filter(|line| line.len() >= MIN_SECRET_BYTES);
        self.secrets.lock().extend(lines.map(|line| (Reverse(line.len()), line.to_owned())));
    }

    /// The text as one bounded line without the secrets.
    pub fn masked(&self, text: &str) -> String {
        let mut masked = self.redactor.redact(text::head(text, Self::MAX_READ_BYTES)).into_owned();
        for (_, secret) in self.secrets.lock().iter() {
            masked = masked.replace(secret, "***");
        }
        text::head(masked.trim_end(), MAX_LINE_BYTES).replace(char::is_control, " ")
    }

    pub fn push(&self, line: &str) {
        let line = self.masked(line);
        let mut lines = self.lines.lock();
        if lines.len() == MAX_LINES {
            lines.pop_front();
        }
        lines.push_back(line);
    }

    pub fn lines(&self) -> Vec<String> {
        self.lines.lock().iter().cloned().collect()
    }
}
