//! A session's language servers, each started when it is first needed.

use std::collections::HashMap;
use std::env::split_paths;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use tokio::sync::Mutex;

use super::connection::Stopped;
use super::language::{self, Language};
use super::server::Server;
use crate::config::ApprovalLevel;
use crate::config::child;
use crate::policy::{self, Confinement};
use crate::session::Session;
use crate::sys::{Part, Slot};
use crate::{sys, trust};

/// A server must not download a toolchain that the project asks for.
const NO_DOWNLOADS: [(&str, &str); 2] = [("RUSTUP_AUTO_INSTALL", "0"), ("GOTOOLCHAIN", "local")];

/// Each server by the name of the setting that holds its command. One that has failed stays here, so
/// that it is not started again at each edit.
#[derive(Default)]
struct Pool(Mutex<HashMap<&'static str, Member>>);

impl Part for Pool {
    type Scope = Session;
}

struct Member {
    server: Arc<Server>,
    launch: Launch,
    /// Dropping this tells the user if the server has changed a guarded file.
    _confinement: Option<Confinement>,
}

/// How a server is started. When any of it changes, the server is started again.
#[derive(PartialEq)]
struct Launch {
    program: PathBuf,
    arguments: Vec<String>,
    is_sandboxed: bool,
}

/// Whether the project was trusted when the turn began.
#[derive(Default)]
struct TrustAtStart(Slot<bool>);

impl Part for TrustAtStart {
    type Scope = Session;
}

/// Call this when a turn begins, with its other looks at the disk. This blocks.
pub fn note_trust(session: &Session) {
    let is_trusted = trust::is_trusted(&session.config().dir(), &session.workspace().cwd);
    session.parts.get::<TrustAtStart>().0.set(is_trusted);
}

/// Whether a server could be started for some language.
pub async fn has_servers(session: &Arc<Session>) -> bool {
    if !session.parts.get::<TrustAtStart>().0.get() {
        end_servers(session).await;
        return false;
    }
    let finding = language::ALL.iter().map(|language| find(session, language));
    futures::future::join_all(finding).await.iter().any(Result::is_ok)
}

/// Gives the server for a file, and starts it in the background if need be. The error tells the
/// model why there is none.
pub async fn server_for(session: &Arc<Session>, path: &Path) -> Result<Arc<Server>, String> {
    let language =
        Language::of(path).ok_or("There is no language server for this kind of file.")?;
    if !is_trusted(session).await {
        return Err("A language server runs the project's build scripts, so it needs the user's \
                    `/policy trust`."
            .into());
    }
    let launch = find(session, language).await?;
    let pool = session.parts.get::<Pool>();
    let mut members = pool.0.lock().await;
    if let Some(member) = members.get(language.command.name) {
        if member.launch == launch && !matches!(member.server.stopped(), Some(Stopped::Ended)) {
            return Ok(member.server.clone());
        }
        member.server.end();
    }
    let member = start(session, language, launch).await?;
    let server = member.server.clone();
    members.insert(language.command.name, member);
    Ok(server)
}

/// It also ends the running servers if the trust has been withdrawn.
async fn is_trusted(session: &Arc<Session>) -> bool {
    let dir = session.config().dir();
    let workspace = session.workspace();
    let is_trusted = sys::blocking(move || trust::is_trusted(&dir, &workspace.cwd)).await;
    if !is_trusted {
        end_servers(session).await;
    }
    is_trusted
}

async fn end_servers(session: &Session) {
    if let Some(pool) = session.parts.existing::<Pool>() {
        pool.0.lock().await.drain().for_each(|(_, member)| member.server.end());
    }
}

/// Finds a language's program among those that are installed.
async fn find(session: &Session, language: &Language) -> Result<Launch, String> {
    let config = session.config();
    let setting = language.command.name;
    let mut arguments = shlex::split(&config.get(language.command)).unwrap_or_default();
    if arguments.is_empty() {
        return Err(format!("{setting} is not a command. Ask the user to check its quotes."));
    }
    let name = config.expand_home(&arguments.remove(0));
    let missing = format!(
        "{} is not installed. {setting} can name another server. Use search_files.",
        name.display()
    );
    let search_path = child::search_path(&config).await;
    let program = sys::blocking(move || {
        let dirs = split_paths(&search_path).filter(|dir| dir.is_absolute());
        dirs.map(|dir| dir.join(&name)).find(|program| program.is_file())
    });
    let is_sandboxed = policy::approval::level(session) == ApprovalLevel::Sandbox;
    Ok(Launch { program: program.await.ok_or(missing)?, arguments, is_sandboxed })
}

async fn start(
    session: &Arc<Session>,
    language: &'static Language,
    launch: Launch,
) -> Result<Member, String> {
    let config = session.config();
    let (mut command, confinement) = if launch.is_sandboxed {
        let begun = Confinement::begin(session, &launch.program, &session.workspace().cwd).await;
        let (mut command, confinement) =
            begun.map_err(|error| format!("The sandbox cannot be set up: {error}"))?;
        command.env("PATH", child::search_path(&config).await);
        (command, Some(confinement))
    } else {
        (child::command(&config, &launch.program).await, None)
    };
    command.args(&launch.arguments).envs(NO_DOWNLOADS).current_dir(&session.workspace().cwd);
    let name = launch.program.file_name().unwrap_or_default().to_string_lossy().into_owned();
    let server = Server::start(name, language, command, session);
    Ok(Member { server, launch, _confinement: confinement })
}
