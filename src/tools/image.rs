//! Checks an image before it enters the history, where a bad one would fail every later request.

use base64::prelude::{BASE64_STANDARD, BASE64_STANDARD_NO_PAD, Engine};
use imagesize::ImageType;

use crate::llm::Image;

/// These are the limits of the strictest provider.
pub const MAX_BYTES: usize = 5 << 20;
const MAX_SIDE: usize = 8000;

/// Checks an image in base64, bare or as a `data:` URL.
pub fn check_base64(data: &str) -> Result<Image, String> {
    let data = data.strip_prefix("data:").and_then(|url| url.split_once(',')).map_or(data, |u| u.1);
    if data.len() > MAX_BYTES * 3 / 2 {
        return Err(too_large(data.len() / 4 * 3));
    }
    let mut digits = data.as_bytes().to_vec();
    digits.retain(|byte| !byte.is_ascii_whitespace() && *byte != b'=');
    let bytes = BASE64_STANDARD_NO_PAD.decode(digits);
    check(&bytes.map_err(|_| "the image is not valid base64; attach it again")?)
}

/// The media type comes from the bytes, since providers refuse one that is declared wrongly.
pub fn check(bytes: &[u8]) -> Result<Image, String> {
    if bytes.len() > MAX_BYTES {
        return Err(too_large(bytes.len()));
    }
    let (media_type, whole) = match imagesize::image_type(bytes) {
        Ok(ImageType::Png) => ("image/png", png_is_whole(bytes)),
        Ok(ImageType::Jpeg) => ("image/jpeg", jpeg_is_whole(bytes)),
        Ok(ImageType::Gif) => ("image/gif", bytes.iter().rfind(|byte| **byte != 0) == Some(&b';')),
        Ok(ImageType::Webp) => ("image/webp", webp_is_whole(bytes)),
        _ => return Err("the image is corrupt, or is not a PNG, JPEG, GIF or WebP".into()),
    };
    let size = imagesize::blob_size(bytes).ok().filter(|size| size.width.min(size.height) > 0);
    match size.filter(|_| whole) {
        None => Err("the image is corrupt or cut short; export it again".into()),
        Some(size) if size.width.max(size.height) > MAX_SIDE => Err(format!(
            "the image is too large: {}x{} pixels, and the limit is {MAX_SIDE} a side; scale it down",
            size.width, size.height
        )),
        Some(_) => Ok(Image { media_type: media_type.into(), data: BASE64_STANDARD.encode(bytes) }),
    }
}

/// Whether a file that starts with these bytes is meant as an image.
pub fn is_image(start: &[u8]) -> bool {
    imagesize::image_type(start).is_ok()
}

fn too_large(bytes: usize) -> String {
    format!("the image is too large: {bytes} bytes, and the limit is 5 MiB; scale it down")
}

/// Whether its chunks lead, past pixel data, to the end marker.
fn png_is_whole(bytes: &[u8]) -> bool {
    let mut rest = bytes.get(8..);
    let mut has_pixels = false;
    while let Some((length, chunk)) = rest.and_then(<[u8]>::split_first_chunk) {
        if chunk.starts_with(b"IEND") {
            return has_pixels;
        }
        has_pixels |= chunk.starts_with(b"IDAT");
        rest = chunk.get((u32::from_be_bytes(*length) as usize).saturating_add(8)..);
    }
    false
}

/// Whether an end marker follows a scan.
fn jpeg_is_whole(bytes: &[u8]) -> bool {
    let scan = memchr::memmem::find(bytes, b"\xff\xda");
    scan.is_some() && scan < memchr::memmem::rfind(bytes, b"\xff\xd9")
}

fn webp_is_whole(bytes: &[u8]) -> bool {
    let sized = bytes.get(4..).and_then(<[u8]>::split_first_chunk);
    sized.is_some_and(|(length, body)| u32::from_le_bytes(*length) as usize <= body.len())
}
