//! How the summarising of a session's older messages is going.

use serde::{Deserialize, Serialize};

use super::ContentBlock;

/// The first update with an id fixes the compaction's place in the thread, and later ones change it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Compaction {
    pub compaction_id: String,
    pub status: CompactionStatus,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub summary: Option<Vec<ContentBlock>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
}

/// How far a [`Compaction`] has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum CompactionStatus {
    InProgress,
    Completed,
    Failed,
    Cancelled,
}

impl Compaction {
    pub fn new(id: impl Into<String>, status: CompactionStatus) -> Self {
        Self { compaction_id: id.into(), status, summary: None, error: None }
    }

    pub fn completed(id: impl Into<String>, summary: impl Into<String>) -> Self {
        let summary = Some(vec![ContentBlock::text(summary)]);
        Self { summary, ..Self::new(id, CompactionStatus::Completed) }
    }

    pub fn failed(id: impl Into<String>, error: impl Into<String>) -> Self {
        Self { error: Some(error.into()), ..Self::new(id, CompactionStatus::Failed) }
    }
}
