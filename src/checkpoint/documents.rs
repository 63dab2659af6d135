//! The port through which a take-back reaches the editor's buffers and what the model has seen.
//!
//! The file tools own both, and they import this module, so they implement the port.

use std::path::Path;

use async_trait::async_trait;

use crate::turn::Turn;

/// How the editor's buffer of a file stands to the file on disk.
pub enum Buffer {
    /// The buffer holds nothing that the disk lacks, or there is no buffer.
    AsOnDisk,
    /// The buffer has unsaved changes. These are the bytes that saving it would write.
    Unsaved(Vec<u8>),
    /// The buffer and the disk have changed the same lines.
    Conflicting,
}

#[async_trait]
pub trait Documents: Send + Sync {
    async fn buffer(&self, turn: &Turn, path: &Path) -> Buffer;

    /// Makes a buffer with unsaved text hold `bytes`, since it does not follow the disk by itself.
    async fn reset_buffer(&self, turn: &Turn, path: &Path, bytes: &[u8]);

    /// Notes that a take-back has written `bytes` to the file.
    fn restored(&self, turn: &Turn, path: &Path, bytes: &[u8]);

    /// Notes that a take-back has removed the file or folder, or has moved it away.
    fn removed(&self, turn: &Turn, path: &Path);
}
