//! The large parts of a message, which are written to the archive once and not with every save.
//!
//! The model's window bounds a conversation's text, but not its images, its cleared results or the
//! diffs that only the user saw. Those are an entry's bulk. Nothing here touches the disk.

use std::borrow::Cow;
use std::sync::{Arc, OnceLock};

use serde::{Deserialize, Serialize};

use super::digest::Digest;
use super::entry::{Content, Entry, ShownCall};
use crate::llm::Image;

/// Images of up to this many bytes stay in their message, where the original finds them. An image
/// counts as that much of the window, so those are bounded as text is.
const INLINE_IMAGE_BYTES: usize = 6_000;
/// Text that the model does not see stays in its message up to this many bytes.
const INLINE_TEXT_BYTES: usize = 2_000;

/// The content of a bulk's file.
#[derive(Serialize, Deserialize)]
struct Bulk<'a> {
    images: Vec<BulkImage<'a>>,
    /// The text of a result that was cleared.
    text: Option<Cow<'a, str>>,
    shown: Cow<'a, [ShownCall]>,
}

#[derive(Serialize, Deserialize)]
struct BulkImage<'a> {
    media_type: Cow<'a, str>,
    data: Cow<'a, str>,
}

impl Entry {
    /// The name of this entry's bulk in the archive, or `None` if it is saved in one piece.
    pub fn bulk_name(&self) -> Option<&Digest> {
        if self.unloaded_bulk.is_some() {
            return self.unloaded_bulk.as_ref();
        }
        let name = || {
            let text = if self.is_bulky() { self.render_bulk().ok() } else { None };
            text.map(|text| Digest::of([text.as_str()]))
        };
        self.bulk_digest.get_or_init(name).as_ref()
    }

    /// Another program's message is never taken apart, since that program would lose its images.
    pub fn is_bulky(&self) -> bool {
        let images: usize = self.message.images.iter().map(|image| image.data.len()).sum();
        let contents = self.shown.iter().flat_map(|shown| shown.content.iter().flatten());
        let shown: usize = contents.map(content_bytes).sum();
        let cleared = if self.cleared { self.message.text.len() } else { 0 };
        !self.foreign && (images > INLINE_IMAGE_BYTES || shown + cleared > INLINE_TEXT_BYTES)
    }

    pub fn render_bulk(&self) -> serde_json::Result<String> {
        let images = self.message.images.iter().map(|image| BulkImage {
            media_type: Cow::from(&image.media_type),
            data: Cow::from(&image.data),
        });
        let text = self.cleared.then(|| Cow::from(&self.message.text));
        serde_json::to_string(&Bulk {
            images: images.collect(),
            text,
            shown: Cow::from(&self.shown),
        })
    }

    /// Completes the entry with the text of the file that `unloaded_bulk` names.
    pub fn load_bulk(&mut self, json: &str) -> serde_json::Result<()> {
        let bulk: Bulk = serde_json::from_str(json)?;
        let message = Arc::make_mut(&mut self.message);
        let images = bulk.images.into_iter();
        message.images = images
            .map(|image| Image { media_type: image.media_type.into(), data: image.data.into() })
            .collect();
        if let Some(text) = bulk.text {
            message.text = text.into();
        }
        self.shown = bulk.shown.into();
        self.bulk_digest = OnceLock::from(self.unloaded_bulk.take());
        Ok(())
    }
}

/// The names of the bulk of all these entries.
pub(super) fn names(entries: &[Arc<Entry>]) -> Vec<Digest> {
    entries.iter().filter_map(|entry| entry.bulk_name().cloned()).collect()
}

fn content_bytes(content: &Content) -> usize {
    match content {
        Content::Text(text) | Content::Terminal(text) => text.len(),
        Content::Diff { old, new, .. } => old.as_ref().map_or(0, String::len) + new.len(),
    }
}
