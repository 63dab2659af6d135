//! How a text is stored, so that an edit changes no byte that it does not mean to.

use std::collections::HashSet;

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{UTF_8, UTF_16BE, UTF_16LE};

/// In a file that is not UTF-8, a byte that would not survive being decoded and encoded again stands
/// in the text as this code point plus its value. The code points are for private use.
const FIRST_RAW_BYTE: u32 = 0x10_ff00;
/// Guessing is slow, so the detector gets at most this many bytes.
const MAX_SAMPLE: usize = 64 << 10;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Encoding {
    charset: Charset,
    has_byte_order_mark: bool,
    /// Every line ends in CRLF. A text with mixed line ends keeps them as they are.
    crlf: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
enum Charset {
    #[default]
    Utf8,
    Utf16Le,
    Utf16Be,
    /// The detector's guess, or UTF-8 with stray bytes. Its text may hold raw bytes.
    Guessed(&'static encoding_rs::Encoding),
}

impl Encoding {
    /// Gives the text without a byte order mark and with LF line ends, or `None` for binary data.
    pub fn decode(bytes: &[u8]) -> Option<(String, Self)> {
        let (mut text, charset) = decode_characters(bytes)?;
        let has_byte_order_mark = text.starts_with('\u{feff}');
        if has_byte_order_mark {
            text.remove(0);
        }
        let crlf = memchr::memmem::find(text.as_bytes(), b"\r\n").is_some()
            && !text.contains("\r\r\n")
            && text.matches("\r\n").count() == text.matches('\n').count();
        if crlf {
            text = text.replace("\r\n", "\n");
        }
        Some((text, Self { charset, has_byte_order_mark, crlf }))
    }

    /// Brings a text from the model into the form that `decode` gives.
    pub fn normalize(self, text: &str) -> String {
        let text =
            if self.has_byte_order_mark { text.trim_start_matches('\u{feff}') } else { text };
        if self.crlf { text.replace("\r\n", "\n") } else { text.to_owned() }
    }

    /// Gives a decoded text its byte order mark and line ends back.
    pub fn denormalize(self, text: &str) -> String {
        let mark = if self.has_byte_order_mark { "\u{feff}" } else { "" };
        let lines = if self.crlf { &text.replace('\n', "\r\n") } else { text };
        [mark, lines].concat()
    }

    /// Gives the bytes of a decoded text. The error is a character that the encoding cannot hold.
    pub fn encode(self, text: &str) -> Result<Vec<u8>, char> {
        let text = self.denormalize(text);
        match self.charset {
            Charset::Utf8 => Ok(text.into_bytes()),
            Charset::Utf16Le => Ok(text.encode_utf16().flat_map(u16::to_le_bytes).collect()),
            Charset::Utf16Be => Ok(text.encode_utf16().flat_map(u16::to_be_bytes).collect()),
            Charset::Guessed(encoding) => encode_with_raw_bytes(encoding, &text),
        }
    }

    /// A short text in another encoding can pass for UTF-8 with stray bytes. Where that may be so,
    /// this gives a character that `new` adds, and that could come out in the wrong encoding.
    pub fn doubtful_addition(self, old: &str, new: &str) -> Option<char> {
        /// By chance, other encodings seldom give this many whole characters for each stray byte.
        const CONVINCING_RATIO: usize = 4;
        if self.charset != Charset::Guessed(UTF_8) || self.has_byte_order_mark {
            return None;
        }
        let (strays, whole): (Vec<_>, Vec<_>) =
            old.chars().filter(|c| !c.is_ascii()).partition(|c| raw_byte(*c).is_some());
        if whole.len() >= CONVINCING_RATIO * strays.len() {
            return None;
        }
        let present: HashSet<_> = strays.into_iter().chain(whole).collect();
        new.chars().find(|c| !c.is_ascii() && !present.contains(c))
    }

    pub fn is_utf8(self) -> bool {
        self.charset == Charset::Utf8
    }

    pub fn name(self) -> &'static str {
        match self.charset {
            Charset::Utf8 => UTF_8.name(),
            Charset::Utf16Le => UTF_16LE.name(),
            Charset::Utf16Be => UTF_16BE.name(),
            Charset::Guessed(encoding) => encoding.name(),
        }
    }

    /// Tells the model of a file that is not plain UTF-8.
    pub fn note(self) -> Option<String> {
        let name = self.name();
        match self.charset {
            Charset::Utf8 => None,
            Charset::Utf16Le | Charset::Utf16Be => {
                Some(format!("[This file is not UTF-8 but {name}. Edits keep that encoding.]"))
            }
            Charset::Guessed(encoding) if encoding == UTF_8 => Some(
                "[This file is not valid UTF-8: it has stray bytes, shown as U+10FF80 to U+10FFFF. \
                 Edits keep them.]"
                    .into(),
            ),
            Charset::Guessed(_) => Some(format!(
                "[This file is not UTF-8. It is shown as {name}, which is a guess. Edits keep \
                 that encoding.]"
            )),
        }
    }
}

pub fn is_binary(bytes: &[u8]) -> bool {
    memchr::memchr(0, &bytes[..bytes.len().min(8192)]).is_some()
}

/// Gives the byte that a character of a decoded text stands for, if it stands for one.
pub fn raw_byte(character: char) -> Option<u8> {
    u32::from(character).checked_sub(FIRST_RAW_BYTE)?.try_into().ok()
}

fn decode_characters(bytes: &[u8]) -> Option<(String, Charset)> {
    let marked = encoding_rs::Encoding::for_bom(bytes).map(|(encoding, _)| encoding);
    if let Some(utf16) = marked.filter(|encoding| *encoding != UTF_8) {
        let text = utf16.decode_without_bom_handling_and_without_replacement(bytes)?;
        let charset = if utf16 == UTF_16LE { Charset::Utf16Le } else { Charset::Utf16Be };
        // UTF-32 starts with the same mark, and decodes to a text that is full of NULs.
        return (!is_binary(text.as_bytes())).then(|| (text.into_owned(), charset));
    }
    if is_binary(bytes) {
        return None;
    }
    if let Ok(text) = str::from_utf8(bytes) {
        return Some((text.to_owned(), Charset::Utf8));
    }
    let encoding = marked.unwrap_or_else(|| guess(bytes));
    Some((decode_with_raw_bytes(encoding, bytes), Charset::Guessed(encoding)))
}

fn guess(bytes: &[u8]) -> &'static encoding_rs::Encoding {
    // The detector rules out UTF-8 at the first stray byte. Taking its second choice for a file
    // that is otherwise UTF-8 would make the next edit mix two encodings.
    let chunks = || bytes.utf8_chunks();
    let strays = chunks().filter(|chunk| !chunk.invalid().is_empty()).count();
    let whole = chunks().flat_map(|chunk| chunk.valid().chars()).filter(|c| !c.is_ascii()).count();
    if whole >= strays {
        return UTF_8;
    }
    let telling_lines = lines(bytes).filter(|line| !line.is_ascii());
    let sample: Vec<u8> = telling_lines.flatten().copied().take(MAX_SAMPLE).collect();
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    detector.feed(&sample, sample.len() < MAX_SAMPLE);
    detector.guess(None, Utf8Detection::Deny)
}

