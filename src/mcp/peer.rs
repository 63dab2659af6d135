//! The requests that we make of a connected server.

use std::collections::{BTreeMap, HashSet};
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use layers::json::{MAX_VALUES, count_values};
use rmcp::model::{
    CallToolRequest, CallToolRequestParams, CancelledNotificationParam, ClientRequest, ErrorCode,
    GetPromptRequest, GetPromptRequestParams, InputResponses, ListPromptsRequest,
    ListResourceTemplatesRequest, ListResourcesRequest, ListToolsRequest, PaginatedRequestParams,
    ReadResourceRequest, ReadResourceRequestParams, RequestId, ServerResult, SubscriptionFilter,
};
use rmcp::service::PeerRequestOptions;
use rmcp::{Peer, RoleClient, ServiceError};
use serde::Deserialize;
use serde_json::{Map, Value, json};
use tokio::sync::broadcast;
use tokio::time::{Instant, sleep, sleep_until, timeout};
use tokio_util::task::TaskTracker;

use super::elicitation::{self, Form};
use super::failure::{ConnectionFailure, RequestError, explain};
use super::handler::{ConnectionState, Incoming, PendingForm, Progress};
use super::message::{MAX_BYTES, NO_CODE};
use super::requester::Requester;
use crate::text;
use crate::turn::{Content, Event};

const MAX_LISTED: usize = 2000;
const MAX_PAGES: usize = 200;
/// How often one request is sent while the server keeps asking for input.
const MAX_ROUNDS: usize = 10;
/// How many forms the server may ask for in one round.
const MAX_FORMS: usize = 16;
/// The least time between two reports of progress in the editor.
const PROGRESS_PAUSE: Duration = Duration::from_millis(50);

/// A server that has completed its handshake.
pub struct ConnectedServer {
    pub peer: Peer<RoleClient>,
    pub state: Arc<ConnectionState>,
    /// The requests in flight, which a server that is being stopped may still finish.
    pub in_flight: TaskTracker,
}

/// The lists that a server gives in pages.
#[derive(Clone, Copy)]
pub enum ListKind {
    Tools,
    Prompts,
    Resources,
    ResourceTemplates,
}

/// The items of a list. They are JSON, so that one bad item does not cost the others.
#[derive(Default)]
pub struct List {
    pub items: Vec<Value>,
    /// Whether the list never ended or went past a limit, so that only its start is here.
    pub is_cut: bool,
}

/// A request that does work, during which the server may report progress or ask the user.
pub enum Operation {
    CallTool { name: String, arguments: Map<String, Value> },
    GetPrompt { name: String, arguments: Map<String, Value> },
    ReadResource { uri: String },
}

/// A result by which the server asks for the same request again, with more input.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct InputRequired {
    input_requests: Option<BTreeMap<String, Incoming>>,
    request_state: Option<String>,
}

/// What a request carries when it is sent again.
#[derive(Default)]
struct Input {
    responses: Option<InputResponses>,
    state: Option<String>,
}

impl ListKind {
    /// The key under which a page has its items.
    fn key(self) -> &'static str {
        match self {
            Self::Tools => "tools",
            Self::Prompts => "prompts",
            Self::Resources => "resources",
            Self::ResourceTemplates => "resourceTemplates",
        }
    }

    fn request(self, cursor: Option<String>) -> ClientRequest {
        let page = PaginatedRequestParams::default().with_cursor(cursor);
        match self {
            Self::Tools => ListToolsRequest::with_param(page).into(),
            Self::Prompts => ListPromptsRequest::with_param(page).into(),
            Self::Resources => ListResourcesRequest::with_param(page).into(),
            Self::ResourceTemplates => ListResourceTemplatesRequest::with_param(page).into(),
        }
    }
}

impl Operation {
    fn request(&self, input: Input) -> ClientRequest {
        match self {
            Self::CallTool { name, arguments } => {
                let mut params =
                    CallToolRequestParams::new(name.clone()).with_arguments(arguments.clone());
                params.input_responses = input.responses;
                params.request_state = input.state;
                CallToolRequest::new(params).into()
            }
            Self::GetPrompt { name, arguments } => {
                let mut params =
                    GetPromptRequestParams::new(name.clone()).with_arguments(arguments.clone());
                params.input_responses = input.responses;
                params.request_state = input.state;
                GetPromptRequest::new(params).into()
            }
            Self::ReadResource { uri } => {
                let mut params = ReadResourceRequestParams::new(uri.clone());
                params.input_responses = input.responses;
                params.request_state = input.state;
                ReadResourceRequest::new(params).into()
            }
        }
    }
}

