//! The handle through which the engine, commands and tools reach the running turn.

use std::sync::Arc;

use async_trait::async_trait;
use futures::StreamExt;
use futures::future::BoxFuture;
use futures::stream::BoxStream;
use tokio_util::sync::CancellationToken;

use super::audience::{Audience, Event, PlanItem, Severity};
use super::dialog::{Dialog, Pressed};
use super::editor::Editor;
use super::output::Finished;
use super::request::RequestedCall;
use super::request_counts::RequestCounts;
use crate::llm::{self, Choice, Model};
use crate::session::{ChildEnd, Conversation, Notice, Session, store};
use crate::sys::{self, Part, Parts, Slot};

/// What lives from a prompt until its response. Clones refer to the same turn.
#[derive(Clone)]
pub struct Turn {
    pub session: Arc<Session>,
    /// This is the session's own conversation, or a subagent's.
    pub conversation: Arc<Conversation>,
    pub audience: Arc<dyn Audience>,
    pub editor: Arc<dyn Editor>,
    pub run_lock: Arc<dyn RunLock>,
    pub requests: Arc<dyn RequestCounts>,
    pub tools: Arc<dyn ToolStack>,
    pub children: Arc<dyn ChildSessions>,
    /// This fires when the user stops the turn.
    pub cancel: CancellationToken,
    pub overrides: Arc<Overrides>,
    /// Other modules keep their state for this turn here.
    pub parts: Arc<Parts<Turn>>,
}

/// What a template or skill changes for one turn.
#[derive(Clone, Default)]
pub struct Overrides {
    pub choice: Choice,
    /// The user is asked about a tool outside this list even if a rule allows it.
    pub allowed_tools: Option<Vec<String>>,
    /// Whether only what reads may run, whatever the approval level and the rules.
    pub only_reads: bool,
}

/// The layers that prepare, show, judge and run tool calls.
pub trait ToolStack: Send + Sync {
    /// Takes the calls of one reply, and gives one result for each, in their order.
    fn run(&self, turn: &Turn, calls: Vec<RequestedCall>) -> BoxStream<'static, Finished>;

    /// Asks the user something that is about no call, with the timeout that the gate's dialogs have.
    fn ask(&self, dialog: Dialog) -> BoxFuture<'static, Pressed>;
}

/// The editor's way to show a subagent apart from its parent.
pub trait ChildSessions: Send + Sync {
    /// Opens a child session, if the editor has those. `turn` then gets the child's own audience,
    /// editor, tool stack and token.
    fn open(&self, turn: &mut Turn, title: &str, task: &str) -> Option<Box<dyn ChildSession>>;
}

/// An open child session. Dropping it ends it as cancelled.
pub trait ChildSession: Send + Sync {
    fn id(&self) -> &str;
    fn finish(self: Box<Self>, end: &ChildEnd);
}

/// The run's hold on the lock that keeps runs apart.
#[async_trait]
pub trait RunLock: Send + Sync {
    /// Lets other runs go ahead during `wait`, then queues for the lock again.
    async fn lend(&self, wait: BoxFuture<'_, ()>);
}

/// Whether `read_logins` has run in this turn.
#[derive(Default)]
struct LoginsRead(Slot<bool>);

impl Part for LoginsRead {
    type Scope = Turn;
}

impl Turn {
    /// Shows the user a paragraph of our own: a command's output, or something to act on.
    pub fn say(&self, paragraph: &str) {
        self.audience.send(Event::Say(paragraph));
    }

    /// Shows a paragraph as `say` does, and keeps it for when the thread is loaded again.
    pub fn say_for_good(&self, paragraph: &str) {
        match self.conversation.keep_afterword(self.session.redact(paragraph)) {
            Some(id) => self.audience.send(Event::Afterword { id, paragraph }),
            None => self.say(paragraph),
        }
    }

    /// Shows the session's whole conversation, after it has been replaced with another.
    pub async fn show_conversation(&self) {
        let mut chapters = store::Chapters::of(&self.session);
        while let Some(chapter) = chapters.next().await {
            self.audience.send(Event::Replay(&chapter));
            self.audience.room().await;
        }
        let history = self.session.conversation.history();
        self.audience.send(Event::Replay(&history));
        if let Some(plan) = history.plan() {
            self.audience.send(Event::Plan(&PlanItem::read_all(&plan)));
        }
    }

    /// Tells the user of a fault that needs no action of theirs.
    pub fn warn(&self, warning: &str) {
        self.audience.send(Event::Notice(Severity::Warning, warning));
    }

    /// Tells the user what is going on.
    pub fn inform(&self, news: &str) {
        self.audience.send(Event::Notice(Severity::Info, news));
    }

    /// Shows the session's notices that the user has not seen.
    pub fn show_notices(&self) {
        for Notice { text, needs_action } in self.session.take_unseen() {
            let severity = if needs_action { Severity::NeedsAction } else { Severity::Warning };
            self.audience.send(Event::Notice(severity, &text));
        }
    }

    /// Shows the user the model's plan, and keeps it for the model beyond a compaction.
    pub fn show_plan(&self, plan: &[PlanItem]) {
        self.audience.send(Event::Plan(plan));
        let lines: Vec<_> = plan.iter().map(ToString::to_string).collect();
        self.conversation.set_plan(lines.join("\n"));
    }

    /// Takes calls through the tool stack. Every action of every mode goes this way.
    pub fn run_calls(&self, calls: Vec<RequestedCall>) -> BoxStream<'static, Finished> {
        self.tools.run(self, calls)
    }

    pub async fn run_call(&self, call: RequestedCall) -> Finished {
        self.run_calls(vec![call]).next().await.unwrap_or_else(Finished::stopped)
    }

    /// The session's model, with this turn's overrides.
    pub async fn model(&self) -> Result<Model, llm::Error> {
        let own = self.session.choice.get();
        let wish = self.overrides.choice.clone();
        // The session's model belongs to the session's provider, and to no other.
        let own_model = if wish.provider.is_none() { own.model } else { None };
        self.model_for(&Choice {
            model: wish.model.or(own_model),
            provider: wish.provider.or(own.provider),
            effort: wish.effort.or(own.effort),
            max_tokens: wish.max_tokens.or(own.max_tokens),
        })
        .await
    }

    /// Reads the logins for this turn, since another process may have changed them. This blocks.
    pub fn read_logins(&self) {
        self.session.config().read_logins();
        self.parts.get::<LoginsRead>().0.set(true);
    }

    /// Resolves a choice, and tells the user what is doubtful about it.
    pub async fn model_for(&self, choice: &Choice) -> Result<Model, llm::Error> {
        let models = &self.session.process.models;
        if !self.parts.get::<LoginsRead>().0.get() {
            let turn = self.clone();
            sys::blocking(move || turn.read_logins()).await;
        }
        let mut model = models.resolve_by_known_logins(&self.session.config(), choice).await?;
        model.cache_for_session(&self.session.id);
        if self.session.mode.get().acts() {
            model.think_by_default();
        }
        for warning in &model.warnings {
            self.session.notify(warning);
        }
        Ok(model)
    }
}
