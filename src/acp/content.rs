//! Reads a prompt's content blocks as text and images.

use layers::schema::{ContentBlock, Resource};
use layers::{Error, error};

use crate::llm::Image;
use crate::tools::attachment::{self, Body, Deferred, enclosed};
use crate::tools::image;

/// What a prompt holds, in its order. Secrets are not yet masked in it.
#[derive(Default)]
pub struct PromptContents {
    parts: Vec<(Source, String)>,
    pub images: Vec<Image>,
    pub deferred: Deferred,
}

/// Where a part of a prompt's text comes from.
#[derive(Clone, Copy, PartialEq)]
pub enum Source {
    Typed,
    Attached,
}

impl PromptContents {
    /// Reads the blocks. What takes long to read, or cannot be read, is left in `deferred`.
    pub fn read(blocks: Vec<ContentBlock>) -> Result<Self, Error> {
        let mut contents = Self::default();
        for block in blocks {
            match block {
                ContentBlock::Text { text } => contents.add(Source::Typed, text.trim()),
                ContentBlock::Image { data, .. } => {
                    contents
                        .images
                        .push(image::check_base64(&data).map_err(error::invalid_params)?);
                }
                ContentBlock::ResourceLink { uri, name } => contents.add_link(uri, name)?,
                ContentBlock::Resource { resource } => contents.add_resource(resource)?,
                _ => contents.deferred.unknown_blocks += 1,
            }
        }
        contents.deferred.has_images = !contents.images.is_empty();
        if contents.deferred.unknown_blocks > 0 && !contents.parts.is_empty() {
            contents
                .add(Source::Attached, "[An attachment, perhaps audio, could not be passed on.]");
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

    fn add_reference(&mut self, name: &str) {
        self.add(Source::Attached, &format!("Referenced file: {name}"));
    }

    fn add_link(&mut self, uri: String, name: String) -> Result<(), Error> {
        if let Some((_, data)) =
            uri.strip_prefix("data:").and_then(|url| url.split_once(";base64,"))
        {
            let blob = Some(data.to_owned());
            return self.add_resource(Resource { uri: name, blob, ..Resource::default() });
        }
        let name = if uri.is_empty() { name } else { path_or_uri(&uri) };
        self.add_reference(&name);
        self.deferred.links.push(name);
        Ok(())
    }

    fn add_resource(
        &mut self,
        Resource { uri, text, blob, mime_type }: Resource,
    ) -> Result<(), Error> {
        let name = path_or_uri(&uri);
        let is_called_image = mime_type.is_some_and(|kind| {
            matches!(kind.strip_prefix("image/"), Some("png" | "jpeg" | "jpg" | "gif" | "webp"))
        });
        let is_blank = text.as_ref().is_some_and(|text| text.trim().is_empty());
        match (text.filter(|_| !is_blank), blob.filter(|data| !data.is_empty())) {
            (Some(text), _) if attachment::needs_reading(&name, &text) => {
                self.defer(name, Body::Text(text.into()));
            }
            (Some(text), _) => self.add(Source::Attached, &enclosed(&name, &text)),
            (None, Some(data)) => match image::check_base64(&data) {
                Ok(image) => self.images.push(image),
                Err(fault) if is_called_image => return Err(error::invalid_params(fault)),
                Err(_) => self.defer(name, Body::Base64(data.into())),
            },
            (None, None) if is_blank => self.add_reference(&format!("{name} (it is empty)")),
            (None, None) => self.add_link(uri, name)?,
        }
        Ok(())
    }

    /// The file's name keeps its place among the words, and its text will follow them.
    fn defer(&mut self, name: String, body: Body) {
        self.add_reference(&name);
        self.deferred.files.push((name, body));
    }
}

/// Gives a `file:` URI as its path, and any other as it is.
pub fn path_or_uri(uri: &str) -> String {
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
            { "type": "resource_link", "name": "b.rs" },
            { "type": "text", "text": "now" },
        ]);
        let contents = PromptContents::read(serde_json::from_value(blocks).unwrap()).unwrap();
        let attached =
            "Attached context (/a.rs):\nfn a() {}\n[End of /a.rs]\nReferenced file: b.rs";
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
