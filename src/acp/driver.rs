//! The client that drives a session, and what it has been shown of the session's state.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::OnceLock;

use layers::schema::Update;
use layers::{Link, Peer, Reply};
use parking_lot::Mutex;

use super::pickers::Pickers;
use crate::session::{Mode, Session};
use crate::sys::Part;

#[derive(Default)]
struct Driver {
    /// The request that opens the session sets this, and the link then follows each new driver.
    link: OnceLock<Link>,
    shown: Mutex<ShownState>,
}

impl Part for Driver {
    type Scope = Session;
}

/// What the client shows now. `take_changes` compares it with the session, and brings it up to date.
#[derive(Default)]
struct ShownState {
    mode: Mode,
    /// The list of models is long, so only a fingerprint of the pickers is kept.
    pickers: u64,
    title: Option<String>,
}

/// Gives the session's link. A session that has none yet gets one that `peer` drives.
pub fn link(session: &Session, peer: &Peer) -> Link {
    let driver = session.parts.get::<Driver>();
    driver.link.get_or_init(|| Link::new(session.id.as_str(), peer)).clone()
}

/// Sends an update to whichever client drives the session, if one ever has.
pub fn send(session: &Session, update: Update) {
    if let Some(link) = session.parts.get::<Driver>().link.get() {
        link.update(update);
    }
}

/// Gives the pickers for the response that opens a session, and notes that they are all that the
/// client has been shown.
pub fn pickers_for_new_client(session: &Session) -> Pickers {
    let pickers = Pickers::of(session);
    let shown = ShownState { mode: pickers.mode, pickers: fingerprint(&pickers), title: None };
    *session.parts.get::<Driver>().shown.lock() = shown;
    pickers
}

pub fn mode_update(mode: Mode) -> Update {
    Update::CurrentModeUpdate { current_mode_id: mode.spec().id.to_owned() }
}

/// Tells the client the mode, even an unchanged one, and whatever else has changed.
pub fn send_mode_and_changes(session: &Session) {
    let mode = session.mode.get();
    session.parts.get::<Driver>().shown.lock().mode = mode;
    send(session, mode_update(mode));
    send_changes(session);
}

/// Brings the client's mode, options and title up to date.
pub fn send_changes(session: &Session) {
    for update in take_changes(session) {
        send(session, update);
    }
}

/// Gives the updates that bring the client's mode, options and title up to date. They count as
/// shown from here on, so the caller must send them.
pub fn take_changes(session: &Session) -> Vec<Update> {
    let pickers = Pickers::of(session);
    let title = session.conversation.history().title();
    let current = ShownState { mode: pickers.mode, pickers: fingerprint(&pickers), title };
    let driver = session.parts.get::<Driver>();
    let mut shown = driver.shown.lock();
    let mut updates = Vec::new();
    if current.mode != shown.mode {
        updates.push(mode_update(current.mode));
    }
    if current.pickers != shown.pickers
        && let Ok(config_options) = serde_json::to_value(pickers.config_options())
    {
        updates.push(Update::ConfigOptionUpdate { config_options });
    }
    if current.title != shown.title && current.title.is_some() {
        updates.push(Update::SessionInfoUpdate {
            title: current.title.clone(),
            updated_at: Some(jiff::Timestamp::now().to_string()),
        });
    }
    *shown = current;
    updates
}

/// Makes `updates` follow `reply` on the wire, with nothing in between.
pub fn followed_by(mut reply: Reply, session: &Session, updates: Vec<Update>) -> Reply {
    for update in updates {
        reply = reply.then(session.id.as_str(), update);
    }
    reply
}

/// Gives a number that changes when `value` does.
pub fn fingerprint(value: &impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}
