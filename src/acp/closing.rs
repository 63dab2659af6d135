//! Closes and deletes sessions, and releases those that their clients have left.
//!
//! The `SessionOrder` layer has ended a session's turn before a handler here runs, and keeps every
//! other call away from the session until the handler ends.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use agent_client_protocol_schema::v1::{CloseSessionResponse, DeleteSessionResponse};
use layers::{Call, Link, Outcome, Reply};
use serde::de::IgnoredAny;

use super::agent::{self, Agent};
use super::errors::store_error;
use super::released::{EmptySession, ReleasedSessions};
use crate::checkpoint;
use crate::config::settings;
use crate::session::{Session, store};
use crate::sys::{self, Part};

/// A session that could not be released is tried again after the linger time, but no sooner than this.
const MIN_RELEASE_RETRY: Duration = Duration::from_secs(1);

/// Handles `session/close`. The protocol wants it to succeed for a session that is not open.
pub async fn close(agent: Agent, call: Call, _: IgnoredAny) -> Outcome {
    let id = agent::session_id(&call)?;
    if let Some(session) = agent.process.session(id) {
        store::save(&session).await;
        agent.process.close(id);
    }
    Reply::json(CloseSessionResponse::new())
}

/// Handles `session/delete`.
pub async fn delete(agent: Agent, call: Call, _: IgnoredAny) -> Outcome {
    let id = agent::session_id(&call)?.to_owned();
    agent.roots.check_saved_session(&agent.process, &id).await?;
    if let Some(released) = &agent.released {
        released.take(&id);
    }
    checkpoint::forget_session(&agent.process, &id).await;
    sys::blocking(move || store::delete(&agent.process, &id).map_err(|why| store_error(&id, why)))
        .await?;
    Reply::json(DeleteSessionResponse::new())
}

/// This is set once a session has the task that waits to release it.
#[derive(Default)]
struct ReleaseTask(OnceLock<()>);

impl Part for ReleaseTask {
    type Scope = Session;
}

/// On a server, sees to it that the session is released once it has been abandoned.
pub fn release_when_abandoned(agent: &Agent, session: &Arc<Session>, link: &Link) {
    let Some(released) = agent.released.clone() else { return };
    if session.parts.get::<ReleaseTask>().0.set(()).is_err() {
        return;
    }
    let order = agent.layers.session_order().clone();
    let session = session.clone();
    let link = link.clone();
    sys::spawn(session.closed.clone().run_until_cancelled_owned(async move {
        loop {
            link.abandoned().await;
            let closing = order.close(link.session_id()).await;
            // A load that was already under way has gone first, and may have brought a new client.
            if !link.peer().is_connected() && release(&session, &released).await {
                return;
            }
            drop(closing);
            let linger = session.process.config.get(&settings::ACP_LINGER);
            tokio::time::sleep(linger.max(MIN_RELEASE_RETRY)).await;
        }
    }));
}

/// Saves and closes the session, and says whether it did. One that could not be loaded again, because
/// saving is off or fails, stays open.
async fn release(session: &Arc<Session>, released: &ReleasedSessions) -> bool {
    store::save(session).await;
    if session.conversation.history().is_empty() && session.binding().is_none() {
        let id = session.id.clone();
        released.remember(EmptySession {
            id,
            mode: session.mode.get(),
            choice: session.choice.get(),
            persona: session.persona.get(),
        });
    } else if !store::is_saved(session).await {
        tracing::warn!(
            session = session.id,
            "an abandoned session stays open, since it is not saved"
        );
        return false;
    }
    tracing::info!(session = session.id, "released an abandoned session");
    session.process.close(&session.id);
    true
}
