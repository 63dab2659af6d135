//! Runs the turn that a `session/prompt` starts.

use std::sync::Arc;

use async_trait::async_trait;
use futures::future::BoxFuture;
use layers::schema::StopReason;
use layers::{Call, Error, Peer, Permissions, RunPermit, TurnEnd, error};

use super::agent::Agent;
use super::audience::ClientAudience;
use super::editor::ClientEditor;
use super::request_counts::LayerMetrics;
use super::resolve::Resolved;
use super::{command_list, driver, replay};
use crate::commands::{self, Route, templates};
use crate::engine::{self, Ending};
use crate::llm::{self, Image, Message};
use crate::policy::approval;
use crate::session::{History, Listening, Mode, Session, Steering, store};
use crate::tool_stack;
use crate::turn::{Event, RunLock, Turn};

/// Handles `session/prompt`.
///
/// What comes before the future happens in wire order, even for a run that must queue. So steering,
/// a change of mode or a load right behind the prompt finds the turn begun.
pub fn run_turn(agent: Agent, mut call: Call, resolved: Resolved) -> impl Future<Output = TurnEnd> {
    let session = resolved.session.clone();
    keep_journal(&resolved, &call.peer);
    if let Route::Switch(mode, _) = resolved.route {
        session.mode.set(mode);
        driver::send_mode_and_changes(&session);
    }
    let steering: Option<Listening> = resolved.task().map(|_| Steering::listen(&session));
    async move {
        let _steering = steering;
        let turn = match new_turn(&agent, &mut call, session) {
            Ok(turn) => turn,
            Err(error) => return TurnEnd::Failed(error),
        };
        for problem in &turn.session.config().problems {
            turn.session.notify(problem);
        }
        let ending = follow_route(&turn, resolved).await;
        turn.editor.settle().await;
        tool_stack::report_unanswered_dialogs(&turn);
        turn.show_notices();
        if let Err(cause) = &ending {
            tracing::warn!(%cause, "the turn failed");
            // The error goes to the client that sent the prompt, which another may have replaced.
            if driver::link(&turn.session, &call.peer).peer() != call.peer {
                turn.say(&format!("⚠️ {cause}"));
            }
        }
        turn.audience.send(Event::SessionChanged);
        turn_end(ending)
    }
}

/// Lets a client that loads the session during this turn see the conversation and this prompt.
fn keep_journal(resolved: &Resolved, peer: &Peer) {
    let session = resolved.session.clone();
    let mut history = History::clone(&session.conversation.history());
    if let Some(task) = resolved.task() {
        history
            .push_prompt(Message { images: resolved.images.clone(), ..Message::user(task) }, None);
    }
    driver::link(&session, peer)
        .keep_journal(move || replay::updates(&session, &history).collect());
}

/// Connects a turn's ports to what the layers have left in the call.
fn new_turn(agent: &Agent, call: &mut Call, session: Arc<Session>) -> Result<Turn, Error> {
    let permissions: Permissions = call.take()?;
    Ok(Turn {
        audience: Arc::new(ClientAudience::new(permissions.link().clone(), session.clone())),
        editor: Arc::new(ClientEditor::new(permissions.clone())),
        run_lock: Arc::new(HeldRunLock(call.extensions.remove())),
        requests: Arc::new(LayerMetrics(agent.layers.metrics().clone())),
        tools: tool_stack::new(permissions),
        cancel: call.token.clone(),
        conversation: session.conversation.clone(),
        overrides: Arc::default(),
        parts: Arc::default(),
        session,
    })
}

/// Does what the prompt asks for: a task for the model, a change of mode or a built-in command.
async fn follow_route(turn: &Turn, resolved: Resolved) -> Result<Ending, llm::Error> {
    let Resolved { route, images, attached, mode, .. } = resolved;
    match route {
        Route::Text(task) => answer_task(turn, mode, task, images).await,
        Route::Switch(_, task) => {
            turn.say(&format!("{} mode: {}.", mode.spec().name, mode.spec().about.to_lowercase()));
            store::save_soon(&turn.session);
            answer_task(turn, mode, task, images).await
        }
        Route::Plan(task) => {
            turn.session.mode.set(mode);
            approval::start_planning(&turn.session);
            turn.audience.send(Event::SessionChanged);
            answer_task(turn, mode, task, images).await
        }
        Route::Unavailable(refusal) => {
            turn.say(&refusal);
            Ok(Ending::Answered)
        }
        Route::Command(command, arguments) => {
            let running = command.run(&commands::REGISTRY, turn, &arguments, attached);
            if let Some(output) = turn.cancel.run_until_cancelled(running).await {
                turn.say(&output);
            }
            let refresh = turn.cancel.run_until_cancelled(command_list::refresh(&turn.session));
            tokio::join!(store::save(&turn.session), refresh);
            Ok(Ending::Answered)
        }
    }
}

/// Gives the task to the engine, after expanding it if it names a template or a skill.
async fn answer_task(
    turn: &Turn,
    mode: Mode,
    task: String,
    images: Vec<Image>,
) -> Result<Ending, llm::Error> {
    if task.is_empty() && images.is_empty() {
        return Ok(Ending::Answered);
    }
    let expanded = match commands::slash_word(&task) {
        Some((name, arguments)) => {
            templates::expand(&commands::REGISTRY, turn, name, arguments).await
        }
        None => None,
    };
    let (text, overrides, typed) = match expanded {
        Some(Ok((text, overrides))) => (text, overrides, Some(task)),
        Some(Err(refusal)) => {
            turn.say(&format!("⚠️ {refusal}"));
            return Ok(Ending::Answered);
        }
        None => (task, Default::default(), None),
    };
    let turn = Turn { overrides: Arc::new(overrides), ..turn.clone() };
    engine::answer(&turn, mode, Message { images, ..Message::user(text) }, typed).await
}

fn turn_end(ending: Result<Ending, llm::Error>) -> TurnEnd {
    match ending {
        Ok(Ending::Answered) => TurnEnd::Stopped(StopReason::EndTurn),
        Ok(Ending::OutputLimit) => TurnEnd::Stopped(StopReason::MaxTokens),
        Ok(Ending::StepLimit) => TurnEnd::Stopped(StopReason::MaxTurnRequests),
        Ok(Ending::Refusal) => TurnEnd::Stopped(StopReason::Refusal),
        Ok(Ending::Cancelled) => TurnEnd::CANCELLED,
        Err(llm::Error::Credentials(cause)) => TurnEnd::Failed(error::auth_required(cause)),
        Err(cause) => TurnEnd::Failed(error::internal(cause)),
    }
}

/// The turn's hold on the run lock. A turn that is no run has none.
struct HeldRunLock(Option<RunPermit>);

#[async_trait]
impl RunLock for HeldRunLock {
    async fn lend(&self, wait: BoxFuture<'_, ()>) {
        match &self.0 {
            Some(permit) => permit.lend(wait).await,
            None => wait.await,
        }
    }
}
