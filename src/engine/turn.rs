//! What surrounds a run: its context, its place in the history and its save.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use super::run::{Ending, MOST_STEPS, Run};
use super::{extraction, instructions, subagent};
use crate::config::settings;
use crate::knowledge::{self, Assembled};
use crate::llm::{self, Message, Model};
use crate::session::{Actions, Mode, Session, store};
use crate::sys::Part;
use crate::turn::Turn;
use crate::{checkpoint, policy, sys, tools};

/// Answers the user's message. `typed` is what the user wrote, if a template changed it.
pub async fn answer(
    turn: &Turn,
    mode: Mode,
    mut message: Message,
    mut typed: Option<String>,
) -> Result<Ending, llm::Error> {
    let session = &turn.session;
    let Some(prepared) = turn.cancel.run_until_cancelled(prepare(turn, mode, &message.text)).await
    else {
        return Ok(Ending::Cancelled);
    };
    turn.show_notices();
    let (mut run, skill) = prepared.inspect_err(|_| note_failure(session))?;
    if !skill.is_empty() {
        typed.get_or_insert_with(|| message.text.clone());
        message.text.extend(["\n\n", &skill]);
    }

    session.conversation.push_prompt(message, typed);
    let ending = run.finish().await.inspect_err(|_| note_failure(session));
    match (&ending, mode.spec().actions) {
        (Ok(Ending::Refusal), _) => checkpoint::drop_refused_turn(session).await,
        // Kept, a prompt that the provider cannot take would fail every later one too.
        (Err(llm::Error::Overflow(_) | llm::Error::Rejected { .. }), _)
        | (Err(_) | Ok(Ending::Cancelled), Actions::None) => {
            session.conversation.drop_unanswered_prompt();
        }
        (Ok(Ending::Answered), _) => extraction::after_turn(turn),
        _ => {}
    }
    if turn.cancel.is_cancelled() {
        store::save_soon(session);
    } else {
        store::save(session).await;
    }
    ending
}

/// The run, and the text of the skill that the prompt invokes.
async fn prepare(turn: &Turn, mode: Mode, prompt: &str) -> Result<(Run, String), llm::Error> {
    let session = &turn.session;
    reload_after_failure(session).await;
    store::adopt(session).await;
    let (turn, model, context) = brief(turn.clone(), mode, prompt).await?;

    let mut tools = Vec::new();
    if mode.acts() {
        check_rules(session).await;
        tools = tools::offered(session, Some(subagent::tool())).await;
    }
    let run = Run {
        model,
        system: instructions::system(mode, &session.workspace(), &context.stable).into(),
        relevant: context.relevant,
        steps: session.config().get(&settings::MAX_TURNS).min(MOST_STEPS),
        delegated: false,
        mode,
        tools,
        turn,
    };
    Ok((run, context.invoked))
}

/// Whether the session's last turn failed.
#[derive(Default)]
struct Failed(AtomicBool);

impl Part for Failed {
    type Scope = Session;
}

fn note_failure(session: &Session) {
    session.parts.get::<Failed>().0.store(true, Ordering::Relaxed);
}

/// The error named a setting to mend, and the user may have done so in a `.env` file.
async fn reload_after_failure(session: &Session) {
    let failed = session.parts.existing::<Failed>();
    if failed.is_some_and(|failed| failed.0.swap(false, Ordering::Relaxed)) {
        let old = session.config();
        let new = sys::blocking(move || old.reloaded()).await;
        session.config.set(Arc::new(new));
    }
}

/// Reading the rules notifies of their faults, which a first turn explains even if it calls no tool.
async fn check_rules(session: &Arc<Session>) {
    if session.conversation.history().is_empty() {
        let session = session.clone();
        sys::blocking(move || drop(policy::Rules::load(&session))).await;
    }
}

/// The turn's model and its context. A skill in that context may ask for another model or effort.
async fn brief(
    mut turn: Turn,
    mode: Mode,
    prompt: &str,
) -> Result<(Turn, Model, Assembled), llm::Error> {
    let mut model = turn.model().await?;
    let mut context =
        knowledge::assemble(&turn.session, mode, &model, prompt, policy::readable).await;
    if context.choice.model.is_some() || context.choice.effort.is_some() {
        let choice = &mut Arc::make_mut(&mut turn.overrides).choice;
        choice.model = choice.model.take().or(context.choice.model.take());
        choice.effort = choice.effort.or(context.choice.effort);
        let usual = std::mem::replace(&mut model, turn.model().await?);
        if model.window != usual.window {
            context =
                knowledge::assemble(&turn.session, mode, &model, prompt, policy::readable).await;
        }
    }
    Ok((turn, model, context))
}
