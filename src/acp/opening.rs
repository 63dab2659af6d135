//! Opens sessions, for `session/new`, `session/load`, `session/resume` and `session/fork`.

use std::path::PathBuf;
use std::sync::{Arc, Weak};

use agent_client_protocol_schema::v1::{
    ForkSessionResponse, LoadSessionResponse, NewSessionResponse, ResumeSessionResponse,
};
use layers::schema::{NewSessionRequest, SystemPrompt};
use layers::transport::remote::Reopening;
use layers::{Call, Error, Link, Outcome, Peer, Reply, error};
use serde::Serialize;

use super::agent::{self, Agent};
use super::errors::store_error;
use super::replay::Replay;
use super::{closing, command_list, driver, relocation};
use crate::config::settings::{self, ReplayOrder};
use crate::session::store::{self, Continued};
use crate::session::{Process, Session};
use crate::{knowledge, mcp, sys, tools};

/// Each additional directory is named to the model, and searched for instructions on every turn.
const MAX_ADDITIONAL_DIRECTORIES: usize = 256;

/// The directories that a client has named for a session, once they have been checked.
#[derive(Clone)]
struct Directories {
    cwd: PathBuf,
    additional: Vec<PathBuf>,
}

struct Opened {
    session: Arc<Session>,
    link: Link,
}

pub async fn new(agent: Agent, call: Call, request: NewSessionRequest) -> Outcome {
    let create = |agent: &Agent, Directories { cwd, additional }| {
        let session = agent.process.open(uuid::Uuid::new_v4().to_string(), cwd, additional);
        Ok(Continued { session, last_cwd: None })
    };
    let Opened { session, .. } = open(&agent, &call.peer, request, None, create).await?;
    let pickers = driver::pickers_for_new_client(&session);
    let response = NewSessionResponse::new(session.id.clone())
        .modes(pickers.modes())
        .config_options(pickers.config_options());
    reply_then_list_commands(response, &session, &call.peer)
}

pub async fn load(agent: Agent, call: Call, request: NewSessionRequest) -> Outcome {
    let Opened { session, link } = reopen(&agent, &call, request).await?;
    let mut after_response = Vec::new();
    let order = session.config().get(&settings::LOAD_REPLAY);
    // A running turn is replayed at once, so the past must go out before it in either order.
    let sends_past_now = order == ReplayOrder::Before || agent.layers.turns().is_busy(&session.id);
    let replay = || Replay::new(&session, call.peer.capabilities());
    let mut chapters = store::Chapters::of(&session);
    while let Some(chapter) = chapters.next().await {
        for (session_id, update) in replay().messages(&chapter) {
            if !sends_past_now {
                after_response.push((session_id, update));
                continue;
            }
            call.peer.update(&session_id, &update);
            if link.peer() == call.peer {
                link.room().await;
            }
        }
    }
    let joined_running_turn = link.join(&call.peer);
    if !joined_running_turn {
        link.take_over(&call.peer);
        let history = session.conversation.history();
        let updates = replay().messages_and_panels(&history);
        match order {
            ReplayOrder::After => after_response.extend(updates),
            ReplayOrder::Before => {
                for (session_id, update) in updates {
                    call.peer.update(&session_id, &update);
                    link.room().await;
                    // The client can read the first updates while the later ones are being made.
                    tokio::task::coop::consume_budget().await;
                }
            }
        }
    }
    let pickers = driver::pickers_for_new_client(&session);
    let response =
        LoadSessionResponse::new().modes(pickers.modes()).config_options(pickers.config_options());
    let mut reply = reply_then_list_commands(response, &session, &call.peer)?;
    reply.then = after_response;
    let mut changes = vec![driver::mode_update(pickers.mode)];
    changes.extend(driver::take_changes(&session));
    Ok(driver::followed_by(reply, &session, changes))
}

pub async fn resume(agent: Agent, call: Call, request: NewSessionRequest) -> Outcome {
    let Opened { session, link } = reopen(&agent, &call, request).await?;
    link.take_over(&call.peer);
    let pickers = driver::pickers_for_new_client(&session);
    let response = ResumeSessionResponse::new()
        .modes(pickers.modes())
        .config_options(pickers.config_options());
    reply_then_list_commands(response, &session, &call.peer)
}

pub async fn fork(agent: Agent, call: Call, request: NewSessionRequest) -> Outcome {
    let id = agent::session_id(&call)?.to_owned();
    agent.roots.check_saved_session(&agent.process, &id).await?;
    let source = Some(id.clone());
    let copy = move |agent: &Agent, Directories { cwd, additional }| {
        store::fork(&agent.process, &id, cwd, additional).map_err(|why| store_error(&id, why))
    };
    let Opened { session, .. } = open(&agent, &call.peer, request, source, copy).await?;
    let pickers = driver::pickers_for_new_client(&session);
    let response = ForkSessionResponse::new(session.id.clone())
        .modes(pickers.modes())
        .config_options(pickers.config_options());
    reply_then_list_commands(response, &session, &call.peer)
}

