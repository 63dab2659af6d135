//! The one place where a turn waits for the user, whether for a permission or for a form.

use std::{
    pin::pin,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::{Map, Value};
use tokio_util::sync::CancellationToken;

use crate::{
    Link, RequestError, RunPermit, SessionId,
    schema::{OptionKind, PermissionOption, ToolCall, method},
    waiting_child::WaitingChild,
};

const ALLOW_ONCE: &str = "allow-once";
const ALLOW_ALWAYS: &str = "allow-always";
const REJECT_ONCE: &str = "reject-once";
const REJECT_ALWAYS: &str = "reject-always";

/// Which buttons a dialog has.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Choices {
    /// The dialog has Allow and Reject.
    #[default]
    Once,
    /// The dialog also has Always allow and Always reject.
    OnceOrAlways,
}

/// How a dialog ended. Only `Allowed` is consent, and only `Rejected` and `Dismissed` are the
/// user's refusal.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Answer {
    /// The user allowed it.
    Allowed {
        /// The choice holds from now on. This is never set unless the dialog offered it.
        always: bool,
    },
    /// The user rejected it, or the client chose an option that does not exist.
    Rejected {
        /// The choice holds from now on. This is never set unless the dialog offered it.
        always: bool,
    },
    /// The user closed the dialog without choosing.
    Dismissed,
    /// This dialog, or an earlier one of the turn, got no answer in time.
    Unanswered,
    /// The client answered with an error or nonsense.
    Failed(String),
    /// The client has no dialogs of this kind.
    Unsupported,
    /// The turn was cancelled or has ended.
    Cancelled,
}

impl From<RequestError> for Answer {
    fn from(error: RequestError) -> Self {
        if error.is_unsupported() { Self::Unsupported } else { Self::Failed(error.to_string()) }
    }
}

impl Choices {
    fn options(self) -> Vec<PermissionOption> {
        let option = |id: &str, name: &str, kind| PermissionOption {
            id: id.into(),
            name: name.into(),
            kind,
        };
        let allow = option(ALLOW_ONCE, "Allow", OptionKind::AllowOnce);
        let reject = option(REJECT_ONCE, "Reject", OptionKind::RejectOnce);
        match self {
            Self::Once => vec![allow, reject],
            Self::OnceOrAlways => vec![
                allow,
                option(ALLOW_ALWAYS, "Always allow", OptionKind::AllowAlways),
                reject,
                option(REJECT_ALWAYS, "Always reject", OptionKind::RejectAlways),
            ],
        }
    }
}

/// One turn's way to ask the user. Clones share the turn.
///
/// Every wait made through it ends at the timeout, is withdrawn when the turn ends, moves to a
/// client that takes the session over, and lends out the run lock while no client is there. Once
/// one has gone unanswered, the later ones of the turn fail at once.
#[derive(Clone, Debug)]
pub struct Permissions {
    link: Link,
    token: CancellationToken,
    timeout: Duration,
    /// A dialog that times out sets this, so that later ones do not wait for the user again.
    user_is_away: Arc<AtomicBool>,
    /// The gate fills this for a turn that is a run.
    run_permit: Option<RunPermit>,
}

impl Permissions {
    /// Makes permissions whose dialogs go through `link`, and last until `token` fires or for
    /// `timeout` at most.
    pub fn new(link: Link, token: CancellationToken, timeout: Duration) -> Self {
        Self { link, token, timeout, user_is_away: Arc::default(), run_permit: None }
    }

    pub(crate) fn lending(self, run_permit: Option<RunPermit>) -> Self {
        Self { run_permit, ..self }
    }

    /// Makes the permissions of a child session, whose token can also fire alone.
    pub(crate) fn for_child(&self, child: SessionId) -> Self {
        Self { link: self.link.for_session(child), token: self.token.child_token(), ..self.clone() }
    }

    /// Gives the turn's link.
    pub fn link(&self) -> &Link {
        &self.link
    }

    /// Gives the token that fires when the turn is cancelled or ends.
    pub fn token(&self) -> &CancellationToken {
        &self.token
    }

    /// Asks whether `call` may run.
    pub async fn ask(&self, call: &ToolCall, choices: Choices) -> Answer {
        let always = choices == Choices::OnceOrAlways;
        match self.choose(call, &choices.options()).await.as_deref() {
            Ok(ALLOW_ONCE) => Answer::Allowed { always: false },
            Ok(ALLOW_ALWAYS) => Answer::Allowed { always },
            Ok(REJECT_ALWAYS) => Answer::Rejected { always },
            Ok(_) => Answer::Rejected { always: false },
            Err(answer) => answer.clone(),
        }
    }

