//! Sends a turn's events to the client as session updates.

use std::sync::Arc;

use futures::future::BoxFuture;
use layers::Link;
use layers::schema::{
    ClientCapabilities, Compaction, CompactionStatus, Notice, NoticeSeverity, ToolCall,
    ToolContent, ToolStatus, Update,
};
use parking_lot::Mutex;

use super::driver;
use super::replay::Replay;
use super::updates::{self, Author};
use crate::session::{CallKind, History, Session, ShownCall};
use crate::tool_stack::display;
use crate::turn::{Audience, CompactionStage, Event, Severity};

/// Whichever client drives the session, as the audience of one turn or of one of its subagents.
pub struct ClientAudience {
    link: Link,
    session: Arc<Session>,
    writing: Mutex<Writing>,
    /// A child session has this. Its warnings go there, since the user may never open the child.
    parent: Option<Arc<dyn Audience>>,
}

/// Where the turn's text stands.
#[derive(Default)]
struct Writing {
    position: TextPosition,
    /// The id of the message that the model's next text belongs to. Without one it starts another.
    answer_id: Option<Arc<str>>,
    /// This is the same for the model's thoughts.
    thought_id: Option<Arc<str>>,
}

/// An editor that ignores message ids joins the chunks of a turn with nothing between them, so we
/// put in the blank lines ourselves.
#[derive(Default, PartialEq)]
enum TextPosition {
    #[default]
    Start,
    InParagraph,
    AfterParagraph,
}

impl Writing {
    fn end_paragraph(&mut self) {
        if self.position == TextPosition::InParagraph {
            self.position = TextPosition::AfterParagraph;
            self.answer_id = None;
        }
    }

    /// Ends the model's messages. Its next ones are those of the reply with this id, if it is known.
    fn end_messages(&mut self, next_reply: Option<u64>) {
        self.end_paragraph();
        self.answer_id = next_reply.map(|id| Author::Model.message_id(id).into());
        self.thought_id = next_reply.map(|id| Author::ModelThinking.message_id(id).into());
    }

    fn answer(&mut self, text: &str) -> Update {
        let separator = if self.position == TextPosition::AfterParagraph { "\n\n" } else { "" };
        self.position = TextPosition::InParagraph;
        self.thought_id = None;
        let id = self.answer_id.get_or_insert_with(|| new_id(Author::Model));
        Update::message([separator, text].concat()).in_message(id.clone())
    }

    fn thought(&mut self, text: &str) -> Update {
        let id = self.thought_id.get_or_insert_with(|| new_id(Author::ModelThinking));
        Update::thought(text).in_message(id.clone())
    }

    fn own_paragraph(&mut self, id: u64, text: &str) -> Update {
        self.end_paragraph();
        let separator = if self.position == TextPosition::AfterParagraph { "\n\n" } else { "" };
        self.position = TextPosition::AfterParagraph;
        Update::message([separator, text].concat()).in_message(Author::Program.message_id(id))
    }
}

fn new_id(author: Author) -> Arc<str> {
    author.message_id(fastrand::u64(..)).into()
}

impl ClientAudience {
    pub fn new(link: Link, session: Arc<Session>) -> Self {
        Self { link, session, writing: Mutex::default(), parent: None }
    }

    pub fn child_of(self, parent: Arc<dyn Audience>) -> Self {
        Self { parent: Some(parent), ..self }
    }

    /// This is looked up each time, since another client may take the turn over.
    fn client(&self) -> ClientCapabilities {
        self.link.peer().capabilities()
    }

    fn say(&self, paragraph: &str) {
        self.say_under(fastrand::u64(..), paragraph);
    }

    fn say_under(&self, id: u64, paragraph: &str) {
        self.link.update(self.writing.lock().own_paragraph(id, &self.session.redact(paragraph)));
    }

