//! A tool call between the model's request and its result.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use serde_json::Value;

use super::Turn;
use crate::llm::Image;
use crate::policy::Action;
use crate::session::{CallKind, Location, ShownCall};

/// Parsed and resolved: the gate judges this very value, and then it runs.
#[derive(Clone)]
pub struct PreparedCall {
    /// Unique, also across restarts.
    pub id: String,
    /// The name that the model called, if a model did.
    pub name: String,
    pub title: String,
    pub kind: CallKind,
    pub input: Value,
    pub locations: Vec<Location>,
    pub action: Action,
    pub timeout: Option<Duration>,
    /// May run beside its neighbours in one reply.
    pub parallel: bool,
    /// May change the project while it runs, so `/undo` must know the files from before it.
    pub checkpointed: bool,
    /// Neither shown nor judged, like an update of the plan.
    pub silent: bool,
    pub work: Arc<dyn Work>,
}

impl PreparedCall {
    pub fn new(
        title: impl Into<String>,
        kind: CallKind,
        action: Action,
        work: impl Work + 'static,
    ) -> Self {
        Self {
            id: format!("call-{:016x}", fastrand::u64(..)),
            name: String::new(),
            title: title.into(),
            kind,
            input: Value::Null,
            locations: Vec::new(),
            action,
            timeout: None,
            parallel: matches!(kind, CallKind::Read | CallKind::Search | CallKind::Fetch),
            checkpointed: !matches!(
                kind,
                CallKind::Read | CallKind::Search | CallKind::Fetch | CallKind::Think
            ),
            silent: false,
            work: Arc::new(work),
        }
    }

    /// `path` is resolved.
    pub fn at(mut self, path: &Path, line: Option<u32>) -> Self {
        self.locations.push(Location { path: path.to_owned(), line });
        self
    }

    pub fn timeout(self, limit: Duration) -> Self {
        Self { timeout: Some(limit), ..self }
    }

    pub fn shown(&self, failed: bool) -> Option<ShownCall> {
        (!self.silent).then(|| ShownCall {
            id: self.id.clone(),
            title: self.title.clone(),
            kind: self.kind,
            input: self.input.clone(),
            locations: self.locations.clone(),
            failed,
        })
    }
}

/// What a call does. Errors are words for the model: the cause, and what to do instead.
#[async_trait]
pub trait Work: Send + Sync {
    /// What a dialog shows, such as the diff. An error fails the call without a dialog.
    async fn preview(&self, _turn: &Turn) -> Result<Vec<Content>, String> {
        Ok(Vec::new())
    }

    /// Stop and the timeout drop this future.
    async fn run(&self, permit: Permit) -> Result<Output, String>;

    /// The output so far, asked for after `run` was dropped.
    fn partial(&self) -> String {
        String::new()
    }
}

/// Work that is only a function.
#[async_trait]
impl<F, Run> Work for F
where
    F: Fn(Permit) -> Run + Send + Sync,
    Run: Future<Output = Result<Output, String>> + Send,
{
    async fn run(&self, permit: Permit) -> Result<Output, String> {
        self(permit).await
    }
}

/// Given to work that has passed the gate.
#[derive(Clone)]
pub struct Permit {
    pub turn: Turn,
    pub call_id: String,
    /// Its shell line may run only under the sandbox.
    pub sandboxed: bool,
}

#[derive(Clone, Default)]
pub struct Output {
    /// For the model. The engine masks secrets and moves an oversized text to a file.
    pub text: String,
    pub images: Vec<Image>,
    /// For the user. By default the text, capped, and nothing for a successful read.
    pub shown: Option<Vec<Content>>,
    /// If not empty, replaces the call's locations.
    pub locations: Vec<Location>,
    pub failed: bool,
    /// Hands the turn back to the user once this reply's calls have results.
    pub ends_turn: bool,
}

impl From<String> for Output {
    fn from(text: String) -> Self {
        Self { text, ..Self::default() }
    }
}

impl Output {
    pub fn failure(text: impl Into<String>) -> Self {
        Self { text: text.into(), failed: true, ..Self::default() }
    }
}

#[derive(Clone)]
pub enum Content {
    /// Markdown.
    Text(String),
    /// `path` is resolved; `old` is `None` for a new file.
    Diff { path: PathBuf, old: Option<String>, new: String },
    /// The id of a terminal of the editor's.
    Terminal(String),
}

/// How a call came out of the tool stack.
pub struct Finished {
    pub output: Output,
    /// The gate did not let it run.
    pub refused: bool,
}
