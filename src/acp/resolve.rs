//! The product's own layer, which reads a prompt once and tells the layers below what it needs.

use std::borrow::Cow;
use std::sync::Arc;
use std::task::{Context, Poll};

use futures::future::{Either, Ready, ready};
use layers::schema::PromptRequest;
use layers::{Call, CallService, DialogTimeout, Error, FromCall, Outcome, Reply, Run};

use super::agent::Agent;
use super::content::{PromptContents, Source};
use super::{driver, mentions};
use crate::commands::{self, Route};
use crate::config::settings::{self, LockScope};
use crate::llm::Image;
use crate::session::{Mode, PromptPart, Session};
use crate::tools::attachment::Deferred;

/// A prompt that has been read. [`Resolve`] leaves it in the call, and the prompt's handler takes it.
#[derive(Clone)]
pub struct Resolved {
    pub session: Arc<Session>,
    pub route: Route,
    pub images: Vec<Image>,
    /// This is the prompt as the user put it together, if it has mentions.
    pub parts: Vec<PromptPart>,
    /// These are the files that came with a built-in command. They are none of its arguments.
    pub attached: String,
    /// These attachments take long to read or cannot be read, so the turn sees to them.
    pub deferred: Deferred,
    /// The mode is fixed when the prompt arrives, so a change during the turn is for the next.
    pub mode: Mode,
}

impl Resolved {
    /// Gives the user's words, if the model is to be called. They may be empty beside an image.
    pub fn task(&self) -> Option<Cow<'_, str>> {
        let (Route::Text(task) | Route::Switch(_, task)) = &self.route else {
            return self.route.task_command().map(Cow::from);
        };
        (!task.is_empty() || !self.images.is_empty()).then(|| Cow::from(task))
    }

    /// Names the lock that the turn has to take, if it is a run.
    fn run(&self) -> Option<Run> {
        // A command's task gets tools in any mode.
        let acts = self.mode.acts() || matches!(self.route, Route::Command(..));
        if self.task().is_none() || !acts {
            return None;
        }
        // A lock works only if every run agrees on it, so a session's own setting does not count.
        match self.session.process.config.get(&settings::RUN_LOCK) {
            LockScope::Off => None,
            LockScope::Workspace => {
                Some(Run::keyed(self.session.workspace().roots.first()?.to_string_lossy()))
            }
            LockScope::Global => Some(Run::global()),
        }
    }
}

impl FromCall for Resolved {
    fn from_call(call: &mut Call) -> Result<Self, Error> {
        call.take()
    }
}

/// Refuses a prompt that cannot be read. In any other it leaves the [`Resolved`] prompt, the
/// session's link, the dialogs' timeout and, for a run, its lock.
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
        if call.is_prompt() {
            let resolved = match resolve(&self.agent, &call) {
                Ok(resolved) => resolved,
                Err(error) => return Either::Right(ready(Err(error))),
            };
            if let Some(run) = resolved.run() {
                call.extensions.insert(run);
            }
            let timeout = resolved.session.config().get(&settings::PERMISSION_TIMEOUT);
            call.extensions.insert(DialogTimeout(timeout));
            call.extensions.insert(driver::link(&resolved.session, &call.peer));
            call.extensions.insert(resolved);
        }
        Either::Left(self.inner.call(call))
    }
}

fn resolve(agent: &Agent, call: &Call) -> Result<Resolved, Error> {
    let request: PromptRequest = call.parse()?;
    let session = agent.session(call)?;
    let parts = mentions::parts(&session, &request.prompt);
    let contents = PromptContents::read(request.prompt)?;
    let mut route = commands::route(session.redact(&contents.text()));
    let mut attached = String::new();
    // Some editors attach the open file to every prompt, which must not become a command's argument.
    if matches!(route, Route::Command(..)) {
        route = commands::route(session.redact(&contents.text_from(Source::Typed)));
        attached = session.redact(&contents.text_from(Source::Attached));
    }
    let mode = match route {
        Route::Switch(mode, _) => mode,
        _ => session.mode.get(),
    };
    let PromptContents { images, deferred, .. } = contents;
    Ok(Resolved { session, route, images, parts, attached, deferred, mode })
}
