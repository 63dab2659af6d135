//! Follows the drawing instructions of a page (ISO 32000-1, section 9.4), and keeps its text in
//! the order in which it is drawn.

use std::collections::HashMap;
use std::rc::Rc;
use std::time::Instant;

use lopdf::content::{Content, Operation};
use lopdf::{Dictionary, Document, Object, ObjectId};
use unicode_normalization::UnicodeNormalization;

use super::font::{Font, MAX_STREAM_BYTES};

pub const PARTLY_READ: &str = "[Part of this page could not be read.]";
pub const NO_TEXT: &str = "[This page has no text; it may be a picture or a scan.]";

/// A form is a drawing inside a drawing, and a damaged one may contain itself.
const MAX_FORM_DEPTH: usize = 8;
const MAX_SAVED_STATES: usize = 256;
const MAX_PAGE_TEXT_BYTES: usize = 1 << 20;
/// A gap of this share of the font's size parts two words, and a drop of the next two lines.
const WORD_GAP: f32 = 0.15;
const LINE_GAP: f32 = 0.6;

/// An affine map, in the order in which a PDF writes its six numbers.
#[derive(Clone, Copy)]
struct Matrix([f32; 6]);

impl Matrix {
    const IDENTITY: Self = Self([1.0, 0.0, 0.0, 1.0, 0.0, 0.0]);

    fn then(self, outer: Self) -> Self {
        let [a, b, c, d, e, f] = self.0;
        let [g, h, i, j, k, l] = outer.0;
        Self([
            a * g + b * i,
            a * h + b * j,
            c * g + d * i,
            c * h + d * j,
            e * g + f * i + k,
            e * h + f * j + l,
        ])
    }

    fn moved(self, x: f32, y: f32) -> Self {
        Self([1.0, 0.0, 0.0, 1.0, x, y]).then(self)
    }
}

/// What the instruction `q` saves and `Q` restores.
#[derive(Clone)]
struct State<'a> {
    to_page: Matrix,
    font: Option<Rc<Font<'a>>>,
    font_size: f32,
    line_height: f32,
    character_spacing: f32,
    word_spacing: f32,
    /// Where the current line began, and where its next character goes.
    line_start: Matrix,
    pen: Matrix,
}

impl State<'_> {
    fn start_line(&mut self, at: Matrix) {
        self.line_start = at;
        self.pen = at;
    }

    fn next_line(&mut self) {
        self.start_line(self.line_start.moved(0.0, -self.line_height));
    }
}

pub struct PageReader<'a> {
    document: &'a Document,
    deadline: Instant,
    /// The fonts that were loaded, by the address of their dictionary. Pages share most of them.
    fonts: HashMap<*const Dictionary, Rc<Font<'a>>>,
    text: String,
    /// Where on the page the last string ended.
    last_end: Option<Matrix>,
    is_incomplete: bool,
}

impl<'a> PageReader<'a> {
    pub fn new(document: &'a Document, deadline: Instant) -> Self {
        let fonts = HashMap::new();
        Self {
            document,
            deadline,
            fonts,
            text: String::new(),
            last_end: None,
            is_incomplete: false,
        }
    }

    pub fn read(&mut self, page: ObjectId) -> String {
        let document = self.document;
        let (own, inherited) = document.get_page_resources(page).unwrap_or_default();
        let inherited = inherited.into_iter().filter_map(|id| document.get_dictionary(id).ok());
        let resources: Vec<_> =
            own.into_iter().chain(inherited).chain(self.parents_resources(page)).collect();
        let state = State {
            to_page: Matrix::IDENTITY,
            font: None,
            font_size: 1.0,
            line_height: 0.0,
            character_spacing: 0.0,
            word_spacing: 0.0,
            line_start: Matrix::IDENTITY,
            pen: Matrix::IDENTITY,
        };
        self.last_end = None;
        self.is_incomplete = false;
        match document.get_page_content_with_limit(page, MAX_STREAM_BYTES) {
            Ok(content) => self.draw(&content, &resources, state, 0),
            Err(_) => self.is_incomplete = true,
        }
        let text = std::mem::take(&mut self.text);
        match text.trim() {
            text if self.is_incomplete => format!("{text}\n{PARTLY_READ}"),
            "" => NO_TEXT.to_owned(),
            text => text.to_owned(),
        }
    }

