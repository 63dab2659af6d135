//! Answers `session/set_title`, for an open session or a saved one.

use agent_client_protocol_schema::v1::SetSessionTitleResponse;
use layers::{Call, Outcome, Reply, error};
use serde::Deserialize;

use super::agent::{self, Agent};
use super::driver;
use super::errors::store_error;
use crate::session::store;
use crate::{sys, text};

const MAX_TITLE_CHARACTERS: usize = 200;

#[derive(Deserialize)]
pub struct SetTitleRequest {
    title: String,
}

pub async fn set_title(agent: Agent, call: Call, request: SetTitleRequest) -> Outcome {
    let id = agent::session_id(&call)?.to_owned();
    let open = agent.process.session(&id);
    let config = open.as_ref().map_or_else(|| agent.process.config.clone(), |open| open.config());
    let title = text::one_line(&config.redact(&request.title), MAX_TITLE_CHARACTERS);
    if title.is_empty() {
        return Err(error::invalid_params("the title is empty"));
    }
    let reply = Reply::json(SetSessionTitleResponse::new(title.clone()))?;
    let Some(session) = open else {
        agent.roots.check_saved_session(&agent.process, &id).await?;
        let rename = move || {
            store::set_title(&agent.process, &id, title).map_err(|why| store_error(&id, why))
        };
        return sys::blocking(rename).await.map(|()| reply);
    };
    session.conversation.set_title(title);
    // A whole save would archive messages under a running turn, and write its half to a bound file.
    if agent.layers.turns().is_busy(&id) {
        store::save_progress_now(&session).await;
    } else {
        store::save(&session).await;
    }
    driver::send_changes(&session);
    Ok(reply)
}
