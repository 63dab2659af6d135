//! The loop of every mode: ask the model, act on its reply, and ask again.

use std::ops::ControlFlow::{self, Break, Continue};

use super::ask::{Asker, Speaker};
use super::misspoken::{self, Slip};
use super::outcome::{Ending, StepOutcome};
use super::repetition::{Circle, Repetition};
use super::{blocks, calls};
use crate::config::settings;
use crate::hooks;
use crate::llm::{self, Message, Reply, Request, Stop};
use crate::passes::quality;
use crate::session::{Actions, History, store};
use crate::tools::diagnostics;
use crate::turn::{Event, Relay, Turn};

/// No setting can give a run more steps than this.
pub const MOST_STEPS: usize = 1_000;
/// The model is asked this many times in a row to write its action in a form that can run.
const MOST_REMINDERS: usize = 2;
const OUTPUT_LIMIT: &str =
    "⚠️ The reply reached the output limit. Ask me to go on, or raise it with `/max-tokens`.";

/// Whether the run goes on after a step, or how it ends.
type Next = Result<ControlFlow<Ending>, llm::Error>;

pub struct Run {
    asker: Asker,
    step_limit: usize,
    steps_taken: usize,
    repetition: Repetition,
    /// This many replies in a row have had an action in a form that cannot run.
    slips_in_a_row: usize,
    /// Whether a hook has sent the model back to work when it wanted to stop.
    is_sent_back: bool,
}

impl Run {
    /// The prompt must already be in the conversation.
    pub fn new(asker: Asker, step_limit: usize) -> Self {
        let config = asker.turn.session.config();
        let most_rounds = config.get(&settings::EARLY_EXIT_TURNS).clamp(2, 10);
        let repetition = Repetition::new(config.get(&settings::EARLY_EXIT).then_some(most_rounds));
        Self {
            asker,
            step_limit,
            steps_taken: 0,
            repetition,
            slips_in_a_row: 0,
            is_sent_back: false,
        }
    }

    /// Takes steps until one of them ends the run.
    pub async fn finish(&mut self) -> Result<Ending, llm::Error> {
        while self.steps_taken < self.step_limit {
            self.steps_taken += 1;
            let Break(ending) = self.step().await? else { continue };
            if ending == Ending::Cancelled && self.asker.mode.acts() {
                self.note("[The user stopped this turn. A command or edit may be partly done.]");
            }
            return Ok(ending);
        }
        self.report_step_limit();
        Ok(Ending::StepLimit)
    }

    async fn step(&mut self) -> Next {
        let turn = self.turn().clone();
        turn.audience.send(Event::Pause);
        diagnostics::tell_late_findings(&turn).await;
        self.take_news();
        store::save_progress(&turn.session);

        let relay = Relay::new(&turn, self.asker.voice);
        let asking = Box::pin(self.asker.ask(&relay));
        let Some(asked) = turn.cancel.run_until_cancelled(asking).await else {
            let shown = relay.into_shown_text();
            if self.asker.mode.acts() && !shown.trim().is_empty() {
                turn.conversation.push_reply(Message::assistant(shown));
            }
            return Ok(Break(Ending::Cancelled));
        };
        let (reply, request) = asked?;
        self.follow(reply, &request).await
    }

    /// Does what the reply asks for.
    async fn follow(&mut self, Reply { message, stop, .. }: Reply, request: &Request) -> Next {
        let turn = self.turn().clone();
        if stop == Stop::Refusal {
            turn.say("The model declined this request, so it is left out of the conversation.");
            return Ok(Break(Ending::Refusal));
        }
        if !message.calls.is_empty() {
            let requested = message.calls.clone();
            self.keep(message);
            let outcome = calls::run(&turn, requested).await;
            return Ok(self.after_actions(&outcome));
        }
        let text = message.text.clone();
        let before_reply = turn.conversation.history();
        if !text.trim().is_empty() {
            self.keep(message);
        }
        let slip = match self.asker.mode.spec().actions {
            Actions::None => None,
            Actions::Native => misspoken::call_in_text(&text, &request.tools),
            Actions::Blocks => {
                let proposed = blocks::parse(&text);
                if !proposed.scripts.is_empty() {
                    let outcome = blocks::run(&turn, proposed).await;
                    return Ok(self.after_actions(&outcome));
                }
                proposed.slip
            }
        };
        if stop == Stop::OutputLimit {
            turn.say_for_good(OUTPUT_LIMIT);
            return Ok(Break(Ending::OutputLimit));
        }
        match slip {
            Some(slip) => self.ask_again(slip),
            None => self.accept_answer(&text, request, &before_reply).await,
        }
    }