fn lines(bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    bytes.split_inclusive(|byte| *byte == b'\n')
}

/// Decodes so that `encode_with_raw_bytes` gives the very same bytes back.
fn decode_with_raw_bytes(encoding: &'static encoding_rs::Encoding, bytes: &[u8]) -> String {
    let decode = |bytes| encoding.decode_without_bom_handling_and_without_replacement(bytes);
    let survives = |text: &str, bytes: &[u8]| {
        *encoding.encode(text).0 == *bytes && !text.contains(|c| raw_byte(c).is_some())
    };
    let mut text = String::with_capacity(bytes.len());
    for line in lines(bytes) {
        if let Some(whole) = decode(line).filter(|whole| survives(whole, line)) {
            text += &whole;
            continue;
        }
        let mut rest = line;
        while !rest.is_empty() {
            // No encoding spends more than four bytes on a character.
            let first = (1..=rest.len().min(4)).find_map(|n| Some((n, decode(&rest[..n])?)));
            let (length, character) = first.unwrap_or((1, "".into()));
            let (unit, after) = rest.split_at(length);
            if survives(&character, unit) {
                text += &character;
            } else {
                let stand_in = |byte: &u8| char::from_u32(FIRST_RAW_BYTE + u32::from(*byte));
                text.extend(unit.iter().filter_map(stand_in));
            }
            rest = after;
        }
    }
    text
}

