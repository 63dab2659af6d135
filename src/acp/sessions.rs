//! Opening, listing and closing sessions.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use layers::{Call, Error, Outcome, Reply, Router, error};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Agent, driver, replay};
use crate::config::settings;
use crate::session::store::{self, Listing};
use crate::session::{Process, Session};
use crate::{mcp, sys};

const PAGE: usize = 50;
/// Each is named to the model, and searched for instructions on every turn.
const MAX_ADDITIONAL: usize = 256;

pub fn routes(router: Router<Agent>) -> Router<Agent> {
    router
        .route("session/new", new)
        .route("session/load", load)
        .route("session/resume", resume)
        .route("session/fork", fork)
        .route("session/list", list)
        .route("session/close", close)
        .route("session/delete", delete)
}

/// Where a session works, and with which of the editor's servers.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Place {
    cwd: Option<PathBuf>,
    additional_directories: Option<Vec<PathBuf>>,
    mcp_servers: Option<Vec<Value>>,
}

#[derive(Deserialize)]
struct Named {
    #[serde(rename = "sessionId")]
    id: String,
}

#[derive(Deserialize)]
struct Query {
    cwd: Option<PathBuf>,
    cursor: Option<String>,
}

type Opened = Result<Arc<Session>, store::Error>;

impl Agent {
    /// The one check of a directory that a client names for a session. Blocks.
    fn directory(&self, dir: PathBuf) -> Result<PathBuf, Error> {
        if !dir.is_absolute() || !dir.is_dir() {
            return Err(error::invalid_params(format_args!(
                "{} is not the absolute path of a directory on the agent's machine",
                dir.display()
            )));
        }
        if !self.serves(&dir) {
            let dir = dir.display();
            return Err(error::invalid_params(format_args!(
                "{dir} is outside the server's --root"
            )));
        }
        Ok(dir)
    }

    /// Whether `--root` allows the directory, which may be gone by now. Blocks.
    fn serves(&self, dir: &Path) -> bool {
        let real = || dir.canonicalize().unwrap_or_else(|_| dir.to_owned());
        self.roots.is_empty() || self.roots.iter().any(|root| real().starts_with(root))
    }

    /// The id of the session that the call names, unless it was saved outside `--root`.
    async fn served_id(&self, call: &Call) -> Result<String, Error> {
        let (agent, Named { id }) = (self.clone(), call.parse()?);
        if self.roots.is_empty() {
            return Ok(id);
        }
        sys::blocking(move || match store::saved_cwd(&agent.process, &id) {
            Some(cwd) if !agent.serves(&cwd) => {
                Err(error::invalid_params("that session is outside the server's --root"))
            }
            _ => Ok(id),
        })
        .await
    }

    /// Checks the place, has `open` make or find the session there, and starts its servers.
    async fn open(
        &self,
        place: Place,
        open: impl FnOnce(&Arc<Process>, PathBuf, Vec<PathBuf>) -> Opened + Send + 'static,
    ) -> Result<Arc<Session>, Error> {
        let (agent, additional) = (self.clone(), place.additional_directories.unwrap_or_default());
        if additional.len() > MAX_ADDITIONAL {
            return Err(error::invalid_params(format_args!(
                "more than {MAX_ADDITIONAL} additionalDirectories; name a folder that holds them"
            )));
        }
        let session = sys::blocking(move || {
            let cwd = place.cwd.map_or_else(std::env::current_dir, Ok).map_err(error::internal)?;
            let additional: Result<_, _> =
                additional.into_iter().map(|dir| agent.directory(dir)).collect();
            open(&agent.process, agent.directory(cwd)?, additional?).map_err(error::invalid_params)
        })
        .await?;
        mcp::attach(&session, place.mcp_servers.unwrap_or_default());
        Ok(session)
    }

    async fn reopen(&self, call: &Call, place: Place) -> Result<Arc<Session>, Error> {
        let id = self.served_id(call).await?;
        self.open(place, move |process, cwd, more| store::restore(process, &id, cwd, more)).await
    }
}

async fn new(agent: Agent, call: Call, place: Place) -> Outcome {
    let id = uuid::Uuid::new_v4().to_string();
    let session = agent.open(place, |process, cwd, more| Ok(process.open(id, cwd, more))).await?;
    driver::welcome(&session, &call.peer, true)
}