    fn after_actions(&mut self, outcome: &StepOutcome) -> ControlFlow<Ending> {
        self.slips_in_a_row = 0;
        if self.turn().cancel.is_cancelled() {
            return Break(Ending::Cancelled);
        }
        if outcome.ends_turn && self.may_end() {
            return Break(Ending::Answered);
        }
        let Some(Circle { steps, rounds }) = self.repetition.after(outcome) else {
            return Continue(());
        };
        let what = if steps == 1 { "step".to_owned() } else { format!("{steps} steps") };
        self.turn().say_for_good(&format!(
            "⚠️ Stopped: the model repeated the same {what} {rounds} times with the same result. \
             Tell it what to try instead."
        ));
        Break(Ending::StepLimit)
    }

    /// An action in the wrong form is never guessed at and run, and is no answer either.
    fn ask_again(&mut self, slip: Slip) -> Next {
        self.slips_in_a_row += 1;
        if self.slips_in_a_row > MOST_REMINDERS {
            return Err(llm::Error::Other(slip.explanation(&self.asker.model.id)));
        }
        self.note(slip.reminder());
        Ok(Continue(()))
    }

    async fn accept_answer(&mut self, answer: &str, request: &Request, before: &History) -> Next {
        self.slips_in_a_row = 0;
        if let Some(reason) = hooks::at_stop(self.turn(), answer, self.is_sent_back).await {
            self.is_sent_back = true;
            self.note(&reason);
            return Ok(Continue(()));
        }
        if self.turn().cancel.is_cancelled() {
            return Ok(Break(Ending::Cancelled));
        }
        if !self.may_end() {
            return Ok(Continue(()));
        }
        if answer.trim().is_empty() {
            self.report_silence()?;
        } else if self.is_main() {
            let Asker { turn, model, .. } = &self.asker;
            let improving = quality::improve(turn, model, request, before, answer);
            if let Some(Some(better)) = turn.cancel.run_until_cancelled(improving).await {
                turn.conversation.rewrite_last_reply(better);
            }
        }
        Ok(Break(Ending::Answered))
    }

    /// Decides whether the run ends now that the model is done. It goes on if the user has sent a
    /// correction, and otherwise takes no more of them.
    fn may_end(&self) -> bool {
        !self.is_main() || self.turn().session.steering.close_if_empty()
    }

    /// Puts in the history what has come since the last step.
    fn take_news(&self) {
        let turn = self.turn();
        for note in turn.conversation.take_inbox() {
            turn.inform(note.lines().next().unwrap_or_default());
            self.note(&note);
        }
        // The user's corrections are meant for the conversation that they see, not for a subagent.
        if self.is_main() {
            for correction in turn.session.steering.take() {
                turn.conversation.push_steering(correction);
            }
        }
    }

    /// Some models have nothing to add after their tools. With no work done, silence is a fault.
    fn report_silence(&self) -> Result<(), llm::Error> {
        if self.steps_taken == 1 {
            return Err(llm::Error::Other(format!(
                "{} sent an empty reply; send the prompt again, or choose another model with /model",
                self.asker.model.id
            )));
        }
        self.turn().say_for_good("The model ended its turn without a closing message.");
        Ok(())
    }

    fn report_step_limit(&self) {
        if !self.is_main() {
            return;
        }
        let limit = self.step_limit;
        let mut message = format!("⚠️ Stopped at the limit of {limit} steps. Ask me to go on");
        if limit < MOST_STEPS {
            message += &format!(", or raise `{}`", settings::MAX_TURNS.name);
        }
        self.turn().say_for_good(&(message + "."));
    }

    fn keep(&self, reply: Message) {
        self.turn().conversation.push_reply(reply);
        store::save_progress(&self.turn().session);
    }

    fn note(&self, for_model: &str) {
        self.turn().conversation.push_note(for_model.to_owned(), Vec::new());
    }

    fn turn(&self) -> &Turn {
        &self.asker.turn
    }

    fn is_main(&self) -> bool {
        self.asker.speaker == Speaker::Main
    }
}
