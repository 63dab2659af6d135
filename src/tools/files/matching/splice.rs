//! Changes to a text, given as byte ranges and what replaces them.

use std::ops::Range;

/// Whole files are compared this many bytes at a time, which is many times quicker than one by one.
const BLOCK: usize = 256;

/// A text after a patch.
#[derive(Debug, Default)]
pub struct Patched {
    pub text: String,
    /// How many places were changed.
    pub places: usize,
    /// The ranges of `text` that rest on an interpretation, which the model should get to see.
    pub interpreted: Vec<Range<usize>>,
}

pub(super) struct Splice {
    pub range: Range<usize>,
    pub replacement: String,
    /// Whether it rests on an interpretation of what the model wrote.
    pub is_interpreted: bool,
}

impl Splice {
    /// Leaves out the ends that do not change, so that neighbours may share their context.
    pub fn narrowed(self, text: &str) -> Self {
        let old = &text[self.range.clone()];
        let start = shared_start(old, &self.replacement);
        let end = shared_end(&old[start..], &self.replacement[start..]);
        Self {
            range: self.range.start + start..self.range.end - end,
            replacement: self.replacement[start..self.replacement.len() - end].to_owned(),
            ..self
        }
    }
}

/// Applies splices that are in order. It gives `None` if two of them overlap.
pub(super) fn apply(text: &str, splices: &[Splice]) -> Option<Patched> {
    let mut patched = Patched { places: splices.len(), ..Patched::default() };
    let mut copied = 0;
    for splice in splices {
        patched.text += text.get(copied..splice.range.start)?;
        let start = patched.text.len();
        patched.text += &splice.replacement;
        if splice.is_interpreted {
            patched.interpreted.push(start..patched.text.len());
        }
        copied = splice.range.end;
    }
    patched.text += &text[copied..];
    Some(patched)
}

/// Gives the range of `new` from its first difference from `old` to its last.
pub(super) fn changed_range(old: &str, new: &str) -> Range<usize> {
    let start = shared_start(old, new);
    start..new.len() - shared_end(&old[start..], &new[start..])
}

/// Gives the number of the line that holds a byte.
pub fn line_at(text: &str, offset: usize) -> usize {
    1 + memchr::memchr_iter(b'\n', &text.as_bytes()[..offset]).count()
}

/// Gives the offset at which the line that holds a byte starts.
pub(super) fn line_start(text: &str, offset: usize) -> usize {
    text[..offset].rfind('\n').map_or(0, |newline| newline + 1)
}

/// Gives the offset just past the line that holds a byte, with its line end.
pub(super) fn line_end(text: &str, offset: usize) -> usize {
    text[offset..].find('\n').map_or(text.len(), |newline| offset + newline + 1)
}

/// Gives the length in bytes of the characters that two texts start with alike.
pub fn shared_start(one: &str, other: &str) -> usize {
    let blocks = one.as_bytes().chunks_exact(BLOCK).zip(other.as_bytes().chunks_exact(BLOCK));
    let in_blocks = count_equal(blocks) * BLOCK;
    let rest = one.bytes().skip(in_blocks).zip(other.bytes().skip(in_blocks));
    one.floor_char_boundary(in_blocks + count_equal(rest))
}

/// Gives the length in bytes of the characters that two texts end with alike.
pub fn shared_end(one: &str, other: &str) -> usize {
    let blocks = one.as_bytes().rchunks_exact(BLOCK).zip(other.as_bytes().rchunks_exact(BLOCK));
    let in_blocks = count_equal(blocks) * BLOCK;
    let rest = one.bytes().rev().skip(in_blocks).zip(other.bytes().rev().skip(in_blocks));
    one.len() - one.ceil_char_boundary(one.len() - in_blocks - count_equal(rest))
}

fn count_equal<T: PartialEq>(pairs: impl Iterator<Item = (T, T)>) -> usize {
    pairs.take_while(|(one, other)| one == other).count()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shared_ends_are_whole_characters_on_either_side_of_a_blocks_edge() {
        for length in [0, 1, BLOCK - 1, BLOCK, BLOCK + 1, 3 * BLOCK] {
            let same = "a".repeat(length);
            let one = format!("{same}é{same}");
            assert_eq!(shared_start(&one, &format!("{same}è")), length);
            assert_eq!(shared_end(&one, &format!("ũ{same}")), length);
            assert_eq!([shared_start(&one, &one), shared_end(&one, &one)], [one.len(); 2]);
        }
    }
}
