//! Sends a turn's events to the client as session updates.

use std::sync::Arc;

use futures::future::BoxFuture;
use layers::Link;
use layers::schema::{Cost, PlanEntry, PlanStatus, Priority, ToolCall, Update};
use parking_lot::Mutex;

use super::driver;
use crate::session::Session;
use crate::tool_stack::display;
use crate::turn::{Audience, Event, PlanItem, PlanItemStatus, Severity};

/// Whichever client drives the session, as the audience of one turn.
pub struct ClientAudience {
    link: Link,
    session: Arc<Session>,
    position: Mutex<TextPosition>,
}

/// An editor joins the chunks of a turn with nothing between them, so we track where the text
/// stands and put in the blank lines ourselves.
#[derive(PartialEq)]
enum TextPosition {
    Start,
    InParagraph,
    AfterParagraph,
}

impl ClientAudience {
    pub fn new(link: Link, session: Arc<Session>) -> Self {
        Self { link, session, position: Mutex::new(TextPosition::Start) }
    }

    fn end_paragraph(&self) {
        let mut position = self.position.lock();
        if *position == TextPosition::InParagraph {
            *position = TextPosition::AfterParagraph;
        }
    }

    fn write(&self, text: &str) {
        let mut position = self.position.lock();
        let separator = if *position == TextPosition::AfterParagraph { "\n\n" } else { "" };
        *position = TextPosition::InParagraph;
        self.link.update(Update::message([separator, text].concat()));
    }

    fn plan_entry(&self, step: &PlanItem) -> PlanEntry {
        let status = match step.status {
            PlanItemStatus::Pending => PlanStatus::Pending,
            PlanItemStatus::InProgress => PlanStatus::InProgress,
            PlanItemStatus::Completed => PlanStatus::Completed,
        };
        PlanEntry { content: self.session.redact(&step.text), priority: Priority::Medium, status }
    }
}

impl Audience for ClientAudience {
    fn send(&self, event: Event<'_>) {
        match event {
            Event::Text("") | Event::Thought("") | Event::Say("") => {}
            Event::Text(text) => self.write(text),
            Event::Thought(text) => self.link.update(Update::thought(text)),
            Event::Say(paragraph) => {
                self.end_paragraph();
                self.write(&self.session.redact(paragraph));
                self.end_paragraph();
            }
            Event::Notice(severity, text) => {
                let sign = match severity {
                    Severity::Info => "ℹ️",
                    Severity::Warning => "⚠️",
                };
                self.send(Event::Say(&format!("{sign} {text}")));
            }
            Event::Pause => self.end_paragraph(),
            Event::Plan(steps) => {
                let entries = steps.iter().map(|step| self.plan_entry(step)).collect();
                self.link.update(Update::Plan { entries });
            }
            Event::Progress { call_id, content } => {
                let content = Some(display::content(&self.session, &content));
                let progress = ToolCall { content, ..ToolCall::new(call_id) };
                self.link.update(Update::ToolCallUpdate(progress));
            }
            Event::Usage { used, window, dollars } => {
                let cost = dollars.map(|amount| Cost { amount, currency: "USD".to_owned() });
                self.link.update(Update::UsageUpdate { used, size: window, cost });
            }
            Event::SessionChanged => driver::send_changes(&self.session),
        }
    }

    fn room(&self) -> BoxFuture<'_, ()> {
        Box::pin(self.link.room())
    }
}
