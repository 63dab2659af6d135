//! A prompt's content blocks, as text and images.

use layers::schema::{ContentBlock, Resource};
use layers::{Error, error};
use serde::Deserialize;

use crate::llm::Image;
use crate::session::Session;
use crate::tools::image;

#[derive(Deserialize)]
pub struct Prompt {
    prompt: Vec<ContentBlock>,
}

/// What a prompt holds, in its order.
#[derive(Default)]
pub struct Contents {
    parts: Vec<(Source, String)>,
    pub images: Vec<Image>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Source {
    Typed,
    Attached,
}

impl Prompt {
    pub fn read(self, session: &Session) -> Result<Contents, Error> {
        let mut contents = Contents::default();
        for block in self.prompt {
            match block {
                ContentBlock::Text { text } => contents.add(Source::Typed, text.trim()),
                ContentBlock::Image { data, .. } => contents.add_image(&data)?,
                ContentBlock::ResourceLink { uri, name } => {
                    contents.add_reference(if uri.is_empty() { &name } else { &uri });
                }
                ContentBlock::Resource { resource } => contents.add_resource(resource)?,
                _ => {}
            }
        }
        for (_, part) in &mut contents.parts {
            *part = session.redact(part);
        }
        Ok(contents)
    }
}

impl Contents {
    /// All but the images.
    pub fn text(&self) -> String {
        self.join(|_| true)
    }

    pub fn text_from(&self, wanted: Source) -> String {
        self.join(|source| source == wanted)
    }

    fn join(&self, wanted: impl Fn(Source) -> bool) -> String {
        let parts = self.parts.iter().filter(|(source, _)| wanted(*source));
        let mut text = parts.map(|(_, part)| part.as_str()).collect::<Vec<_>>().join("\n");
        text.truncate(text.trim_end().len());
        text
    }

    fn add(&mut self, source: Source, part: &str) {
        if !part.is_empty() {
            self.parts.push((source, part.to_owned()));
        }
    }

    fn add_image(&mut self, data: &str) -> Result<(), Error> {
        self.images.push(image::check_base64(data).map_err(error::invalid_params)?);
        Ok(())
    }

    fn add_reference(&mut self, uri: &str) {
        self.add(Source::Attached, &format!("Referenced file: {}", readable(uri)));
    }

    fn add_resource(
        &mut self,
        Resource { uri, text, blob, mime_type }: Resource,
    ) -> Result<(), Error> {
        let is_image = mime_type.is_some_and(|kind| {
            matches!(kind.strip_prefix("image/"), Some("png" | "jpeg" | "jpg" | "gif" | "webp"))
        });
        match (text, blob) {
            (Some(text), _) if text.trim().is_empty() => {}
            (Some(text), _) => {
                let part = format!("Attached context ({}):\n{text}", readable(&uri));
                self.add(Source::Attached, &part);
            }
            (None, Some(data)) if is_image => self.add_image(&data)?,
            (None, _) => self.add_reference(&uri),
        }
        Ok(())
    }
}

/// A `file:` URI as its path; any other as it is.
fn readable(uri: &str) -> String {
    let Some(path) = uri.strip_prefix("file://") else { return uri.to_owned() };
    let path = path.strip_prefix("localhost").filter(|path| path.starts_with('/')).unwrap_or(path);
    percent_encoding::percent_decode_str(path).decode_utf8().unwrap_or(path.into()).into_owned()
}