impl ConnectedServer {
    /// Every page of a list. A server that does not know the list has an empty one.
    pub async fn list(&self, kind: ListKind) -> Result<List, RequestError> {
        let mut list = List::default();
        let mut cursor = None;
        let mut seen_cursors = HashSet::new();
        let mut seen_items = HashSet::new();
        let mut bytes = 0;
        let mut values = 0;
        for _ in 0..MAX_PAGES {
            let mut page = match self.result(self.peer.send_request(kind.request(cursor)).await) {
                Err(RequestError::UnknownMethod(_)) => return Ok(list),
                page => page?,
            };
            let Some(Value::Array(items)) = page.get_mut(kind.key()).map(Value::take) else {
                let key = kind.key();
                return Err(RequestError::Failed(format!("its answer holds no list of {key}")));
            };
            for item in items.into_iter().filter(Value::is_object) {
                let json = item.to_string();
                bytes += json.len();
                values += count_values(json.as_bytes());
                if list.items.len() == MAX_LISTED || bytes > MAX_BYTES || values > MAX_VALUES {
                    return Ok(List { is_cut: true, ..list });
                }
                if seen_items.insert(json) {
                    list.items.push(item);
                }
            }
            let next = page["nextCursor"].as_str().unwrap_or_default().to_owned();
            if next.is_empty() {
                return Ok(list);
            }
            bytes += next.len();
            if !seen_cursors.insert(next.clone()) || bytes > MAX_BYTES {
                break;
            }
            cursor = Some(next);
        }
        Ok(List { is_cut: true, ..list })
    }

    /// From revision 2026-07-28 on, a server tells of changes only those who ask.
    pub async fn subscribe(self: Arc<Self>) {
        let mut filter = SubscriptionFilter::builder().tools_list_changed();
        if self.peer.peer_info().is_some_and(|info| info.capabilities.prompts.is_some()) {
            filter = filter.prompts_list_changed();
        }
        if let Ok(mut changes) = self.peer.listen(filter.build()).await {
            while let Ok(Some(notification)) = changes.next().await {
                self.state.hear(&notification);
            }
        }
    }

    /// The operation's result as JSON. Its progress and its forms are shown with the requester's
    /// call. Dropping the future cancels the request on the server.
    pub async fn run(
        &self,
        operation: &Operation,
        requester: Requester<'_>,
    ) -> Result<Value, RequestError> {
        let _in_flight = self.in_flight.token();
        let mut input = Input::default();
        for _ in 0..MAX_ROUNDS {
            let result = self.send(operation.request(input), requester).await?;
            if result["resultType"] != "input_required" {
                return Ok(result);
            }
            let required = serde_json::from_value(result).map_err(|cause| {
                RequestError::Failed(format!("its request for input cannot be read: {cause}"))
            })?;
            input = self.gather(required, requester).await?;
        }
        Err(RequestError::TooManyRounds(MAX_ROUNDS))
    }

    /// Asks the user for what the server needs.
    async fn gather(
        &self,
        required: InputRequired,
        requester: Requester<'_>,
    ) -> Result<Input, RequestError> {
        let mut forms = Vec::new();
        for (key, Incoming { method, params }) in required.input_requests.unwrap_or_default() {
            match serde_json::from_value::<Form>(params) {
                Ok(form) if method == elicitation::METHOD => forms.push((key, form)),
                _ => return Err(RequestError::UnsupportedInput(text::one_line(&method, 80))),
            }
        }
        if forms.len() > MAX_FORMS {
            return Err(RequestError::Failed(format!("it sent over {MAX_FORMS} forms at once")));
        }
        let mut responses = InputResponses::new();
        for (key, form) in forms {
            responses.insert(key, json!(form.show(&self.state.spec.name, requester).await));
        }
        let responses = if responses.is_empty() { None } else { Some(responses) };
        Ok(Input { responses, state: required.request_state })
    }

