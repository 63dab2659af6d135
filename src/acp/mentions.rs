//! Keeps a prompt as the user put it together, so that a reload shows its mentions as mentions.

use layers::schema::{ContentBlock, Resource};
use percent_encoding::percent_decode_str;

use crate::session::{PromptPart, Session};

/// Gives nothing for a prompt without mentions, whose text says all.
pub fn parts(session: &Session, blocks: &[ContentBlock]) -> Vec<PromptPart> {
    if blocks.iter().all(|block| mention(block).is_none()) {
        return Vec::new();
    }
    let part = |block: &ContentBlock| match block {
        ContentBlock::Text { text } if text.is_empty() => None,
        ContentBlock::Text { text } => Some(PromptPart::Typed(session.redact(text))),
        other => {
            let (uri, name) = mention(other)?;
            let name = if name.is_empty() { name_in(uri) } else { name.to_owned() };
            Some(PromptPart::Mention { uri: session.redact(uri), name: session.redact(&name) })
        }
    };
    blocks.iter().filter_map(part).collect()
}

/// The address and the name of what a block mentions. An image is kept as an image instead.
fn mention(block: &ContentBlock) -> Option<(&str, &str)> {
    match block {
        ContentBlock::ResourceLink { uri, name } => Some((uri, name)),
        ContentBlock::Resource { resource: Resource { uri, blob, mime_type, .. } } => {
            let is_image =
                blob.is_some() && mime_type.as_ref().is_some_and(|kind| kind.starts_with("image/"));
            (!is_image).then_some((uri, ""))
        }
        _ => None,
    }
}

/// The last segment of an address's path.
fn name_in(uri: &str) -> String {
    let path = uri.split(['?', '#']).next().unwrap_or(uri);
    let last = path.rsplit('/').find(|segment| !segment.is_empty()).unwrap_or("attachment");
    percent_decode_str(last).decode_utf8_lossy().into_owned()
}
