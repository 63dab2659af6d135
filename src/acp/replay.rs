//! A conversation as the updates that show it again.

use layers::SessionId;
use layers::schema::{
    ClientCapabilities, ContentBlock, SessionMessage, SubagentUpdate, ToolCall, ToolStatus, Update,
};

use super::updates::{self, Author};
use crate::llm::Image;
use crate::session::{
    CallKind, ChildEnd, Content, History, PromptPart, Replayed, ReplayedEntry, Session, ShownCall,
    ShownChild,
};
use crate::tool_stack::display;
use crate::turn::PlanItem;

/// An update, with the session that it is for: the replayed one, or a child of it.
pub type Addressed = (SessionId, Update);

/// Shows a session's conversation to one client, under the ids that it had when it was live.
pub struct Replay<'a> {
    session: &'a Session,
    session_id: SessionId,
    client: ClientCapabilities,
    /// This is added to every id.
    id_suffix: String,
    /// This wrote the last chunk, unless something else has come since.
    last_author: Option<Author>,
    /// These show the entry that is being replayed.
    updates: Vec<Addressed>,
}

impl<'a> Replay<'a> {
    pub fn new(session: &'a Session, client: ClientCapabilities) -> Self {
        Self {
            session,
            session_id: session.id.as_str().into(),
            client,
            id_suffix: String::new(),
            last_author: None,
            updates: Vec::new(),
        }
    }

    /// A thread that may show these messages already would change those, and not add them again.
    pub fn with_new_ids(self) -> Self {
        Self { id_suffix: format!("-{:08x}", fastrand::u32(..)), ..self }
    }

    /// The messages and calls of a history, or of one of its chapters.
    pub fn messages(mut self, history: &'a History) -> impl Iterator<Item = Addressed> {
        history.replay_by_entry().flat_map(move |entry| {
            self.add_entry(entry);
            std::mem::take(&mut self.updates)
        })
    }

    /// The messages of the history in memory, and then the plan and the usage as they stand.
    pub fn messages_and_panels(self, history: &'a History) -> impl Iterator<Item = Addressed> {
        let steps = history.plan().map(|plan| PlanItem::read_all(&plan));
        let plan = steps.map(|steps| updates::plan(self.session, &self.client, &steps));
        let dollars = self.session.spend().dollars();
        let usage =
            history.last_usage().map(|last| updates::usage(last.used, last.window, dollars));
        let session_id = self.session_id.clone();
        let panels = plan.into_iter().chain(usage).map(move |panel| (session_id.clone(), panel));
        self.messages(history).chain(panels)
    }

    fn add(&mut self, update: Update) {
        if update.is_for(&self.client) {
            self.updates.push((self.session_id.clone(), update));
        }
    }

    fn add_entry(&mut self, ReplayedEntry { id, items, appearance, summary }: ReplayedEntry<'_>) {
        // The original's replies can have text between their calls, and each piece is a message.
        let mut entry_id = id;
        for item in items {
            match item {
                Replayed::User { text, images } => {
                    self.add_prompt(id, text, &appearance.parts, images)
                }
                Replayed::Thought(text) => self.add_text(Author::ModelThinking, entry_id, text),
                Replayed::Agent(text) => {
                    self.add_text(Author::Model, entry_id, text);
                    if appearance.is_proposal {
                        self.add(updates::proposal(self.session, text));
                    }
                }
                Replayed::Call { shown, output } => {
                    self.add_call(shown, output);
                    entry_id = entry_id.wrapping_add(1);
                }
            }
        }
        for (id, paragraph) in appearance.afterwords_with_ids(id) {
            self.add_text(Author::Program, id, paragraph);
        }
        if let Some(summary) = summary {
            let id = updates::compaction_id(id) + &self.id_suffix;
            self.add(updates::completed_compaction(self.session, id, summary));
        }
    }