/// Checks the request's directories, has `obtain` make or find the session there, and starts the
/// editor's MCP servers. `source` is the session whose conversation it continues, if there is one.
/// `obtain` runs off the runtime's thread, so it may block.
async fn open(
    agent: &Agent,
    peer: &Peer,
    request: NewSessionRequest,
    source: Option<String>,
    obtain: impl FnOnce(&Agent, Directories) -> Result<Continued, Error> + Send + 'static,
) -> Result<Opened, Error> {
    let additional = request.additional_directories.unwrap_or_default();
    if additional.len() > MAX_ADDITIONAL_DIRECTORIES {
        return Err(error::invalid_params(format_args!(
            "more than {MAX_ADDITIONAL_DIRECTORIES} additionalDirectories; name a folder that holds them"
        )));
    }
    let instructions =
        request.system_prompt.as_ref().map(SystemPrompt::text_to_append).transpose()?;
    let owned_agent = agent.clone();
    let session = sys::blocking(move || {
        let named = request.cwd.as_deref();
        let last = || source.and_then(|id| relocation::last_cwd(&owned_agent.process, &id));
        let cwd = match relocation::choose_cwd(named, last) {
            Some(cwd) => cwd,
            None => std::env::current_dir().map_err(error::internal)?,
        };
        for dir in [&cwd].into_iter().chain(&additional) {
            owned_agent.roots.check_directory(dir)?;
        }
        let Continued { session, last_cwd } =
            obtain(&owned_agent, Directories { cwd, additional })?;
        knowledge::agents::refresh_if_few(&session);
        if let Some(last) = last_cwd {
            relocation::note(&session, named, &last);
        }
        Ok::<_, Error>(session)
    })
    .await?;
    if let Some(instructions) = instructions {
        session.editor_instructions.set(Some(session.redact(&instructions).into()));
    }
    mcp::attach(&session, request.mcp_servers.unwrap_or_default());
    let link = driver::link(&session, peer);
    closing::release_when_abandoned(agent, &session, &link);
    Ok(Opened { session, link })
}

/// Opens the session that the call names, whether it is open already, saved or released.
async fn reopen(agent: &Agent, call: &Call, request: NewSessionRequest) -> Result<Opened, Error> {
    let id = agent::session_id(call)?.to_owned();
    agent.roots.check_saved_session(&agent.process, &id).await?;
    let reopening = Reopening::of(call);
    let source = Some(id.clone());
    let restore = move |agent: &Agent, directories: Directories| {
        let released = agent.released.as_ref().and_then(|released| released.take(&id));
        let Directories { cwd, additional } = directories.clone();
        match store::restore(&agent.process, &id, cwd, additional) {
            Err(store::Error::Missing(_)) if released.is_some() || reopening.is_some() => {}
            restored => return restored.map_err(|why| store_error(&id, why)),
        }
        // The session has no file, but an editor still shows it as a thread.
        let session = agent.process.open(id, directories.cwd, directories.additional);
        if let Some(released) = released {
            session.mode.set(released.mode);
            session.choice.set(released.choice);
            session.persona.set(released.persona);
        } else if reopening.is_some_and(|reopening| !reopening.unused) {
            session.notify_to_act(
                "The server had nothing saved for this thread when the link came back, so the \
                 model does not know what was said above. Check the mode and the model.",
            );
        }
        Ok(Continued { session, last_cwd: None })
    };
    open(agent, &call.peer, request, source, restore).await
}

fn reply_then_list_commands(
    response: impl Serialize,
    session: &Arc<Session>,
    peer: &Peer,
) -> Outcome {
    let mut reply = Reply::json(response)?;
    command_list::send_after(reply.sent(), session, peer);
    sys::spawn(offer_local_models(reply.sent(), Arc::downgrade(session)));
    sys::spawn(get_ready_for_first_prompt(reply.sent(), session.process.clone()));
    Ok(reply)
}

#[derive(Default)]
struct ReadyForFirstPrompt(tokio::sync::OnceCell<()>);

impl sys::Part for ReadyForFirstPrompt {
    type Scope = Process;
}

/// Does the once-only work of a process's first turn while the user is typing.
async fn get_ready_for_first_prompt(
    response_sent: impl Future<Output = ()>,
    process: Arc<Process>,
) {
    response_sent.await;
    let work = || {
        // The first use of local time lists the system's whole database of zones.
        jiff::tz::TimeZone::system();
        tools::standard();
        tools::occasional();
    };
    process.parts.get::<ReadyForFirstPrompt>().0.get_or_init(|| sys::blocking(work)).await;
}

/// Fills the model picker from the user's own servers. They may be slow or down, so they are asked
/// only after the response has gone out.
async fn offer_local_models(
    response_sent: impl Future<Output = ()>,
    session: Weak<Session>,
) -> Option<()> {
    response_sent.await;
    let models = session.upgrade()?.process.models.clone();
    let config = session.upgrade()?.config();
    if models.list_local_servers(&config).await {
        driver::send_changes(&*session.upgrade()?);
    }
    Some(())
}
