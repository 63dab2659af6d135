//! The editor's pickers: modes and config options.

use layers::{Call, Outcome, Reply, Router, error};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Agent, driver};
use crate::llm::{Choice, Effort, Logins, Selection};
use crate::session::{Mode, Session, store};

const AUTO: &str = "auto";

pub fn routes(router: Router<Agent>) -> Router<Agent> {
    router.sync("session/set_mode", set_mode).sync("session/set_config_option", set_option)
}

pub fn modes(session: &Session) -> Value {
    let modes = Mode::ALL
        .map(|mode| json!({ "id": mode.spec().id, "name": mode.spec().name, "description": mode.spec().about }));
    json!({ "currentModeId": session.mode.get().spec().id, "availableModes": modes })
}

/// What the session's pickers show. Reading it touches neither the network nor the keychain.
#[derive(Hash)]
pub struct Pickers {
    pub mode: Mode,
    effort: Option<Effort>,
    models: Option<(Selection, Vec<Selection>)>,
}

impl Pickers {
    pub fn of(session: &Session) -> Self {
        Self {
            mode: session.mode.get(),
            effort: session.choice.get().effort,
            models: models(session),
        }
    }

    pub fn config_options(&self) -> Value {
        let modes = Mode::ALL.map(|mode| entry(mode.spec().id, mode.spec().name));
        let names = ["No thinking", "Low effort", "Medium effort", "High effort", "Max effort"];
        let efforts =
            Effort::ALL.into_iter().zip(names).map(|(effort, name)| entry(effort.id(), name));
        let efforts = [entry(AUTO, "Default effort")].into_iter().chain(efforts);
        let model = self.models.as_ref().map(|(current, offered)| {
            let several = offered.iter().any(|other| other.provider != current.provider);
            let entries = offered.iter().map(|model| match several {
                true => entry(&model.id(), &format!("{} ({})", model.model, model.provider.name)),
                false => entry(&model.id(), &model.model),
            });
            select(["model", "Model", "model", &current.id()], entries)
        });
        let mode = select(["mode", "Mode", "mode", self.mode.spec().id], modes);
        let effort = self.effort.map_or(AUTO, Effort::id);
        let thinking = select(["thinking", "Thinking", "thought_level", effort], efforts);
        [Some(mode), model, Some(thinking)].into_iter().flatten().collect()
    }
}

fn select(
    [id, name, category, current]: [&str; 4],
    options: impl IntoIterator<Item = Value>,
) -> Value {
    let mut select = json!({
        "id": id, "name": name, "category": category, "type": "select", "currentValue": current,
    });
    select["options"] = options.into_iter().collect();
    select
}

fn entry(value: &str, name: &str) -> Value {
    json!({ "value": value, "name": name })
}

/// The session's model, and those of every configured provider. `None` if there is no provider.
fn models(session: &Session) -> Option<(Selection, Vec<Selection>)> {
    let (config, choice) = (session.config(), session.choice.get());
    let (logins, known) = (Logins::known(&config), &session.process.models);
    let current = Selection::new(&config, &logins, &choice).ok()?;
    let mut offered = Vec::new();
    for provider in logins.configured() {
        let usual = Choice { provider: Some(provider.name.into()), ..Choice::default() };
        let usual = Selection::new(&config, &logins, &usual).ok()?.model;
        let mut names = known.choices(&config, provider);
        if !names.contains(&usual) {
            names.insert(0, usual);
        }
        offered.extend(names.into_iter().map(|model| Selection { provider, model }));
    }
    if !offered.contains(&current) {
        offered.insert(0, current.clone());
    }
    Some((current, offered))
}

#[derive(Deserialize)]
struct SetOption {
    #[serde(rename = "configId")]
    id: String,
    value: String,
}

fn set_option(agent: &Agent, call: Call, SetOption { id, value }: SetOption) -> Outcome {
    let session = agent.session(&call)?;
    let unknown = || error::invalid_params(format_args!("{value} is not a choice for {id}"));
    match id.as_str() {
        "mode" => session.mode.set(Mode::parse(&value).ok_or_else(unknown)?),
        "thinking" if value == AUTO => {
            session.choice.set(Choice { effort: None, ..session.choice.get() })
        }
        "thinking" => {
            let effort = Some(Effort::parse(&value).ok_or_else(unknown)?);
            session.choice.set(Choice { effort, ..session.choice.get() });
        }
        "model" => {
            // An editor may remember a model from a list that this process has not fetched.
            let (config, named) = (session.config(), Selection::parse(&value));
            let named =
                named.filter(|named| Logins::known(&config).origin(named.provider).is_some());
            let by_name = || models(&session)?.1.into_iter().find(|model| model.model == value);
            let mut choice = session.choice.get();
            named.or_else(by_name).ok_or_else(unknown)?.pin(&mut choice);
            session.choice.set(choice);
        }
        _ => {
            let fault = format_args!("unknown config option {id}; use mode, model or thinking");
            return Err(error::invalid_params(fault));
        }
    }
    store::save_soon(&session);
    let reply = Reply::json(json!({ "configOptions": Pickers::of(&session).config_options() }))?;
    let updates = driver::changes(&session).into_iter();
    Ok(updates.fold(reply, |reply, update| reply.then(session.id.as_str(), update)))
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
    let changed = session.mode.replace(mode) != mode;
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
