//! A session's state, and the sessions of the process.

mod catalog;
mod entry;
mod file;
mod history;
mod markup;
mod merge;
pub mod named;
mod output;
mod record;
mod repair;
mod search;
mod steering;
pub mod store;
mod suspect;
mod transcript;
mod workspace;

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

pub use entry::{Kind, Location, Shown, estimate_tokens};
pub use history::{Cut, History, Older, TurnId};
use parking_lot::{Mutex, MutexGuard};
pub use search::{Found, search};
use serde::{Deserialize, Serialize};
pub use steering::{Listening, Steering};
pub use suspect::Suspect;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
pub use transcript::Replayed;
pub use workspace::Workspace;

use crate::config::Config;
use crate::llm::{Choice, Spend};
use crate::sys::Parts;

/// What all sessions of the process share.
pub struct Shared {
    pub config: Arc<Config>,
    pub parts: Parts,
    /// Work that must finish before the process exits, such as a save.
    pub tasks: TaskTracker,
    sessions: Mutex<HashMap<String, Arc<Session>>>,
}

impl Shared {
    pub fn new(config: Config) -> Arc<Self> {
        Arc::new(Self {
            config: Arc::new(config),
            parts: Parts::default(),
            tasks: TaskTracker::new(),
            sessions: Mutex::default(),
        })
    }

    /// Starts an empty session. Blocks.
    pub fn open(
        self: &Arc<Self>,
        id: String,
        cwd: PathBuf,
        additional: Vec<PathBuf>,
    ) -> Arc<Session> {
        self.admit(self.create(id, cwd, additional))
    }

    /// A session that no request can find yet.
    fn create(
        self: &Arc<Self>,
        id: String,
        cwd: PathBuf,
        additional: Vec<PathBuf>,
    ) -> Arc<Session> {
        let workspace = Arc::new(Workspace::new(cwd, additional));
        let config = self.config.for_project(&workspace.cwd);
        Arc::new(Session {
            id,
            shared: self.clone(),
            parts: Arc::default(),
            closed: CancellationToken::new(),
            parent: None,
            state: Mutex::new(State::new(workspace, config)),
            disk: store::Disk::default(),
        })
    }

    /// If two requests restore one session at once, both get the first.
    fn admit(&self, session: Arc<Session>) -> Arc<Session> {
        self.sessions.lock().entry(session.id.clone()).or_insert(session).clone()
    }

    pub fn session(&self, id: &str) -> Option<Arc<Session>> {
        self.sessions.lock().get(id).cloned()
    }

    pub fn sessions(&self) -> Vec<Arc<Session>> {
        self.sessions.lock().values().cloned().collect()
    }

    /// Forgets a session and ends whatever it keeps running.
    pub fn close(&self, id: &str) {
        let session = self.sessions.lock().remove(id);
        if let Some(session) = session {
            session.closed.cancel();
            session.parts.clear();
        }
    }
}

pub struct Session {
    pub id: String,
    pub shared: Arc<Shared>,
    /// Other modules' state, dropped when the session closes.
    pub parts: Arc<Parts>,
    /// Fires when the session closes or the process exits.
    pub closed: CancellationToken,
    parent: Option<Arc<Session>>,
    state: Mutex<State>,
    disk: store::Disk,
}

pub struct State {
    pub workspace: Arc<Workspace>,
    pub config: Arc<Config>,
    pub mode: Mode,
    pub choice: Choice,
    pub history: History,
    pub spend: Spend,
    /// Events that the model hears at its next step.
    pub inbox: Vec<String>,
    /// The name of the saved session that this one is written through to.
    binding: Option<String>,
    notices: Vec<String>,
    notices_shown: usize,
}

impl State {
    fn new(workspace: Arc<Workspace>, config: Arc<Config>) -> Self {
        Self {
            workspace,
            config,
            mode: Mode::default(),
            choice: Choice::default(),
            history: History::default(),
            spend: Spend::default(),
            inbox: Vec::new(),
            binding: None,
            notices: Vec::new(),
            notices_shown: 0,
        }
    }
}

impl Session {
    /// For a subagent: this session's id, settings and parts, with a history of its own.
    /// It is never saved or listed.
    pub fn child(self: &Arc<Self>) -> Arc<Self> {
        let fresh = State::new(self.workspace(), self.config());
        Arc::new(Self {
            id: self.id.clone(),
            shared: self.shared.clone(),
            parts: self.parts.clone(),
            closed: self.closed.clone(),
            parent: Some(self.clone()),
            state: Mutex::new(State { choice: self.state().choice.clone(), ..fresh }),
            disk: store::Disk::default(),
        })
    }

    /// The session that the user sees: this one, or a subagent's parent.
    pub fn root(&self) -> &Self {
        self.parent.as_deref().map_or(self, Self::root)
    }

    /// Leaves word of an event, such as a job's end, for the next step of a turn; the user is shown
    /// its first line. It replaces an unheard note that starts with `topic`.
    pub fn tell_model(&self, topic: &str, note: String) {
        let inbox = &mut self.root().state().inbox;
        inbox.retain(|unheard| !unheard.starts_with(topic));
        inbox.push(note);
    }

    /// Never hold this across an `await`.
    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock()
    }

    pub fn config(&self) -> Arc<Config> {
        self.state().config.clone()
    }

    pub fn workspace(&self) -> Arc<Workspace> {
        self.state().workspace.clone()
    }

    pub fn binding(&self) -> Option<String> {
        self.state().binding.clone()
    }

    /// Whether nothing was ever said in it, so that there is nothing to save.
    fn is_blank(&self) -> bool {
        let state = self.state();
        state.history.changed == 0 && state.binding.is_none()
    }

    /// Follows an editor that reopens the session with other directories. Blocks.
    fn move_to(&self, cwd: PathBuf, additional: Vec<PathBuf>) {
        let workspace = Arc::new(Workspace::new(cwd, additional));
        if workspace.cwd != self.workspace().cwd {
            let config = self.shared.config.for_project(&workspace.cwd);
            self.state().config = config;
        }
        self.state().workspace = workspace;
    }

    /// Tells the user, in the running turn or the next. The same words are said once a session.
    pub fn notify(&self, notice: impl Into<String>) {
        let (notice, mut state) = (notice.into(), self.parent.as_deref().unwrap_or(self).state());
        if !state.notices.contains(&notice) {
            state.notices.push(notice);
        }
    }

    /// The notices that the user has not seen.
    pub fn take_notices(&self) -> Vec<String> {
        let state = &mut *self.state();
        let shown = std::mem::replace(&mut state.notices_shown, state.notices.len());
        state.notices[shown..].to_vec()
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Mode {
    #[default]
    Coder,
    Chat,
    Agent,
}

impl Mode {
    pub const ALL: [Self; 3] = [Self::Coder, Self::Chat, Self::Agent];

    pub fn parse(id: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|mode| mode.id() == id)
    }

    pub fn id(self) -> &'static str {
        ["coder", "chat", "agent"][self as usize]
    }

    pub fn name(self) -> &'static str {
        ["Coder", "Chat", "Agent"][self as usize]
    }

    pub fn about(self) -> &'static str {
        match self {
            Self::Coder => "Reads, edits and runs your project, with a live plan",
            Self::Chat => "Answers without tools",
            Self::Agent => "Proposes shell commands step by step",
        }
    }
}
