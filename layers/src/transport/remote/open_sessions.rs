//! What the bridge needs to open the editor's sessions again on a server that has forgotten them.

use std::collections::HashMap;

use serde::Deserialize;
use serde_json::{Map, Value};

use super::{
    message::{Address, Message},
    reopening::{REOPENING, Reopening},
};
use crate::schema::method;

/// The sessions that are open in the editor, by id.
#[derive(Default)]
pub(super) struct OpenSessions(HashMap<String, OpenSession>);

struct OpenSession {
    /// These params opened the session, and will resume it.
    params: Map<String, Value>,
    /// A server need not save a session that has had no prompt. So until the first prompt, this
    /// holds the requests that set its mode and options, oldest first. Afterwards it is `None`.
    settings_while_unused: Option<Vec<Message>>,
}

impl OpenSessions {
    /// Says whether [`note_success`](Self::note_success) needs to see a request of this method.
    pub fn needs_request(method: &str) -> bool {
        opens_session(method) || matches!(method, method::SET_MODE | method::SET_CONFIG_OPTION)
    }

    /// Notes a message that the editor has sent.
    pub fn note_sent(&mut self, message: &Message) {
        let session_id = || message.params::<Address>()?.session_id;
        match message.method() {
            Some(method::CLOSE | method::DELETE) => {
                if let Some(id) = session_id() {
                    self.0.remove(&id);
                }
            }
            Some(method::PROMPT) => {
                if let Some(session) = session_id().and_then(|id| self.0.get_mut(&id)) {
                    session.settings_while_unused = None;
                }
            }
            _ => {}
        }
    }

    /// Notes that the server has granted `request`. If that opened a session, this gives its id.
    pub fn note_success(&mut self, request: Message, result: Address) -> Option<String> {
        let id = result.session_id.or_else(|| request.params::<Address>()?.session_id)?;
        if !opens_session(request.method()?) {
            let settings = self.0.get_mut(&id)?.settings_while_unused.as_mut()?;
            settings.retain(|earlier| option_id(earlier) != option_id(&request));
            settings.push(request);
            return None;
        }
        let mut params: Map<String, Value> = request.params()?;
        params.insert("sessionId".into(), id.as_str().into());
        let is_new = request.method() == Some(method::NEW_SESSION);
        let session = OpenSession { params, settings_while_unused: is_new.then(Vec::new) };
        self.0.insert(id.clone(), session);
        Some(id)
    }

    /// Makes the requests that open every session again.
    pub fn resume_requests(&self, request_id: &str) -> Vec<Message> {
        let resume = |session: &OpenSession| {
            let mut request = Message::request(request_id, method::RESUME, &session.params);
            let unused = session.settings_while_unused.is_some();
            request.set_meta(REOPENING, Reopening { unused });
            request
        };
        self.0.values().map(resume).collect()
    }

    /// Makes the requests that give the unused sessions their settings back, once they are open.
    pub fn setting_requests(&self, request_id: &str) -> Vec<Message> {
        let unused = self.0.values().filter_map(|session| session.settings_while_unused.as_ref());
        let mut requests: Vec<Message> = unused.flatten().cloned().collect();
        for request in &mut requests {
            request.set_id(request_id);
        }
        requests
    }
}

fn opens_session(method: &str) -> bool {
    matches!(method, method::NEW_SESSION | method::LOAD | method::RESUME | method::FORK)
}

/// Names the option that a request sets. `session/set_mode` names none.
fn option_id(request: &Message) -> Option<&str> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Params<'a> {
        config_id: &'a str,
    }
    request.params().map(|params: Params| params.config_id)
}
