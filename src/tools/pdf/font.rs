//! What a font says of the codes in a string: the characters that they mean, and their widths.

use std::collections::BTreeMap;

use lopdf::{Dictionary, Document, Encoding, Object};

/// No compressed stream may grow beyond this.
pub const MAX_STREAM_BYTES: usize = 32 << 20;
/// Widths are in thousandths of the font's size. This one stands in where a font gives none.
const USUAL_WIDTH: f32 = 500.0;

pub struct Font<'a> {
    /// It is missing where the codes are only numbers of shapes, with no meaning as text.
    encoding: Option<Encoding<'a>>,
    pub bytes_per_code: usize,
    /// For the first code of each run of codes with one width: the last code, and that width.
    widths: BTreeMap<u32, (u32, f32)>,
    default_width: f32,
    /// A width of 1 is this share of the font's size.
    unit: f32,
}

impl<'a> Font<'a> {
    pub fn load(document: &'a Document, font: &'a Dictionary) -> Self {
        let field = |of: &'a Dictionary, key: &[u8]| of.get_deref(key, document).ok();
        let is_composite =
            font.get(b"Subtype").and_then(Object::as_name).is_ok_and(|it| it == b"Type0");
        let mut encoding = font.get_font_encoding_with_limit(document, MAX_STREAM_BYTES).ok();
        let scale =
            items(document, field(font, b"FontMatrix")).first().and_then(|it| it.as_float().ok());
        let mut widths = BTreeMap::new();
        let mut default_width = USUAL_WIDTH;
        if is_composite {
            // lopdf falls back on a one-byte table, which would turn such codes into wrong letters.
            encoding.take_if(|encoding| matches!(encoding, Encoding::OneByteEncoding(_)));
            let descendants = items(document, field(font, b"DescendantFonts"));
            if let Some(Object::Dictionary(inner)) = descendants.first() {
                default_width =
                    field(inner, b"DW").and_then(|it| it.as_float().ok()).unwrap_or(1000.0);
                widths = composite_widths(document, &items(document, field(inner, b"W")));
            }
        } else {
            let first = field(font, b"FirstChar").and_then(code).unwrap_or(0);
            widths.extend(consecutive_widths(first, items(document, field(font, b"Widths"))));
        }
        let bytes_per_code = if is_composite { 2 } else { 1 };
        Self { encoding, bytes_per_code, widths, default_width, unit: scale.unwrap_or(0.001) }
    }

    pub fn decode(&self, bytes: &[u8]) -> Option<String> {
        self.encoding.as_ref()?.bytes_to_string(bytes).ok()
    }

    /// How far one code moves the pen, as a share of the font's size.
    pub fn width(&self, bytes: &[u8]) -> f32 {
        let code = bytes.iter().fold(0, |code, byte| code << 8 | u32::from(*byte));
        let run = self.widths.range(..=code).next_back().filter(|(_, (last, _))| code <= *last);
        run.map_or(self.default_width, |(_, (_, width))| *width) * self.unit
    }
}

/// The items of an array, with references followed.
fn items<'a>(document: &'a Document, array: Option<&'a Object>) -> Vec<&'a Object> {
    let items = array.and_then(|array| array.as_array().ok()).into_iter().flatten();
    items.filter_map(|item| Some(document.dereference(item).ok()?.1)).collect()
}

fn code(object: &Object) -> Option<u32> {
    object.as_i64().ok()?.try_into().ok()
}

fn consecutive_widths(first: u32, widths: Vec<&Object>) -> impl Iterator<Item = (u32, (u32, f32))> {
    let run = |(code, width): (u32, &Object)| Some((code, (code, width.as_float().ok()?)));
    (first..=u32::MAX).zip(widths).filter_map(run)
}

/// Reads a list whose entries are either `first [width …]` or `first last width`.
fn composite_widths(document: &Document, mut list: &[&Object]) -> BTreeMap<u32, (u32, f32)> {
    let mut widths = BTreeMap::new();
    loop {
        match list {
            [first, each @ Object::Array(_), rest @ ..] => {
                let first = code(first).unwrap_or(0);
                widths.extend(consecutive_widths(first, items(document, Some(each))));
                list = rest;
            }
            [first, last, width, rest @ ..] => {
                widths.extend(code(first).zip(code(last).zip(width.as_float().ok())));
                list = rest;
            }
            _ => return widths,
        }
    }
}
