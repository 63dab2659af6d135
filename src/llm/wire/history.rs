//! Views of a request's messages that several wire formats need.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use super::layout::{self, Part};
use crate::llm::message::{Message, Reasoning, Role, ToolCall};
use crate::llm::model::Model;

/// What the assistant is made to say where a server wants it to speak between a result and the user.
const BRIDGE: &str = "[The tool results were received.]";
/// What introduces the images of results that cannot hold them.
pub const MOVED_IMAGES: &str = "The images of those results:";

/// The parts of an assistant's message, in the order in which the model made them.
pub fn parts<'a>(model: &Model, message: &'a Message) -> Vec<Part<'a>> {
    let signed = own_reasoning(model, message).and_then(|reasoning| reasoning.signed.as_array());
    layout::arrange(message, signed.map_or(&[], Vec::as_slice))
}

/// The same parts, for formats that refuse reasoning with nothing after it.
pub fn parts_without_trailing_reasoning<'a>(model: &Model, message: &'a Message) -> Vec<Part<'a>> {
    let mut parts = parts(model, message);
    while let Some(Part::Signed(_)) = parts.last() {
        parts.pop();
    }
    parts
}

/// The message's reasoning, if this model made it and its provider still takes it.
pub fn own_reasoning<'a>(model: &Model, message: &'a Message) -> Option<&'a Reasoning> {
    let reasoning = message.reasoning.as_ref().filter(|reasoning| reasoning.model == model.id)?;
    let stale = model.models.stale_reasoning.lock();
    (stale.is_empty() || !stale.contains(&digest(reasoning))).then_some(reasoning)
}

/// Leaves the signed reasoning of these messages out of later requests.
pub fn retire_reasoning(model: &Model, messages: &[Arc<Message>]) {
    let sent = messages.iter().filter_map(|message| own_reasoning(model, message));
    let digests: Vec<_> =
        sent.filter(|reasoning| !reasoning.signed.is_null()).map(digest).collect();
    model.models.stale_reasoning.lock().extend(digests);
}

fn digest(reasoning: &Reasoning) -> u64 {
    let mut hasher = DefaultHasher::new();
    reasoning.signed.hash(&mut hasher);
    hasher.finish()
}

/// The messages from one side of a conversation, up to the other side's next.
pub enum SideMessages<'a> {
    Assistant(&'a [Arc<Message>]),
    User { results: &'a [Arc<Message>], prompts: &'a [Arc<Message>] },
}

/// Groups the messages by side, for formats whose two roles must alternate.
pub fn runs(messages: &[Arc<Message>]) -> impl Iterator<Item = SideMessages<'_>> {
    let is_assistant = |message: &Message| message.role == Role::Assistant;
    messages.chunk_by(move |one, next| is_assistant(one) == is_assistant(next)).map(move |run| {
        if is_assistant(&run[0]) {
            return SideMessages::Assistant(run);
        }
        // A valid history has the results straight after their calls.
        let (results, prompts) = run.split_at(run.partition_point(|m| m.role == Role::Tool));
        SideMessages::User { results, prompts }
    })
}

/// The messages in an order that the strictest chat template takes: the assistant never speaks twice
/// running, and always speaks between a result and the user. The caller joins the user's own runs.
/// With `moves_images`, the images of results follow as a message of the user's.
pub fn alternating(messages: &[Arc<Message>], moves_images: bool) -> Vec<Arc<Message>> {
    let mut ordered = Vec::with_capacity(messages.len());
    for run in runs(messages) {
        match run {
            SideMessages::Assistant([only]) => ordered.push(only.clone()),
            SideMessages::Assistant(replies) => ordered.extend(join_replies(replies)),
            SideMessages::User { results, prompts } => {
                ordered.extend_from_slice(results);
                let images = results.iter().flat_map(|result| &result.images);
                let images: Vec<_> = images.filter(|_| moves_images).cloned().collect();
                let user_follows = !images.is_empty() || !prompts.is_empty();
                if !results.is_empty() && user_follows {
                    ordered.push(Arc::new(Message::assistant(BRIDGE)));
                }
                if !images.is_empty() {
                    ordered.push(Arc::new(Message { images, ..Message::user(MOVED_IMAGES) }));
                }
                ordered.extend_from_slice(prompts);
            }
        }
    }
    ordered
}

/// Only the last of a run of replies can have calls, since results would have ended the run.
fn join_replies(replies: &[Arc<Message>]) -> Option<Arc<Message>> {
    let texts: Vec<_> = replies.iter().filter_map(|reply| nonblank(&reply.text)).collect();
    Some(Arc::new(Message { text: texts.join("\n\n"), ..Message::clone(replies.last()?) }))
}

/// Finds the tool that each result answers, for formats that want its name.
#[derive(Default)]
pub struct Callers<'a>(&'a [ToolCall]);

impl<'a> Callers<'a> {
    /// Must be shown every message, in order. The name is empty for a message that is no result.
    pub fn tool_of(&mut self, message: &'a Message) -> &'a str {
        if message.role == Role::Assistant {
            self.0 = &message.calls;
        }
        self.0.iter().find(|call| call.id == message.call_id).map_or("", |call| &call.name)
    }
}

pub fn nonblank(text: &str) -> Option<&str> {
    Some(text).filter(|text| !text.trim_start().is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_assistant_speaks_once_between_a_result_and_the_user() {
        let result = Message { role: Role::Tool, ..Message::user("result") };
        let messages =
            [Message::assistant("one"), Message::assistant("two"), result, Message::user("stop")];
        let ordered = alternating(&messages.map(Arc::new), true);
        let texts: Vec<_> = ordered.iter().map(|message| message.text.as_str()).collect();
        assert_eq!(texts, ["one\n\ntwo", "result", BRIDGE, "stop"]);
    }
}
