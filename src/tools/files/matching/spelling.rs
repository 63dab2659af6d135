//! The plain spelling of a line, in which a quote and the file agree if they only look alike.

use std::ops::Range;

use unicode_normalization::char::decompose_canonical;

use super::splice::{shared_end, shared_start};
use crate::tools::files::encoding::raw_byte;

/// A way to spell typographic marks in ASCII. Models differ only in how they spell the em dash.
#[derive(Clone, Copy)]
pub struct Spelling {
    em_dash: &'static str,
}

impl Spelling {
    pub const ONE_HYPHEN: Self = Self { em_dash: "-" };
    pub(super) const TWO_HYPHENS: Self = Self { em_dash: "--" };

    /// Spells a line with ASCII marks and single spaces, and with no space at its ends.
    pub fn plain(self, line: &str) -> String {
        self.scan(line, |_, _| {})
    }

    /// Gives the part of a line that a part of its plain spelling stands for. It gives `None` if
    /// that part starts or ends within a character, as `..` does within `…`.
    pub(super) fn source(self, line: &str, plain: Range<usize>) -> Option<Range<usize>> {
        let mut start = None;
        let mut end = None;
        self.scan(line, |in_line, in_plain| {
            if in_plain.start == plain.start {
                start = Some(in_line.start);
            }
            if in_plain.end == plain.end {
                end = Some(in_line.end);
            }
        });
        Some(start?..end?)
    }

    /// The model made `new` out of `quoted`, which is its spelling of the file's line `found`. This
    /// gives `new` with the file's own spelling at the two ends that the model did not change. All
    /// three lines come without white space around them.
    pub(super) fn respell(self, quoted: &str, found: &str, new: &str) -> Option<String> {
        let mut head = &quoted[..shared_start(quoted, new)];
        if quoted[head.len()..].starts_with(char::is_whitespace) {
            head = head.trim_end();
        }
        let tail_length = shared_end(&quoted[head.len()..], &new[head.len()..]);
        let (before_tail, mut tail) = quoted.split_at(quoted.len() - tail_length);
        if before_tail.ends_with(char::is_whitespace) {
            tail = tail.trim_start();
        }

        let whole = self.plain(found).len();
        let mut head_end = 0;
        if !is_blank(head) {
            head_end = self.source(found, 0..self.plain(head).len())?.end;
        }
        if head.ends_with(char::is_whitespace) {
            head_end = found.len() - found[head_end..].trim_start().len();
        }
        let mut tail_start = found.len();
        if !is_blank(tail) {
            let plain_start = whole.checked_sub(self.plain(tail).len())?;
            tail_start = self.source(found, plain_start..whole)?.start;
        }
        if tail.starts_with(char::is_whitespace) {
            tail_start = found[..tail_start].trim_end().len();
        }
        let middle = &new[head.len()..new.len() - tail.len()];
        Some([&found[..head_end], middle, &found[tail_start..]].concat())
    }

    /// Builds the plain spelling, and reports where each visible character lies in the line and in
    /// that spelling.
    fn scan(self, line: &str, mut report: impl FnMut(Range<usize>, Range<usize>)) -> String {
        let mut plain = String::with_capacity(line.len());
        let mut follows_space = false;
        for (offset, character) in line.char_indices() {
            if character.is_whitespace() {
                follows_space = true;
                continue;
            }
            if is_invisible(character) {
                continue;
            }
            if follows_space && !plain.is_empty() {
                plain.push(' ');
            }
            follows_space = false;
            let start = plain.len();
            self.push_plain(character, &mut plain);
            report(offset..offset + character.len_utf8(), start..plain.len());
        }
        plain
    }

    fn push_plain(self, character: char, plain: &mut String) {
        match character {
            _ if character.is_ascii() => plain.push(character),
            '‘' | '’' | '‚' | '‛' | '′' | 'ʼ' => plain.push('\''),
            '“' | '”' | '„' | '‟' | '″' | '«' | '»' => plain.push('"'),
            '\u{2010}'..='\u{2013}' | '\u{2212}' => plain.push('-'),
            '\u{2014}' | '\u{2015}' => plain.push_str(self.em_dash),
            '…' => plain.push_str("..."),
            '→' => plain.push_str("->"),
            '←' => plain.push_str("<-"),
            _ if raw_byte(character).is_some() => plain.push(char::REPLACEMENT_CHARACTER),
            // An accent may be a character of its own or part of its letter.
            _ => decompose_canonical(character, |part| plain.push(part)),
        }
    }
}

pub(super) fn is_blank(line: &str) -> bool {
    line.chars().all(|character| character.is_whitespace() || is_invisible(character))
}

/// These are the soft hyphen, the characters of no width, and the selectors of an emoji's form.
fn is_invisible(character: char) -> bool {
    matches!(
        character,
        '\u{ad}' | '\u{200b}'..='\u{200f}' | '\u{2060}' | '\u{fe0e}' | '\u{fe0f}' | '\u{feff}'
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn look_alikes_have_one_plain_spelling() {
        let line = "\t“it’s”\u{a0} a\u{200b}b — caf\u{e9}… ";
        assert_eq!(Spelling::ONE_HYPHEN.plain(line), "\"it's\" ab - cafe\u{301}...");
        assert_eq!(Spelling::TWO_HYPHENS.plain("a—b"), "a--b");
    }

    #[test]
    fn the_unchanged_ends_of_a_line_keep_their_spelling() {
        let respell = |quoted, found, new| Spelling::ONE_HYPHEN.respell(quoted, found, new);
        assert_eq!(
            respell("a: 'x' - 1", "a:   ‘x’ – 1", "a: 'y' - 1").as_deref(),
            Some("a:   ‘y’ – 1")
        );
        assert_eq!(respell("id int", "id    int", "id uint").as_deref(), Some("id    uint"));
        assert_eq!(respell("wait...", "wait…", "wait."), None);
    }
}
