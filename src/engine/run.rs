//! The loop of every mode: ask the model, act on its reply, and ask again.

use std::sync::Arc;

use super::consult::{Relay, Voice};
use super::repetition::Repetition;
use super::{blocks, calls, compaction, quality};
use crate::config::settings;
use crate::llm::{self, Message, Model, Reply, Request, Role, Stop};
use crate::mcp;
use crate::session::{Actions, History, Mode, Steering, Suspect, store};
use crate::tools::Tool;
use crate::turn::{Event, Turn};

pub(super) const MOST_STEPS: usize = 200;
const OUTPUT_LIMIT: &str =
    "⚠️ The reply reached the output limit. Ask me to go on, or raise it with `/max-tokens`.";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Ending {
    Answered,
    OutputLimit,
    /// Out of steps, or going in circles.
    StepLimit,
    Refusal,
    Cancelled,
}

pub(super) struct Run {
    pub turn: Turn,
    pub mode: Mode,
    pub model: Model,
    pub system: Arc<str>,
    /// Context for this turn alone.
    pub relevant: String,
    pub tools: Vec<Tool>,
    pub steps: usize,
    /// A subagent's run: it speaks in thoughts, and keeps to the tools it was given.
    pub delegated: bool,
}

/// What acting on one reply came to.
#[derive(Default)]
pub(super) struct Acted {
    /// The actions and their results, to tell a step from the one before it.
    pub record: String,
    pub ends_turn: bool,
    /// Whether time was let pass on purpose. A monitor repeats itself, and is not stuck.
    pub waited: bool,
}

impl Run {
    pub async fn finish(&mut self) -> Result<Ending, llm::Error> {
        let ending = self.steps().await;
        if matches!(ending, Ok(Ending::Cancelled)) && self.mode.acts() {
            let note = "[The user stopped this turn. A command or edit may be partly done.]";
            self.turn.conversation.push_note(note.to_owned(), Vec::new());
        }
        ending
    }

    async fn steps(&mut self) -> Result<Ending, llm::Error> {
        let turn = &self.turn.clone();
        let session = &turn.session;
        // The user's corrections are meant for the conversation that they see, not for a subagent.
        let no_steering = Steering::default();
        let steering = if self.delegated { &no_steering } else { &session.steering };
        let mut repetition = Repetition::new(&session.config());
        let anchor = self.last_prompt();
        for step in 0..self.steps {
            turn.audience.send(Event::Pause);
            self.hear(steering);
            store::save_progress(session);
            let relay =
                Relay::new(turn, if self.delegated { Voice::Thought } else { Voice::Answer });
            let Some(asked) = turn.cancel.run_until_cancelled(self.ask(&relay, &anchor)).await
            else {
                self.keep_cut_reply(relay.into_heard());
                return Ok(Ending::Cancelled);
            };
            let (Reply { message, stop, .. }, request, tools) = asked?;
            if stop == Stop::Refusal {
                turn.say("The model declined this request, so it is left out of the conversation.");
                return Ok(Ending::Refusal);
            }
            let (text, requested) = (message.text.clone(), message.calls.clone());
            let silent = requested.is_empty() && text.trim().is_empty();
            if !silent {
                turn.conversation.push_reply(message);
                store::save_progress(session);
            }
            let proposed = if self.mode.spec().actions == Actions::Blocks {
                blocks::proposed(&text)
            } else {
                Default::default()
            };
            let acted = if !requested.is_empty() {
                calls::run(turn, &tools, requested).await
            } else if !proposed.scripts.is_empty() {
                blocks::run(turn, proposed.scripts).await
            } else if stop == Stop::OutputLimit {
                turn.say(OUTPUT_LIMIT);
                return Ok(Ending::OutputLimit);
            } else if proposed.unclosed {
                blocks::ask_again(turn)
            } else if !steering.close_if_empty() {
                continue;
            } else if silent {
                return self.end_in_silence(step);
            } else {
                self.improve(&request, &text).await;
                return Ok(Ending::Answered);
            };
            if turn.cancel.is_cancelled() {
                return Ok(Ending::Cancelled);
            }
            if acted.ends_turn && steering.close_if_empty() {
                return Ok(Ending::Answered);
            }
            if let Some(times) = repetition.stuck(acted) {
                turn.say(&format!(
                    "⚠️ Stopped: the model repeated the same step {times} times with the same \
                     result. Tell it what to try instead."
                ));
                return Ok(Ending::StepLimit);
            }
        }
        if !self.delegated {
            let (steps, name) = (self.steps, settings::MAX_TURNS.name);
            let or =
                if steps < MOST_STEPS { format!(", or raise `{name}`") } else { String::new() };
            turn.say(&format!("⚠️ Stopped at the limit of {steps} steps. Ask me to go on{or}."));
        }
        Ok(Ending::StepLimit)
    }

