//! Our side of a connection: what we do with the messages that a server sends unasked.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use parking_lot::Mutex;
use rmcp::model::{
    ClientCapabilities, ClientConfig, ClientResult, CustomResult, ElicitationCapability, ErrorCode,
    Implementation, ProtocolVersion, ServerNotification, ServerRequest,
};
use rmcp::service::{NotificationContext, RequestContext};
use rmcp::{ErrorData, RoleClient, Service};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::{Notify, broadcast, mpsc, oneshot, watch};

use super::elicitation::{self, Form, FormAnswer};
use super::failure::ConnectionFailure;
use super::log::Log;
use super::spec::ServerSpec;
use crate::text;

/// How many forms or progress reports of one connection may wait to be shown.
const MAX_WAITING: usize = 16;

/// What the transport, the handler and the requests of one connection share.
pub struct ConnectionState {
    pub spec: ServerSpec,
    pub log: Arc<Log>,
    /// Why the connection is of no more use. Whichever part notices that first sets it.
    pub broken: watch::Sender<Option<ConnectionFailure>>,
    /// It is notified when the server says that its tools or prompts have changed.
    pub lists_changed: Notify,
    /// Every request in flight listens here for the reports that carry its token.
    pub progress: broadcast::Sender<Progress>,
    /// How often the server has said that its tools changed.
    tool_changes: AtomicUsize,
    /// The requests in flight, oldest first, which can show a form to their user.
    form_takers: Mutex<Vec<FormTaker>>,
}

/// How far the server has come with one request.
#[derive(Clone)]
pub struct Progress {
    pub token: Value,
    pub words: String,
}

/// A form, and where its answer goes. The answer's receiver closes if the server withdraws it.
pub type PendingForm = (Form, oneshot::Sender<FormAnswer>);

struct FormTaker {
    session_id: String,
    forms: mpsc::Sender<PendingForm>,
}

/// A request or notification of the server's, as JSON. The SDK's types know too few methods.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Incoming {
    pub method: String,
    pub params: Value,
}

impl ConnectionState {
    pub fn new(spec: &ServerSpec, log: &Arc<Log>) -> Arc<Self> {
        Arc::new(Self {
            spec: spec.clone(),
            log: log.clone(),
            broken: watch::Sender::default(),
            lists_changed: Notify::new(),
            progress: broadcast::Sender::new(MAX_WAITING),
            tool_changes: AtomicUsize::new(0),
            form_takers: Mutex::default(),
        })
    }

    /// Marks the connection as broken. The first cause stands.
    pub fn break_off(&self, failure: ConnectionFailure) {
        self.broken.send_modify(|broken| {
            broken.get_or_insert(failure);
        });
    }

    pub fn failure(&self) -> Option<ConnectionFailure> {
        self.broken.borrow().clone()
    }

    pub fn tool_changes(&self) -> usize {
        self.tool_changes.load(Relaxed)
    }

    /// Offers to show the server's forms in this session, until the receiver is dropped.
    pub fn take_forms(&self, session_id: &str) -> mpsc::Receiver<PendingForm> {
        let (forms, receiver) = mpsc::channel(MAX_WAITING);
        let mut takers = self.form_takers.lock();
        takers.retain(|taker| !taker.forms.is_closed());
        takers.push(FormTaker { session_id: session_id.to_owned(), forms });
        receiver
    }

    /// A form does not say which request it belongs to. While several sessions are waiting for
    /// this server, it could therefore reach the wrong user, so nobody gets it.
    fn form_taker(&self) -> Option<mpsc::Sender<PendingForm>> {
        let mut takers = self.form_takers.lock();
        takers.retain(|taker| !taker.forms.is_closed());
        let newest = takers.last()?;
        let is_certain = takers.iter().all(|taker| taker.session_id == newest.session_id);
        is_certain.then(|| newest.forms.clone())
    }

    async fn relay_form(&self, form: Form) -> FormAnswer {
        let (answer, answered) = oneshot::channel();
        let is_taken =
            self.form_taker().is_some_and(|forms| forms.try_send((form, answer)).is_ok());
        if !is_taken {
            self.log.push("a form was not shown, since it came with no one session's call");
        }
        answered.await.unwrap_or(FormAnswer::Cancel)
    }

    pub fn hear(&self, notification: &ServerNotification) {
        let Incoming { method, params } =
            serde_json::from_value(json!(notification)).unwrap_or_default();
        match method.trim_start_matches("notifications/") {
            "tools/list_changed" => {
                self.tool_changes.fetch_add(1, Relaxed);
                self.lists_changed.notify_one();
            }
            "prompts/list_changed" => self.lists_changed.notify_one(),
            "progress" => {
                // This fails only when no request is in flight.
                let _ = self.progress.send(Progress::read(&params));
            }
            "message" if params["channel"].is_null() => {
                let data = &params["data"];
                let words = data.as_str().map_or_else(|| data.to_string(), str::to_owned);
                self.log.push(&format!("{}: {words}", params["level"].as_str().unwrap_or("log")));
            }
            other => {
                let channel = params["channel"].as_str().unwrap_or(other);
                if self.spec.listens_to(channel) {
                    self.log.push(&format!("{channel}: {params}"));
                }
            }
        }
    }
}

impl Progress {
    fn read(params: &Value) -> Self {
        let done = params["progress"].as_f64().unwrap_or_default();
        let count = match params["total"].as_f64() {
            Some(total) => format!("{done}/{total}"),
            None => done.to_string(),
        };
        let message = text::one_line(params["message"].as_str().unwrap_or_default(), 500);
        let words = format!("{count} {message}").trim().to_owned();
        Self { token: params["progressToken"].clone(), words }
    }
}

/// The SDK calls this for whatever the server sends. It offers neither roots nor sampling.
pub struct Handler {
    pub state: Arc<ConnectionState>,
    /// Whether the server is told that it may ask the user.
    pub offers_forms: bool,
}

impl Service<RoleClient> for Handler {
    async fn handle_request(
        &self,
        request: ServerRequest,
        context: RequestContext<RoleClient>,
    ) -> Result<ClientResult, ErrorData> {
        let Incoming { method, params } =
            serde_json::from_value(json!(request)).unwrap_or_default();
        match method.as_str() {
            "ping" => Ok(ClientResult::empty(())),
            elicitation::METHOD => {
                let form = serde_json::from_value(params).map_err(|_| {
                    ErrorData::invalid_params("Only a form with a `requestedSchema` is shown", None)
                })?;
                let answer = context.ct.run_until_cancelled(self.state.relay_form(form)).await;
                let answer = answer.unwrap_or(FormAnswer::Cancel);
                Ok(ClientResult::CustomResult(CustomResult::new(json!(answer))))
            }
            _ => Err(ErrorData::new(ErrorCode::METHOD_NOT_FOUND, "Method not found", None)),
        }
    }

    async fn handle_notification(
        &self,
        notification: ServerNotification,
        _: NotificationContext<RoleClient>,
    ) -> Result<(), ErrorData> {
        self.state.hear(&notification);
        Ok(())
    }

    fn get_info(&self) -> ClientConfig {
        let mut capabilities = ClientCapabilities::default();
        if self.offers_forms {
            capabilities.elicitation =
                Some(ElicitationCapability::new().with_form(Default::default()));
        }
        ClientConfig::new(capabilities, Implementation::new("chatcli", env!("CARGO_PKG_VERSION")))
            .with_protocol_version(ProtocolVersion::LATEST_WITH_INITIALIZE)
    }
}
