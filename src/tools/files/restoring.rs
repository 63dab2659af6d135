//! Keeps the editor's buffers, and what the model has seen, in step with `/undo` and `/redo`.

use std::path::Path;

use async_trait::async_trait;

use super::document::Document;
use super::seen::{self, SeenFiles};
use super::target::Target;
use crate::checkpoint::{Buffer, Documents};
use crate::turn::Turn;

/// The documents as the file tools know them.
pub struct ToolDocuments;

#[async_trait]
impl Documents for ToolDocuments {
    async fn buffer(&self, turn: &Turn, path: &Path) -> Buffer {
        let target = Target::new(&turn.session.workspace(), path.to_owned());
        let Ok(document) = Document::open(turn, &target).await else { return Buffer::AsOnDisk };
        if document.conflict {
            return Buffer::Conflicting;
        }
        document.unsaved_bytes().map_or(Buffer::AsOnDisk, Buffer::Unsaved)
    }

    async fn reset_buffer(&self, turn: &Turn, path: &Path, bytes: &[u8]) {
        let target = Target::new(&turn.session.workspace(), path.to_owned());
        Document::reset_buffer(turn, &target, bytes).await;
    }

    fn restored(&self, turn: &Turn, path: &Path, bytes: &[u8]) {
        turn.conversation.parts.get::<SeenFiles>().restored(path, bytes);
    }

    fn removed(&self, turn: &Turn, path: &Path) {
        seen::forget(turn, path);
    }
}
