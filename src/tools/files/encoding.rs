//! How a text is stored, so that an edit changes no byte that it does not mean to.

use encoding_rs::WINDOWS_1252;

#[derive(Clone, Copy, Default, PartialEq)]
pub struct Encoding {
    charset: Charset,
    bom: bool,
    /// Every line ends in CRLF. A text with mixed line ends keeps them as they are.
    crlf: bool,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Charset {
    #[default]
    Utf8,
    Utf16Le,
    Utf16Be,
    /// Also stands for any other: it gives every byte a character, and so loses none.
    Windows1252,
}

impl Encoding {
    /// The text without a byte order mark and with LF line ends; `None` for binary data.
    pub fn decode(bytes: &[u8]) -> Option<(String, Self)> {
        let utf16 = |unit: fn([u8; 2]) -> u16| {
            let (pairs, []) = bytes.as_chunks() else { return None };
            char::decode_utf16(pairs.iter().copied().map(unit)).collect::<Result<_, _>>().ok()
        };
        let (mut text, charset): (String, _) = match (bytes, str::from_utf8(bytes)) {
            ([0xff, 0xfe, ..], _) => (utf16(u16::from_le_bytes)?, Charset::Utf16Le),
            ([0xfe, 0xff, ..], _) => (utf16(u16::from_be_bytes)?, Charset::Utf16Be),
            _ if is_binary(bytes) => return None,
            (_, Ok(text)) => (text.to_owned(), Charset::Utf8),
            _ => (WINDOWS_1252.decode_without_bom_handling(bytes).0.into(), Charset::Windows1252),
        };
        let bom = text.starts_with('\u{feff}');
        if bom {
            text.remove(0);
        }
        let crlf = text.contains("\r\n")
            && !text.contains("\r\r\n")
            && text.matches("\r\n").count() == text.matches('\n').count();
        Some((if crlf { text.replace("\r\n", "\n") } else { text }, Self { charset, bom, crlf }))
    }

    /// A text from the model, in the form that `decode` gives.
    pub fn adopt(self, text: &str) -> String {
        let text = if self.bom { text.trim_start_matches('\u{feff}') } else { text };
        if self.crlf { text.replace("\r\n", "\n") } else { text.to_owned() }
    }

    /// The text with this byte order mark and these line ends.
    pub fn dress(self, text: &str) -> String {
        let bom = if self.bom { "\u{feff}" } else { "" };
        if self.crlf { bom.to_owned() + &text.replace('\n', "\r\n") } else { bom.to_owned() + text }
    }

    /// The error is a character that cannot be stored.
    pub fn encode(self, text: &str) -> Result<Vec<u8>, char> {
        let text = self.dress(text);
        match self.charset {
            Charset::Utf8 => Ok(text.into_bytes()),
            Charset::Utf16Le => Ok(text.encode_utf16().flat_map(u16::to_le_bytes).collect()),
            Charset::Utf16Be => Ok(text.encode_utf16().flat_map(u16::to_be_bytes).collect()),
            Charset::Windows1252 => {
                let unfit = |c: &char| !c.is_ascii() && WINDOWS_1252.encode(&c.to_string()).2;
                text.chars()
                    .find(unfit)
                    .map_or_else(|| Ok(WINDOWS_1252.encode(&text).0.into()), Err)
            }
        }
    }

    pub fn is_utf8(self) -> bool {
        self.charset == Charset::Utf8
    }
}

pub fn is_binary(bytes: &[u8]) -> bool {
    memchr::memchr(0, &bytes[..bytes.len().min(8192)]).is_some()
}
