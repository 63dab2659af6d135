//! A tool call whose arguments have been read, and the work that it stands for.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use serde_json::Value;

use super::handle::Turn;
use super::output::Output;
use crate::policy::Action;
use crate::session::{CallKind, Content, Location, ShownCall};

/// A call with its arguments parsed and its paths resolved. The gate judges this very value, and
/// then it runs.
#[derive(Clone)]
pub struct PreparedCall {
    /// The editor knows the call by this id, which is unique also across restarts.
    pub id: String,
    /// The tool's own name. `Tool::prepare` fills it in, as it does `input`.
    pub name: String,
    pub title: String,
    pub kind: CallKind,
    /// The arguments as they were requested, which the editor can show.
    pub input: Value,
    pub locations: Vec<Location>,
    /// What the policy judges.
    pub action: Action,
    pub timeout: Option<Duration>,
    /// Whether it may run beside its neighbours in one reply.
    pub parallel: bool,
    /// Whether it may change the project, so that `/undo` must know the files from before it.
    pub checkpointed: bool,
    /// Whether it lets time pass on purpose. A model that repeats such a call is not stuck.
    pub waits: bool,
    /// Whether it is neither shown nor judged, like an update of the plan.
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
        let only_reads = matches!(kind, CallKind::Read | CallKind::Search | CallKind::Fetch);
        Self {
            id: format!("call-{:016x}", fastrand::u64(..)),
            name: String::new(),
            title: title.into(),
            kind,
            input: Value::Null,
            locations: Vec::new(),
            action,
            timeout: None,
            parallel: only_reads,
            checkpointed: !only_reads && kind != CallKind::Think,
            waits: false,
            silent: false,
            work: Arc::new(work),
        }
    }

    /// Adds a resolved path to the places that the editor can follow the call to.
    pub fn at(mut self, path: &Path, line: Option<u32>) -> Self {
        self.locations.push(Location { path: path.to_owned(), line });
        self
    }

    pub fn timeout(self, limit: Duration) -> Self {
        Self { timeout: Some(limit), ..self }
    }

    /// How the editor shows the call while it runs. A silent call is not shown.
    pub fn shown(&self) -> Option<ShownCall> {
        (!self.silent).then(|| ShownCall {
            id: self.id.clone(),
            name: self.name.clone(),
            title: self.title.clone(),
            kind: self.kind,
            input: self.input.clone(),
            locations: self.locations.clone(),
            failed: false,
            content: None,
            child: None,
        })
    }
}

/// What a call does. Errors are words for the model: the cause, and what to do instead.
#[async_trait]
pub trait Work: Send + Sync {
    /// Says what a dialog shows, such as the diff. An error fails the call without a dialog.
    async fn preview(&self, _turn: &Turn) -> Result<Vec<Content>, String> {
        Ok(Vec::new())
    }

    /// Does the work. Stop and the timeout end it by dropping this future.
    async fn run(&self, permit: Permit) -> Result<Output, String>;

    /// Gives the output so far. The stack asks for it after it has dropped `run`.
    fn partial(&self) -> String {
        String::new()
    }
}

/// A function is work that has no preview and no partial output.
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

/// What the tool stack hands to work that has passed the gate.
#[derive(Clone)]
pub struct Permit {
    pub turn: Turn,
    pub call_id: String,
    /// Whether its shell line may run only under the sandbox.
    pub sandboxed: bool,
}
