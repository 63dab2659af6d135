//! A page of a text: numbered lines, and a note that says where they stand in the whole.

use std::borrow::Cow;
use std::fmt::Write;
use std::io::{self, BufRead, Read};
use std::ops::RangeInclusive;

use crate::text;

/// Past this many bytes after the page, lines are no longer counted.
const MAX_COUNTED_BYTES: u64 = 1 << 30;

/// The lines that the model asked for.
#[derive(Clone, Copy)]
pub enum Wanted {
    /// From the first to the last, counted from 1.
    Between(usize, usize),
    Last(usize),
}

pub struct Page {
    pub text: String,
    /// The numbers of the lines that it shows whole.
    pub lines: RangeInclusive<usize>,
    /// The number of lines in the whole text.
    pub total: usize,
    /// Whether some bytes of the page were not UTF-8.
    pub is_lossy: bool,
}

/// Reads a page of about `size` bytes. `open` gives the text from its start, and `mask` hides
/// secrets in a line that must be cut, since half a secret would not be recognised later.
pub fn read<Source: BufRead>(
    open: impl Fn() -> io::Result<Source>,
    wanted: Wanted,
    size: usize,
    mask: impl Fn(&str) -> String,
) -> io::Result<Page> {
    let (first, last) = match wanted {
        Wanted::Between(first, last) => (first, last),
        Wanted::Last(count) => (count_lines(&mut open()?)?.saturating_sub(count) + 1, usize::MAX),
    };
    let mut source = open()?;
    let mut passed = 0;
    while passed + 1 < first && source.skip_until(b'\n')? > 0 {
        passed += 1;
    }

    let mut page = String::with_capacity(source.fill_buf()?.len().min(size));
    let mut last_shown = passed;
    let mut is_lossy = false;
    let mut is_cut = false;
    let mut bytes = Vec::new();
    while passed < last {
        bytes.clear();
        if source.by_ref().take(2 * size as u64).read_until(b'\n', &mut bytes)? == 0 {
            break;
        }
        if !bytes.ends_with(b"\n") {
            source.skip_until(b'\n')?;
        }
        passed += 1;
        let line = str::from_utf8(&bytes).map(Cow::from).unwrap_or_else(|error| {
            // A long line may have been cut within a character, which is no fault of the file.
            is_lossy |= error.error_len().is_some();
            String::from_utf8_lossy(&bytes)
        });
        let line = line.trim_end_matches(['\r', '\n']);
        if page.len() + line.len() >= size {
            if page.is_empty() {
                page = format!("{passed}\t{}\n", text::head(&mask(line), size));
                page += &format!("[Line {passed} is cut; search_files can show a part of it.]\n");
                last_shown = passed;
                is_cut = true;
            }
            break;
        }
        _ = writeln!(page, "{passed}\t{line}");
        last_shown = passed;
    }

    let mut rest = source.take(MAX_COUNTED_BYTES);
    let total = passed + count_lines(&mut rest)?;
    if !page.is_empty() && (first > 1 || last_shown < total) {
        let over = if rest.limit() == 0 { "over " } else { "" };
        page += &format!("[Lines {first}-{last_shown} of {over}{total}.");
        if last_shown < last.min(total) {
            page += &format!(" Go on with start={}.", last_shown + 1);
        }
        page += "]\n";
    }
    Ok(Page { text: page, lines: first..=last_shown - usize::from(is_cut), total, is_lossy })
}

fn count_lines(source: &mut impl BufRead) -> io::Result<usize> {
    let mut line_ends = 0;
    let mut last_line_is_open = false;
    loop {
        let bytes = source.fill_buf()?;
        let Some(last) = bytes.last() else { break };
        last_line_is_open = *last != b'\n';
        line_ends += memchr::memchr_iter(b'\n', bytes).count();
        let length = bytes.len();
        source.consume(length);
    }
    Ok(line_ends + usize::from(last_line_is_open))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn page(text: &str, wanted: Wanted, size: usize) -> String {
        read(|| Ok(text.as_bytes()), wanted, size, str::to_owned).expect("memory is readable").text
    }

    #[test]
    fn only_a_part_of_a_text_says_where_it_stands() {
        let all = Wanted::Between(1, usize::MAX);
        assert_eq!(page("a\r\nb", all, 99), "1\ta\n2\tb\n");
        assert_eq!(page("a\nb\nc", Wanted::Between(2, 2), 99), "2\tb\n[Lines 2-2 of 3.]\n");
        assert_eq!(page("a\nb\nc\n", Wanted::Last(1), 99), "3\tc\n[Lines 3-3 of 3.]\n");
        assert_eq!(page("a\nb\nc\n", all, 5), "1\ta\n[Lines 1-1 of 3. Go on with start=2.]\n");
    }

    #[test]
    fn a_line_that_is_cut_counts_once() {
        let text = "x".repeat(100) + "\nb\n";
        let page = page(&text, Wanted::Between(1, 9), 4);
        assert!(page.starts_with("1\txxxx\n[Line 1 is cut"), "{page}");
        assert!(page.ends_with("[Lines 1-1 of 2. Go on with start=2.]\n"), "{page}");
    }
}
