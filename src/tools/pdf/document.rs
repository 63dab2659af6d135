//! Opens a PDF within limits, and joins the text of its pages.

use std::panic::catch_unwind;
use std::time::{Duration, Instant};

use lopdf::{Document, LoadOptions};

use super::font::MAX_STREAM_BYTES;
use super::page::{NO_TEXT, PARTLY_READ, PageReader};

pub const MAX_BYTES: usize = 32 << 20;
const MAX_TEXT_BYTES: usize = 8 << 20;
const TIME_LIMIT: Duration = Duration::from_secs(20);
const TOO_LARGE: &str = "[The PDF is too large:";

pub fn is_pdf(start: &[u8]) -> bool {
    start.starts_with(b"%PDF-")
}

/// Each page's text under a line that gives its number. This may take seconds, so it must not run
/// on the runtime's thread. An error is a clause that gives the cause.
pub fn to_text(bytes: &[u8]) -> Result<String, String> {
    // The parser is not ours, and a damaged file must cost no more than this one call.
    catch_unwind(|| extract(bytes)).unwrap_or_else(|_| Err("the PDF is damaged".into()))
}

/// Whether what `to_text` gave lacks some of the PDF.
pub fn has_gaps(text: &str) -> bool {
    [NO_TEXT, PARTLY_READ, TOO_LARGE].iter().any(|note| text.contains(note))
}

/// The number of the line at which a page begins in what `to_text` gave.
pub fn line_of_page(text: &str, page: usize) -> Option<usize> {
    let heading = format!("[Page {page} of ");
    text.lines().position(|line| line.starts_with(&heading)).map(|index| index + 1)
}

fn extract(bytes: &[u8]) -> Result<String, String> {
    let deadline = Instant::now() + TIME_LIMIT;
    let options =
        LoadOptions { max_decompressed_size: Some(MAX_STREAM_BYTES), ..LoadOptions::default() };
    let document = Document::load_mem_with_options(bytes, options)
        .map_err(|error| format!("the PDF is damaged or needs a password ({error})"))?;
    if document.is_encrypted() {
        return Err("the PDF needs a password".into());
    }
    let pages = document.get_pages();
    let total = pages.len();
    if total == 0 {
        return Err("the PDF is damaged: it has no pages".into());
    }
    let mut reader = PageReader::new(&document, deadline);
    let mut text = String::new();
    for (number, id) in pages {
        if text.len() > MAX_TEXT_BYTES || Instant::now() > deadline {
            text += &format!("{TOO_LARGE} pages {number} to {total} were not read.]\n");
            break;
        }
        text += &format!("[Page {number} of {total}]\n{}\n", reader.read(id));
    }
    Ok(text)
}

#[cfg(test)]
mod tests {
    use lopdf::{Object, Stream, dictionary};

    use super::*;

    /// A PDF of one page, which may draw `form` as `/X`. The form may draw itself in the same way.
    fn pdf(content: &str, form: &str) -> Vec<u8> {
        let mut document = Document::with_version("1.5");
        let font = dictionary! {"Type" => "Font", "Subtype" => "Type1", "FirstChar" => 0,
        "Encoding" => "WinAnsiEncoding", "Widths" => vec![Object::from(500); 256]};
        let unmapped =
            dictionary! {"Type" => "Font", "Subtype" => "Type0", "Encoding" => "Identity-H"};
        let form = document.add_object(Stream::new(dictionary! {"Subtype" => "Form"}, form.into()));
        let resources = dictionary! {"Font" => dictionary! {"F" => font, "U" => unmapped},
        "XObject" => dictionary! {"X" => form}};
        let pages = document.new_object_id();
        let content = document.add_object(Stream::new(dictionary! {}, content.into()));
        let page = dictionary! {"Type" => "Page", "Parent" => pages, "Contents" => content};
        let kids = vec![document.add_object(page).into()];
        let tree =
            dictionary! {"Type" => "Pages", "Kids" => kids, "Count" => 1, "Resources" => resources};
        document.objects.insert(pages, tree.into());
        let catalog = document.add_object(dictionary! {"Type" => "Catalog", "Pages" => pages});
        document.trailer.set("Root", catalog);
        let mut bytes = Vec::new();
        document.save_to(&mut bytes).expect("memory is writable");
        bytes
    }

    #[test]
    fn spaces_and_line_ends_come_from_positions() {
        let content =
            r"BT /F 10 Tf (ca) Tj 10 0 Td [(f) 20 (\351) -300 (au)] TJ 0 -12 Td (lait) Tj ET";
        assert_eq!(to_text(&pdf(content, "")).as_deref(), Ok("[Page 1 of 1]\ncafé au\nlait\n"));
    }

    #[test]
    fn what_cannot_be_read_is_said() -> Result<(), String> {
        assert!(to_text(&pdf("", ""))?.contains("no text"));
        assert!(to_text(&pdf("BT /U 10 Tf <0102> Tj ET", ""))?.contains("could not be read"));
        let endless = to_text(&pdf("/X Do", "BT /F 10 Tf (again) Tj ET /X Do"))?;
        assert!(endless.contains("again") && endless.contains("could not be read"), "{endless}");
        Ok(())
    }

    #[test]
    fn no_damage_to_a_file_gets_past_the_call() {
        let whole = pdf("BT /F 10 Tf (word) Tj ET /X Do", "BT /F 9 Tf (more) Tj ET");
        let mut random = fastrand::Rng::with_seed(1);
        let mut damaged = || {
            let mut bytes = whole.clone();
            for _ in 0..4 {
                bytes[random.usize(..whole.len())] = random.u8(..);
            }
            bytes
        };
        let refused = (0..200).filter(|_| to_text(&damaged()).is_err()).count();
        assert!((1..200).contains(&refused), "{refused}");
    }
}
