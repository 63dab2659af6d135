//! A conversation as the updates that show it again.

use std::mem::discriminant;

use layers::schema::{ContentBlock, ToolCall, ToolStatus, Update};

use super::convert;
use crate::session::{CallKind, History, Replayed, Session, ShownCall};
use crate::turn::Content;

pub fn updates<'a>(session: &'a Session, history: &'a History) -> impl Iterator<Item = Update> {
    let mut previous = None;
    history.replay().flat_map(move |item| {
        // An editor joins chunks of one kind with nothing between them.
        let joined = previous.replace(discriminant(&item)) == Some(discriminant(&item));
        let apart = |text: &str| if joined { format!("\n\n{text}") } else { text.to_owned() };
        match item {
            Replayed::User { text, images } => {
                let words = (!text.is_empty()).then(|| Update::user(apart(text)));
                let images = images.iter().map(|image| {
                    let (data, mime_type) = (image.data.clone(), image.media_type.clone());
                    Update::UserMessageChunk { content: ContentBlock::Image { data, mime_type } }
                });
                words.into_iter().chain(images).collect()
            }
            Replayed::Thought(text) => vec![Update::thought(apart(text))],
            Replayed::Agent(text) => vec![Update::message(apart(text))],
            Replayed::Call { shown, output } => vec![Update::ToolCall(ToolCall {
                status: Some(if shown.failed { ToolStatus::Failed } else { ToolStatus::Completed }),
                content: match edit(&shown, output) {
                    Some(content) => Some(convert::content(session, &content)),
                    None => convert::result(shown.kind, shown.failed, &session.redact(output)),
                },
                ..convert::call(session, shown)
            })],
        }
    })
}

/// An edit as its own arguments tell it. What a whole-file write replaced is not stored, so its
/// result says whether the file was new.
fn edit(shown: &ShownCall, result: &str) -> Option<Vec<Content>> {
    let text = |key| shown.input[key].as_str().map(str::to_owned);
    let place =
        shown.locations.first().filter(|_| shown.kind == CallKind::Edit && !shown.failed)?;
    let diff = |old, new| Content::Diff { path: place.path.clone(), old, new };
    Some(match text("content") {
        Some(written) => vec![diff(None, written), Content::Text(result.to_owned())],
        None => vec![diff(Some(text("search")?), text("replace")?)],
    })
}