    /// Starts a message, and gives its id. An editor that ignores ids joins chunks of one kind with
    /// nothing between them, so this also gives what must go ahead of the text.
    fn begin_message(&mut self, author: Author, entry: u64) -> (String, &'static str) {
        let kind = if author == Author::Program { Author::Model } else { author };
        let separator = if self.last_author == Some(kind) { "\n\n" } else { "" };
        self.last_author = Some(kind);
        (author.message_id(entry) + &self.id_suffix, separator)
    }

    fn add_text(&mut self, author: Author, entry: u64, text: &str) {
        let (id, separator) = self.begin_message(author, entry);
        let text = [separator, text].concat();
        let chunk = match author {
            Author::User => Update::user(text),
            Author::ModelThinking => Update::thought(text),
            Author::Model | Author::Program => Update::message(text),
        };
        self.add(chunk.in_message(id));
    }

    fn add_prompt(&mut self, entry: u64, text: &str, parts: &[PromptPart], images: &[Image]) {
        let (id, separator) = self.begin_message(Author::User, entry);
        let mut blocks: Vec<_> = parts.iter().map(part_block).collect();
        if blocks.is_empty() && !text.is_empty() {
            blocks.push(ContentBlock::text(text));
        }
        if let Some(ContentBlock::Text { text }) = blocks.first_mut() {
            text.insert_str(0, separator);
        }
        for content in blocks.into_iter().chain(images.iter().map(image_block)) {
            self.add(Update::UserMessageChunk { content }.in_message(id.as_str()));
        }
    }

    fn add_call(&mut self, mut shown: ShownCall, result: &str) {
        self.last_author = None;
        let child = shown.child.take().filter(|_| self.client.subagents);
        let child_id = child.map(|child| self.add_child(*child, result));
        let call = self.finished_call(shown, result, child_id.as_deref());
        self.add(call);
    }

    /// Shows the outline of a child session, and gives its id. `result` is that of its call.
    fn add_child(&mut self, child: ShownChild, result: &str) -> SessionId {
        let ShownChild { id, title, task, calls, report_id, end } = child;
        let id = SessionId::from(id + &self.id_suffix);
        let state = updates::end_of_child(&end).into();
        self.add(Update::SubagentUpdate(SubagentUpdate::new(id.clone(), state).titled(title)));
        let mut own =
            vec![Update::SessionMessage(SessionMessage::task(&self.session_id, &id, task))];
        own.extend(calls.into_iter().map(|call| self.finished_call(call, "", None)));
        if matches!(end, ChildEnd::Answered) && !result.is_empty() {
            let message_id = Author::Model.message_id(report_id) + &self.id_suffix;
            own.push(Update::message(result).in_message(message_id));
        }
        self.updates.extend(own.into_iter().map(|update| (id.clone(), update)));
        id
    }

    fn finished_call(&self, mut shown: ShownCall, result: &str, child: Option<&str>) -> Update {
        let session = self.session;
        let stored = shown.content.take().or_else(|| edit_from_arguments(&shown, result));
        let mut content = match stored {
            Some(content) => Some(display::content(session, &content)),
            None => display::result(shown.kind, shown.failed, &session.redact(result)),
        };
        if let Some(child) = child {
            content = display::with_child(child, content);
        }
        let status = Some(if shown.failed { ToolStatus::Failed } else { ToolStatus::Completed });
        let name = Some(shown.name.clone()).filter(|name| !name.is_empty());
        shown.id += &self.id_suffix;
        Update::call(ToolCall { status, content, ..display::call(session, shown) }, name)
    }
}

fn part_block(part: &PromptPart) -> ContentBlock {
    match part.clone() {
        PromptPart::Typed(text) => ContentBlock::Text { text },
        PromptPart::Mention { uri, name } => ContentBlock::ResourceLink { uri, name },
    }
}

fn image_block(image: &Image) -> ContentBlock {
    ContentBlock::Image { data: image.data.clone(), mime_type: image.media_type.clone() }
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
