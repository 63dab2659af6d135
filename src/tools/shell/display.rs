//! How commands and their output are shown to the user.

use crate::session::Session;
use crate::text;
use crate::turn::Content;

/// The user sees this many bytes of a command's output once it has ended.
pub const SHOWN_BYTES: usize = 7_000;

/// A shell line cut to 60 bytes, for a title.
pub fn abridged(line: &str) -> String {
    let line = text::one_line(line, 61);
    if line.len() > 60 { format!("{}...", text::head(&line, 60)) } else { line }
}

pub fn output_block(session: &Session, output: &str) -> Vec<Content> {
    vec![Content::Text(text::fenced("", &text::ends(&session.redact(output), SHOWN_BYTES)))]
}
