//! Sends the user to a web page through the client, as a login needs.

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::{Answer, Call, Peer, Permissions, schema::method};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Request<'a> {
    #[serde(flatten)]
    scope: Scope<'a>,
    mode: &'static str,
    elicitation_id: String,
    message: &'a str,
    url: &'a str,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
enum Scope<'a> {
    SessionId(&'a str),
    RequestId(&'a RawValue),
}

#[derive(Deserialize)]
#[serde(tag = "action", rename_all = "snake_case")]
enum Response {
    Accept,
    Decline,
    #[serde(other)]
    Cancel,
}

impl<'a> Request<'a> {
    fn new(scope: Scope<'a>, message: &'a str, url: &'a str) -> Self {
        let elicitation_id = uuid::Uuid::new_v4().to_string();
        Self { scope, mode: "url", elicitation_id, message, url }
    }

    async fn follow(&self, response: Result<Response, Answer>, peer: Peer) -> Answer {
        match response {
            Ok(Response::Accept) => {
                let _visit = Visit { peer, elicitation_id: &self.elicitation_id };
                std::future::pending().await
            }
            Ok(Response::Decline) => Answer::Rejected { always: false },
            Ok(Response::Cancel) => Answer::Dismissed,
            Err(answer) => answer,
        }
    }
}

/// When this is dropped, the client is told that the user has nothing more to do on the page.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Visit<'a> {
    #[serde(skip)]
    peer: Peer,
    elicitation_id: &'a str,
}

impl Drop for Visit<'_> {
    fn drop(&mut self) {
        self.peer.notify(method::ELICITATION_COMPLETE, &*self);
    }
}

impl Permissions {
    /// Has the client offer the user the page at `url`. Race this against what the page brings
    /// about: it completes only if the user does not go there, and then says why. Dropping it tells
    /// the client that the visit is over.
    ///
    /// A client without [`pages`](crate::schema::ClientCapabilities::pages) is
    /// [`Answer::Unsupported`].
    pub async fn show_page(&self, message: &str, url: &str) -> Answer {
        if !self.link().peer().capabilities().pages {
            return Answer::Unsupported;
        }
        let request = Request::new(Scope::SessionId(self.link().session_id()), message, url);
        let response = self.wait_for_user(method::ELICIT, &request).await;
        request.follow(response, self.link().peer()).await
    }
}

impl Call {
    /// Does what [`Permissions::show_page`] does, for a request outside any turn, such as
    /// `authenticate`. It has no timeout.
    pub async fn show_page(&self, message: &str, url: &str) -> Answer {
        let Some(id) = self.id.as_deref().filter(|_| self.peer.capabilities().pages) else {
            return Answer::Unsupported;
        };
        let request = Request::new(Scope::RequestId(id), message, url);
        let response = self.peer.request(method::ELICIT, &request).await;
        request.follow(response.map_err(Answer::from), self.peer.clone()).await
    }
}
