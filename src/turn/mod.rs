//! One prompt being answered, and its ports to whoever drives it. Knows no wire protocol.

mod call;
mod editor;

use std::convert::Infallible;
use std::sync::Arc;

use async_trait::async_trait;
use futures::future::BoxFuture;
use tokio_util::sync::CancellationToken;
use tower::ServiceExt;
use tower::util::BoxCloneSyncService;

pub use self::call::{Content, Finished, Output, Permit, PreparedCall, Work};
pub use self::editor::{Editor, Launch, Screen, Terminal, Unavailable};
use crate::llm::{self, Choice, Model};
use crate::session::{Conversation, Session};
use crate::sys::Parts;

/// Announces, gates, times and runs a call.
pub type ToolStack = BoxCloneSyncService<(Turn, PreparedCall), Finished, Infallible>;

#[derive(Clone)]
pub struct Turn {
    pub session: Arc<Session>,
    /// The session's own conversation, or a subagent's.
    pub conversation: Arc<Conversation>,
    pub audience: Arc<dyn Audience>,
    pub editor: Arc<dyn Editor>,
    pub run_lock: Arc<dyn RunLock>,
    pub tools: ToolStack,
    pub cancel: CancellationToken,
    pub overrides: Arc<Overrides>,
    /// Other modules' state for this turn.
    pub parts: Arc<Parts<Turn>>,
}

/// What a template or skill changes for one turn.
#[derive(Clone, Default)]
pub struct Overrides {
    pub choice: Choice,
    /// A tool outside this list is asked about even if a rule allows it.
    pub allowed_tools: Option<Vec<String>>,
}

pub enum Event<'a> {
    /// A piece of the model's answer.
    Text(&'a str),
    Thought(&'a str),
    /// A whole paragraph of our own, set apart from the model's text.
    Say(&'a str),
    /// The model's next text starts a new paragraph.
    Pause,
    Plan(&'a [Step]),
    /// Replaces what a running call shows.
    Progress {
        call_id: &'a str,
        content: Vec<Content>,
    },
    Usage {
        used: u64,
        window: u64,
        dollars: Option<f64>,
    },
    /// The mode, model, effort or title may have changed.
    SessionChanged,
}

pub struct Step {
    pub text: String,
    pub status: StepStatus,
}

#[derive(Clone, Copy, PartialEq)]
pub enum StepStatus {
    Pending,
    InProgress,
    Completed,
}

/// Whoever watches the turn.
pub trait Audience: Send + Sync {
    fn send(&self, event: Event<'_>);
    /// Ready once the audience has caught up. Whatever streams awaits it.
    fn room(&self) -> BoxFuture<'_, ()>;
}

/// The run's hold on the lock that keeps runs apart.
#[async_trait]
pub trait RunLock: Send + Sync {
    /// Lets other runs go ahead during `wait`, then queues for the lock again.
    async fn lend(&self, wait: BoxFuture<'_, ()>);
}

impl Turn {
    pub fn say(&self, paragraph: &str) {
        self.audience.send(Event::Say(paragraph));
    }

    /// Shows the session's notices that the user has not seen.
    pub fn show_notices(&self) {
        for notice in self.session.take_notices() {
            self.say(&format!("⚠️ {notice}"));
        }
    }

    /// Takes a call through the tool stack. Every action of every mode goes this way.
    pub async fn run(&self, call: PreparedCall) -> Finished {
        let Ok(finished) = self.tools.clone().oneshot((self.clone(), call)).await;
        finished
    }

    /// The session's model, with this turn's overrides.
    pub async fn model(&self) -> Result<Model, llm::Error> {
        let (own, wish) = (self.session.choice.get(), self.overrides.choice.clone());
        self.model_for(&Choice {
            model: wish.model.or(own.model.filter(|_| wish.provider.is_none())),
            provider: wish.provider.or(own.provider),
            effort: wish.effort.or(own.effort),
            max_tokens: wish.max_tokens.or(own.max_tokens),
        })
        .await
    }

    pub async fn model_for(&self, choice: &Choice) -> Result<Model, llm::Error> {
        let models = &self.session.process.models;
        let model = models.resolve(&self.session.config(), choice).await?;
        model.warnings.iter().for_each(|warning| self.session.notify(warning));
        Ok(model)
    }
}
