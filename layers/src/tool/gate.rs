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
    schema::{ToolCall, ToolContent, ToolStatus, Update},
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

    /// Says what the end of a dialog means. It is never given [`Answer::Cancelled`].
    fn resolve(
        &self,
        tool: &T,
        pending: Self::Pending,
        answer: Answer,
    ) -> impl Future<Output = Result<Self::Grant, T::Refusal>> + Send;
}

/// What a [`Policy`] says of a call.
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
    /// Why the user is asked; it follows the title.
    pub reason: Option<String>,
    /// The buttons.
    pub choices: Choices,
    /// What the call would do, such as a diff.
    pub preview: Vec<ToolContent>,
}

/// A call that may run. Only [`Gate`] makes one, so a service that takes it cannot be reached
/// around the policy.
#[non_exhaustive]
pub struct Permitted<T, G> {
    /// The call that was judged.
    pub tool: T,
    /// The terms on which it runs.
    pub grant: G,
    /// The turn's permissions, which also hold its link and token.
    pub permissions: Permissions,
}

/// Applies [`Gate`].
pub struct GateLayer<P> {
    policy: Arc<P>,
}

impl<P> GateLayer<P> {
    /// A gate that obeys `policy`.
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

    /// Always ready: the service below is awaited only once the call may run.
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
                    let answer = ask(&permissions, call, question).await;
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

async fn ask(permissions: &Permissions, mut call: ToolCall, question: Question) -> Answer {
    call.status = Some(ToolStatus::Pending);
    if let (Some(title), Some(reason)) = (&mut call.title, question.reason) {
        *title = format!("{title} — {reason}");
    }
    if !question.preview.is_empty() {
        call.content = Some(question.preview);
    }
    permissions.ask(&call, question.choices).await
}
