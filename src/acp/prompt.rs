//! Runs the turn that a `session/prompt` starts.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use futures::future::BoxFuture;
use layers::schema::StopReason;
use layers::{Call, Error, Peer, Permissions, QueuedRun, RunPermit, TurnEnd, error};
use serde_json::json;
use tokio_util::task::AbortOnDropHandle;

use super::agent::Agent;
use super::audience::ClientAudience;
use super::children::ClientChildren;
use super::editor::ClientEditor;
use super::replay::Replay;
use super::request_counts::LayerMetrics;
use super::resolve::Resolved;
use super::routing::{Handled, follow_route};
use super::{driver, meta};
use crate::commands::Route;
use crate::engine::Ending;
use crate::llm::{self, Message};
use crate::session::{History, Listening, Session, Steering};
use crate::sys;
use crate::tool_stack;
use crate::turn::{Event, RunLock, Turn};

/// A wait for the run lock that is shorter than this is not worth a word.
const UNREMARKED_WAIT: Duration = Duration::from_secs(1);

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
    let turn = new_turn(&agent, &mut call, session);
    let is_queued = call.extensions.get::<QueuedRun>().is_some();
    let waiting = turn.as_ref().ok().filter(|_| is_queued).map(explain_wait);
    async move {
        let _steering = steering;
        drop(waiting);
        let turn = match turn {
            Ok(turn) => turn,
            Err(error) => return TurnEnd::Failed(error),
        };
        for problem in &turn.session.config().problems {
            turn.session.notify_to_act(problem);
        }
        let ending = follow_route(&turn, resolved).await;
        turn.editor.settle().await;
        tool_stack::report_unanswered_dialogs(&turn);
        turn.show_notices();
        if let Err(cause) = &ending {
            tracing::warn!(%cause, "the turn failed");
            // The error goes to the client that sent the prompt, which another may have replaced.
            let has_new_driver = driver::link(&turn.session, &call.peer).peer() != call.peer;
            // Editors show their login screen for this error, and not its message.
            let is_hidden = matches!(cause, llm::Error::Credentials(_))
                && !turn.session.process.is_one_shot.get();
            if has_new_driver || is_hidden {
                turn.say(&format!("⚠️ {cause}"));
            }
        }
        turn.audience.send(Event::SessionChanged);
        turn_end(ending)
    }
}

/// Tells the user why nothing happens, unless the result is dropped soon.
fn explain_wait(turn: &Turn) -> AbortOnDropHandle<()> {
    let turn = turn.clone();
    AbortOnDropHandle::new(sys::spawn(async move {
        tokio::time::sleep(UNREMARKED_WAIT).await;
        turn.inform(
            "Waiting for another thread's run to end. Threads that can change files take turns; \
             chat mode does not wait.",
        );
    }))
}

/// Lets a client that loads the session during this turn see the conversation and this prompt.
fn keep_journal(resolved: &Resolved, peer: &Peer) {
    let session = resolved.session.clone();
    let mut history = History::clone(&session.conversation.history());
    if let Some(task) = resolved.task() {
        history
            .push_prompt(Message { images: resolved.images.clone(), ..Message::user(task) }, None);
        history.show_last_as(resolved.parts.clone());
    }
    driver::link(&session, peer).keep_journal_for(move |joiner| {
        Replay::new(&session, joiner.capabilities()).messages_and_panels(&history).collect()
    });
}

/// Connects a turn's ports to what the layers have left in the call.
fn new_turn(agent: &Agent, call: &mut Call, session: Arc<Session>) -> Result<Turn, Error> {
    let permissions: Permissions = call.take()?;
    Ok(Turn {
        audience: Arc::new(ClientAudience::new(permissions.link().clone(), session.clone())),
        editor: Arc::new(ClientEditor::new(permissions.clone())),
        run_lock: Arc::new(HeldRunLock(call.extensions.remove())),
        requests: Arc::new(LayerMetrics(agent.layers.metrics().clone())),
        children: Arc::new(ClientChildren(permissions.clone())),
        tools: tool_stack::new(permissions),
        cancel: call.token.clone(),
        conversation: session.conversation.clone(),
        overrides: Arc::default(),
        parts: Arc::default(),
        session,
    })
}

fn turn_end(handled: Result<Handled, llm::Error>) -> TurnEnd {
    match handled {
        Ok(Handled::Ended(ending)) => TurnEnd::Stopped(match ending {
            Ending::Answered => StopReason::EndTurn,
            Ending::OutputLimit => StopReason::MaxTokens,
            Ending::StepLimit => StopReason::MaxTurnRequests,
            Ending::Refusal => StopReason::Refusal,
            Ending::Cancelled => StopReason::Cancelled,
        }),
        Ok(Handled::CommandFailed) => flagged_end("commandFailed"),
        Ok(Handled::EndedByHook) => flagged_end("endedByHook"),
        Err(llm::Error::Credentials(cause)) => TurnEnd::Failed(error::auth_required(cause)),
        Err(cause) => TurnEnd::Failed(error::internal(cause)),
    }
}

/// The protocol has no stop reason for these ends, so a flag of our own tells them from an answer.
fn flagged_end(flag: &str) -> TurnEnd {
    TurnEnd::StoppedWithMeta(StopReason::EndTurn, meta::with_one("chatcli", json!({ flag: true })))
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
