//! Takes the user's choices from the editor's pickers: `session/set_mode` and
//! `session/set_config_option`.

use agent_client_protocol_schema::v1::{SetSessionConfigOptionResponse, SetSessionModeResponse};
use std::sync::Arc;

use futures::FutureExt;
use futures::future::BoxFuture;
use layers::{Call, Error, Outcome, Reply, error};
use serde::Deserialize;

use super::agent::Agent;
use super::driver;
use super::pickers::{
    APPROVAL_PICKER, DEFAULT_EFFORT, EFFORT_PICKER, MODE_PICKER, MODEL_PICKER, ModelPicker, Pickers,
};
use crate::llm::{Choice, Effort, Logins, Selection};
use crate::policy::approval;
use crate::session::{Mode, Session, store};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SetOptionRequest {
    config_id: String,
    value: String,
}

/// The choice is made at once, so in wire order. Only the sandbox's probe is waited for.
pub fn set_option(
    agent: Agent,
    call: Call,
    request: SetOptionRequest,
) -> impl Future<Output = Outcome> {
    let chosen = agent.session(&call).and_then(|session| Ok((choose(&session, request)?, session)));
    async move {
        let (confirmation, session) = chosen?;
        if let Some(confirmation) = confirmation {
            confirmation.await.map_err(error::invalid_params)?;
        }
        store::save_soon(&session);
        let options = Pickers::of(&session).config_options();
        let reply = Reply::json(SetSessionConfigOptionResponse::new(options))?;
        Ok(driver::followed_by(reply, &session, driver::take_changes(&session)))
    }
}

/// A check that a choice works. If it fails, it has taken the choice back.
type Confirmation = BoxFuture<'static, Result<(), String>>;

fn choose(
    session: &Arc<Session>,
    request: SetOptionRequest,
) -> Result<Option<Confirmation>, Error> {
    let SetOptionRequest { config_id, value } = request;
    let unknown = || error::invalid_params(format_args!("{value} is not a choice for {config_id}"));
    match config_id.as_str() {
        MODE_PICKER => session.mode.set(Mode::parse(&value).ok_or_else(unknown)?),
        EFFORT_PICKER => {
            let effort = match value.as_str() {
                DEFAULT_EFFORT => None,
                named => Some(Effort::parse(named).ok_or_else(unknown)?),
            };
            session.choice.set(Choice { effort, ..session.choice.get() });
        }
        APPROVAL_PICKER => {
            let level = value.parse().map_err(|_| unknown())?;
            return Ok(Some(approval::set_level(session, level).boxed()));
        }
        MODEL_PICKER => {
            let mut choice = session.choice.get();
            find_model(session, &value).ok_or_else(unknown)?.pin(&mut choice);
            session.choice.set(choice);
        }
        _ => {
            return Err(error::invalid_params(format_args!(
                "unknown config option {config_id}; use {MODE_PICKER}, {MODEL_PICKER}, {EFFORT_PICKER} or {APPROVAL_PICKER}"
            )));
        }
    }
    Ok(None)
}

/// Finds a model by its id in the picker, or by its bare name.
fn find_model(session: &Session, value: &str) -> Option<Selection> {
    // An editor may remember an id from a list that this process has not fetched, so any model of a
    // configured provider is taken.
    if let Some(selection) = Selection::parse(value)
        && Logins::known(&session.config()).origin(selection.provider).is_some()
    {
        return Some(selection);
    }
    ModelPicker::of(session)?.offered.into_iter().find(|offered| offered.model == value)
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SetModeRequest {
    mode_id: String,
}

pub fn set_mode(agent: &Agent, call: Call, SetModeRequest { mode_id }: SetModeRequest) -> Outcome {
    let mode = Mode::parse(&mode_id).ok_or_else(|| {
        error::invalid_params(format_args!("unknown mode {mode_id}; use coder, chat or agent"))
    })?;
    let session = agent.session(&call)?;
    let previous = session.mode.replace(mode);
    let updates = if previous == mode {
        vec![driver::mode_update(mode)]
    } else {
        store::save_soon(&session);
        driver::take_changes(&session)
    };
    Ok(driver::followed_by(Reply::json(SetSessionModeResponse::new())?, &session, updates))
}
