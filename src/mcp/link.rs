//! What we say to a connected server, and what it says to us.

use std::error::Error;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use layers::json::{MAX_VALUES, count_values};
use rmcp::model::{
    CallToolRequest, CallToolRequestParams, CancelledNotificationParam, ClientCapabilities,
    ClientConfig, ClientRequest, ClientResult, ErrorCode, Implementation, ListToolsRequest,
    PaginatedRequestParams, ProtocolVersion, RequestId, ServerNotification, ServerRequest,
    ServerResult, SubscriptionFilter,
};
use rmcp::service::{NotificationContext, PeerRequestOptions, RequestContext};
use rmcp::{ErrorData, Peer, RoleClient, Service, ServiceError};
use serde_json::{Map, Value, json};
use tokio::sync::{Notify, broadcast, watch};
use tokio::time::{sleep, timeout};
use tokio_util::task::TaskTracker;

use super::entry::Entry;
use super::log::Log;
use super::message::{MAX_BYTES, NO_CODE};
use crate::text;

const MAX_TOOLS: usize = 2000;
const MAX_PAGES: usize = 200;

#[derive(Clone)]
pub enum Failure {
    NeedsLogin,
    /// Another try may work.
    Passing(String),
    /// Only a change of its entry helps.
    Lasting(String),
}

