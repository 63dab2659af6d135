//! The tools that a conversation's model may call.

use std::sync::Arc;

use crate::session::Conversation;
use crate::sys::{Part, Slot};
use crate::tools::Tool;

/// The loop sets these before each request, and the tool stack looks the reply's calls up in them.
#[derive(Default)]
struct OfferedTools(Slot<Arc<[Tool]>>);

impl Part for OfferedTools {
    type Scope = Conversation;
}

pub fn offer_tools(conversation: &Conversation, tools: Arc<[Tool]>) {
    conversation.parts.get::<OfferedTools>().0.set(tools);
}

pub fn offered_tools(conversation: &Conversation) -> Arc<[Tool]> {
    conversation.parts.get::<OfferedTools>().0.get()
}