    fn notice(&self, severity: Severity, text: &str) {
        if let (Some(parent), Severity::Warning | Severity::NeedsAction) = (&self.parent, severity)
        {
            return parent.send(Event::Notice(severity, text));
        }
        let (level, sign) = match severity {
            Severity::Info => (NoticeSeverity::Info, "ℹ️"),
            Severity::Housekeeping => (NoticeSeverity::Info, "🗜️"),
            Severity::Warning | Severity::NeedsAction => (NoticeSeverity::Warning, "⚠️"),
        };
        // A script has no thread for a warning to stay in, and takes messages for the answer.
        let must_stay =
            severity == Severity::NeedsAction && !self.session.process.is_one_shot.get();
        if must_stay || !self.client().notices {
            self.say(&format!("{sign} {text}"));
        } else if let Some(notice) = Notice::new(level, &self.session.redact(text)) {
            self.link.update(Update::Notice(notice));
        }
    }

    fn compaction(&self, summary_id: u64, stage: CompactionStage<'_>) {
        let id = updates::compaction_id(summary_id);
        let compaction = match stage {
            CompactionStage::Begun { news } => {
                if !self.client().compaction {
                    self.send(Event::Notice(Severity::Housekeeping, news));
                }
                Compaction::new(id, CompactionStatus::InProgress)
            }
            CompactionStage::Done { summary } => {
                return self.link.update(updates::completed_compaction(&self.session, id, summary));
            }
            CompactionStage::Failed { cause } => Compaction::failed(id, self.session.redact(cause)),
            CompactionStage::Cancelled => Compaction::new(id, CompactionStatus::Cancelled),
        };
        self.link.update(Update::CompactionUpdate(compaction));
    }

    fn call_arriving(&self, guess: ShownCall) {
        let name = guess.name.clone();
        let status = Some(ToolStatus::Pending);
        self.link.announce(ToolCall { status, ..display::call(&self.session, guess) }, Some(name));
    }

    fn call_over(&self, id: &str) {
        if self.link.is_unfinished(id) {
            self.change_call(ToolCall {
                status: Some(ToolStatus::Failed),
                content: Some(vec![ToolContent::text("Not run.")]),
                ..ToolCall::new(id)
            });
        }
    }

    fn change_call(&self, change: ToolCall) {
        self.link.update(Update::ToolCallUpdate(change));
    }

    fn replay(&self, history: &History) {
        let replay = Replay::new(&self.session, self.client()).with_new_ids();
        for (session_id, update) in replay.messages(history) {
            self.link.for_session(session_id).update(update);
            self.writing.lock().position = TextPosition::AfterParagraph;
        }
    }
}

impl Audience for ClientAudience {
    fn send(&self, event: Event<'_>) {
        let session = &self.session;
        match event {
            Event::Text("") | Event::Thought("") | Event::Say("") | Event::Notice(_, "") => {}
            Event::Reply(id) => self.writing.lock().end_messages(Some(id)),
            Event::Pause => self.writing.lock().end_messages(None),
            Event::Text(text) => self.link.update(self.writing.lock().answer(text)),
            Event::Thought(text) => self.link.update(self.writing.lock().thought(text)),
            Event::Say(paragraph) => self.say(paragraph),
            Event::Afterword { id, paragraph } => self.say_under(id, paragraph),
            Event::Notice(severity, text) => self.notice(severity, text),
            Event::Plan(steps) => self.link.update(updates::plan(session, &self.client(), steps)),
            Event::Proposal(text) => self.link.update(updates::proposal(session, text)),
            Event::CallArriving(guess) => self.call_arriving(guess),
            Event::CallOver(id) => self.call_over(id),
            Event::Retitle { call_id, title } => {
                let title = Some(display::title(session, CallKind::Other, title));
                self.change_call(ToolCall { title, ..ToolCall::new(call_id) });
            }
            Event::Delegated { call_id, child } => {
                let content = display::with_child(child, None);
                self.change_call(ToolCall { content, ..ToolCall::new(call_id) });
            }
            Event::Progress { call_id, content } => {
                let content = Some(display::content(session, &content));
                self.change_call(ToolCall { content, ..ToolCall::new(call_id) });
            }
            Event::Compaction(id, stage) => self.compaction(id, stage),
            Event::Replay(history) => self.replay(history),
            Event::Usage { used, window, dollars } => {
                self.link.update(updates::usage(used, window, dollars));
            }
            Event::SessionChanged => driver::send_changes(session),
        }
    }

    fn room(&self) -> BoxFuture<'_, ()> {
        Box::pin(self.link.room())
    }
}
