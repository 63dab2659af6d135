//! Takes `_session/steering`, an extension by which the user corrects a running turn.

use agent_client_protocol_schema::v1::Meta;
use layers::schema::{PromptRequest, Update};
use layers::{Call, Outcome, Reply, error};
use serde::Serialize;

use super::agent::Agent;
use super::content::PromptContents;
use super::{driver, mentions, meta};
use crate::llm::Message;

pub const METHOD: &str = "_session/steering";

#[derive(Serialize)]
#[serde(tag = "outcome", rename_all = "camelCase")]
enum SteeringResponse {
    Injected,
    /// The client is to send the words as a prompt instead.
    PromptRequired {
        reason: &'static str,
    },
}

/// Makes the `_meta` by which `initialize` offers this extension.
pub fn advertisement() -> Meta {
    #[derive(Serialize)]
    struct Steering {
        supported: bool,
    }
    meta::with_one("steering", Steering { supported: true })
}

pub fn steer(agent: &Agent, call: Call, request: PromptRequest) -> Outcome {
    let session = agent.session(&call)?;
    let parts = mentions::parts(&session, &request.prompt);
    let contents = PromptContents::read(request.prompt)?;
    if !contents.deferred.is_empty() {
        return Reply::json(SteeringResponse::PromptRequired { reason: "attachments" });
    }
    let text = session.redact(&contents.text());
    if text.is_empty() && contents.images.is_empty() {
        return Err(error::invalid_params("the steering prompt is empty"));
    }
    if !session.steering.inject(Message { images: contents.images, ..Message::user(&text) }) {
        return Reply::json(SteeringResponse::PromptRequired { reason: "noRunningTurn" });
    }
    session.conversation.expect_steering(&text, parts);
    if !text.is_empty() {
        driver::link(&session, &call.peer).record(&Update::user(text));
    }
    Reply::json(SteeringResponse::Injected)
}
