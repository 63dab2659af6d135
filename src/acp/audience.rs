//! A turn's events as session updates.

use std::sync::Arc;

use futures::future::BoxFuture;
use layers::Link;
use layers::schema::{Cost, PlanEntry, PlanStatus, Priority, ToolCall, Update};
use parking_lot::Mutex;

use super::driver;
use crate::session::Session;
use crate::tool_stack::display;
use crate::turn::{Audience, Event, Step, StepStatus};

pub struct Client {
    link: Link,
    session: Arc<Session>,
    position: Mutex<Position>,
}

/// Where the message stands, since an editor joins its chunks with nothing between them.
#[derive(PartialEq)]
enum Position {
    Start,
    InParagraph,
    AfterParagraph,
}

impl Client {
    pub fn new(link: Link, session: Arc<Session>) -> Self {
        Self { link, session, position: Mutex::new(Position::Start) }
    }

    fn pause(&self) {
        let mut position = self.position.lock();
        if *position == Position::InParagraph {
            *position = Position::AfterParagraph;
        }
    }

    fn write(&self, text: &str) {
        let gap = std::mem::replace(&mut *self.position.lock(), Position::InParagraph)
            == Position::AfterParagraph;
        self.link.update(Update::message(if gap {
            format!("\n\n{text}")
        } else {
            text.to_owned()
        }));
    }
}

impl Audience for Client {
    fn send(&self, event: Event<'_>) {
        match event {
            Event::Text("") | Event::Thought("") | Event::Say("") => {}
            Event::Text(text) => self.write(text),
            Event::Thought(text) => self.link.update(Update::thought(text)),
            Event::Say(paragraph) => {
                self.pause();
                self.write(&self.session.redact(paragraph));
                self.pause();
            }
            Event::Pause => self.pause(),
            Event::Plan(steps) => self.link.update(Update::Plan {
                entries: steps.iter().map(|step| entry(&self.session, step)).collect(),
            }),
            Event::Progress { call_id, content } => {
                let content = Some(display::content(&self.session, &content));
                self.link
                    .update(Update::ToolCallUpdate(ToolCall { content, ..ToolCall::new(call_id) }));
            }
            Event::Usage { used, window, dollars } => {
                let cost = dollars.map(|amount| Cost { amount, currency: "USD".to_owned() });
                self.link.update(Update::UsageUpdate { used, size: window, cost });
            }
            Event::SessionChanged => driver::changes(&self.session)
                .into_iter()
                .for_each(|update| self.link.update(update)),
        }
    }

    fn room(&self) -> BoxFuture<'_, ()> {
        Box::pin(self.link.room())
    }
}

fn entry(session: &Session, step: &Step) -> PlanEntry {
    let status = match step.status {
        StepStatus::Pending => PlanStatus::Pending,
        StepStatus::InProgress => PlanStatus::InProgress,
        StepStatus::Completed => PlanStatus::Completed,
    };
    PlanEntry { content: session.redact(&step.text), priority: Priority::Medium, status }
}
