//! The text of a PDF. `lopdf` parses the file, and this module follows where the text is drawn,
//! since a PDF holds no spaces or line ends of its own.

mod document;
mod font;
mod page;

pub use document::{MAX_BYTES, has_gaps, is_pdf, line_of_page, to_text};
