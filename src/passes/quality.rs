//! Refining and verifying an answer. The work is shown as thoughts.

use super::whole_text::whole_text;
use crate::config::{Setting, kind, settings};
use crate::llm::{Message, Model, Request};
use crate::session::{History, Session};
use crate::sys::{Part, Slot};
use crate::text::rank;
use crate::turn::{Event, Turn, Voice};

/// A review that finds nothing to change replies with these words.
const FINE: &str = "NO ISSUES";
const REWRITE: &str = "Reply with the complete new answer and nothing else, in the language of the first, without mentioning this review.";

#[derive(Clone, Copy, Debug)]
pub enum Pass {
    Refine,
    Verify,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Switch {
    /// The configuration decides.
    #[default]
    Auto,
    On,
    Off,
    /// The pass runs on the next answer, and then the switch is `Auto` again.
    Once,
}

/// What `/refine` and `/verify` have set for a session.
#[derive(Default)]
struct Switches {
    refine: Slot<Switch>,
    verify: Slot<Switch>,
}

impl Switches {
    fn of(&self, pass: Pass) -> &Slot<Switch> {
        match pass {
            Pass::Refine => &self.refine,
            Pass::Verify => &self.verify,
        }
    }
}

impl Part for Switches {
    type Scope = Session;
}

impl Pass {
    /// The setting that decides under `Switch::Auto`.
    pub fn setting(self) -> &'static Setting<kind::Switch> {
        match self {
            Self::Refine => &settings::REFINE,
            Self::Verify => &settings::VERIFY,
        }
    }

    pub fn switch(self, session: &Session) -> Switch {
        session.parts.get::<Switches>().of(self).get()
    }

    pub fn set(self, session: &Session, switch: Switch) {
        session.parts.get::<Switches>().of(self).set(switch);
    }

    /// Whether it runs on this answer. This uses up a `Once`.
    fn is_due(self, session: &Session, answer: &str) -> bool {
        let config = session.config();
        let worth_it = || match self {
            Self::Refine => answer.len() >= config.get(&settings::REFINE_MIN_BYTES),
            Self::Verify => true,
        };
        match self.switch(session) {
            Switch::Once => {
                self.set(session, Switch::Auto);
                true
            }
            Switch::Off => false,
            Switch::On => worth_it(),
            Switch::Auto => config.get(self.setting()) && worth_it(),
        }
    }
}

/// Gives a better text for `answer`, if the session asks for one and there is one. `answer` is the
/// reply to `request`, which was made of `history`.
pub async fn improve(
    turn: &Turn,
    model: &Model,
    request: &Request,
    history: &History,
    answer: &str,
) -> Option<String> {
    let review = Review { turn, model, request, history };
    let mut better: Option<(&str, String)> = None;
    for pass in [Pass::Refine, Pass::Verify] {
        if !pass.is_due(&turn.session, answer) {
            continue;
        }
        let draft = better.as_ref().map_or(answer, |(_, text)| text);
        let (title, outcome) = match pass {
            Pass::Refine => ("Refined", review.refine(draft).await),
            Pass::Verify => ("Corrected", review.verify(draft).await),
        };
        match outcome {
            Ok(text) if text.trim() == draft.trim() => {}
            Ok(text) => better = Some((title, text)),
            Err(cause) => {
                turn.warn(&format!("{pass:?} failed, so the answer stands as it was: {cause}"))
            }
        }
    }
    let (title, text) = better?;
    turn.say(&format!("**{title} answer**"));
    turn.audience.send(Event::Text(&text));
    Some(text)
}

/// The questions that follow one answer.
struct Review<'a> {
    turn: &'a Turn,
    model: &'a Model,
    /// The request that was answered. A review repeats it, because the provider has it cached.
    request: &'a Request,
    /// The history that the request was made of.
    history: &'a History,
}