    /// Asks whether `call` may run, with buttons of your own. The kind of the chosen one is the answer.
    pub async fn ask_with_options(&self, call: &ToolCall, options: &[PermissionOption]) -> Answer {
        let chosen_id = match self.choose(call, options).await {
            Ok(id) => id,
            Err(answer) => return answer,
        };
        match options.iter().find(|option| option.id == chosen_id).map(|option| option.kind) {
            Some(OptionKind::AllowOnce) => Answer::Allowed { always: false },
            Some(OptionKind::AllowAlways) => Answer::Allowed { always: true },
            Some(OptionKind::RejectAlways) => Answer::Rejected { always: true },
            Some(OptionKind::RejectOnce) | None => Answer::Rejected { always: false },
        }
    }

    /// Shows a dialog with buttons of your own, and gives the id that the client chose.
    pub async fn choose(
        &self,
        call: &ToolCall,
        options: &[PermissionOption],
    ) -> Result<String, Answer> {
        #[derive(Serialize)]
        #[serde(rename_all = "camelCase")]
        struct Request<'a> {
            session_id: &'a str,
            tool_call: &'a ToolCall,
            options: &'a [PermissionOption],
        }
        #[derive(Deserialize)]
        struct Response {
            outcome: Chosen,
        }
        #[derive(Deserialize)]
        #[serde(tag = "outcome", rename_all = "snake_case", rename_all_fields = "camelCase")]
        enum Chosen {
            Cancelled,
            Selected { option_id: String },
        }
        let request = Request { session_id: self.link.session_id(), tool_call: call, options };
        let Response { outcome } = self.wait_for_user(method::REQUEST_PERMISSION, request).await?;
        match outcome {
            Chosen::Selected { option_id } => Ok(option_id),
            Chosen::Cancelled => Err(Answer::Dismissed),
        }
    }

    /// Shows a form with the fields of the JSON Schema `schema`, and gives what the user filled in.
    /// A form that the user declines is [`Answer::Rejected`].
    ///
    /// Use it only with a client that offers
    /// [`forms`](crate::schema::ClientCapabilities::forms).
    pub async fn fill_form(
        &self,
        tool_call_id: Option<&str>,
        message: &str,
        schema: impl Serialize,
    ) -> Result<Map<String, Value>, Answer> {
        #[derive(Serialize)]
        #[serde(rename_all = "camelCase")]
        struct Request<'a, Schema> {
            session_id: &'a str,
            #[serde(skip_serializing_if = "Option::is_none")]
            tool_call_id: Option<&'a str>,
            mode: &'static str,
            message: &'a str,
            requested_schema: Schema,
        }
        #[derive(Deserialize)]
        #[serde(tag = "action", rename_all = "snake_case")]
        enum Response {
            Accept {
                content: Option<Map<String, Value>>,
            },
            Decline,
            #[serde(other)]
            Cancel,
        }
        let session_id = self.link.session_id();
        let request =
            Request { session_id, tool_call_id, mode: "form", message, requested_schema: schema };
        match self.wait_for_user(method::ELICIT, request).await? {
            Response::Accept { content } => Ok(content.unwrap_or_default()),
            Response::Decline => Err(Answer::Rejected { always: false }),
            Response::Cancel => Err(Answer::Dismissed),
        }
    }

    /// Sends any request that the user has to answer, and gives the client's result.
    pub async fn wait_for_user<R: DeserializeOwned>(
        &self,
        method: &str,
        params: impl Serialize,
    ) -> Result<R, Answer> {
        if self.user_is_away.load(Relaxed) {
            return Err(Answer::Unanswered);
        }
        let _waiting = WaitingChild::new(&self.link);
        let dialog = tokio::time::timeout(self.timeout, self.link.ask(method, params));
        let response = tokio::select! {
            biased;
            () = self.token.cancelled() => return Err(Answer::Cancelled),
            response = self.lend_lock_if_unattended(dialog) => response,
        };
        match response {
            Ok(response) => response.map_err(Answer::from),
            Err(_) => {
                self.user_is_away.store(true, Relaxed);
                Err(Answer::Unanswered)
            }
        }
    }

    /// A dialog that nobody can see must not hold up the runs of those who are there.
    async fn lend_lock_if_unattended<T>(&self, dialog: impl Future<Output = T>) -> T {
        let Some(permit) = &self.run_permit else { return dialog.await };
        let mut dialog = pin!(dialog);
        tokio::select! {
            biased;
            answer = &mut dialog => answer,
            () = self.link.unattended() => permit.lend(dialog).await,
        }
    }
}
