//! A prompt's content blocks, as one message.

use layers::schema::{ContentBlock, Resource};
use layers::{Error, error};
use serde::Deserialize;

use crate::llm::Message;
use crate::session::Session;
use crate::tools::image;

#[derive(Deserialize)]
pub struct Prompt {
    prompt: Vec<ContentBlock>,
}

impl Prompt {
    pub fn into_message(self, session: &Session) -> Result<Message, Error> {
        let (mut parts, mut images) = (Vec::new(), Vec::new());
        for block in self.prompt {
            match block {
                ContentBlock::Text { text } => parts.push(text.trim().to_owned()),
                ContentBlock::ResourceLink { uri, name } => {
                    parts.push(format!(
                        "Referenced file: {}",
                        if uri.is_empty() { name } else { readable(&uri) }
                    ));
                }
                ContentBlock::Resource { resource: Resource { uri, text: Some(text), .. } } => {
                    if !text.trim().is_empty() {
                        parts.push(format!("Attached context ({}):\n{text}", readable(&uri)));
                    }
                }
                ContentBlock::Resource {
                    resource: Resource { blob: Some(data), mime_type: Some(kind), .. },
                } if kind.starts_with("image/") => images.push(data),
                ContentBlock::Resource { resource } => {
                    parts.push(format!("Referenced file: {}", readable(&resource.uri)))
                }
                ContentBlock::Image { data, .. } => images.push(data),
                ContentBlock::Unknown => {}
            }
        }
        parts.retain(|part| !part.is_empty());
        let images = images
            .iter()
            .map(|data| image::check_base64(data))
            .collect::<Result<_, _>>()
            .map_err(error::invalid_params)?;
        Ok(Message { images, ..Message::user(session.config().redact(parts.join("\n").trim())) })
    }
}

/// A `file:` URI as its path; any other as it is.
fn readable(uri: &str) -> String {
    let Some(path) = uri.strip_prefix("file://") else { return uri.to_owned() };
    let path = path.strip_prefix("localhost").filter(|path| path.starts_with('/')).unwrap_or(path);
    percent_encoding::percent_decode_str(path).decode_utf8().unwrap_or(path.into()).into_owned()
}
