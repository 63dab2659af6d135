//! Which servers run, and which of them a session sees.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use parking_lot::Mutex;
use serde_json::Value;
use tokio::sync::OnceCell;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::file::{self, FileError, MAX_SERVERS, ServersFile};
use super::pool::Pool;
use super::reader::{Dialect, SpecReader};
use super::server::{Server, ServerHost};
use super::spec::{Endpoint, ServerSpec};
use crate::config::{Config, settings};
use crate::session::{Process, Session};
use crate::sys::{self, Part, Slot, watch};

/// The servers of the user's file, which all sessions share.
#[derive(Default)]
struct SharedServers {
    /// The watch on the file, which is set up on first use.
    watch: OnceCell<watch::Watch>,
    /// The file as it was when it was last understood.
    file: Slot<Arc<ServersFile>>,
    /// Why the file as it is now was not understood.
    problem: Slot<Option<Arc<FileError>>>,
    /// It is held for each reading of the file, so that a slow one cannot overwrite a later one.
    reading: tokio::sync::Mutex<()>,
    pool: Pool,
    /// The remaining fields go to each server of this process with its `ServerHost`.
    tasks: TaskTracker,
    closed: CancellationToken,
    has_forms: Arc<AtomicBool>,
    prompts_changed: tokio::sync::watch::Sender<()>,
}

impl Part for SharedServers {
    type Scope = Process;
}

/// The servers that end with one session: the editor's, the project's, and those that name its folder.
#[derive(Default)]
struct SessionServers {
    sources: Mutex<Sources>,
    pool: Pool,
}

impl Part for SessionServers {
    type Scope = Session;
}

/// What a session's own servers are made from.
#[derive(Default)]
struct Sources {
    from_editor: Vec<ServerSpec>,
    from_project: Vec<ServerSpec>,
    /// The reading of the user's file that the pool follows. It is `None` if the pool is stale.
    followed_file: Option<Arc<ServersFile>>,
}

/// Starts the servers of the user's file in the background. Call it after `initialize` is answered.
pub fn start(process: &Arc<Process>) {
    /// `session/new` comes next, and should not have to share the processor with them.
    const HEAD_START: Duration = Duration::from_millis(50);
    let process = process.clone();
    sys::spawn(async move {
        tokio::time::sleep(HEAD_START).await;
        follow_file(&process).await;
    });
}

/// Notes that an editor can show forms. Servers that connect from now on may ask its user.
pub fn allow_forms(process: &Process) {
    process.parts.get::<SharedServers>().has_forms.store(true, Ordering::Relaxed);
}

/// Starts the `mcpServers` that the editor named for a session, in the background.
pub fn attach(session: &Arc<Session>, entries: Vec<Value>) {
    if entries.is_empty() && session.parts.existing::<SessionServers>().is_none() {
        return;
    }
    if entries.len() > MAX_SERVERS {
        session.notify(format!("Only the editor's first {MAX_SERVERS} MCP servers are used."));
    }
    let config = session.config();
    let workspace = session.workspace();
    let mut specs = Vec::<ServerSpec>::new();
    for (index, entry) in entries.iter().take(MAX_SERVERS).enumerate() {
        let name = file::name_of(entry).filter(|name| specs.iter().all(|spec| spec.name != *name));
        let name = name.unwrap_or_else(|| format!("editor-{}", index + 1));
        let spec =
            SpecReader::new(entry, Dialect::Editor, &config, Some(&workspace.cwd)).spec(&name);
        specs.push(spec.unwrap_or_else(|fault| {
            ServerSpec::invalid(&name, format!("in the editor's settings, {fault}"))
        }));
    }
    change_sources(session, |sources| sources.from_editor = specs);
}

/// Makes these the servers of the session's project, and starts the new ones in the background.
pub fn follow_project(session: &Session, specs: Vec<ServerSpec>) {
    let own = session.parts.existing::<SessionServers>();
    let is_same = own.map_or(specs.is_empty(), |own| own.sources.lock().from_project == specs);
    if !is_same {
        change_sources(session, |sources| sources.from_project = specs);
    }
}

fn change_sources(session: &Session, change: impl FnOnce(&mut Sources)) {
    let own = session.parts.get::<SessionServers>();
    let mut sources = own.sources.lock();
    change(&mut sources);
    sources.followed_file = None;
    drop(sources);
    update_session_servers(session);
}

/// Ends every server. Call it when the process exits.
pub async fn stop(process: &Arc<Process>) {
    let shared = process.parts.get::<SharedServers>();
    shared.closed.cancel();
    for session in process.sessions() {
        session.closed.cancel();
    }
    shared.tasks.close();
    let _ = tokio::time::timeout(Duration::from_millis(500), shared.tasks.wait()).await;
}

/// The servers that a session sees. Those that have not been started yet are started now.
pub async fn servers(session: &Arc<Session>) -> Vec<Arc<Server>> {
    follow_file(&session.process).await;
    update_session_servers(session);
    started_servers(session)
}