async fn load(agent: Agent, call: Call, place: Place) -> Outcome {
    let session = agent.reopen(&call, place).await?;
    let (link, mut later) = (driver::link(&session, &call.peer), Vec::new());
    if !link.join(&call.peer) {
        link.take_over(&call.peer);
        let history = session.conversation.history();
        let updates = replay::updates(&session, &history);
        if session.config().get(&settings::LOAD_REPLAY) == settings::ReplayOrder::After {
            later.extend(updates);
        } else {
            for update in updates {
                call.peer.update(&session.id, &update);
                link.room().await;
            }
        }
    }
    let reply = driver::welcome(&session, &call.peer, false)?;
    later.push(driver::mode_update(session.mode.get()));
    later.extend(driver::changes(&session));
    Ok(later.into_iter().fold(reply, |reply, update| reply.then(link.session_id().clone(), update)))
}

async fn resume(agent: Agent, call: Call, place: Place) -> Outcome {
    let session = agent.reopen(&call, place).await?;
    driver::link(&session, &call.peer).take_over(&call.peer);
    driver::welcome(&session, &call.peer, false)
}

async fn fork(agent: Agent, call: Call, place: Place) -> Outcome {
    let id = agent.served_id(&call).await?;
    let copy = agent.open(place, move |process, cwd, more| store::fork(process, &id, cwd, more));
    driver::welcome(&copy.await?, &call.peer, true)
}

async fn close(agent: Agent, call: Call, Named { id }: Named) -> Outcome {
    let session = agent.session(&call)?;
    agent.turns.cancel(&id).await;
    store::save(&session).await;
    agent.process.close(&id);
    Reply::empty()
}

async fn delete(agent: Agent, call: Call, _: Named) -> Outcome {
    let id = agent.served_id(&call).await?;
    agent.turns.cancel(&id).await;
    sys::blocking(move || store::delete(&agent.process, &id)).await.map_err(
        |cause| match cause {
            store::Error::Io(..) => error::internal(cause),
            _ => error::invalid_params(cause),
        },
    )?;
    Reply::empty()
}

async fn list(agent: Agent, _: Call, Query { cwd, cursor }: Query) -> Outcome {
    if cwd.as_ref().is_some_and(|cwd| !cwd.is_absolute()) {
        return Err(error::invalid_params("the cwd to filter by must be an absolute path"));
    }
    let after = cursor.map(|cursor| position(&cursor)).transpose()?;
    sys::blocking(move || {
        let real = cwd.as_ref().and_then(|cwd| cwd.canonicalize().ok());
        let is_there = |dir: &PathBuf| {
            Some(dir) == cwd.as_ref() || (real.is_some() && dir.canonicalize().ok() == real)
        };
        let mut threads = store::list(&agent.process, after).filter(|saved| {
            let wanted = cwd.is_none() || saved.cwd.as_ref().is_some_and(is_there);
            let served = agent.serves(saved.cwd.as_deref().unwrap_or(agent.process.config.home()));
            saved.session_id().is_some() && !saved.empty && wanted && served
        });
        let page: Vec<_> = threads.by_ref().take(PAGE).collect();
        let sessions: Vec<_> = page.iter().map(|saved| info(&agent.process, saved)).collect();
        let mut result = json!({ "sessions": sessions });
        if let Some(last) = page.last().filter(|_| threads.next().is_some()) {
            result["nextCursor"] = json!(format!("{} {}", timestamp(last.updated), last.name));
        }
        Reply::json(result)
    })
    .await
}

/// A cursor names the last session sent, so that saves between pages shift nothing.
fn position(cursor: &str) -> Result<(SystemTime, String), Error> {
    let position = cursor.split_once(' ').and_then(|(time, name)| {
        Some((time.parse::<jiff::Timestamp>().ok()?.try_into().ok()?, name.to_owned()))
    });
    position.ok_or_else(|| error::invalid_params("invalid cursor; pass a nextCursor as it came"))
}

fn timestamp(time: SystemTime) -> String {
    jiff::Timestamp::try_from(time).unwrap_or(jiff::Timestamp::MAX).to_string()
}

fn info(process: &Process, saved: &Listing) -> Value {
    // The protocol wants a directory even for the original's sessions, which record none.
    let cwd = saved.cwd.as_deref().unwrap_or(process.config.home());
    let mut info = json!({
        "sessionId": saved.session_id(),
        "cwd": cwd.to_string_lossy(),
        "title": saved.title,
        "updatedAt": timestamp(saved.updated),
    });
    if !saved.additional.is_empty() {
        info["additionalDirectories"] = json!(saved.additional);
    }
    info
}
