//! The product's own layer: what a prompt is, and which lock it needs.

use std::sync::Arc;
use std::task::{Context, Poll};

use futures::future::{Either, Ready, ready};
use layers::{Call, CallService, Error, Outcome, Reply, Run};

use super::content::{Prompt, Source};
use super::{Agent, driver};
use crate::commands::{self, Route};
use crate::config::settings::{self, LockScope};
use crate::llm::Image;
use crate::session::{Mode, Session};

/// A prompt, read.
#[derive(Clone)]
pub struct Resolved {
    pub session: Arc<Session>,
    pub route: Route,
    pub images: Vec<Image>,
    /// The files that came with a built-in command. They are none of its arguments.
    pub attached: String,
    /// Fixed on arrival: a change of mode during the turn is for the next.
    pub mode: Mode,
}

impl Resolved {
    /// The words for the model, if it is to be called. An image needs none.
    pub fn task(&self) -> Option<&str> {
        let (Route::Text(task) | Route::Switch(_, task)) = &self.route else { return None };
        (!task.is_empty() || !self.images.is_empty()).then_some(task)
    }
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
    let prompt: Prompt = call.parse()?;
    let session = agent.session(call)?;
    let contents = prompt.read(&session)?;
    let (route, attached) = match commands::route(contents.text()) {
        // Some editors attach the open file to every prompt.
        Route::Command(..) => (
            commands::route(contents.text_from(Source::Typed)),
            contents.text_from(Source::Attached),
        ),
        route => (route, String::new()),
    };
    let mode = match route {
        Route::Switch(mode, _) => mode,
        _ => session.mode.get(),
    };
    let resolved = Resolved { session, route, images: contents.images, attached, mode };
    let is_run = resolved.task().is_some() && mode.acts();
    if is_run && let Some(run) = lock_for(&resolved.session) {
        call.extensions.insert(run);
    }
    call.extensions.insert(driver::link(&resolved.session, &call.peer));
    call.extensions.insert(resolved);
    Ok(())
}

fn lock_for(session: &Session) -> Option<Run> {
    // The process's setting, not the session's: a lock only works if every run agrees on it.
    match session.process.config.get(&settings::RUN_LOCK) {
        LockScope::Off => None,
        LockScope::Workspace => {
            Some(Run::keyed(session.workspace().roots.first()?.to_string_lossy()))
        }
        LockScope::Global => Some(Run::global()),
    }
}
