//! The product's own layer: what a prompt is, and which lock it needs.

use std::sync::Arc;
use std::task::{Context, Poll};

use futures::future::{Either, Ready, ready};
use layers::{Call, CallService, Error, Outcome, Reply, Run};

use super::{Agent, content, driver};
use crate::commands::{self, Route};
use crate::config::settings;
use crate::llm::Image;
use crate::session::{Mode, Session};

/// A prompt, read.
#[derive(Clone)]
pub struct Resolved {
    pub session: Arc<Session>,
    pub route: Route,
    pub images: Vec<Image>,
    /// Fixed on arrival: a change of mode during the turn is for the next.
    pub mode: Mode,
}

pub struct Resolve<S> {
    pub inner: S,
    pub agent: Agent,
}

impl<S: CallService> tower::Service<Call> for Resolve<S> {
    type Response = Reply;
    type Error = Error;
    type Future = Either<S::Future, Ready<Outcome>>;

    fn poll_ready(&mut self, context: &mut Context<'_>) -> Poll<Result<(), Error>> {
        self.inner.poll_ready(context)
    }

    fn call(&mut self, mut call: Call) -> Self::Future {
        match call.is_prompt().then(|| resolve(&self.agent, &mut call)) {
            Some(Err(error)) => Either::Right(ready(Err(error))),
            _ => Either::Left(self.inner.call(call)),
        }
    }
}

fn resolve(agent: &Agent, call: &mut Call) -> Result<(), Error> {
    let prompt: content::Prompt = call.parse()?;
    let session = agent.session(call)?;
    let message = prompt.into_message(&session)?;
    let route = commands::route(message.text);
    let mode = match route {
        Route::Switch(mode, _) => mode,
        _ => session.state().mode,
    };
    let has_task = matches!(&route, Route::Text(task) | Route::Switch(_, task) if !task.is_empty() || !message.images.is_empty());
    if let Some(run) = lock_for(&session).filter(|_| has_task && mode != Mode::Chat) {
        call.extensions.insert(run);
    }
    call.extensions.insert(driver::link(&session, &call.peer));
    call.extensions.insert(Resolved { session, route, images: message.images, mode });
    Ok(())
}

fn lock_for(session: &Session) -> Option<Run> {
    // The process's setting, not the session's: a lock only works if every run agrees on it.
    match session.shared.config.text(&settings::RUN_LOCK).to_lowercase().as_str() {
        "off" => None,
        "workspace" => Some(Run::keyed(session.workspace().roots.first()?.to_string_lossy())),
        _ => Some(Run::global()),
    }
}
