//! The protocol's errors for the failures of a session's files.

use layers::{Error, error};

use crate::session::store;

/// Some clients silently start afresh when a session is unknown or its id is invalid. So a session
/// that exists but cannot be read must be an internal error.
pub fn store_error(session_id: &str, cause: store::Error) -> Error {
    match cause {
        store::Error::Missing(_) => error::unknown_session(session_id),
        store::Error::Name(_) => error::invalid_params(cause),
        _ => error::internal(cause),
    }
}
