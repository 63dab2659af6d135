//! Decides when a conversation must shrink, and by how much.

use super::budget::{RequestSize, bytes_of, room_for_request};
use super::progress::Progress;
use super::summary;
use crate::config::settings;
use crate::llm::{self, Model, Request, Usage};
use crate::session::{Older, Session, estimate_tokens, store};
use crate::sys::{Part, Slot};
use crate::turn::{Event, Severity, Turn};
use crate::{hooks, text};

/// At most this many of the latest messages stay beside a summary.
const KEPT_MESSAGES: usize = 10;
/// Fewer stay if the user has said what the summary should hold.
const KEPT_WITH_INSTRUCTION: usize = 4;
/// A refusal can be a provider's mistake, so it cannot shrink the room below this.
const SMALLEST_LEARNED_ROOM: u64 = 8_000;

/// Why room is being made.
#[derive(Clone, Copy, PartialEq)]
pub enum Trigger {
    /// A request is about to be sent, and may be near the window by our estimate.
    Estimate,
    /// The provider has just refused the request as too long.
    Overflow,
}

/// The last request that a model refused as too long. Later ones are kept smaller than it.
#[derive(Default)]
struct LastOverflow(Slot<Option<Overflow>>);

#[derive(Clone)]
struct Overflow {
    model_id: String,
    tokens: u64,
}

impl Part for LastOverflow {
    type Scope = Session;
}

/// Has notes stand in for old tool results once a request passes the soft window. Each batch frees
/// at least a quarter of that window, so batches are rare. Returns whether the history changed.
pub fn clear_old_results(turn: &Turn, request: &Request) -> bool {
    let soft_window = turn.session.config().get(&settings::SOFT_WINDOW) as u64;
    let undercount = turn.conversation.history().undercount;
    let size = RequestSize::of(request);
    if soft_window == 0 || size.total().saturating_add(undercount) <= soft_window {
        return false;
    }
    let quarter = size.in_estimated_tokens(soft_window / 4, undercount).max(1);
    let cleared = turn.conversation.clear_old_results(quarter, quarter);
    if cleared == 0 {
        return false;
    }
    // That count was of the longer request, and would now bring on a needless summary.
    turn.conversation.set_undercount(0);
    let news = format!(
        "Cleared {cleared} old tool results from the model's context, to keep requests under \
         {soft_window} tokens (`{}`).",
        settings::SOFT_WINDOW.name
    );
    turn.audience.send(Event::Notice(Severity::Housekeeping, &news));
    true
}

/// Summarises the older messages if `request` needs that to fit, and tells the user. Returns
/// whether the history changed, so that the request must be built again.
pub async fn make_room(
    turn: &Turn,
    model: &Model,
    request: &Request,
    trigger: Trigger,
) -> Result<bool, llm::Error> {
    let size = RequestSize::of(request);
    let mut room = room(turn, model);
    let free = match trigger {
        Trigger::Estimate => {
            let undercount = turn.conversation.history().undercount;
            size.in_estimated_tokens(size.room_for_messages(room), undercount)
        }
        Trigger::Overflow => {
            room = room.min(size.total());
            size.room_for_messages(room)
        }
    };
    if trigger == Trigger::Estimate && !size.is_near(free) {
        return Ok(false);
    }
    let Some(older) = turn.conversation.history().older(KEPT_MESSAGES, free / 3) else {
        return Ok(false);
    };
    let gain: u64 = older.messages.iter().map(|message| estimate_tokens(message)).sum();
    // Summarising little more than the last summary, at every step, would gain nothing.
    if trigger == Trigger::Estimate && gain < free / 3 {
        return Ok(false);
    }
    // Nothing would make this prompt fit, so the conversation is spared.
    if size.messages.saturating_sub(gain) > model.window {
        return Ok(false);
    }
    // The refusal tells the true room only if the history, and not one huge prompt, caused it.
    if trigger == Trigger::Overflow && gain > size.messages / 2 {
        let overflow = Overflow { model_id: model.id.clone(), tokens: size.total() };
        turn.session.parts.get::<LastOverflow>().0.set(Some(overflow));
    }
    let occasion = match trigger {
        Trigger::Estimate => hooks::Trigger::Auto,
        Trigger::Overflow => hooks::Trigger::Recovery,
    };
    hooks::before_compaction(turn, occasion, "").await;
    let count = older.messages.len();
    let news = format!("Compacting {count} earlier messages to fit the context window.");
    let progress = Progress::begin(turn, &older, &news);
    let summary = match summary::write(turn, model, &older, room, "").await {
        Ok(summary) => summary,
        Err(error @ llm::Error::Credentials(_)) => return Err(progress.fail(error)),
        // A thread must never be stuck behind a summary that cannot be had.
        Err(error) => {
            turn.warn(&format!("No summary could be made, so excerpts stand in for it: {error}"));
            summary::excerpts(&older, &error, bytes_of(free / 5).clamp(400, 16_000))
        }
    };
    replace_with_summary(turn, &older, &summary, free, progress, occasion).await;
    Ok(true)
}

