//! The user's and the editor's MCP servers, as tools.

mod connection;
mod entry;
mod file;
mod http;
mod link;
mod log;
mod message;
mod oauth;
mod offer;
mod pool;
mod result;
mod server;
mod sse;
mod stdio;
mod streams;
mod toolbox;

use std::sync::Arc;
use std::time::Duration;

use entry::{Dialect, Endpoint, Entry, Reader};
use file::File;
pub use oauth::{login, logout};
use parking_lot::Mutex;
use pool::Pool;
use serde_json::Value;
use server::Host;
pub use server::{Phase, Server};
use tokio::sync::OnceCell;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
pub use toolbox::{join, tools_of};

use crate::config::{Config, settings};
use crate::session::{Process, Session};
use crate::sys::Part;
use crate::sys::{self, watch};

/// The servers of the user's file, which all sessions share.
#[derive(Default)]
struct Configured {
    watch: OnceCell<watch::Watch>,
    /// The file as last understood.
    file: Mutex<Arc<File>>,
    /// Why the file as it is now is not.
    problem: Mutex<Option<String>>,
    /// Keeps a slow read from overwriting a later one.
    reading: tokio::sync::Mutex<()>,
    pool: Pool,
    tasks: TaskTracker,
    closed: CancellationToken,
}

impl Part for Configured {
    type Scope = Process;
}

/// The servers that end with one session: the editor's, and those that name its folder.
#[derive(Default)]
struct Own {
    /// What the editor named, and the file that the pool last followed.
    sources: Mutex<(Vec<Entry>, Option<Arc<File>>)>,
    pool: Pool,
}

impl Part for Own {
    type Scope = Session;
}

/// After `initialize` is answered: starts the configured servers in the background.
pub fn start(process: &Arc<Process>) {
    /// `session/new` comes next, and should not have to share the processor with them.
    const HEAD_START: Duration = Duration::from_millis(50);
    let process = process.clone();
    tokio::spawn(async move {
        tokio::time::sleep(HEAD_START).await;
        configured(&process).await;
    });
}

/// Starts the `mcpServers` that the editor named for a session, in the background.
pub fn attach(session: &Arc<Session>, servers: Vec<Value>) {
    if servers.is_empty() && session.parts.existing::<Own>().is_none() {
        return;
    }
    if servers.len() > file::MAX_SERVERS {
        session
            .notify(format!("Only the editor's first {} MCP servers are used.", file::MAX_SERVERS));
    }
    let (config, workspace) = (session.config(), session.workspace());
    let mut entries = Vec::<Entry>::new();
    for (index, fields) in servers.iter().take(file::MAX_SERVERS).enumerate() {
        let name =
            file::name_of(fields).filter(|name| entries.iter().all(|entry| entry.name != *name));
        let name = name.unwrap_or_else(|| format!("editor-{}", index + 1));
        let entry =
            Reader::new(fields, Dialect::Editor, &config, Some(&workspace.cwd)).entry(&name);
        entries.push(entry.unwrap_or_else(|fault| {
            Entry::invalid(&name, format!("in the editor's settings, {}", fault.cause))
        }));
    }
    *session.parts.get::<Own>().sources.lock() = (entries, None);
    own(session);
}

/// At exit: ends every server.
pub async fn stop(process: &Arc<Process>) {
    let configured = process.parts.get::<Configured>();
    configured.closed.cancel();
    process.sessions().iter().for_each(|session| session.closed.cancel());
    configured.tasks.close();
    let _ = tokio::time::timeout(Duration::from_millis(500), configured.tasks.wait()).await;
}

/// The servers that a session sees. One of its own hides a shared one of the same name.
pub async fn servers(session: &Arc<Session>) -> Vec<Arc<Server>> {
    let mut servers = configured(&session.process).await.pool.servers();
    let own = own(session).pool.servers();
    servers.retain(|process| own.iter().all(|own| own.entry.name != process.entry.name));
    servers.extend(own);
    servers
}