    /// The resources that are written inside the page's parent, which lopdf leaves out.
    fn parents_resources(&self, page: ObjectId) -> Option<&'a Dictionary> {
        let page = self.document.get_dictionary(page).ok()?;
        let parent = page.get_deref(b"Parent", self.document).ok()?.as_dict().ok()?;
        parent.get(b"Resources").ok()?.as_dict().ok()
    }

    fn draw(
        &mut self,
        content: &[u8],
        resources: &[&'a Dictionary],
        mut state: State<'a>,
        depth: usize,
    ) {
        let mut saved = Vec::new();
        for operation in Content::decode_iter(content) {
            let has_room = self.text.len() < MAX_PAGE_TEXT_BYTES && Instant::now() < self.deadline;
            let Some(Operation { operator, operands }) = operation.ok().filter(|_| has_room) else {
                self.is_incomplete = true;
                return;
            };
            let numbers: Vec<f32> = operands.iter().filter_map(|it| it.as_float().ok()).collect();
            match (operator.as_str(), &numbers[..]) {
                ("q", _) if saved.len() < MAX_SAVED_STATES => saved.push(state.clone()),
                ("Q", _) => state = saved.pop().unwrap_or(state),
                ("cm", &[a, b, c, d, e, f]) => {
                    state.to_page = Matrix([a, b, c, d, e, f]).then(state.to_page)
                }
                ("BT", _) => state.start_line(Matrix::IDENTITY),
                ("Tm", &[a, b, c, d, e, f]) => state.start_line(Matrix([a, b, c, d, e, f])),
                ("Td", &[x, y]) => state.start_line(state.line_start.moved(x, y)),
                ("TD", &[x, y]) => {
                    state.line_height = -y;
                    state.start_line(state.line_start.moved(x, y));
                }
                ("T*", _) => state.next_line(),
                ("TL", &[height]) => state.line_height = height,
                ("Tc", &[spacing]) => state.character_spacing = spacing,
                ("Tw", &[spacing]) => state.word_spacing = spacing,
                ("Tf", &[size]) => {
                    state.font = self.font(resources, &operands);
                    state.font_size = size;
                }
                ("Tj" | "TJ", _) => self.show(&operands, &mut state),
                ("'" | "\"", _) => {
                    state.next_line();
                    self.show(&operands[numbers.len()..], &mut state);
                }
                ("Do", _) => self.draw_form(resources, &operands, &state, depth + 1),
                _ => {}
            }
        }
    }

    /// The resource of this kind that the first operand names.
    fn resource(
        &self,
        resources: &[&'a Dictionary],
        kind: &[u8],
        operands: &[Object],
    ) -> Option<&'a Object> {
        let name = operands.first()?.as_name().ok()?;
        resources.iter().find_map(|resources| {
            let of_kind = resources.get_deref(kind, self.document).ok()?.as_dict().ok()?;
            of_kind.get_deref(name, self.document).ok()
        })
    }

    fn font(&mut self, resources: &[&'a Dictionary], operands: &[Object]) -> Option<Rc<Font<'a>>> {
        let font = self.resource(resources, b"Font", operands)?.as_dict().ok()?;
        let load = || Rc::new(Font::load(self.document, font));
        Some(self.fonts.entry(std::ptr::from_ref(font)).or_insert_with(load).clone())
    }

    fn draw_form(
        &mut self,
        outer: &[&'a Dictionary],
        operands: &[Object],
        state: &State<'a>,
        depth: usize,
    ) {
        let Some(Object::Stream(form)) = self.resource(outer, b"XObject", operands) else { return };
        if !form.dict.get(b"Subtype").and_then(Object::as_name).is_ok_and(|kind| kind == b"Form") {
            return;
        }
        let own = form.dict.get_deref(b"Resources", self.document).and_then(Object::as_dict);
        let resources: Vec<_> = own.into_iter().chain(outer.iter().copied()).collect();
        match form.get_plain_content_with_limit(MAX_STREAM_BYTES) {
            Ok(content) if depth <= MAX_FORM_DEPTH => {
                self.draw(&content, &resources, state.clone(), depth)
            }
            _ => self.is_incomplete = true,
        }
    }

    /// Takes strings, and between them numbers that move the pen back by thousandths of the size.
    fn show(&mut self, operands: &[Object], state: &mut State<'a>) {
        for operand in operands {
            match operand {
                Object::String(bytes, _) => self.show_string(bytes, state),
                Object::Array(parts) => self.show(parts, state),
                number => {
                    let back = number.as_float().unwrap_or(0.0) / 1000.0 * state.font_size;
                    state.pen = state.pen.moved(-back, 0.0);
                }
            }
        }
    }

    fn show_string(&mut self, bytes: &[u8], state: &mut State<'a>) {
        let decoded = state.font.as_ref().and_then(|font| Some((font, font.decode(bytes)?)));
        let Some((font, words)) = decoded else {
            self.is_incomplete = true;
            return;
        };
        let is_spaced = self.text.ends_with(char::is_whitespace) || words.starts_with(' ');
        match self.separator(state) {
            Some(' ') if is_spaced => {}
            separator => self.text.extend(separator),
        }
        for character in words.chars().filter(|character| !character.is_control()) {
            match character {
                // A ligature such as "ﬁ" would keep a word from being found.
                '\u{fb00}'..='\u{fb06}' => self.text.extend(character.nfkc()),
                _ => self.text.push(character),
            }
        }
        let advance = |code: &[u8]| {
            let word_spacing = if code == b" " { state.word_spacing } else { 0.0 };
            font.width(code) * state.font_size + state.character_spacing + word_spacing
        };
        let width = bytes.chunks(font.bytes_per_code).map(advance).sum();
        state.pen = state.pen.moved(width, 0.0);
        self.last_end = Some(state.pen.then(state.to_page));
    }

    /// What stands between the last string and one at the pen: a line end, a space or nothing.
    fn separator(&self, state: &State) -> Option<char> {
        let [.., last_x, last_y] = self.last_end?.0;
        let [right_x, right_y, .., x, y] = state.pen.then(state.to_page).0;
        // The distances are measured along the line and across it, so that turned text works too.
        let unit = (right_x * right_x + right_y * right_y) * state.font_size.abs();
        let along = ((x - last_x) * right_x + (y - last_y) * right_y) / unit;
        let across = ((y - last_y) * right_x - (x - last_x) * right_y) / unit;
        if across.abs() > LINE_GAP { Some('\n') } else { (along > WORD_GAP).then_some(' ') }
    }
}
