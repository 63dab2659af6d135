//! What an editor can do for a tool.

/// The editor's buffers, terminals and forms, where it offers them.
pub trait Editor: Send + Sync {}
