//! The editor's pickers: modes and config options.

use layers::{Call, Outcome, Reply, Router, error};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Agent, driver};
use crate::session::{Mode, Session, store};

pub fn routes(router: Router<Agent>) -> Router<Agent> {
    router.sync("session/set_mode", set_mode)
}

pub fn modes(session: &Session) -> Value {
    let modes = Mode::ALL
        .map(|mode| json!({ "id": mode.id(), "name": mode.name(), "description": mode.about() }));
    json!({ "currentModeId": session.state().mode.id(), "availableModes": modes })
}

/// The session's `configOptions`. Touches neither the network nor the keychain.
pub fn list(_session: &Session) -> Value {
    json!([])
}

#[derive(Deserialize)]
struct SetMode {
    #[serde(rename = "modeId")]
    id: String,
}

fn set_mode(agent: &Agent, call: Call, SetMode { id }: SetMode) -> Outcome {
    let mode = Mode::parse(&id).ok_or_else(|| {
        error::invalid_params(format_args!("unknown mode {id}; use coder, chat or agent"))
    })?;
    let session = agent.session(&call)?;
    let changed = std::mem::replace(&mut session.state().mode, mode) != mode;
    let updates = if changed {
        store::save_soon(&session);
        driver::changes(&session)
    } else {
        vec![driver::mode_update(mode)]
    };
    Ok(updates
        .into_iter()
        .fold(Reply::empty()?, |reply, update| reply.then(session.id.as_str(), update)))
}
