//! The client that drives a session, and what it has been told of the session's state.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use layers::schema::{Command, CommandInput, Update};
use layers::{Link, Outcome, Peer, Reply};
use parking_lot::Mutex;
use serde_json::json;

use super::initialize::Zed;
use super::options::{self, Pickers};
use crate::commands::{self, templates};
use crate::session::{Mode, Session};
use crate::sys::Part;

/// The pauses after which a new session's command list is sent again. Zed drops a list that comes
/// before it has drawn the thread, which can take seconds, and then refuses every command.
const AGAIN_MS: [u64; 1] = [300];
const AGAIN_FOR_ZED_MS: [u64; 4] = [300, 1000, 3000, 9000];

#[derive(Default)]
struct Driver {
    link: OnceLock<Link>,
    watching: OnceLock<()>,
    told: Mutex<Told>,
    /// Held while a list is made and sent, so that an older one never follows a newer.
    commands: tokio::sync::Mutex<u64>,
}

impl Part for Driver {
    type Scope = Session;
}

#[derive(Default)]
struct Told {
    mode: Mode,
    options: u64,
    title: Option<String>,
}

/// The session's link. A session that has none yet is driven by `peer`.
pub fn link(session: &Session, peer: &Peer) -> Link {
    session.parts.get::<Driver>().link.get_or_init(|| Link::new(session.id.as_str(), peer)).clone()
}

/// The reply that opens a session for a client, however it was opened. The command list follows.
pub fn welcome(session: &Arc<Session>, peer: &Peer, with_id: bool) -> Outcome {
    link(session, peer);
    let (driver, pickers) = (session.parts.get::<Driver>(), Pickers::of(session));
    *driver.told.lock() = Told { mode: pickers.mode, options: hash(&pickers), title: None };
    let options = pickers.config_options();
    let mut result = json!({ "modes": options::modes(session), "configOptions": options });
    if with_id {
        result["sessionId"] = json!(session.id);
    }
    let mut reply = Reply::json(result)?;
    let pauses = peer.get::<Zed>().map_or(&AGAIN_MS[..], |_| &AGAIN_FOR_ZED_MS);
    let (sent, session) = (reply.sent(), session.clone());
    tokio::spawn(session.closed.clone().run_until_cancelled_owned(async move {
        sent.await;
        send_commands(&session, true).await;
        for pause in pauses {
            tokio::time::sleep(Duration::from_millis(*pause)).await;
            if driver.watching.set(()).is_ok() {
                watch_templates(&session);
            }
            send_commands(&session, true).await;
        }
    }));
    Ok(reply)
}

fn watch_templates(session: &Arc<Session>) {
    let (weak, runtime) = (Arc::downgrade(session), tokio::runtime::Handle::current());
    let changed = move || {
        if let Some(session) = weak.upgrade() {
            runtime.spawn(async move { refresh_commands(&session).await });
        }
    };
    templates::watch(session, changed);
}

/// Sends the command list if it is not the one that the client has.
pub async fn refresh_commands(session: &Arc<Session>) {
    send_commands(session, false).await;
}

async fn send_commands(session: &Arc<Session>, even_if_unchanged: bool) {
    let driver = session.parts.get::<Driver>();
    let mut told = driver.commands.lock().await;
    let convert = |command: commands::Listed| Command {
        name: command.name,
        description: command.about,
        input: command.hint.map(|hint| CommandInput { hint }),
    };
    let available_commands: Vec<_> =
        commands::listed(session).await.into_iter().map(convert).collect();
    let now = hash(&available_commands);
    if let Some(link) =
        driver.link.get().filter(|_| std::mem::replace(&mut *told, now) != now || even_if_unchanged)
    {
        link.update(Update::AvailableCommandsUpdate { available_commands });
    }
}

pub fn mode_update(mode: Mode) -> Update {
    Update::CurrentModeUpdate { current_mode_id: mode.spec().id.to_owned() }
}

/// Tells the client the mode, even an unchanged one, and whatever else has changed.
pub fn send_mode(session: &Session) {
    let (driver, mode) = (session.parts.get::<Driver>(), session.mode.get());
    driver.told.lock().mode = mode;
    if let Some(link) = driver.link.get() {
        [mode_update(mode)]
            .into_iter()
            .chain(changes(session))
            .for_each(|update| link.update(update));
    }
}

/// The updates that bring the client's mode, options and title up to date. The caller sends them.
pub fn changes(session: &Session) -> Vec<Update> {
    let (pickers, title) = (Pickers::of(session), session.conversation.history().title());
    let now = Told { mode: pickers.mode, options: hash(&pickers), title };
    let (driver, mut updates) = (session.parts.get::<Driver>(), Vec::new());
    let mut told = driver.told.lock();
    if now.mode != told.mode {
        updates.push(mode_update(now.mode));
    }
    if now.options != told.options {
        updates.push(Update::ConfigOptionUpdate { config_options: pickers.config_options() });
    }
    if now.title != told.title && now.title.is_some() {
        updates.push(Update::SessionInfoUpdate {
            title: now.title.clone(),
            updated_at: Some(jiff::Timestamp::now().to_string()),
        });
    }
    *told = now;
    updates
}

fn hash(value: &impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}
