//! How much a file tool may return in one result.

use crate::config::settings;
use crate::session::Session;

/// The bytes that a result may have, with room for a closing note, and still reach the model whole.
pub(super) fn page_size(session: &Session) -> usize {
    match session.config().get(&settings::RESULT_LIMIT) {
        0 => 200_000,
        limit => limit.saturating_sub(500).max(500),
    }
}
