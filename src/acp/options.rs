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
    APPROVAL_PICKER, DEFAULT_EFFORT, EFFORT_PICKER, MODE_PICKER, MODEL_PICKER, ModelPicker,
    PERSONA_PICKER, Pickers,
};
use crate::knowledge::agents::{self, NO_AGENT};
use crate::llm::{Choice, Effort, Logins, Selection};
use crate::policy::approval;
use crate::session::{Mode, Session, store};
use crate::{briefing, sys, text};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SetOptionRequest {
    config_id: String,
    value: String,
}

/// The choice is made at once, so in wire order. Only a check that it works is waited for.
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
        PERSONA_PICKER => return Ok(choose_persona(session, value)),
        _ => {
            return Err(error::invalid_params(format_args!(
                "unknown config option {config_id}; use {MODE_PICKER}, {MODEL_PICKER}, {EFFORT_PICKER}, {APPROVAL_PICKER} or {PERSONA_PICKER}"
            )));
        }
    }
    Ok(None)
}

/// An editor may restore its choice before the agents have been looked for, so one that is not
/// known is looked for now.
fn choose_persona(session: &Arc<Session>, name: String) -> Option<Confirmation> {
    let chosen = Some(name.clone()).filter(|name| !name.is_empty() && name != NO_AGENT);
    let previous = session.persona.replace(chosen.clone());
    if previous != chosen {
        briefing::note_user_command(&session.conversation);
    }
    let is_known = |session: &Session, name: &str| {
        agents::known(session).iter().any(|agent| agent.can_be_persona && agent.is_named(name))
    };
    if chosen.is_none() || is_known(session, &name) {
        return None;
    }
    let session = session.clone();
    let confirm = move || {
        agents::refresh(&session);
        if is_known(&session, &name) {
            return Ok(());
        }
        if session.persona.get() == chosen {
            session.persona.set(previous);
        }
        Err(format!("{} is not a choice for {PERSONA_PICKER}", text::one_line(&name, 100)))
    };
    Some(sys::blocking(confirm).boxed())
}

/// Finds a model by its id in the picker, or by its bare name.
fn find_model(session: &Session, value: &str) -> Option<Selection> {
    // An editor may remember an id from a list that this process has not fetched, so any model of a
    // configured provider is taken.
    let config = session.config();
    let logins = Logins::known(&config);
    if let Some(selection) = Selection::parse(value)
        && logins.origin(selection.provider).is_some()
    {
        return Some(selection);
    }
    let ModelPicker { current, offered, .. } = ModelPicker::of(session)?;
    let catalogued = logins.configured().into_iter().filter_map(|provider| {
        let is_known = session.process.models.overview(provider, value).window.is_some();
        is_known.then(|| Selection { provider, model: value.to_owned() })
    });
    let listed = offered.into_iter().filter(|offered| offered.model.eq_ignore_ascii_case(value));
    // Where several providers sell the model, the session stays with its own.
    listed.chain(catalogued).min_by_key(|found| found.provider != current.provider)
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