    /// Sends one request and waits for its response.
    ///
    /// The time limit is kept here and not by the tool stack, because it must stand still while
    /// the server waits for the user.
    async fn send(
        &self,
        request: ClientRequest,
        requester: Requester<'_>,
    ) -> Result<Value, RequestError> {
        let limit = self.state.spec.call_timeout;
        let mut deadline = Instant::now() + limit;
        let progress = self.state.progress.subscribe();
        let mut forms = self.state.take_forms(&requester.turn.session.id);
        let sending = self.peer.send_cancellable_request(request, PeerRequestOptions::no_options());
        let sent = timeout(limit, sending).await.map_err(|_| RequestError::TimedOut(limit))?;
        let handle = sent.map_err(|error| self.request_error(error))?;
        let mut cancel = CancelOnDrop { server: self, request: Some(handle.id.clone()) };

        let token = json!(handle.progress_token);
        let mut showing_progress = pin!(self.show_progress(progress, token, requester));
        let showing_forms = async {
            loop {
                tokio::select! {
                    () = sleep_until(deadline) => break,
                    Some(form) = forms.recv() => {
                        let asked_at = Instant::now();
                        self.show_form(form, requester).await;
                        deadline += asked_at.elapsed();
                    }
                }
            }
        };
        let response = tokio::select! {
            biased;
            never = &mut showing_progress => match never {},
            response = handle.await_response() => response,
            () = showing_forms => return Err(RequestError::TimedOut(limit)),
        };
        cancel.request = None;
        self.result(response)
    }

    async fn show_form(&self, (form, mut answer): PendingForm, requester: Requester<'_>) {
        let filled = tokio::select! {
            filled = form.show(&self.state.spec.name, requester) => filled,
            () = answer.closed() => return,
        };
        // This fails only if the server has just withdrawn its form.
        let _ = answer.send(filled);
    }

    /// Shows the latest report that has this token, for as long as it is polled.
    async fn show_progress(
        &self,
        mut reports: broadcast::Receiver<Progress>,
        token: Value,
        requester: Requester<'_>,
    ) -> std::convert::Infallible {
        loop {
            let Ok(first) = reports.recv().await else { continue };
            let waiting = reports.len();
            let later = std::iter::from_fn(|| reports.try_recv().ok()).take(waiting);
            let own = std::iter::once(first).chain(later).filter(|report| report.token == token);
            if let Some(latest) = own.last()
                && let Some(call_id) = requester.call_id
            {
                let words = text::fenced("", &self.state.log.masked(&latest.words));
                let content = vec![Content::Text(words)];
                requester.turn.audience.send(Event::Progress { call_id, content });
                sleep(PROGRESS_PAUSE).await;
            }
        }
    }

    fn result(&self, response: Result<ServerResult, ServiceError>) -> Result<Value, RequestError> {
        response.map(|result| json!(result)).map_err(|error| self.request_error(error))
    }

    fn request_error(&self, error: ServiceError) -> RequestError {
        if matches!(self.state.failure(), Some(ConnectionFailure::NeedsLogin(_))) {
            return RequestError::NeedsLogin;
        }
        RequestError::Failed(match error {
            ServiceError::McpError(error) if error.code == ErrorCode::METHOD_NOT_FOUND => {
                return RequestError::UnknownMethod(error.message.into());
            }
            ServiceError::McpError(error) if error.code == NO_CODE => error.message.into(),
            ServiceError::McpError(error) => format!("{} (error {})", error.message, error.code.0),
            ServiceError::TransportClosed => "the connection closed before it answered".into(),
            ServiceError::TransportSend(error) => {
                let cause = explain(&*error.error);
                self.state.break_off(ConnectionFailure::Temporary(cause.clone()));
                cause
            }
            other => explain(&other),
        })
    }
}

/// Tells the server to stop working on a request whose result nobody waits for any more.
struct CancelOnDrop<'a> {
    server: &'a ConnectedServer,
    /// It is `None` once the response has come.
    request: Option<RequestId>,
}

impl Drop for CancelOnDrop<'_> {
    fn drop(&mut self) {
        const PATIENCE: Duration = Duration::from_secs(2);
        let Some(id) = self.request.take() else { return };
        let Ok(runtime) = tokio::runtime::Handle::try_current() else { return };
        let peer = self.server.peer.clone();
        let params = CancelledNotificationParam::new(Some(id), None);
        let telling = async move { timeout(PATIENCE, peer.notify_cancelled(params)).await };
        self.server.in_flight.spawn_on(telling, &runtime);
    }
}
