//! What is kept of the sandbox from one command to the next.

use std::io;
use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock, Weak};
use std::time::SystemTime;

use parking_lot::Mutex;
use tokio::net::TcpListener;
use tokio_util::task::AbortOnDropHandle;

use crate::policy::hosts;
use crate::sandbox::{self, Backend, Sandbox, proxy};
use crate::session::{Process, Session};
use crate::sys::{self, Part, Slot};

/// What is known of this machine's back ends. Each is found out once.
#[derive(Default)]
struct Support {
    seems_present: OnceLock<bool>,
    probed: OnceLock<Result<Backend, String>>,
}

impl Part for Support {
    type Scope = Process;
}

#[derive(Default)]
struct SessionSandbox {
    /// The first confined command opens it.
    open: Mutex<Option<OpenSandbox>>,
    /// The end of each command sets this to its line if the sandbox stopped it, and else clears it.
    stopped_line: Slot<Option<String>>,
    /// When confined commands were running. What was born and last changed then is the thread's own.
    activity: Mutex<Vec<RangeInclusive<SystemTime>>>,
}

impl Part for SessionSandbox {
    type Scope = Session;
}

struct OpenSandbox {
    sandbox: Arc<Sandbox>,
    /// The roots that it was opened for. An editor may reopen a session with others.
    roots: Vec<PathBuf>,
    _proxy: AbortOnDropHandle<()>,
}

/// Says without a probe whether the sandbox level is worth offering.
pub fn may_work(session: &Session) -> bool {
    let support = session.process.parts.get::<Support>();
    match support.probed.get() {
        Some(probed) => probed.is_ok(),
        None => *support.seems_present.get_or_init(|| sandbox::may_work(&session.process.config)),
    }
}

/// Gives the back end that has passed the probe, or the cause and the fix. This blocks.
pub fn backend(session: &Session) -> Result<Backend, String> {
    let support = session.process.parts.get::<Support>();
    let probe =
        || sandbox::first_that_confines(&session.process.config, &session.workspace().roots);
    support.probed.get_or_init(probe).clone()
}

/// Gives the session's sandbox, with its proxy running. This blocks.
pub fn sandbox(session: &Arc<Session>) -> io::Result<Arc<Sandbox>> {
    let backend = backend(session).map_err(io::Error::other)?;
    let roots = session.workspace().roots.clone();
    let state = session.parts.get::<SessionSandbox>();
    let mut open = state.open.lock();
    if let Some(open) = open.as_ref().filter(|open| open.roots == roots) {
        return Ok(open.sandbox.clone());
    }
    let (sandbox, listener) = Sandbox::open(backend, &session.config(), &roots)?;
    listener.set_nonblocking(true)?;
    let weak = Arc::downgrade(session);
    let admit = move |url| admit(weak.clone(), url);
    let proxy = sys::spawn(proxy::serve(TcpListener::from_std(listener)?, session.config(), admit));
    let sandbox = Arc::new(sandbox);
    *open = Some(OpenSandbox {
        sandbox: sandbox.clone(),
        roots,
        _proxy: AbortOnDropHandle::new(proxy),
    });
    Ok(sandbox)
}

async fn admit(session: Weak<Session>, url: url::Url) -> Result<(), String> {
    let session = session.upgrade().ok_or("The session has been closed.")?;
    hosts::admit_connection(&session, &url).await
}

pub fn set_stopped(session: &Session, line: Option<String>) {
    session.parts.get::<SessionSandbox>().stopped_line.set(line);
}

/// After this, a repeat of the last command runs in the sandbox again, and asks nothing.
pub fn forget_stopped(session: &Session) {
    set_stopped(session, None);
}

pub fn was_stopped(session: &Session, line: &str) -> bool {
    session.parts.get::<SessionSandbox>().stopped_line.get().as_deref() == Some(line)
}

/// Notes that a confined command has been running from `start` until now.
pub fn note_activity(session: &Session, start: SystemTime) {
    session.parts.get::<SessionSandbox>().activity.lock().push(start..=SystemTime::now());
}

pub fn activity(session: &Session) -> Vec<RangeInclusive<SystemTime>> {
    session.parts.get::<SessionSandbox>().activity.lock().clone()
}