    /// Puts in the history what came since the last step.
    fn hear(&self, steering: &Steering) {
        let turn = &self.turn;
        for note in turn.conversation.take_inbox() {
            self.turn.say(&format!("ℹ️ {}", note.lines().next().unwrap_or_default()));
            turn.conversation.push_note(note, Vec::new());
        }
        for message in steering.take() {
            turn.conversation.push_steering(message);
        }
    }

    /// One reply, with the request and the tools that it answers. Mends what the provider refuses.
    async fn ask(
        &mut self,
        relay: &Relay<'_>,
        anchor: &str,
    ) -> Result<(Reply, Request, Vec<Tool>), llm::Error> {
        let (turn, session) = (&self.turn, &self.turn.session);
        let mut tools = self.tools.clone();
        if self.mode.offers_tools() && !self.delegated {
            mcp::join(session, &mut tools).await;
        }
        turn.show_notices();
        let mut request = self.request(&tools, anchor, None);
        if compaction::make_room(turn, &self.model, &request, false).await? {
            request = self.request(&tools, anchor, None);
        }
        let mut recoveries = 0..session.config().get(&settings::RECOVERY_ATTEMPTS);
        let (mut suspects, mut without) = (Suspect::ALL.into_iter(), None);
        let mut reply = loop {
            match relay.call(&self.model, &request).await {
                Err(error @ llm::Error::Overflow(_)) => {
                    // The refusal may have named the server's true window.
                    self.model.window = self.model.window.min(turn.model().await?.window);
                    if recoveries.next().is_none()
                        || !compaction::make_room(turn, &self.model, &request, true).await?
                    {
                        return Err(error);
                    }
                }
                Err(llm::Error::Rejected { cause, fix }) => {
                    let history = turn.conversation.history();
                    without = suspects.find(|suspect| History::clone(&history).withhold(*suspect));
                    let Some(Suspect { name, .. }) = without else {
                        return Err(llm::Error::Rejected { cause, fix });
                    };
                    turn.say(&format!("⚠️ {cause}. Trying again without {name}."));
                }
                other => break other?,
            }
            request = self.request(&tools, anchor, without);
        };
        // Only now, so that a rejection for any other reason costs nothing.
        if let Some(suspect) = without {
            turn.conversation.withhold(suspect);
        }
        compaction::observe(turn, &request, reply.usage);
        if !self.mode.acts() {
            reply.message.calls.clear();
        }
        if !self.delegated {
            let dollars = session.spend().dollars();
            turn.audience.send(Event::Usage {
                used: reply.usage.total(),
                window: self.model.window,
                dollars,
            });
        }
        Ok((reply, request, tools))
    }

    fn request(&self, tools: &[Tool], anchor: &str, without: Option<Suspect>) -> Request {
        let native_calls = self.mode.offers_tools();
        let mut history = History::clone(&self.turn.conversation.history());
        if let Some(suspect) = without {
            history.withhold(suspect);
        }
        let mut messages = history.for_model(&self.model, native_calls);
        if !self.relevant.is_empty() {
            // Always on the turn's own prompt, so that what follows it stays cached from step to step.
            let is_prompt = |message: &Arc<Message>| {
                message.role == Role::User && message.text.contains(anchor)
            };
            let at = messages
                .iter()
                .rposition(is_prompt)
                .or_else(|| messages.iter().rposition(|message| message.role == Role::User));
            if let Some(prompt) = at.and_then(|at| messages.get_mut(at)) {
                Arc::make_mut(prompt).text.insert_str(0, &format!("{}\n\n", self.relevant));
            }
        }
        let listed = tools.iter().filter(|tool| native_calls && tool.listed);
        Request {
            system: self.system.clone(),
            messages,
            tools: listed.map(|tool| tool.spec.clone()).collect(),
        }
    }

    /// The text by which `request` finds this turn's prompt.
    fn last_prompt(&self) -> String {
        if self.relevant.is_empty() {
            return String::new();
        }
        let messages =
            self.turn.conversation.history().for_model(&self.model, self.mode.offers_tools());
        messages.last().map(|message| message.text.clone()).unwrap_or_default()
    }

    fn keep_cut_reply(&self, heard: String) {
        if self.mode.acts() && !heard.trim().is_empty() {
            self.turn.conversation.push_reply(Message::assistant(heard));
        }
    }

    /// Some models have nothing to add after their tools; with no work done, silence is a fault.
    fn end_in_silence(&self, step: usize) -> Result<Ending, llm::Error> {
        if step == 0 {
            let model = &self.model.id;
            return Err(llm::Error::Other(format!(
                "{model} sent an empty reply; send the prompt again, or choose another model with /model"
            )));
        }
        self.turn.say("The model ended its turn without a closing message.");
        Ok(Ending::Answered)
    }

    async fn improve(&self, request: &Request, answer: &str) {
        if self.delegated {
            return;
        }
        let improving = quality::improve(&self.turn, &self.model, request, answer);
        if let Some(Some(better)) = self.turn.cancel.run_until_cancelled(improving).await {
            self.turn.conversation.rewrite_last_reply(better);
        }
    }
}