/// Learns from a reply's usage how far our estimate falls short of the provider's count.
pub fn learn_from_usage(turn: &Turn, request: &Request, usage: Usage) {
    let estimated = RequestSize::of(request).total();
    turn.conversation.set_undercount(usage.prompt().saturating_sub(estimated));
}

/// Compacts at the user's wish. Returns false if there is too little to compact.
pub async fn compact(turn: &Turn, instruction: &str) -> Result<bool, llm::Error> {
    let history = turn.conversation.history();
    if history.len() < KEPT_WITH_INSTRUCTION {
        return Ok(false);
    }
    let model = turn.model().await?;
    let room = room(turn, &model);
    let kept = if instruction.is_empty() { KEPT_MESSAGES } else { KEPT_WITH_INSTRUCTION };
    let Some(older) = history.older(kept.min(history.len() / 2), room / 4) else {
        return Ok(false);
    };
    hooks::before_compaction(turn, hooks::Trigger::Manual, instruction).await;
    let progress = Progress::begin(turn, &older, "");
    let summary = match summary::write(turn, &model, &older, room, instruction).await {
        Ok(summary) => summary,
        Err(error) => return Err(progress.fail(error)),
    };
    replace_with_summary(turn, &older, &summary, room, progress, hooks::Trigger::Manual).await;
    Ok(true)
}

/// The tokens that a request to this model may hold.
fn room(turn: &Turn, model: &Model) -> u64 {
    let room = room_for_request(model.window, model.max_output);
    match turn.session.parts.get::<LastOverflow>().0.get() {
        Some(overflow) if overflow.model_id == model.id => {
            room.min(overflow.tokens.max(SMALLEST_LEARNED_ROOM))
        }
        _ => room,
    }
}

/// This is the one point at which messages leave the model's view, whoever asked for it. The
/// user's request and the plan are repeated word for word, since a summary may lose them.
async fn replace_with_summary(
    turn: &Turn,
    older: &Older,
    summary: &str,
    room: u64,
    progress: Progress<'_>,
    occasion: hooks::Trigger,
) {
    let count = older.messages.len();
    let kept = text::ends(summary.trim(), bytes_of(room / 5).max(1_000));
    let quoted_bytes = bytes_of(room / 8).clamp(400, 16_000);
    let mut note = format!("[STRUCTURED SUMMARY — covering {count} earlier messages]\n\n{kept}");
    if let Some(plan) = &older.plan {
        note += &format!("\n\nYour plan, as the user sees it:\n{}", text::ends(plan, quoted_bytes));
    }
    if let Some(request) = &older.request {
        let words = text::ends(&request.text, quoted_bytes);
        // Later requests may follow this note, and the model must not take it for the current one.
        note += &format!(
            "\n\nThe last request that this summary covers, in the user's words:\n{words}"
        );
    }
    progress.succeed(&note);
    turn.conversation.summarise(older, note);
    store::save_progress(&turn.session);
    hooks::after_compaction(turn, occasion, summary).await;
}