/// An error and its causes, each said once.
pub fn explain(error: &(dyn Error + 'static)) -> String {
    let mut words = String::new();
    for cause in std::iter::successors(Some(error), |error| (*error).source()) {
        // The SDK's prefix says nothing to a user.
        let cause = cause.to_string().replace("Io error: ", "");
        if !words.contains(&cause) {
            words += &format!("{}{cause}", if words.is_empty() { "" } else { ": " });
        }
    }
    words
}

/// What one connection hears without having asked.
pub struct Inbox {
    pub entry: Entry,
    pub log: Arc<Log>,
    /// Why the connection is of no more use.
    pub broken: watch::Sender<Option<Failure>>,
    tools_changed: Notify,
    changes: AtomicUsize,
    /// A call's token, and how far it has come.
    progress: broadcast::Sender<(Value, String)>,
}

impl Inbox {
    pub fn new(entry: &Entry, log: &Arc<Log>) -> Arc<Self> {
        Arc::new(Self {
            entry: entry.clone(),
            log: log.clone(),
            broken: watch::Sender::default(),
            tools_changed: Notify::new(),
            changes: AtomicUsize::new(0),
            progress: broadcast::Sender::new(16),
        })
    }

    /// The first cause stands.
    pub fn break_off(&self, failure: Failure) {
        self.broken.send_modify(|broken| *broken = broken.take().or(Some(failure)));
    }

    /// How often the server has said that its tools changed.
    pub fn changes(&self) -> usize {
        self.changes.load(Relaxed)
    }

    fn hear(&self, notification: &ServerNotification) {
        let params = json!(notification)["params"].take();
        match notification.method().trim_start_matches("notifications/") {
            "tools/list_changed" => {
                self.changes.fetch_add(1, Relaxed);
                self.tools_changed.notify_one();
            }
            "progress" => {
                let message = text::one_line(params["message"].as_str().unwrap_or_default(), 500);
                let [token, done, total] =
                    ["progressToken", "progress", "total"].map(|key| &params[key]);
                let count = match (done.as_f64(), total.as_f64()) {
                    (Some(done), Some(total)) => format!("{done}/{total}"),
                    (done, _) => done.unwrap_or_default().to_string(),
                };
                let _ = self.progress.send((token.clone(), format!("{count} {message}")));
            }
            "message" if params["channel"].is_null() => {
                let data =
                    params["data"].as_str().map_or_else(|| params["data"].to_string(), Into::into);
                self.log.push(&format!("{}: {data}", params["level"].as_str().unwrap_or("log")));
            }
            method => {
                let channel = params["channel"].as_str().unwrap_or(method);
                if self.entry.listens_to(channel) {
                    self.log.push(&format!("{channel}: {params}"));
                }
            }
        }
    }
}

/// Our side of the protocol. It offers the server nothing: no roots, sampling or elicitation.
pub struct Client(pub Arc<Inbox>);

impl Service<RoleClient> for Client {
    async fn handle_request(
        &self,
        request: ServerRequest,
        _: RequestContext<RoleClient>,
    ) -> Result<ClientResult, ErrorData> {
        match request {
            ServerRequest::PingRequest(_) => Ok(ClientResult::empty(())),
            _ => Err(ErrorData::new(ErrorCode::METHOD_NOT_FOUND, "Method not found", None)),
        }
    }

    async fn handle_notification(
        &self,
        notification: ServerNotification,
        _: NotificationContext<RoleClient>,
    ) -> Result<(), ErrorData> {
        self.0.hear(&notification);
        Ok(())
    }

    fn get_info(&self) -> ClientConfig {
        let us = Implementation::new("chatcli", env!("CARGO_PKG_VERSION"));
        ClientConfig::new(ClientCapabilities::default(), us)
            .with_protocol_version(ProtocolVersion::LATEST_WITH_INITIALIZE)
    }
}

pub struct Link {
    pub peer: Peer<RoleClient>,
    pub inbox: Arc<Inbox>,
    /// The calls in flight.
    pub calls: TaskTracker,
}

impl Link {
    /// Every page of the list, as JSON, so that one bad tool does not cost the others.
    pub async fn list_tools(&self) -> Result<Vec<Value>, String> {
        let (mut tools, mut cursor, mut bytes, mut values) = (Vec::new(), None, 0, 0);
        for _ in 0..MAX_PAGES {
            let params = PaginatedRequestParams::default().with_cursor(cursor);
            let request = ClientRequest::ListToolsRequest(ListToolsRequest::with_param(params));
            let mut page = match self.peer.send_request(request).await {
                // A server of prompts or resources alone.
                Err(ServiceError::McpError(error)) if error.code == ErrorCode::METHOD_NOT_FOUND => {
                    return Ok(tools);
                }
                result => self.json(result)?,
            };
            let json = page.to_string();
            bytes += json.len();
            values += count_values(json.as_bytes());
            let Some(Value::Array(listed)) = page.get_mut("tools").map(Value::take) else {
                return Err("its answer to tools/list holds no list of tools".into());
            };
            tools.extend(listed.into_iter().filter(Value::is_object));
            cursor = page["nextCursor"].as_str().filter(|next| !next.is_empty()).map(Into::into);
            if tools.len() > MAX_TOOLS || bytes > MAX_BYTES || values > MAX_VALUES {
                break;
            } else if cursor.is_none() {
                return Ok(tools);
            }
        }
        Err(format!(
            "its tool list is over {MAX_TOOLS} tools, {MAX_PAGES} pages, {MAX_VALUES} JSON values or 16 MiB"
        ))
    }

    /// The list, after the server next says that it has changed.
    pub async fn changed_tools(&self, limit: Duration) -> Vec<Value> {
        loop {
            self.inbox.tools_changed.notified().await;
            // Changes come in bursts, and some servers announce one whenever they are asked.
            sleep(Duration::from_millis(100)).await;
            match timeout(limit, self.list_tools()).await {
                Ok(Ok(tools)) => return tools,
                Ok(Err(cause)) => self.inbox.log.push(&format!("keeping the old tools: {cause}")),
                Err(_) => self.inbox.log.push("keeping the old tools: tools/list timed out"),
            }
        }
    }

    /// From revision 2026-07-28 on, a server tells of changes only those who ask.
    pub async fn subscribe(self: Arc<Self>) {
        let filter = SubscriptionFilter::builder().tools_list_changed().build();
        if let Ok(mut changes) = self.peer.listen(filter).await {
            while let Ok(Some(notification)) = changes.next().await {
                self.inbox.hear(&notification);
            }
        }
    }

    /// The result as JSON. Dropping the future cancels the call on the server.
    pub async fn call(
        &self,
        tool: &str,
        arguments: Map<String, Value>,
        show: impl Fn(&str),
    ) -> Result<Value, String> {
        const PROGRESS_PAUSE: Duration = Duration::from_millis(50);
        let _in_flight = self.calls.token();
        let mut progress = self.inbox.progress.subscribe();
        let params = CallToolRequestParams::new(tool.to_owned()).with_arguments(arguments);
        let request = ClientRequest::CallToolRequest(CallToolRequest::new(params));
        let sent = self.peer.send_cancellable_request(request, PeerRequestOptions::no_options());
        let handle = sent.await.map_err(|error| self.cause(error))?;
        let token = json!(handle.progress_token);
        let mut cancel = CancelOnDrop { link: self, request: Some(handle.id.clone()) };
        let relay = async {
            loop {
                let Ok(first) = progress.recv().await else { continue };
                let waiting = std::iter::from_fn(|| progress.try_recv().ok()).take(16);
                let steps = std::iter::once(first).chain(waiting);
                if let Some((_, latest)) = steps.filter(|(of, _)| *of == token).last() {
                    show(latest.trim());
                    sleep(PROGRESS_PAUSE).await;
                }
            }
        };
        let result = tokio::select! {
            biased;
            never = relay => never,
            result = handle.await_response() => result,
        };
        cancel.request = None;
        self.json(result)
    }

    pub fn needs_login(&self) -> bool {
        matches!(*self.inbox.broken.borrow(), Some(Failure::NeedsLogin))
    }

    fn json(&self, result: Result<ServerResult, ServiceError>) -> Result<Value, String> {
        result.map(|result| json!(result)).map_err(|error| self.cause(error))
    }

    fn cause(&self, error: ServiceError) -> String {
        match error {
            ServiceError::McpError(error) if error.code == NO_CODE => error.message.into(),
            ServiceError::McpError(error) => format!("{} (error {})", error.message, error.code.0),
            ServiceError::TransportClosed => "the connection closed before it answered".into(),
            ServiceError::TransportSend(error) => {
                let cause = explain(&*error.error);
                self.inbox.break_off(Failure::Passing(cause.clone()));
                cause
            }
            other => explain(&other),
        }
    }
}

struct CancelOnDrop<'a> {
    link: &'a Link,
    request: Option<RequestId>,
}

impl Drop for CancelOnDrop<'_> {
    fn drop(&mut self) {
        let (Some(id), Ok(runtime)) = (self.request.take(), tokio::runtime::Handle::try_current())
        else {
            return;
        };
        let (peer, params) =
            (self.link.peer.clone(), CancelledNotificationParam::new(Some(id), None));
        let tell =
            async move { timeout(Duration::from_secs(2), peer.notify_cancelled(params)).await };
        self.link.calls.spawn_on(tell, &runtime);
    }
}
