//! Opens the thread that the flags name, with the choices that they make.

use std::sync::Arc;

use agent_client_protocol_schema::ProtocolVersion;
use agent_client_protocol_schema::v1::{
    ClientCapabilities, ClientSessionCapabilities, ElicitationCapabilities,
    ElicitationFormCapabilities, InitializeRequest, NoticeCapabilities,
    SetSessionConfigOptionRequest,
};
use layers::error::RESOURCE_NOT_FOUND;
use layers::schema::method;
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};

use super::arguments::Arguments;
use super::client::Client;
use super::summary::Failure;
use crate::acp::{APPROVAL_PICKER, MODE_PICKER, MODEL_PICKER};
use crate::config::settings;
use crate::llm::Choice;
use crate::session::{Process, Session, store};
use crate::sys;

/// A session that is given no directory opens in the process's own.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Named {
    #[serde(skip_serializing_if = "Option::is_none")]
    session_id: Option<String>,
}

pub async fn open(
    client: &mut Client,
    arguments: &Arguments,
    process: &Arc<Process>,
) -> Result<Arc<Session>, Failure> {
    // Notices must be told from the answer, and only a form shows that a question needs one.
    let offered = ClientCapabilities::new()
        .session(ClientSessionCapabilities::new().notices(NoticeCapabilities::new()))
        .elicitation(ElicitationCapabilities::new().form(ElicitationFormCapabilities::new()));
    let hello = InitializeRequest::new(ProtocolVersion::V1).client_capabilities(offered);
    let IgnoredAny = client.request(method::INITIALIZE, hello).await?;

    let earlier_id = if arguments.continues {
        Some(latest_here(process).await?)
    } else {
        arguments.resume.clone()
    };
    let method = if earlier_id.is_some() { method::RESUME } else { method::NEW_SESSION };
    let opened: Named = match client.request(method, Named { session_id: earlier_id.clone() }).await
    {
        Err(Failure::Agent(error)) if error.code() == RESOURCE_NOT_FOUND => {
            return Err(Failure::Failed(format!(
                "no thread or session is saved as `{}`; --json gives a run's id, as `sessionId`",
                earlier_id.unwrap_or_default()
            )));
        }
        opened => opened?,
    };
    let session = earlier_id.or(opened.session_id).and_then(|id| process.session(&id));
    let session = session.ok_or_else(|| Failure::Failed("the thread was closed".to_owned()))?;

    if arguments.no_save {
        stop_saving(&session)?;
    }
    if let Some(level) = arguments.approval {
        pick(client, &session, APPROVAL_PICKER, level.id()).await?;
    }
    if let Some(mode) = arguments.mode {
        pick(client, &session, MODE_PICKER, mode.spec().id).await?;
    }
    if let Some(model) = &arguments.model {
        // The picker knows which provider has a usual model. Any other is taken as `/model` takes it.
        match pick(client, &session, MODEL_PICKER, model).await {
            Err(Failure::Agent(_)) => {
                session.choice.set(Choice { model: Some(model.clone()), ..session.choice.get() });
            }
            picked => picked?,
        }
    }
    Ok(session)
}

/// Unlike `session/list`, this finds a thread that `/undo` has emptied, so that `/redo` reaches it.
async fn latest_here(process: &Arc<Process>) -> Result<String, Failure> {
    let process = process.clone();
    sys::blocking(move || {
        let here = std::env::current_dir()?.canonicalize()?;
        let latest = store::list(&process, None).find_map(|saved| {
            let is_here = saved.cwd.as_ref()?.canonicalize().ok()? == here;
            saved.session_id().filter(|_| is_here).map(str::to_owned)
        });
        latest.ok_or_else(|| {
            let here = here.display();
            Failure::Failed(format!(
                "{here} has no saved thread to continue; run without --continue"
            ))
        })
    })
    .await
}

fn stop_saving(session: &Session) -> Result<(), Failure> {
    if let Some(name) = session.binding() {
        return Err(Failure::Usage(format!(
            "every turn of this thread is written to the saved session `{name}`; leave out --no-save"
        )));
    }
    session.config.set(Arc::new(session.config().with(settings::ACP_AUTOSAVE.name, "off")));
    Ok(())
}

async fn pick(
    client: &mut Client,
    session: &Session,
    picker: &'static str,
    value: &str,
) -> Result<(), Failure> {
    let choice = SetSessionConfigOptionRequest::new(session.id.clone(), picker, value);
    let IgnoredAny = client.request(method::SET_CONFIG_OPTION, choice).await?;
    Ok(())
}
