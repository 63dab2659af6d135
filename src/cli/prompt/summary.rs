//! How a run ended: its exit status, and the object that `--json` prints.

use std::io;

use layers::schema::{StopReason, ToolKind};
use serde::Serialize;
use serde_json::Value;

use crate::llm::Spend;

#[derive(Debug, thiserror::Error)]
pub enum Failure {
    /// The arguments or the input cannot be right, so nothing was run.
    #[error("{0}")]
    Usage(String),
    #[error("{0}")]
    Failed(String),
    /// The agent answered a request with an error.
    #[error("{}", .0.message())]
    Agent(layers::Error),
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error(transparent)]
    Json(#[from] serde_json::Error),
    #[error("interrupted")]
    Interrupted,
    #[error("{0}")]
    NeedsUser(&'static str),
}

impl Failure {
    pub fn exit_status(&self) -> u8 {
        match self {
            Self::Failed(_) | Self::Agent(_) | Self::Io(_) | Self::Json(_) => 1,
            Self::Usage(_) => 2,
            Self::NeedsUser(_) => 3,
            Self::Interrupted => 130,
        }
    }
}

/// A run fills this as it goes, so one that fails still says how far it came.
#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Summary {
    pub session_id: Option<String>,
    pub stop_reason: Option<StopReason>,
    pub text: String,
    pub usage: Usage,
    /// This is in US dollars, and unknown if any call's price is.
    pub cost: Option<f64>,
    pub changed_files: Vec<String>,
    /// Whether some call ran without a checkpoint, so that more files may have changed.
    pub changed_files_incomplete: bool,
    pub skipped_actions: Vec<SkippedAction>,
    pub exit_status: u8,
    pub error: Option<String>,
}

/// The first four counts of tokens do not overlap.
#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Usage {
    input_tokens: u64,
    cached_read_tokens: u64,
    cached_write_tokens: u64,
    output_tokens: u64,
    requests: u64,
    estimated: bool,
}

/// An action that needed approval, or a question that needed an answer, and got none.
#[derive(Serialize)]
pub struct SkippedAction {
    pub title: String,
    pub kind: SkippedKind,
    /// These are the call's arguments.
    pub input: Option<Value>,
}

#[derive(PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum SkippedKind {
    Question,
    #[serde(untagged)]
    Call(ToolKind),
}

impl Summary {
    /// Counts what this run used. A thread that it continues had already spent `before`.
    pub fn count_spend(&mut self, before: &Spend, after: &Spend) {
        let usage = &mut self.usage;
        self.cost = Some(0.0);
        for (model, now) in &after.models {
            let then = before.models.get(model).cloned().unwrap_or_default();
            for (sum, now, then) in [
                (&mut usage.input_tokens, now.usage.input, then.usage.input),
                (&mut usage.cached_read_tokens, now.usage.cache_read, then.usage.cache_read),
                (&mut usage.cached_write_tokens, now.usage.cache_write, then.usage.cache_write),
                (&mut usage.output_tokens, now.usage.output, then.usage.output),
                (&mut usage.requests, now.requests, then.requests),
            ] {
                *sum = sum.saturating_add(now.saturating_sub(then));
            }
            usage.estimated |= now.usage.estimated && now.requests > then.requests;
            let is_priced = now.unpriced <= then.unpriced;
            let dollars = (now.dollars - then.dollars).max(0.0);
            self.cost = self.cost.filter(|_| is_priced).map(|cost| cost + dollars);
        }
    }
}