fn encode_with_raw_bytes(
    encoding: &'static encoding_rs::Encoding,
    text: &str,
) -> Result<Vec<u8>, char> {
    // Some encoders write a look-alike, as Shift_JIS does for `¥`, so the result is read back.
    let encode = |text: &str| {
        let (bytes, ..) = encoding.encode(text);
        (encoding.decode_without_bom_handling(&bytes).0 == text).then(|| bytes.into_owned())
    };
    let mut bytes = Vec::with_capacity(text.len());
    for piece in text.split_inclusive(|c| raw_byte(c).is_some()) {
        let characters = piece.trim_end_matches(|c| raw_byte(c).is_some());
        let Some(encoded) = encode(characters) else {
            let unfit = characters.chars().find(|c| encode(&c.to_string()).is_none());
            return Err(unfit.unwrap_or(char::REPLACEMENT_CHARACTER));
        };
        bytes.extend(encoded);
        bytes.extend(piece.chars().next_back().and_then(raw_byte));
    }
    Ok(bytes)
}

#[cfg(test)]
mod tests {
    use encoding_rs::{EUC_KR, GBK, SHIFT_JIS, WINDOWS_1251, WINDOWS_1252};

    use super::*;

    fn decoded(bytes: &[u8]) -> (String, Encoding) {
        Encoding::decode(bytes).expect("the bytes are text")
    }

    #[test]
    fn a_legacy_encoding_is_named_and_gives_its_own_text() {
        for (charset, words) in [
            (GBK, "计算两个数的和并且返回结果"),
            (SHIFT_JIS, "二つの数を足して結果を返します"),
            (EUC_KR, "두 수를 더한 결과를 반환합니다"),
            (WINDOWS_1251, "Складывает два числа и возвращает сумму"),
            (WINDOWS_1252, "Additionne les éléments et renvoie le résultat"),
        ] {
            let source = format!("// {words}\nint add(int a, int b);\n");
            let (text, encoding) = decoded(&charset.encode(&source).0);
            assert_eq!((text, encoding.name()), (source, charset.name()));
            assert!(encoding.note().is_some_and(|note| note.contains(charset.name())));
            assert_eq!(encoding.encode("a 🙂"), Err('🙂'));
        }
    }

    #[test]
    fn a_stray_byte_leaves_the_rest_utf8() {
        let (text, encoding) = decoded(&["Привет\n".as_bytes(), b"it\x92s\n"].concat());
        assert_eq!(text, "Привет\nit\u{10ff92}s\n");
        assert_eq!(encoding.encode("é\u{10ff92}"), Ok(b"\xc3\xa9\x92".into()));
    }

    #[test]
    fn a_look_alike_is_not_written_in_place_of_a_character() {
        assert_eq!(encode_with_raw_bytes(SHIFT_JIS, "price: ¥"), Err('¥'));
    }

    #[test]
    fn any_bytes_come_back_unchanged() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let bytes: Vec<u8> = (0..random.usize(..24)).map(|_| random.u8(1..)).collect();
            for charset in [UTF_8, GBK, SHIFT_JIS, encoding_rs::BIG5, encoding_rs::EUC_JP] {
                let text = decode_with_raw_bytes(charset, &bytes);
                assert_eq!(encode_with_raw_bytes(charset, &text).as_ref(), Ok(&bytes));
            }
            if let Some((text, encoding)) = Encoding::decode(&bytes) {
                assert_eq!(encoding.encode(&text), Ok(bytes));
            }
        }
    }

    #[test]
    fn utf32_is_not_taken_for_utf16() {
        assert_eq!(Encoding::decode(b"\xff\xfe\0\0a\0\0\0"), None);
    }
}
