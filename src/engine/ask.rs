//! Gets the model's next reply. It makes room for the request, and mends one that is refused.

use std::sync::Arc;

use super::agent_limits;
use super::compaction::{self, Trigger};
use super::offered::offer_tools;
use crate::config::settings;
use crate::llm::{self, Model, Reply, Request};
use crate::session::{History, Mode, Suspect, WindowUse};
use crate::tools::Tool;
use crate::turn::{Event, Relay, Turn, Voice};
use crate::{briefing, mcp};

const SUBAGENT_PROMPT: &str = "\n\nAnother agent gave you this task and sees only your last reply: \
    put every finding in it, with paths.";
const ONLY_READING: &str = " You can only read: you cannot change files, or run commands or tests.";

/// Whose run it is.
#[derive(Clone, Copy, PartialEq)]
pub enum Speaker {
    /// The model speaks to the user, in the session's own conversation.
    Main,
    /// The model reports to another agent, and keeps to the tools that it was given.
    Subagent,
}

/// All that a run's requests are made of, besides the conversation.
pub struct Asker {
    pub turn: Turn,
    pub mode: Mode,
    pub model: Model,
    /// The tools of MCP servers are added to these for each request.
    pub tools: Vec<Tool>,
    pub speaker: Speaker,
    pub voice: Voice,
}

impl Asker {
    /// Returns the reply, and the request that it answers.
    pub async fn ask(&mut self, relay: &Relay<'_>) -> Result<(Reply, Request), llm::Error> {
        let tools = self.current_tools().await;
        let turn = self.turn.clone();
        offer_tools(&turn.conversation, tools.clone());
        turn.show_notices();

        let mut request = self.request(&tools, None);
        if compaction::clear_old_results(&turn, &request) {
            request = self.request(&tools, None);
        }
        if compaction::make_room(&turn, &self.model, &request, Trigger::Estimate).await? {
            request = self.request(&tools, None);
        }
        let (mut reply, request) = self.send(relay, &tools, request).await?;

        compaction::learn_from_usage(&turn, &request, reply.usage);
        if !self.mode.acts() {
            reply.message.calls.clear();
        }
        if self.speaker == Speaker::Main {
            let used = reply.usage.total();
            let window = self.model.window;
            turn.conversation.note_usage(WindowUse { used, window });
            let dollars = turn.session.spend().dollars();
            turn.audience.send(Event::Usage { used, window, dollars });
        }
        Ok((reply, request))
    }

    async fn current_tools(&self) -> Arc<[Tool]> {
        let mut tools = self.tools.clone();
        if self.mode.offers_tools() && self.speaker == Speaker::Main {
            mcp::join(&self.turn.session, &mut tools).await;
        }
        agent_limits::keep_allowed(&self.turn, &mut tools).await;
        tools.into()
    }

    /// Sends the request, and then smaller ones for as long as that may help.
    async fn send(
        &mut self,
        relay: &Relay<'_>,
        tools: &[Tool],
        mut request: Request,
    ) -> Result<(Reply, Request), llm::Error> {
        let turn = self.turn.clone();
        let mut compactions_left = turn.session.config().get(&settings::RECOVERY_ATTEMPTS);
        let mut tried = Vec::new();
        let mut left_out = None;
        let reply = loop {
            match relay.call(&self.model, &request).await {
                Err(error @ llm::Error::Overflow(_)) => {
                    // The refusal may have named the server's true window.
                    self.model.window = self.model.window.min(turn.model().await?.window);
                    if compactions_left == 0 {
                        return Err(error);
                    }
                    compactions_left -= 1;
                    let overflow = Trigger::Overflow;
                    if !compaction::make_room(&turn, &self.model, &request, overflow).await? {
                        return Err(error);
                    }
                }
                Err(llm::Error::Rejected { cause, fix, images_overflow }) => {
                    let history = turn.conversation.history();
                    left_out = Suspect::in_order(images_overflow).into_iter().find(|suspect| {
                        !tried.contains(suspect) && History::clone(&history).withhold(*suspect)
                    });
                    let Some(suspect) = left_out else {
                        return Err(llm::Error::Rejected { cause, fix, images_overflow });
                    };
                    tried.push(suspect);
                    turn.warn(&format!("{cause}. Trying again without {}.", suspect.name()));
                }
                other => break other?,
            }
            request = self.request(tools, left_out);
        };
        // The history changes only now, so that a rejection for any other reason costs nothing.
        if let Some(suspect) = left_out {
            turn.conversation.withhold(suspect);
        }
        Ok((reply, request))
    }

    fn request(&self, tools: &[Tool], left_out: Option<Suspect>) -> Request {
        let mut history = self.turn.conversation.history();
        if let Some(suspect) = left_out {
            Arc::make_mut(&mut history).withhold(suspect);
        }
        let mut system = briefing::system_prompt(self.mode, &self.turn.session, &history, tools);
        if self.speaker == Speaker::Subagent {
            system += SUBAGENT_PROMPT;
            if tools.iter().all(agent_limits::only_reads) {
                system += ONLY_READING;
            }
        }
        let native_calls = self.mode.offers_tools();
        let listed = tools.iter().filter(|tool| native_calls && tool.listed);
        Request {
            system: system.into(),
            messages: history.for_model(&self.model, native_calls),
            tools: listed.map(|tool| tool.spec.clone()).collect(),
        }
    }
}
