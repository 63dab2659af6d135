//! Keeps the client's list of slash commands current, and with it the picker of personas.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use layers::Peer;
use layers::schema::{Command, CommandInput, Implementation, Update};

use super::driver;
use crate::commands::{self, templates};
use crate::knowledge::agents;
use crate::mcp;
use crate::session::Session;
use crate::sys::{self, Part};

/// A client may drop a list that comes hard upon the response, so it is sent again after this pause.
const RESEND_PAUSES_MS: &[u64] = &[300];
/// Zed drops a list that comes before it has drawn the thread, which can take seconds, and then
/// refuses every command. So it gets the list again after each of these pauses.
const ZED_RESEND_PAUSES_MS: &[u64] = &[300, 1000, 3000, 9000];

#[derive(Default)]
struct CommandList {
    /// This is the fingerprint of the list that was sent last. Its lock is held while a list is made
    /// and sent, so that an older one never follows a newer.
    last_sent: tokio::sync::Mutex<u64>,
    /// This is set once the folders of templates, skills and agents, and the MCP servers' prompts,
    /// are being watched.
    is_watched: OnceLock<()>,
}

impl Part for CommandList {
    type Scope = Session;
}

#[derive(PartialEq)]
enum When {
    Always,
    IfChanged,
}

/// Sends the list to a client that has just opened the session, once `response_sent` completes.
pub fn send_after(
    response_sent: impl Future<Output = ()> + Send + 'static,
    session: &Arc<Session>,
    peer: &Peer,
) {
    let is_zed = peer.get::<Implementation>().is_some_and(|client| client.name == "zed");
    let pauses = if is_zed { ZED_RESEND_PAUSES_MS } else { RESEND_PAUSES_MS };
    let session = session.clone();
    sys::spawn(session.closed.clone().run_until_cancelled_owned(async move {
        response_sent.await;
        send(&session, When::Always).await;
        for pause in pauses {
            tokio::time::sleep(Duration::from_millis(*pause)).await;
            watch_sources(&session).await;
            send(&session, When::Always).await;
        }
    }));
}

/// Sends the list if it is not the one that the client has.
pub async fn refresh(session: &Arc<Session>) {
    send(session, When::IfChanged).await;
}

async fn watch_sources(session: &Arc<Session>) {
    if session.parts.get::<CommandList>().is_watched.set(()).is_err() {
        return;
    }
    let weak_session = Arc::downgrade(session);
    let runtime = tokio::runtime::Handle::current();
    let changed = move || {
        if let Some(session) = weak_session.upgrade() {
            runtime.spawn(async move { refresh(&session).await });
        }
    };
    templates::watch(session, changed.clone()).await;
    mcp::on_prompts_changed(session, changed);
}

async fn send(session: &Arc<Session>, when: When) {
    let list = session.parts.get::<CommandList>();
    let mut last_sent = list.last_sent.lock().await;
    let describe = |command: commands::Listed| Command {
        name: command.name,
        description: command.about,
        input: command.hint.map(|hint| CommandInput { hint }),
    };
    let available_commands: Vec<_> =
        commands::listed(session).await.into_iter().map(describe).collect();
    let fingerprint = driver::fingerprint(&available_commands);
    if when == When::Always || fingerprint != *last_sent {
        *last_sent = fingerprint;
        driver::send(session, Update::AvailableCommandsUpdate { available_commands });
    }
    let had_agents = !agents::known(session).is_empty();
    commands::in_background(session, agents::refresh).await;
    if had_agents || !agents::known(session).is_empty() {
        driver::send_changes(session);
    }
}