/// The servers that a session sees so far. One of its own hides a shared one of the same name.
pub(super) fn started_servers(session: &Session) -> Vec<Arc<Server>> {
    let own = session.parts.existing::<SessionServers>().map(|own| own.pool.servers());
    let own = own.unwrap_or_default();
    let mut servers = session.process.parts.get::<SharedServers>().pool.servers();
    servers.retain(|shared| own.iter().all(|own| own.spec.name != shared.spec.name));
    servers.extend(own);
    servers
}

/// Calls `changed` whenever the prompts of some server have changed, until the session closes.
pub fn on_prompts_changed(session: &Session, changed: impl Fn() + Send + 'static) {
    let mut changes = session.process.parts.get::<SharedServers>().prompts_changed.subscribe();
    sys::spawn(session.closed.clone().run_until_cancelled_owned(async move {
        while changes.changed().await.is_ok() {
            changed();
        }
    }));
}

/// Starts one of the session's `servers` afresh, or stops it.
pub fn switch(session: &Arc<Session>, name: &str, on: bool) -> Option<Arc<Server>> {
    let own = update_session_servers(session);
    let shared = session.process.parts.get::<SharedServers>();
    own.pool
        .switch(name, on, &session_host(session))
        .or_else(|| shared.pool.switch(name, on, &process_host(&session.process)))
}

/// Follows the file as it is now. If it cannot be read, the servers run on as they are.
pub async fn reload(process: &Arc<Process>) {
    let shared = process.parts.get::<SharedServers>();
    let _reading = shared.reading.lock().await;
    let config = process.config.clone();
    let file = match sys::blocking(move || ServersFile::read(&config)).await {
        Ok(file) => file,
        Err(problem) => return shared.problem.set(Some(Arc::new(problem))),
    };
    shared.problem.set(None);
    let Some(file) = file else { return };
    let mut specs = file.specs(&process.config, None);
    specs.retain(|spec| !spec.per_session);
    shared.pool.apply(specs, &process_host(process));
    shared.file.set(Arc::new(file));
    for session in process.sessions() {
        if session.parts.existing::<SessionServers>().is_some() {
            update_session_servers(&session);
        }
    }
}

/// Why the file was not understood when it was last read.
pub fn file_problem(process: &Process) -> Option<Arc<FileError>> {
    process.parts.get::<SharedServers>().problem.get()
}

/// The file's servers, for the current directory. This starts nothing, and it blocks.
pub fn specs(config: &Config) -> Result<Vec<ServerSpec>, FileError> {
    let here = std::env::current_dir().ok();
    Ok(ServersFile::read(config)?.unwrap_or_default().specs(config, here.as_deref()))
}

/// What is wrong with the file, each with its path, line and cause. This blocks.
pub fn problems(config: &Config) -> Vec<String> {
    let problem = |spec: ServerSpec| match spec.endpoint {
        Endpoint::Invalid(cause) if spec.enabled => {
            Some(format!("{cause} (server `{}`)", spec.name))
        }
        _ => None,
    };
    match specs(config) {
        Ok(specs) => specs.into_iter().filter_map(problem).collect(),
        Err(cause) => vec![cause.to_string()],
    }
}

/// On first use, reads the user's file and starts to follow its changes.
async fn follow_file(process: &Arc<Process>) {
    let start_following = async || {
        let weak = Arc::downgrade(process);
        let runtime = tokio::runtime::Handle::current();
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
    process.parts.get::<SharedServers>().watch.get_or_init(start_following).await;
}

/// Brings the session's own servers in step with their sources, and returns them.
fn update_session_servers(session: &Session) -> Arc<SessionServers> {
    let own = session.parts.get::<SessionServers>();
    let mut sources = own.sources.lock();
    let file = session.process.parts.get::<SharedServers>().file.get();
    if !sources.followed_file.as_ref().is_some_and(|followed| Arc::ptr_eq(followed, &file)) {
        let mut specs = file.specs(&session.process.config, Some(&session.workspace().cwd));
        specs.retain(|spec| spec.per_session);
        // The project's servers hide the user's of the same name, and the editor's hide both.
        for spec in sources.from_project.iter().chain(&sources.from_editor) {
            specs.retain(|other| other.name != spec.name);
            specs.push(spec.clone());
        }
        own.pool.apply(specs, &session_host(session));
        sources.followed_file = Some(file);
    }
    drop(sources);
    own
}

fn process_host(process: &Process) -> ServerHost {
    let shared = process.parts.get::<SharedServers>();
    ServerHost {
        config: process.config.clone(),
        tasks: shared.tasks.clone(),
        closed: shared.closed.clone(),
        has_forms: shared.has_forms.clone(),
        prompts_changed: shared.prompts_changed.clone(),
    }
}

fn session_host(session: &Session) -> ServerHost {
    ServerHost { closed: session.closed.clone(), ..process_host(&session.process) }
}