impl Review<'_> {
    /// `exchange` alternates between the model and us, and ends with our question.
    async fn ask(&self, heading: &str, exchange: &[&str], voice: Voice) -> Result<String, String> {
        self.turn.audience.send(Event::Thought(&format!("\n\n**{heading}**\n\n")));
        let mut history = self.history.clone();
        let mut is_ours = exchange.len() % 2 == 1;
        for text in exchange {
            if is_ours {
                history.push_note(format!("[Review; call no tools] {text}"), Vec::new());
            } else {
                history.push_reply(Message::assistant(*text));
            }
            is_ours = !is_ours;
        }
        let native_calls = !self.request.tools.is_empty();
        let messages = history.for_model(self.model, native_calls);
        let request = Request { messages, ..self.request.clone() };
        whole_text(self.turn, self.model, &request, voice).await
    }

    async fn refine(&self, draft: &str) -> Result<String, String> {
        let criticise = format!(
            "Critique your last answer. List briefly what is wrong, missing, unclear or needless in it. If nothing is, reply only {FINE}."
        );
        let rewrite = format!("Rewrite that answer to meet the critique. {REWRITE}");
        let mut draft = draft.to_owned();
        for _ in 0..self.turn.session.config().get(&settings::REFINE_PASSES).clamp(1, 5) {
            let critique = self.ask("Critique", &[&draft, &criticise], Voice::Thought).await?;
            if is_fine(&critique) {
                break;
            }
            let exchange = [&draft, &criticise, &critique, &rewrite].map(String::as_str);
            let rewritten = self.ask("Rewriting the answer", &exchange, Voice::Silent).await?;
            let has_settled = differs_little(&draft, &rewritten);
            draft = rewritten;
            if has_settled {
                break;
            }
        }
        Ok(draft)
    }

    async fn verify(&self, draft: &str) -> Result<String, String> {
        let config = self.turn.session.config();
        let count = config.get(&settings::VERIFY_QUESTIONS).clamp(1, 10);
        let pose = format!(
            "Write {count} short questions, one a line, that would test the factual claims of your last answer. Each must make sense by itself and must not give its answer away."
        );
        let questions = self.ask("Check questions", &[draft, &pose], Voice::Thought).await?;
        // Without the draft in sight, the model cannot just repeat its mistakes.
        let answer =
            format!("First answer only these questions, briefly. Say so if unsure.\n\n{questions}");
        let answers = self.ask("Independent answers", &[&answer], Voice::Thought).await?;
        let compare = format!(
            "These questions were answered independently.\n\n{questions}\n\n{answers}\n\nList where they contradict your last answer. If they do not, reply only {FINE}."
        );
        let verdict = self.ask("Discrepancies", &[draft, &compare], Voice::Thought).await?;
        if is_fine(&verdict) {
            return Ok(draft.to_owned());
        }
        if !config.get(&settings::VERIFY_REWRITE) {
            self.turn.say(&format!("⚠️ Verification found a discrepancy:\n\n{verdict}"));
            return Ok(draft.to_owned());
        }
        let correct = format!("Correct that answer. {REWRITE}");
        self.ask("Correcting the answer", &[draft, &compare, &verdict, &correct], Voice::Silent)
            .await
    }
}

/// Only the words of the last line count, since models decorate them or reason before them.
fn is_fine(review: &str) -> bool {
    let last = review.lines().last().unwrap_or_default();
    let words = last.trim_matches(|c: char| !c.is_alphanumeric()).to_uppercase();
    words.trim_end_matches(" FOUND") == FINE
}

/// Whether nine in ten of their terms are shared.
fn differs_little(old: &str, new: &str) -> bool {
    let old = rank::terms(old);
    let new = rank::terms(new);
    old.intersection(&new).count() * 10 >= old.union(&new).count() * 9
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_closing_verdict_is_fine() {
        assert!(is_fine("I checked it.\n**No issues found.**"));
        assert!(!is_fine("NO ISSUES in part one.\nPart two is wrong."));
    }
}
