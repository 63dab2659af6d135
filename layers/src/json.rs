//! Checks and mends JSON from another program before it is parsed.

use std::borrow::Cow;

/// A parsed value takes about a hundred bytes, however short its text. So one message may hold only
/// this many.
pub const MAX_VALUES: usize = 250_000;

/// Estimates how many values `json` holds, without building them.
pub fn count_values(json: &[u8]) -> usize {
    let mut count = 0;
    let mut in_string = false;
    let mut bytes = json.iter();
    while let Some(byte) = bytes.next() {
        match byte {
            b'\\' => drop(bytes.next()),
            b'"' => in_string = !in_string,
            b',' | b'[' | b'{' if !in_string => count += 1,
            _ => {}
        }
    }
    count
}

/// Replaces each unpaired surrogate escape by `\ufffd`. JavaScript clients write them when they
/// cut a string inside an emoji, and serde refuses them.
pub fn mend_surrogates(json: &[u8]) -> Cow<'_, [u8]> {
    let escape_at = |at: usize| {
        let digits = json.get(at..at + 6)?.strip_prefix(b"\\u")?;
        u16::from_str_radix(str::from_utf8(digits).ok()?, 16).ok()
    };
    let mut mended = Cow::Borrowed(json);
    let mut at = 0;
    while let Some(found) = json.get(at..).and_then(|rest| memchr::memchr(b'\\', rest)) {
        at += found;
        let escape_len = match escape_at(at) {
            Some(0xD800..=0xDBFF) if matches!(escape_at(at + 6), Some(0xDC00..=0xDFFF)) => 12,
            Some(0xD800..=0xDFFF) => {
                mended.to_mut()[at..at + 6].copy_from_slice(br"\ufffd");
                6
            }
            _ => 2,
        };
        at += escape_len;
    }
    mended
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn punctuation_inside_a_string_is_no_value() {
        assert_eq!(count_values(br#"{"a":[1,2,3]}"#), 4);
        assert_eq!(count_values(br#"{"a":"[1,\",2]\\","b":0}"#), 2);
    }

    #[test]
    fn only_unpaired_surrogates_are_replaced() {
        for (json, expected) in [
            (r"\ud83d\ude00", r"\ud83d\ude00"),
            (r"\ud83d x \ude00", r"\ufffd x \ufffd"),
            (r"\\ud83d", r"\\ud83d"),
            (r"\ud8", r"\ud8"),
        ] {
            assert_eq!(mend_surrogates(json.as_bytes()), expected.as_bytes());
        }
    }
}
