//! Pieces of a request that several wire formats write in the same way.

use serde::{Serialize, Serializer};

use crate::llm::message::Image;

/// Content that is a plain string unless it needs blocks of several kinds.
#[derive(Serialize)]
#[serde(untagged)]
pub enum Content<'a, Block> {
    Text(&'a str),
    Blocks(Vec<Block>),
}

/// Asks Claude to cache the request up to here.
#[derive(Serialize)]
#[serde(tag = "type", rename = "ephemeral")]
pub struct CacheMarker {}

/// Serialises an image as a `data:` URL, without a copy of its bytes.
pub struct DataUrl<'a>(pub &'a Image);

impl Serialize for DataUrl<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.collect_str(&format_args!("data:{};base64,{}", self.0.media_type, self.0.data))
    }
}
