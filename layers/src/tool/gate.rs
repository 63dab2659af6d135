//! Lets a tool call through only when the policy, or the user, says so.

use std::{
    sync::Arc,
    task::{Context, Poll},
};

use futures::future::BoxFuture;
use tower::{Layer, Service, ServiceExt};

use super::{ErrorOf, Invocation, Tool, ToolError, ToolResult, ToolService};
use crate::{
    Answer, Choices, Permissions,
    schema::{PermissionOption, ToolCall, ToolContent, ToolKind, ToolStatus, Update},
};

/// Decides which calls of the tool `T` may run.
pub trait Policy<T: Tool>: Send + Sync + 'static {
    /// The terms on which a call runs, such as "in a sandbox".
    type Grant: Send + 'static;
    /// What [`judge`](Self::judge) has to tell [`resolve`](Self::resolve) about a question.
    type Pending: Send;

    /// Allows or denies the call, or has the user asked.
    fn judge(
        &self,
        tool: &T,
    ) -> impl Future<Output = Verdict<Self::Grant, T::Refusal, Self::Pending>> + Send;

    /// Gives the dialog buttons of your own in place of those of [`Question::choices`], for example
    /// to say how far "always" reaches. The kind of the chosen button becomes the [`Answer`].
    fn options(&self, _pending: &Self::Pending) -> Option<Vec<PermissionOption>> {
        None
    }

    /// Says what the end of a dialog means. It is never given [`Answer::Cancelled`].
    fn resolve(
        &self,
        tool: &T,
        pending: Self::Pending,
        answer: Answer,
    ) -> impl Future<Output = Result<Self::Grant, T::Refusal>> + Send;
}

/// What a [`Policy`] says of a call.
#[derive(Debug)]
pub enum Verdict<G, R, P> {
    /// It runs, on these terms.
    Allow(G),
    /// It does not, for this reason.
    Deny(R),
    /// The user decides.
    Ask(Question, P),
}

/// What a dialog shows beside the call's own description.
#[derive(Clone, Debug, Default)]
pub struct Question {
    /// This says why the user is asked, and is shown after the title. Clients draw the title of an
    /// `execute` call as the command that will run, so there it comes before the preview instead.
    pub reason: Option<String>,
    /// The dialog has these buttons.
    pub choices: Choices,
    /// This shows what the call would do, for example as a diff.
    pub preview: Vec<ToolContent>,
}

/// A call that may run. Only [`Gate`] makes one, so a service that takes it cannot be reached
/// around the policy.
#[derive(Debug)]
#[non_exhaustive]
pub struct Permitted<T, G> {
    /// This is the very call that was judged.
    pub tool: T,
    /// It runs on these terms.
    pub grant: G,
    /// These are the turn's permissions, which also hold its link and token.
    pub permissions: Permissions,
}

/// Applies [`Gate`].
#[derive(Debug)]
pub struct GateLayer<P> {
    policy: Arc<P>,
}

impl<P> GateLayer<P> {
    /// Makes a gate that obeys `policy`.
    pub fn new(policy: P) -> Self {
        Self { policy: Arc::new(policy) }
    }
}

impl<P, S> Layer<S> for GateLayer<P> {
    type Service = Gate<P, S>;

    fn layer(&self, inner: S) -> Gate<P, S> {
        Gate { inner, policy: self.policy.clone() }
    }
}

/// Judges a call by its [`Policy`], asks the user if need be, and marks it `in_progress`.
#[derive(Debug)]
pub struct Gate<P, S> {
    inner: S,
    policy: Arc<P>,
}

impl<P, S: Clone> Clone for Gate<P, S> {
    fn clone(&self) -> Self {
        Self { inner: self.inner.clone(), policy: self.policy.clone() }
    }
}

impl<T, P, S> Service<Invocation<T>> for Gate<P, S>
where
    T: Tool,
    P: Policy<T>,
    S: ToolService<T, Permitted<T, P::Grant>> + Clone + Send + 'static,
{
    type Response = T::Output;
    type Error = ErrorOf<T>;
    type Future = BoxFuture<'static, ToolResult<T>>;

    /// The gate is always ready, since an open dialog must not hold a place in the service below.
    /// Each call waits for a clone of that service once it may run.
    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Self::Error>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, Invocation { tool, permissions }: Invocation<T>) -> Self::Future {
        let Self { inner, policy } = self.clone();
        Box::pin(async move {
            let call = tool.describe();
            let mut started = ToolCall::new(&call.id);
            let grant = match policy.judge(&tool).await {
                Verdict::Allow(grant) => grant,
                Verdict::Deny(refusal) => return Err(ToolError::Refused(refusal)),
                Verdict::Ask(question, pending) => {
                    // Clients keep the dialog's title, reason included, unless it is set back.
                    started.title.clone_from(&call.title);
                    let options = policy.options(&pending);
                    let answer = ask(&permissions, call, question, options).await;
                    if answer == Answer::Cancelled {
                        return Err(ToolError::Cancelled);
                    }
                    policy.resolve(&tool, pending, answer).await.map_err(ToolError::Refused)?
                }
            };
            if !tool.is_silent() {
                started.status = Some(ToolStatus::InProgress);
                permissions.link().update(Update::ToolCallUpdate(started));
            }
            inner.oneshot(Permitted { tool, grant, permissions }).await
        })
    }
}

async fn ask(
    permissions: &Permissions,
    mut call: ToolCall,
    question: Question,
    options: Option<Vec<PermissionOption>>,
) -> Answer {
    call.status = Some(ToolStatus::Pending);
    let mut preview = question.preview;
    match (&mut call.title, question.reason) {
        (_, Some(reason)) if call.kind == Some(ToolKind::Execute) => {
            preview.insert(0, ToolContent::text(reason));
        }
        (Some(title), Some(reason)) => *title = format!("{title} — {reason}"),
        _ => {}
    }
    if !preview.is_empty() {
        call.content = Some(preview);
    }
    match options {
        Some(options) => permissions.ask_with_options(&call, &options).await,
        None => permissions.ask(&call, question.choices).await,
    }
}
