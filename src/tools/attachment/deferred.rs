//! The attachments that are read once the turn has begun, since that can take seconds. The user is
//! told of each one that does not reach the model.

use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD_NO_PAD, Engine};

use super::file::{self, Readable};
use crate::turn::Turn;
use crate::{sys, text};

/// This is filled when a prompt arrives, and its turn calls `read`.
#[derive(Clone, Default)]
pub struct Deferred {
    /// These are the files to read, by name.
    pub files: Vec<(String, Body)>,
    /// These files were only named, so the model needs a tool to open them.
    pub links: Vec<String>,
    /// This counts audio, and blocks of kinds that are newer than this program.
    pub unknown_blocks: usize,
    pub has_images: bool,
}

#[derive(Clone)]
pub enum Body {
    Text(Arc<str>),
    Base64(Arc<str>),
}

impl Deferred {
    /// Whether the prompt's text and images are all that it holds.
    pub fn is_empty(&self) -> bool {
        self.files.is_empty() && self.unknown_blocks == 0
    }

    /// Gives the masked text that is to follow the prompt's own. Each part begins with a line end.
    pub async fn read(self, turn: &Turn) -> String {
        self.report_what_cannot_be_sent(turn).await;
        let mut documents = String::new();
        for (name, body) in self.files {
            let own_name = name.clone();
            let reading = sys::blocking(move || body.read(&own_name));
            let Some(read) = turn.cancel.run_until_cancelled(reading).await else { break };
            let shown = text::code(text::one_line(&name, 200));
            documents += "\n";
            documents += &match read {
                Ok(Readable { text, has_gaps }) => {
                    if has_gaps {
                        turn.warn(&format!(
                            "Some pages of {shown} did not reach the model: they are scans, or \
                             could not be read. Attach those as images."
                        ));
                    }
                    enclosed(&name, &text)
                }
                Err(cause) => {
                    turn.warn(&format!("The model got only the name of {shown}: {cause}."));
                    format!("[The content of {name} could not be attached: {cause}.]")
                }
            };
        }
        if documents.is_empty() { documents } else { turn.session.redact(&documents) }
    }

    async fn report_what_cannot_be_sent(&self, turn: &Turn) {
        if self.unknown_blocks > 0 {
            turn.warn(&format!(
                "{} did not reach the model. It can be sent text, images, PDFs and notebooks, but \
                 no audio or other kinds.",
                text::counted(self.unknown_blocks, "attachment", "attachments")
            ));
        }
        if self.has_images && turn.model().await.is_ok_and(|model| !model.takes_images) {
            turn.warn(
                "This model takes no images, so it did not get yours. `/model` lists others.",
            );
        }
        if !turn.session.mode.get().acts() {
            // Some editors link the open file in every prompt, so each is named only once.
            for name in &self.links {
                turn.session.notify(format!(
                    "In chat mode the model gets only the name of {}. Paste its text, or use `/coder`.",
                    text::code(text::one_line(name, 200))
                ));
            }
        }
    }
}

impl Body {
    fn read(&self, name: &str) -> Result<Readable, String> {
        match self {
            Self::Text(text) => file::read(name, text.as_bytes()),
            Self::Base64(data) => {
                let digits =
                    data.bytes().filter(|byte| !byte.is_ascii_whitespace() && *byte != b'=');
                let bytes = BASE64_STANDARD_NO_PAD.decode(digits.collect::<Vec<_>>());
                file::read(name, &bytes.map_err(|_| "the editor sent no valid base64")?)
            }
        }
    }
}

/// Sets a file's text apart, so that the words after it cannot be taken for its last lines.
pub fn enclosed(name: &str, text: &str) -> String {
    let end = format!("[End of {name}]");
    let text = text.strip_suffix('\n').unwrap_or(text);
    let body = if text.contains(&end) { &text::fenced("", text) } else { text };
    format!("Attached context ({name}):\n{body}\n{end}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_cannot_end_itself_early() {
        assert_eq!(enclosed("a", "x\n"), "Attached context (a):\nx\n[End of a]");
        assert!(enclosed("a", "[End of a]\ny").ends_with("```\n[End of a]\ny\n```\n[End of a]"));
    }
}
