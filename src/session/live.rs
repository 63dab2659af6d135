//! The open sessions, and the process that holds them.
//!
//! No accessor here returns a lock's guard or takes a closure, so none can deadlock with another.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::approval::Approval;
use super::conversation::Conversation;
use super::heap;
use super::mode::Mode;
use super::notices::{Notice, Notices};
use super::steering::Steering;
use super::store::SaveState;
use super::workspace::Workspace;
use crate::config::Config;
use crate::llm::{Choice, Model, Models, Spend, Usage};
use crate::sys::{Parts, Slot};

/// What lives as long as the process, and all of its sessions share.
pub struct Process {
    /// The environment and the user's own `.env` files, with no project's.
    pub config: Arc<Config>,
    /// What has been learned of the providers' models and rate limits.
    pub models: Arc<Models>,
    /// Work that must finish before the process exits, such as a save.
    pub tasks: TaskTracker,
    /// Other modules' state for the whole process, mostly caches of files.
    pub parts: Parts<Process>,
    /// Whether this is a run of `chatcli -p`, whose autosaves have a quota of their own.
    pub is_one_shot: Slot<bool>,
    sessions: Mutex<HashMap<String, Arc<Session>>>,
}

impl Process {
    pub fn new(config: Config) -> Arc<Self> {
        heap::fix_thresholds();
        Arc::new(Self {
            config: Arc::new(config),
            models: Arc::default(),
            tasks: TaskTracker::new(),
            parts: Parts::default(),
            is_one_shot: Slot::default(),
            sessions: Mutex::default(),
        })
    }

    /// Starts an empty session. This blocks.
    pub fn open(
        self: &Arc<Self>,
        id: String,
        cwd: PathBuf,
        additional: Vec<PathBuf>,
    ) -> Arc<Session> {
        self.admit(self.create(id, cwd, additional))
    }

    /// Makes a session that no request can find until it is admitted. This blocks.
    pub(super) fn create(
        self: &Arc<Self>,
        id: String,
        cwd: PathBuf,
        additional: Vec<PathBuf>,
    ) -> Arc<Session> {
        let workspace = Arc::new(Workspace::new(cwd, additional));
        let config = self.config.for_project(&workspace.cwd);
        Arc::new(Session {
            id,
            process: self.clone(),
            conversation: Arc::default(),
            config: Slot::new(config),
            mode: Slot::default(),
            choice: Slot::default(),
            persona: Slot::default(),
            editor_instructions: Slot::default(),
            approval: Slot::default(),
            steering: Steering::default(),
            closed: CancellationToken::new(),
            parts: Parts::default(),
            workspace: Slot::new(workspace),
            binding: Slot::default(),
            spend: Mutex::default(),
            notices: Mutex::default(),
            saving: SaveState::default(),
        })
    }

    /// Lets requests find the session. If two restore one session at once, both get the first.
    pub(super) fn admit(&self, session: Arc<Session>) -> Arc<Session> {
        self.sessions.lock().entry(session.id.clone()).or_insert(session).clone()
    }

    pub fn session(&self, id: &str) -> Option<Arc<Session>> {
        self.sessions.lock().get(id).cloned()
    }

    pub fn sessions(&self) -> Vec<Arc<Session>> {
        self.sessions.lock().values().cloned().collect()
    }

    /// Forgets a session, ends whatever it keeps running, and gives its memory back.
    pub fn close(&self, id: &str) {
        let session = self.sessions.lock().remove(id);
        if let Some(session) = session {
            session.closed.cancel();
            session.parts.clear();
            heap::shrink_soon();
        }
    }
}

/// What lives from `session/new` or `session/load` until the session is closed.
pub struct Session {
    pub id: String,
    pub process: Arc<Process>,
    /// The conversation that the user sees, and that is saved.
    pub conversation: Arc<Conversation>,
    /// The settings, with the project's own and the secrets to mask. A reload replaces them.
    pub config: Slot<Arc<Config>>,
    pub mode: Slot<Mode>,
    /// The provider, model, effort and token limit that the user has picked.
    pub choice: Slot<Choice>,
    /// The name of the agent whose instructions, tools and model the thread's own turns take.
    pub persona: Slot<Option<String>>,
    /// What the editor has asked to have added to the system prompt.
    pub editor_instructions: Slot<Option<Arc<str>>>,
    /// The approval level, and what the user has allowed for this thread.
    pub approval: Slot<Approval>,
    /// The user's corrections, which the running turn takes before each step.
    pub steering: Steering,
    /// Fires when the session closes or the process exits.
    pub closed: CancellationToken,
    /// Other modules' state, such as jobs and MCP servers. It is dropped when the session closes.
    pub parts: Parts<Session>,
    workspace: Slot<Arc<Workspace>>,
    /// The name of the saved session that this one is written through to.
    pub(super) binding: Slot<Option<String>>,
    /// What the model calls have cost, those of subagents included.
    pub(super) spend: Mutex<Spend>,
    notices: Mutex<Notices>,
    /// How the session's files stood when it last read or wrote them.
    pub(super) saving: SaveState,
}

impl Session {
    pub fn config(&self) -> Arc<Config> {
        self.config.get()
    }

    pub fn workspace(&self) -> Arc<Workspace> {
        self.workspace.get()
    }

    pub fn binding(&self) -> Option<String> {
        self.binding.get()
    }

    pub fn spend(&self) -> Spend {
        self.spend.lock().clone()
    }

    /// Adds a model call to the session's cost, and warns the user when that nears the budget.
    pub fn record_usage(&self, model: &Model, usage: Usage) {
        self.spend.lock().record(model, usage);
        if let Some(warning) = self.spend().budget_warning(&self.config()) {
            self.notify(warning);
        }
    }

    /// The text with the secrets of this session's configuration masked.
    pub fn redact(&self, text: &str) -> String {
        self.config().redact(text).into_owned()
    }

    /// Whether nothing was ever said in it, so that there is nothing to save.
    pub(super) fn is_blank(&self) -> bool {
        self.conversation.history().changed == 0 && self.binding().is_none()
    }

    /// Follows an editor that reopens the session with other directories. This blocks.
    pub(super) fn move_to(&self, cwd: PathBuf, additional: Vec<PathBuf>) {
        let workspace = Arc::new(Workspace::new(cwd, additional));
        if workspace.cwd != self.workspace().cwd {
            self.config.set(self.process.config.for_project(&workspace.cwd));
        }
        self.workspace.set(workspace);
    }

    /// Tells the user, in the running turn or the next. The same words are said once a session.
    pub fn notify(&self, notice: impl Into<String>) {
        self.notices.lock().add_once(Notice { text: notice.into(), needs_action: false });
    }

    /// Tells the user as `notify` does, of something that they have to act on. It stays in the
    /// thread, also in an editor that shows other notices only in passing.
    pub fn notify_to_act(&self, notice: impl Into<String>) {
        self.notices.lock().add_once(Notice { text: notice.into(), needs_action: true });
    }

    /// Tells the user as `notify_to_act` does, even if an earlier turn has said the same.
    pub fn notify_again(&self, notice: impl Into<String>) {
        self.notices.lock().add(Notice { text: notice.into(), needs_action: true });
    }

    /// Takes the notices that the user has not seen.
    pub fn take_unseen(&self) -> Vec<Notice> {
        self.notices.lock().take_unseen()
    }

    /// Takes their words alone, for a caller that prints them all alike.
    pub fn take_notices(&self) -> Vec<String> {
        self.take_unseen().into_iter().map(|notice| notice.text).collect()
    }
}
