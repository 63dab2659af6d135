//! The id by which calls, links and updates name a session.

use std::sync::Arc;

/// The id of a session. It is cheap to clone.
pub type SessionId = Arc<str>;
