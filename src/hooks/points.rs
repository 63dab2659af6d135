//! The points of a turn at which hooks are asked: its prompt, its end, and a compaction.

use std::sync::Arc;

use super::catalog;
use super::fire::{self, EndedByHook};
use super::hook::Format;
use super::occasion::{Occasion, Site, Trigger};
use super::outcome::Outcome;
use crate::session::{Conversation, Section, Session};
use crate::sys::{Part, Slot};
use crate::turn::Turn;

const FORMATS: [Format; 2] = [Format::Original, Format::Claude];

/// Whether `SessionStart` has been fired for any conversation of the session.
#[derive(Default)]
struct SessionStarted(Slot<bool>);

impl Part for SessionStarted {
    type Scope = Session;
}

#[derive(Default)]
struct ConversationStart {
    is_fired: Slot<bool>,
    /// What the `SessionStart` hooks said for the model. It waits for a prompt that is not blocked.
    unheard: Slot<Vec<String>>,
}

impl Part for ConversationStart {
    type Scope = Conversation;
}

/// Fires `SessionStart` at a conversation's first prompt, since nothing may slow its opening, and
/// then `UserPromptSubmit`. Gives what they add for the model, or `None` if the prompt is dropped.
pub async fn at_prompt(turn: &Turn, prompt: &str) -> Option<Vec<Section>> {
    if catalog::in_force(&turn.session).await.is_empty() {
        return Some(Vec::new());
    }
    let start = turn.conversation.parts.get::<ConversationStart>();
    if !start.is_fired.replace(true) {
        let is_first = !turn.session.parts.get::<SessionStarted>().0.replace(true);
        let source = match turn.conversation.history().is_empty() {
            true if is_first => "startup",
            true => "clear",
            false => "resume",
        };
        if is_first {
            fire_end_at_closing(&turn.session);
        }
        start.unheard.set(session_start(turn, source).await);
    }
    let outcome =
        in_both_formats(turn, |_| Occasion::UserPromptSubmit { prompt: prompt.to_owned() }).await;
    if let Some(reason) = outcome.block_reason() {
        turn.say(&format!("A hook blocked this prompt, so the model did not get it: {reason}"));
        turn.parts.get::<EndedByHook>().0.set(true);
        return None;
    }
    let body = [start.unheard.replace(Vec::new()), outcome.for_model].concat().join("\n\n");
    let section =
        (!body.is_empty()).then(|| Section { title: "From the user's hooks".to_owned(), body });
    (!have_ended_turn(turn)).then(|| Vec::from_iter(section))
}

/// Asks whether the model may stop with this answer. If not, gives the words that send it back to
/// work. `is_repeat` says whether a hook has done so before in this run.
pub async fn at_stop(turn: &Turn, answer: &str, is_repeat: bool) -> Option<String> {
    if have_ended_turn(turn) || catalog::in_force(&turn.session).await.is_empty() {
        return None;
    }
    let is_subagent = Site::of_turn(turn).is_subagent();
    let outcome = in_both_formats(turn, |_| {
        let last_assistant_message = answer.to_owned();
        if is_subagent {
            Occasion::SubagentStop { stop_hook_active: is_repeat, last_assistant_message }
        } else {
            Occasion::Stop { stop_hook_active: is_repeat, last_assistant_message }
        }
    })
    .await;
    let reason = outcome.block_reason().filter(|_| !have_ended_turn(turn))?;
    turn.inform(&format!(
        "A hook sent the model back to work: {}",
        crate::text::one_line(reason, 200)
    ));
    Some(format!("[A hook of the user's says that the work is not done.]\n{reason}"))
}

pub fn have_ended_turn(turn: &Turn) -> bool {
    turn.parts.existing::<EndedByHook>().is_some_and(|ended| ended.0.get())
}

pub async fn before_compaction(turn: &Turn, trigger: Trigger, instructions: &str) {
    in_both_formats(turn, |format| Occasion::PreCompact {
        trigger: trigger.word(format),
        custom_instructions: instructions.to_owned(),
    })
    .await;
}

/// A compaction also counts as a start, so that a hook can say again what the summary may have lost.
pub async fn after_compaction(turn: &Turn, trigger: Trigger, summary: &str) {
    in_both_formats(turn, |format| Occasion::PostCompact {
        trigger: trigger.word(format),
        compact_summary: summary.to_owned(),
    })
    .await;
    let occasion = Occasion::SessionStart { source: "compact" };
    let words = fire::in_turn(turn, Format::Claude, &occasion).await.for_model;
    if !words.is_empty() {
        const TOPIC: &str = "A hook adds this after the compaction.";
        turn.conversation.tell_model(TOPIC, format!("{TOPIC}\n{}", words.join("\n\n")));
    }
}

async fn session_start(turn: &Turn, source: &'static str) -> Vec<String> {
    let outcome = in_both_formats(turn, |_| Occasion::SessionStart { source }).await;
    if let Some(reason) = outcome.block_reason() {
        turn.warn(&format!("A SessionStart hook says: {reason}"));
    }
    outcome.for_model
}

/// A closed session has forgotten its hooks, so they are read again then.
fn fire_end_at_closing(session: &Arc<Session>) {
    let site = Site::outside_turns(session);
    session.process.tasks.spawn(async move {
        site.session.closed.cancelled().await;
        let occasion = Occasion::SessionEnd { reason: "other" };
        futures::future::join_all(FORMATS.map(|format| fire::quietly(&site, format, &occasion)))
            .await;
    });
}

async fn in_both_formats(turn: &Turn, occasion: impl Fn(Format) -> Occasion) -> Outcome {
    let mut all = Outcome::default();
    for format in FORMATS {
        all.add(fire::in_turn(turn, format, &occasion(format)).await);
    }
    all
}
