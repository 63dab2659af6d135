//! Gives each turn the means to ask the user, with one timeout and one end for all its dialogs.

use std::{
    pin::pin,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    task::{Context, Poll},
    time::Duration,
};

use futures::future::Either;
use serde::Deserialize;
use serde_json::json;
use tokio_util::sync::CancellationToken;
use tower::{Layer, Service};

use crate::{
    Call, CallService, Error, Link, Reply, RunPermit,
    call::Governed,
    schema::{OptionKind, PermissionOption, ToolCall, method},
};

/// Applies [`PermissionGate`].
#[derive(Clone)]
pub struct PermissionGateLayer {
    timeout: Arc<dyn Fn(&Call) -> Duration + Send + Sync>,
}

impl PermissionGateLayer {
    /// `timeout` says, for each prompt, how long a dialog of its turn may stay open.
    pub fn new(timeout: impl Fn(&Call) -> Duration + Send + Sync + 'static) -> Self {
        Self { timeout: Arc::new(timeout) }
    }
}

impl<S> Layer<S> for PermissionGateLayer {
    type Service = PermissionGate<S>;

    fn layer(&self, inner: S) -> PermissionGate<S> {
        PermissionGate { inner, settings: self.clone() }
    }
}

/// Leaves [`Permissions`] in each prompt's extensions, and withdraws its dialogs when the turn ends.
///
/// Below [`RunLock`](crate::RunLock), a run whose dialog has lost its client lends out the lock.
#[derive(Clone)]
pub struct PermissionGate<S> {
    inner: S,
    settings: PermissionGateLayer,
}

impl<S: CallService> Service<Call> for PermissionGate<S> {
    type Response = Reply;
    type Error = Error;
    type Future = Governed<S>;

    fn poll_ready(&mut self, context: &mut Context<'_>) -> Poll<Result<(), Error>> {
        self.inner.poll_ready(context)
    }

    fn call(&mut self, mut call: Call) -> Self::Future {
        let Some(link) = call.turn_link() else {
            return Either::Left(self.inner.call(call));
        };
        let token = call.token.child_token();
        let turn = token.clone().drop_guard();
        let permissions = Permissions::new(link, token, (self.settings.timeout)(&call));
        let permit = call.extensions.get().cloned();
        call.extensions.insert(Permissions { permit, ..permissions });
        let future = self.inner.call(call);
        Either::Right(Box::pin(async move {
            let _turn = turn;
            future.await
        }))
    }
}

/// Which buttons a dialog has.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Choices {
    /// Allow and Reject.
    #[default]
    Once,
    /// Also Always allow and Always reject.
    OnceOrAlways,
}

/// How a dialog ended. Only `Allowed` is consent, and only `Rejected` and `Dismissed` are the
/// user's refusal.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Answer {
    /// The user allowed it.
    Allowed {
        /// From now on. Never set unless the dialog offered it.
        always: bool,
    },
    /// The user rejected it, or the client chose an option that does not exist.
    Rejected {
        /// From now on. Never set unless the dialog offered it.
        always: bool,
    },
    /// The user closed the dialog without choosing.
    Dismissed,
    /// This dialog, or an earlier one of the turn, got no answer in time.
    Unanswered,
    /// The client answered with an error or nonsense.
    Failed(String),
    /// The client has no permission dialogs.
    Unsupported,
    /// The turn was cancelled or has ended.
    Cancelled,
}

/// One turn's way to ask the user. Clones share the turn.
#[derive(Clone)]
pub struct Permissions {
    link: Link,
    token: CancellationToken,
    timeout: Duration,
    /// Once the user is found to be away, later dialogs do not wait for them again.
    away: Arc<AtomicBool>,
    permit: Option<RunPermit>,
}

impl Permissions {
    /// Permissions whose dialogs go through `link` and last until `token` fires, `timeout` at most.
    pub fn new(link: Link, token: CancellationToken, timeout: Duration) -> Self {
        Self { link, token, timeout, away: Arc::default(), permit: None }
    }

    /// The turn's link.
    pub fn link(&self) -> &Link {
        &self.link
    }

    /// Fires when the turn is cancelled or ends.
    pub fn token(&self) -> &CancellationToken {
        &self.token
    }

    /// Asks whether `call` may run.
    pub async fn ask(&self, call: &ToolCall, choices: Choices) -> Answer {
        let always = choices == Choices::OnceOrAlways;
        let options: Vec<_> = [
            ("allow-once", "Allow", OptionKind::AllowOnce),
            ("allow-always", "Always allow", OptionKind::AllowAlways),
            ("reject-once", "Reject", OptionKind::RejectOnce),
            ("reject-always", "Always reject", OptionKind::RejectAlways),
        ]
        .into_iter()
        .filter(|(id, ..)| always || id.ends_with("once"))
        .map(|(id, name, kind)| PermissionOption { id: id.into(), name: name.into(), kind })
        .collect();
        match self.choose(call, &options).await.as_deref() {
            Ok("allow-once") => Answer::Allowed { always: false },
            Ok("allow-always") => Answer::Allowed { always },
            Ok("reject-always") => Answer::Rejected { always },
            Ok(_) => Answer::Rejected { always: false },
            Err(answer) => answer.clone(),
        }
    }

    /// Shows a dialog with buttons of your own, and gives the id that the client chose.
    pub async fn choose(
        &self,
        call: &ToolCall,
        options: &[PermissionOption],
    ) -> Result<String, Answer> {
        #[derive(Deserialize)]
        struct Response {
            outcome: Chosen,
        }
        #[derive(Deserialize)]
        #[serde(tag = "outcome", rename_all = "snake_case")]
        enum Chosen {
            Cancelled,
            Selected {
                #[serde(rename = "optionId")]
                id: String,
            },
        }
        if self.away.load(Relaxed) {
            return Err(Answer::Unanswered);
        }
        let session = self.link.session_id();
        let params = json!({ "sessionId": session, "toolCall": call, "options": options });
        let dialog = self.link.ask(method::REQUEST_PERMISSION, params);
        let response = tokio::select! {
            biased;
            () = self.token.cancelled() => return Err(Answer::Cancelled),
            response = self.wait(tokio::time::timeout(self.timeout, dialog)) => response,
        };
        match response {
            Ok(Ok(Response { outcome: Chosen::Selected { id } })) => Ok(id),
            Ok(Ok(Response { outcome: Chosen::Cancelled })) => Err(Answer::Dismissed),
            Ok(Err(error)) if error.is_unsupported() => Err(Answer::Unsupported),
            Ok(Err(error)) => Err(Answer::Failed(error.to_string())),
            Err(_) => {
                self.away.store(true, Relaxed);
                Err(Answer::Unanswered)
            }
        }
    }

    /// A dialog that nobody can see must not hold up the runs of those who are there.
    async fn wait<T>(&self, dialog: impl Future<Output = T>) -> T {
        let Some(permit) = &self.permit else { return dialog.await };
        let mut dialog = pin!(dialog);
        tokio::select! {
            biased;
            answer = &mut dialog => answer,
            () = self.link.unattended() => permit.lend(dialog).await,
        }
    }
}
