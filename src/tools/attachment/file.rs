//! Reads a file that came with a prompt as `read_file` would read it from the disk.

use std::path::Path;

use crate::tools::files::Encoding;
use crate::tools::{image, notebook, pdf};

/// Whether a file that came as text is more than that: a notebook, or bytes that the editor took
/// for text.
pub fn needs_reading(name: &str, text: &str) -> bool {
    notebook::is_notebook(Path::new(name)) || pdf::is_pdf(text.as_bytes()) || text.contains('\0')
}

/// What can be read of a file.
pub struct Readable {
    pub text: String,
    /// Whether it is a PDF with pages that gave no text, or only some of it.
    pub has_gaps: bool,
}

/// The file as text for the model. This may take seconds. An error is a clause that gives the cause.
pub fn read(name: &str, bytes: &[u8]) -> Result<Readable, String> {
    if pdf::is_pdf(bytes) {
        return pdf::to_text(bytes).map(|text| Readable { has_gaps: pdf::has_gaps(&text), text });
    }
    let Some((text, _)) = Encoding::decode(bytes) else {
        let fault_of_image = image::is_image(bytes).then(|| image::check(bytes).err()).flatten();
        return Err(fault_of_image.unwrap_or_else(|| "it is not text, a PDF or an image".into()));
    };
    let cells =
        notebook::is_notebook(Path::new(name)).then(|| notebook::as_text(&text).ok()).flatten();
    Ok(Readable { text: cells.unwrap_or(text), has_gaps: false })
}
