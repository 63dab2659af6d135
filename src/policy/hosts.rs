//! Which hosts may be reached at the sandbox level, by commands, `web_fetch` and polls alike.
//!
//! A connection is made in the middle of a call, far below the gate. So it leaves its question in
//! a queue, from which the tool stack takes it to the user while any call is running.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::{self, OwnedMutexGuard, mpsc, oneshot};
use url::{Position, Url};

use super::judge::denied_by;
use super::rules::Rules;
use crate::config::ApprovalLevel;
use crate::session::Session;
use crate::sys::{Part, blocking};
use crate::trust;

const MAX_WAITING: usize = 256;
/// A job may ask while no turn is running. It is not kept waiting for longer than this.
const LONGEST_WAIT: Duration = Duration::from_secs(15 * 60);
const MAX_REFUSALS: usize = 16;

/// A host's name, and where to send the answer. An error says why the host may not be reached.
type Waiting = (String, oneshot::Sender<Result<(), String>>);

struct HostQueue {
    sender: mpsc::Sender<Waiting>,
    receiver: Arc<sync::Mutex<mpsc::Receiver<Waiting>>>,
    /// The proxy adds why it refused a host, and the next command to end takes that for the model.
    refusals: Mutex<Vec<String>>,
}

impl Default for HostQueue {
    fn default() -> Self {
        let (sender, receiver) = mpsc::channel(MAX_WAITING);
        Self { sender, receiver: Arc::new(receiver.into()), refusals: Mutex::default() }
    }
}

impl Part for HostQueue {
    type Scope = Session;
}

/// A connection that waits for the user's word.
pub struct HostQuestion {
    /// This has the port too, unless that is the usual one for the web.
    pub host: String,
    reply: oneshot::Sender<Result<(), String>>,
    /// No other question is taken until this one is answered, since it may be about the same host.
    _queue: OwnedMutexGuard<mpsc::Receiver<Waiting>>,
}

impl HostQuestion {
    pub fn answer(self, answer: Result<(), String>) {
        // The connection may have given up by now.
        let _ = self.reply.send(answer);
    }
}

/// Whether anything in this session can come to ask about a host.
pub fn may_ask(session: &Session) -> bool {
    super::approval::level(session) == ApprovalLevel::Sandbox
        || session.parts.existing::<HostQueue>().is_some()
}

/// Waits for a question about a host that is not allowed yet.
pub async fn next_question(session: &Arc<Session>) -> Option<HostQuestion> {
    let receiver = session.parts.get::<HostQueue>().receiver.clone();
    let mut queue = receiver.lock_owned().await;
    loop {
        let (host, reply) = queue.recv().await?;
        if session.approval.get().hosts.contains(&host) {
            let _ = reply.send(Ok(()));
        } else if !reply.is_closed() {
            return Some(HostQuestion { host, reply, _queue: queue });
        }
    }
}

/// Says whether one of our own tools may fetch `url`, which may be where a redirect leads.
pub async fn admit_fetch(session: &Arc<Session>, url: &Url) -> Result<(), String> {
    check_rules(session, url, true).await?;
    if super::approval::level(session) == ApprovalLevel::Sandbox {
        ask_unless_allowed(session, url).await?;
    }
    Ok(())
}

/// Says whether a confined command may connect to the host of `url`.
pub(super) async fn admit_connection(session: &Arc<Session>, url: &Url) -> Result<(), String> {
    let admitted = match check_rules(session, url, false).await {
        Ok(()) => ask_unless_allowed(session, url).await,
        denied => denied,
    };
    if let Err(cause) = &admitted {
        let queue = session.parts.get::<HostQueue>();
        let mut refusals = queue.refusals.lock();
        if refusals.len() < MAX_REFUSALS && !refusals.contains(cause) {
            refusals.push(cause.clone());
        }
    }
    admitted
}

pub(super) fn take_refusals(session: &Session) -> Vec<String> {
    std::mem::take(&mut session.parts.get::<HostQueue>().refusals.lock())
}

/// Lets this project reach `host` in every thread.
pub async fn allow_for_project(session: &Arc<Session>, host: String) {
    let session = session.clone();
    blocking(move || {
        if let Err(cause) =
            trust::hosts::set(&session.config().dir(), &session.workspace().cwd, &host, true)
        {
            session.notify(format!("Your answer counts for this thread only: {cause}."));
        }
    })
    .await;
}

async fn check_rules(session: &Arc<Session>, url: &Url, is_fetch: bool) -> Result<(), String> {
    let session = session.clone();
    let url = url.clone();
    blocking(move || match Rules::load(&session).denies_address(&url, is_fetch) {
        Some(rule) => {
            Err(format!("Blocked by policy: {url} may not be reached, as {}.", denied_by(rule)))
        }
        None => Ok(()),
    })
    .await
}

async fn ask_unless_allowed(session: &Arc<Session>, url: &Url) -> Result<(), String> {
    let host = url[Position::BeforeHost..Position::AfterPort].to_owned();
    if session.approval.get().hosts.contains(&host) || of_project(session).await.contains(&host) {
        return Ok(());
    }
    let unasked = format!("The user could not be asked whether {host} may be reached.");
    let (reply, answer) = oneshot::channel();
    session.parts.get::<HostQueue>().sender.try_send((host, reply)).map_err(|_| unasked.clone())?;
    match tokio::time::timeout(LONGEST_WAIT, answer).await {
        Ok(Ok(answer)) => answer,
        _ => Err(unasked),
    }
}

/// Lists the hosts that this project may reach in every thread.
pub async fn of_project(session: &Arc<Session>) -> Vec<String> {
    let session = session.clone();
    blocking(move || {
        let hosts = trust::hosts::of_project(&session.config().dir(), &session.workspace().cwd);
        hosts.inspect_err(|cause| session.notify(format!("{cause}."))).unwrap_or_default()
    })
    .await
}