/// Starts one of the session's `servers` afresh, or stops it.
pub fn switch(session: &Arc<Session>, name: &str, on: bool) -> Option<Arc<Server>> {
    let (own, configured) = (own(session), session.process.parts.get::<Configured>());
    (own.pool.switch(name, on, &session_host(session)))
        .or_else(|| configured.pool.switch(name, on, &configured.host(&session.process)))
}

/// Follows the file as it is now. If it cannot be read, the servers run on as they are.
pub async fn reload(process: &Arc<Process>) {
    let (configured, config) = (process.parts.get::<Configured>(), process.config.clone());
    let _reading = configured.reading.lock().await;
    let read = sys::blocking(move || File::read(&config)).await;
    *configured.problem.lock() = read.as_ref().err().cloned();
    if let Ok(Some(file)) = read {
        let mut entries = file.entries(&process.config, None);
        entries.retain(|entry| !entry.per_session);
        configured.pool.apply(entries, &configured.host(process));
        *configured.file.lock() = Arc::new(file);
        let active = |session: &Arc<Session>| session.parts.existing::<Own>().is_some();
        process.sessions().into_iter().filter(active).for_each(|session| drop(own(&session)));
    }
}

/// Why the file was not understood when it was last read.
pub fn file_problem(process: &Process) -> Option<String> {
    process.parts.get::<Configured>().problem.lock().clone()
}

/// The file's entries, for the current directory. Starts nothing. Blocks.
pub fn entries(config: &Config) -> Result<Vec<Entry>, String> {
    let here = std::env::current_dir().ok();
    Ok(File::read(config)?.unwrap_or_default().entries(config, here.as_deref()))
}

/// What is wrong with the file, each with its path, line and cause. Starts nothing. Blocks.
pub fn problems(config: &Config) -> Vec<String> {
    let fault = |entry: Entry| match entry.endpoint {
        Endpoint::Invalid(cause) if entry.enabled => {
            Some(format!("{cause} (server `{}`)", entry.name))
        }
        _ => None,
    };
    entries(config)
        .map_or_else(|cause| vec![cause], |all| all.into_iter().filter_map(fault).collect())
}

/// On first use, reads the file and starts to follow it.
async fn configured(process: &Arc<Process>) -> Arc<Configured> {
    let configured = process.parts.get::<Configured>();
    let follow = async || {
        let (weak, runtime) = (Arc::downgrade(process), tokio::runtime::Handle::current());
        let changed = move || {
            if let Some(process) = weak.upgrade() {
                runtime.spawn(async move { reload(&process).await });
            }
        };
        let path = process.config.get(&settings::MCP_CONFIG);
        let watch = sys::blocking(|| watch::watch(vec![path], changed)).await;
        reload(process).await;
        watch
    };
    configured.watch.get_or_init(follow).await;
    configured
}

/// The session's own servers, brought in step with the file.
fn own(session: &Arc<Session>) -> Arc<Own> {
    let own = session.parts.get::<Own>();
    let mut sources = own.sources.lock();
    let (editors, followed) = &mut *sources;
    let file = session.process.parts.get::<Configured>().file.lock().clone();
    if !followed.as_ref().is_some_and(|followed| Arc::ptr_eq(followed, &file)) {
        let mut entries = file.entries(&session.process.config, Some(&session.workspace().cwd));
        entries
            .retain(|entry| entry.per_session && editors.iter().all(|own| own.name != entry.name));
        entries.extend(editors.iter().cloned());
        own.pool.apply(entries, &session_host(session));
        *followed = Some(file);
    }
    drop(sources);
    own
}

fn session_host(session: &Session) -> Host {
    let host = session.process.parts.get::<Configured>().host(&session.process);
    Host { closed: session.closed.clone(), ..host }
}

impl Configured {
    fn host(&self, process: &Process) -> Host {
        Host {
            config: process.config.clone(),
            tasks: self.tasks.clone(),
            closed: self.closed.clone(),
        }
    }
}
