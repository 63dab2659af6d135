//! What surrounds a run: its context, its place in the history, its checkpoint and its save.

use std::sync::Arc;

use super::run::{Ending, Run};
use super::{extraction, instructions, subagent};
use crate::config::settings;
use crate::context;
use crate::llm::{self, Message};
use crate::session::{Mode, store};
use crate::tools::{self, Event, Overrides, Turn, checkpoint};

const MOST_STEPS: usize = 200;

/// Answers the user's message. `typed` is what the user wrote, if a template changed it.
pub async fn answer(
    turn: &Turn,
    mode: Mode,
    message: Message,
    typed: Option<String>,
) -> Result<Ending, llm::Error> {
    let session = &turn.session;
    let Some(prepared) = turn.cancel.run_until_cancelled(prepare(turn, mode, &message.text)).await
    else {
        return Ok(Ending::Cancelled);
    };
    turn.show_notices();
    let mut run = prepared?;

    checkpoint::begin(turn);
    session.state().history.push_prompt(message, typed);
    turn.audience.send(Event::PromptStored);
    let ending = run.finish().await;
    match (&ending, mode) {
        (Ok(Ending::Refusal), _) => session.state().history.drop_last_turn(),
        // Kept, a prompt that the provider cannot take would fail every later one too.
        (Err(_) | Ok(Ending::Cancelled), Mode::Chat) | (Err(llm::Error::Overflow(_)), _) => {
            session.state().history.drop_unanswered_prompt();
        }
        (Ok(Ending::Answered), _) => extraction::after_turn(turn),
        _ => {}
    }
    checkpoint::finish(turn).await;
    if turn.cancel.is_cancelled() {
        store::save_soon(session);
    } else {
        store::save(session).await;
    }
    ending
}

async fn prepare(turn: &Turn, mode: Mode, prompt: &str) -> Result<Run, llm::Error> {
    let session = &turn.session;
    store::adopt(session).await;
    let context = context::assemble(session, mode, prompt).await;
    let mut overrides = Overrides::clone(&turn.overrides);
    overrides.choice.model = overrides.choice.model.or(context.choice.model);
    overrides.choice.effort = overrides.choice.effort.or(context.choice.effort);
    let turn = Turn { overrides: Arc::new(overrides), ..turn.clone() };

    let mut tools = Vec::new();
    if mode != Mode::Chat {
        tools.extend_from_slice(tools::standard());
        tools.push(subagent::tool());
        for configured in tools::configured(session).await {
            tools.retain(|tool| tool.spec.name != configured.spec.name);
            tools.push(configured);
        }
    }
    let steps = session
        .config()
        .parsed(&settings::MAX_TURNS, |text| text.parse().ok().filter(|steps: &usize| *steps > 0));
    Ok(Run {
        model: turn.model().await?,
        system: instructions::system(mode, &session.workspace(), &context.stable).into(),
        relevant: context.relevant,
        steps: steps.min(MOST_STEPS),
        delegated: false,
        mode,
        tools,
        turn,
    })
}
