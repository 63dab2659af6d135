//! Reads a prompt's content blocks as text and images.

use layers::schema::{ContentBlock, Resource};
use layers::{Error, error};

use crate::llm::Image;
use crate::tools::image;

/// What a prompt holds, in its order. Secrets are not yet masked in it.
#[derive(Default)]
pub struct PromptContents {
    parts: Vec<(Source, String)>,
    pub images: Vec<Image>,
}

/// Where a part of a prompt's text comes from.
#[derive(Clone, Copy, PartialEq)]
pub enum Source {
    Typed,
    Attached,
}

impl PromptContents {
    /// Reads the blocks. One of a kind that we do not advertise is passed over.
    pub fn read(blocks: Vec<ContentBlock>) -> Result<Self, Error> {
        let mut contents = Self::default();
        for block in blocks {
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
        Ok(contents)
    }

    /// Gives all but the images.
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
        self.add(Source::Attached, &format!("Referenced file: {}", path_or_uri(uri)));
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
                let part = format!("Attached context ({}):\n{text}", path_or_uri(&uri));
                self.add(Source::Attached, &part);
            }
            (None, Some(data)) if is_image => self.add_image(&data)?,
            (None, _) => self.add_reference(&uri),
        }
        Ok(())
    }
}

/// Gives a `file:` URI as its path, and any other as it is.
fn path_or_uri(uri: &str) -> String {
    let Some(path) = uri.strip_prefix("file://") else { return uri.to_owned() };
    let path = path.strip_prefix("localhost").filter(|path| path.starts_with('/')).unwrap_or(path);
    percent_encoding::percent_decode_str(path).decode_utf8().unwrap_or(path.into()).into_owned()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn typed_and_attached_text_keep_their_order_and_can_be_told_apart() {
        let blocks = json!([
            { "type": "text", "text": " /review " },
            { "type": "resource", "resource": { "uri": "file:///a.rs", "text": "fn a() {}" } },
            { "type": "audio", "data": "" },
            { "type": "resource_link", "name": "b.rs" },
            { "type": "text", "text": "now" },
        ]);
        let contents = PromptContents::read(serde_json::from_value(blocks).unwrap()).unwrap();
        let attached = "Attached context (/a.rs):\nfn a() {}\nReferenced file: b.rs";
        assert_eq!(contents.text(), format!("/review\n{attached}\nnow"));
        assert_eq!(contents.text_from(Source::Typed), "/review\nnow");
        assert_eq!(contents.text_from(Source::Attached), attached);
    }

    #[test]
    fn only_a_file_uri_becomes_a_path() {
        for (uri, expected) in [
            ("file:///my%20code/a.rs", "/my code/a.rs"),
            ("file://localhost/a.rs", "/a.rs"),
            ("file:///%FF", "/%FF"),
            ("zed://thread/a%20b", "zed://thread/a%20b"),
        ] {
            assert_eq!(path_or_uri(uri), expected);
        }
    }
}
