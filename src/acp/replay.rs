//! A conversation as the updates that show it again.

use std::mem::discriminant;

use layers::schema::{ContentBlock, ToolCall, ToolStatus, Update};

use crate::llm::Image;
use crate::session::{CallKind, Content, History, Replayed, Session, ShownCall};
use crate::tool_stack::display;

pub fn updates<'a>(session: &'a Session, history: &'a History) -> impl Iterator<Item = Update> {
    let mut previous_kind = None;
    history.replay().flat_map(move |item| {
        // An editor joins chunks of one kind with nothing between them.
        let kind = Some(discriminant(&item));
        let separator = if kind == previous_kind { "\n\n" } else { "" };
        previous_kind = kind;
        match item {
            Replayed::User { text, images } => {
                let words = (!text.is_empty()).then(|| Update::user(format!("{separator}{text}")));
                words.into_iter().chain(images.iter().map(user_image)).collect()
            }
            Replayed::Thought(text) => vec![Update::thought(format!("{separator}{text}"))],
            Replayed::Agent(text) => vec![Update::message(format!("{separator}{text}"))],
            Replayed::Call { shown, output } => vec![finished_call(session, shown, output)],
        }
    })
}

fn user_image(image: &Image) -> Update {
    let data = image.data.clone();
    let mime_type = image.media_type.clone();
    Update::UserMessageChunk { content: ContentBlock::Image { data, mime_type } }
}

fn finished_call(session: &Session, mut shown: ShownCall, result: &str) -> Update {
    let stored = shown.content.take().or_else(|| edit_from_arguments(&shown, result));
    let content = match stored {
        Some(content) => Some(display::content(session, &content)),
        None => display::result(shown.kind, shown.failed, &session.redact(result)),
    };
    let status = if shown.failed { ToolStatus::Failed } else { ToolStatus::Completed };
    Update::ToolCall(ToolCall { status: Some(status), content, ..display::call(session, shown) })
}

/// The first release did not store what an edit showed, so its edits are shown as their arguments
/// tell them. Those do not hold what a write replaced, so its result says whether the file was new.
fn edit_from_arguments(shown: &ShownCall, result: &str) -> Option<Vec<Content>> {
    if shown.kind != CallKind::Edit || shown.failed {
        return None;
    }
    let path = &shown.locations.first()?.path;
    let argument = |name| shown.input[name].as_str().map(str::to_owned);
    let diff = |old, new| Content::Diff { path: path.clone(), old, new };
    Some(match argument("content") {
        Some(written) => vec![diff(None, written), Content::Text(result.to_owned())],
        None => vec![diff(Some(argument("search")?), argument("replace")?)],
    })
}
