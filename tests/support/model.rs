//! The scripted model: answers each request with the script's next reply, and is as strict as a provider.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use super::http::{Body, Request, Response, Server};
use super::prefix::Prefixes;
use super::script::{Ending, Source};
use super::wait::Watched;
use super::{ModelRequest, PATIENCE, Part, Reply, Wire, from_request, wire};

#[derive(Clone)]
pub struct Model {
    server: Arc<Server>,
    state: Arc<Watched<State>>,
}

type Route = Arc<dyn Fn(&Request) -> Response + Send + Sync>;

#[derive(Default)]
struct State {
    script: VecDeque<Reply>,
    otherwise: Option<Reply>,
    routes: HashMap<String, Route>,
    requests: Vec<Arc<ModelRequest>>,
    count: usize,
    keep_only_last: bool,
    prefixes: Prefixes,
    faults: Vec<String>,
}

impl Model {
    pub fn start() -> Self {
        let state = Arc::new(Watched::default());
        let shared = state.clone();
        Self {
            server: Arc::new(Server::unrecorded(move |request| answer(&shared, request))),
            state,
        }
    }

    /// `http://127.0.0.1:PORT` followed by `path`.
    pub fn url(&self, path: &str) -> String {
        self.server.url(path)
    }

    /// Appends replies to the script. A request beyond its end fails the test.
    pub fn script(&self, replies: impl IntoIterator<Item = Reply>) {
        self.state.update(|state| state.script.extend(replies));
    }

    /// Answers every request beyond the script's end.
    pub fn otherwise(&self, make: impl Fn(&ModelRequest) -> Reply + Send + Sync + 'static) {
        self.state.update(|state| state.otherwise = Some(from_request(make)));
    }

    /// Drops the replies not yet used, as after a cancel.
    pub fn clear_script(&self) {
        self.state.update(|state| state.script.clear());
    }

    /// Serves a path of the test's own, such as `/v1/models`.
    pub fn route(
        &self,
        path: &str,
        handler: impl Fn(&Request) -> Response + Send + Sync + 'static,
    ) {
        self.state.update(|state| state.routes.insert(path.into(), Arc::new(handler)));
    }

    /// Lets the next request of each thread differ from the one before it, as it may when the user
    /// has changed the set-up.
    pub fn allow_new_beginning(&self) {
        self.state.update(|state| state.prefixes.forget());
    }

    /// Keeps a long run's memory flat.
    pub fn keep_only_last(&self) {
        self.state.update(|state| state.keep_only_last = true);
    }

    pub fn requests(&self) -> Vec<Arc<ModelRequest>> {
        self.state.read(|state| state.requests.clone())
    }

    /// How many completions have been asked for.
    pub fn count(&self) -> usize {
        self.state.read(|state| state.count)
    }

    /// The request of that index, counted from 0, once it has come.
    #[track_caller]
    pub fn request(&self, index: usize) -> Arc<ModelRequest> {
        let request = self.state.wait(PATIENCE, |state| state.requests.get(index).cloned());
        request.expect("the model did not get that many requests")
    }

    #[track_caller]
    pub fn last(&self) -> Arc<ModelRequest> {
        self.state.read(|state| state.requests.last().cloned()).expect("the model got no request")
    }

    /// Takes the faults found so far, so that they do not fail the test.
    pub fn take_faults(&self) -> Vec<String> {
        self.state.update(|state| std::mem::take(&mut state.faults))
    }

    #[track_caller]
    pub(super) fn assert_no_faults(&self) {
        let faults = self.take_faults();
        assert!(faults.is_empty(), "the scripted model refused a request: {faults:#?}");
    }
}

fn answer(state: &Watched<State>, http: Request) -> Response {
    if let Some(route) = state.read(|state| state.routes.get(&http.path).cloned()) {
        return route(&http);
    }
    let Some(&wire) = wire::ALL.iter().find(|wire| wire.serves(&http.path)) else {
        let side = wire::ALL.iter().find_map(|wire| wire.side_request(&http));
        return side.map_or(Response::status(404), |body| Response::json(200, &body));
    };
    match next_reply(state, wire, http) {
        Ok(reply) => respond(wire, reply),
        Err(fault) => {
            let response = Response::json(400, &wire.error(400, &fault));
            state.update(|state| state.faults.push(fault));
            response
        }
    }
}

fn next_reply(state: &Watched<State>, wire: &dyn Wire, http: Request) -> Result<Reply, String> {
    let body = http.json();
    let conversation = wire.parse(&http, &body)?;
    conversation.check().map_err(|fault| {
        format!("{fault}, in {}", super::excerpt(&format!("{:?}", conversation.items)))
    })?;
    let request = Arc::new(ModelRequest { http, body, conversation });
    let (number, reply) = state.update(|state| {
        if state.keep_only_last {
            state.requests.clear();
        } else if let Err(fault) = state.prefixes.check(&request) {
            state.faults.push(fault);
        }
        state.requests.push(request.clone());
        state.count += 1;
        (state.count, state.script.pop_front().or_else(|| state.otherwise.clone()))
    });
    let mut reply = reply.ok_or_else(|| {
        format!("the script has no reply for request {number}: {:?}", request.items.last())
    })?;
    while let Source::Computed(make) = &reply.source {
        reply = make(&request);
    }
    // A request that is refused for its content has to change.
    if let Source::Failure { status, .. } | Source::Raw { status, .. } = reply.source
        && matches!(status, 400 | 403 | 413 | 422)
    {
        state.update(|state| state.prefixes.forget());
    }
    for (index, part) in reply.parts.iter_mut().enumerate() {
        if let Part::Call { id, .. } = part
            && id.is_empty()
        {
            *id = format!("call_{number}_{index}");
        }
    }
    Ok(reply)
}

fn respond(wire: &'static dyn Wire, reply: Reply) -> Response {
    let (headers, delay) = (reply.headers.clone(), reply.delay.clone());
    let response = match &reply.source {
        Source::Failure { status, message } => {
            Response::json(*status, &wire.error(*status, message))
        }
        Source::Raw { status, body } if *status != 200 => {
            Response::status(*status).body("application/json", body.clone())
        }
        _ => Response::stream(wire.content_type(), move |body| stream(wire, &reply, body)),
    };
    let response =
        headers.iter().fold(response, |response, (name, value)| response.header(name, value));
    delay.iter().fold(response, Response::after)
}

fn stream(wire: &dyn Wire, reply: &Reply, body: &mut Body) -> std::io::Result<()> {
    let (opening, closing) = match &reply.source {
        Source::Raw { body, .. } => (body.clone(), Vec::new()),
        _ => (wire.start(reply), wire.end(reply)),
    };
    body.send(opening)?;
    for index in 0..=reply.parts.len() {
        for (_, gate) in reply.holds.iter().filter(|(before, _)| *before == index) {
            body.hold(gate)?;
        }
        if index < reply.parts.len() {
            body.send(wire.part(reply, index))?;
        }
    }
    match reply.ending {
        Ending::Complete => body.send(closing),
        Ending::Unfinished => Ok(()),
        Ending::Cut => body.cut(),
    }
}
