//! `session/prompt`, and steering of the turn that it starts.

use std::sync::Arc;

use async_trait::async_trait;
use futures::future::BoxFuture;
use layers::schema::{StopReason, Update};
use layers::{Call, Error, Link, Outcome, Peer, Reply, RunPermit, error};
use serde::de::IgnoredAny;
use serde_json::json;

use super::audience::Client;
use super::resolve::Resolved;
use super::{Agent, content, driver, editor, replay};
use crate::commands::{self, Route, templates};
use crate::engine::{self, Ending};
use crate::llm::{self, Image, Message};
use crate::session::{History, Listening, Mode, Steering, store};
use crate::tool_stack;
use crate::turn::{Event, RunLock, Turn};

pub fn prompt(_: Agent, mut call: Call, _: IgnoredAny) -> impl Future<Output = Outcome> {
    let resolved = call.extensions.remove::<Resolved>();
    let listening = resolved.as_ref().and_then(|resolved| begin(resolved, &call.peer));
    async move {
        let _listening = listening;
        let resolved = resolved.ok_or_else(|| error::internal("the prompt was not resolved"))?;
        let (session, link) = (resolved.session.clone(), call.get::<Link>()?);
        let turn = Turn {
            audience: Arc::new(Client::new(link.clone(), session.clone())),
            editor: editor::new(link.clone()),
            run_lock: Arc::new(Permit(call.extensions.remove())),
            tools: tool_stack::new(call.get()?),
            cancel: call.token.clone(),
            conversation: session.conversation.clone(),
            overrides: Arc::default(),
            parts: Arc::default(),
            session,
        };
        turn.session.config().problems.iter().for_each(|problem| turn.session.notify(problem));
        let ending = follow(&turn, resolved).await;
        turn.editor.settle().await;
        tool_stack::report_unanswered_dialogs(&turn);
        turn.show_notices();
        // The error itself goes to the client that sent the prompt.
        if let Err(cause) = &ending
            && link.peer() != call.peer
        {
            turn.say(&format!("⚠️ {cause}"));
        }
        turn.audience.send(Event::SessionChanged);
        Reply::stop(stop_reason(ending)?)
    }
}

/// Runs in wire order, even for a run that must queue, so that steering, a change of mode or a load
/// right behind the prompt finds it begun.
fn begin(resolved: &Resolved, peer: &Peer) -> Option<Listening> {
    let Resolved { session, route, images, .. } = resolved;
    let (owner, mut shown) = (session.clone(), History::clone(&session.conversation.history()));
    if let Some(task) = resolved.task() {
        shown.push_prompt(Message { images: images.clone(), ..Message::user(task) }, None);
    }
    driver::link(session, peer).keep_journal(move || replay::updates(&owner, &shown).collect());
    if let Route::Switch(mode, _) = route {
        session.mode.set(*mode);
        driver::send_mode(session);
    }
    resolved.task().map(|_| Steering::listen(session))
}

async fn follow(turn: &Turn, resolved: Resolved) -> Result<Ending, llm::Error> {
    let Resolved { route, images, attached, mode, .. } = resolved;
    let refresh = turn.cancel.run_until_cancelled(driver::refresh_commands(&turn.session));
    match route {
        Route::Text(task) => return work(turn, mode, task, images).await,
        Route::Switch(_, task) => {
            turn.say(&format!("{} mode: {}.", mode.spec().name, mode.spec().about.to_lowercase()));
            store::save_soon(&turn.session);
            return work(turn, mode, task, images).await;
        }
        Route::Unavailable(refusal) => turn.say(&refusal),
        Route::Command(command, arguments) => {
            let running = command.run(&commands::REGISTRY, turn, &arguments, attached);
            if let Some(output) = turn.cancel.run_until_cancelled(running).await {
                turn.say(&output);
            }
            tokio::join!(store::save(&turn.session), refresh);
        }
    }
    Ok(Ending::Answered)
}

async fn work(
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

fn stop_reason(ending: Result<Ending, llm::Error>) -> Result<StopReason, Error> {
    match ending.inspect_err(|cause| tracing::warn!(%cause, "the turn failed")) {
        Ok(Ending::Answered) => Ok(StopReason::EndTurn),
        Ok(Ending::OutputLimit) => Ok(StopReason::MaxTokens),
        Ok(Ending::StepLimit) => Ok(StopReason::MaxTurnRequests),
        Ok(Ending::Refusal) => Ok(StopReason::Refusal),
        Ok(Ending::Cancelled) => Ok(StopReason::Cancelled),
        Err(llm::Error::Credentials(cause)) => Err(error::auth_required(cause)),
        Err(cause) => Err(error::internal(cause)),
    }
}

pub fn steer(agent: &Agent, call: Call, prompt: content::Prompt) -> Outcome {
    let session = agent.session(&call)?;
    let contents = prompt.read(&session)?;
    let (text, images) = (contents.text(), contents.images);
    if text.is_empty() && images.is_empty() {
        return Err(error::invalid_params("the steering prompt is empty"));
    }
    if !session.steering.inject(Message { images, ..Message::user(&text) }) {
        return Reply::json(json!({ "outcome": "promptRequired", "reason": "noRunningTurn" }));
    }
    if !text.is_empty() {
        driver::link(&session, &call.peer).record(&Update::user(text));
    }
    Reply::json(json!({ "outcome": "injected" }))
}

/// `None` for a turn that takes no lock.
struct Permit(Option<RunPermit>);

#[async_trait]
impl RunLock for Permit {
    async fn lend(&self, wait: BoxFuture<'_, ()>) {
        match &self.0 {
            Some(permit) => permit.lend(wait).await,
            None => wait.await,
        }
    }
}
