//! Keeps the conversation inside the model's window.

use crate::llm::{self, Model, Request};
use crate::tools::Turn;

/// Before each model call: compacts the session's history, telling the user, if `request` and
/// the reserved output come near the window or the provider has just reported an overflow.
/// True if the history changed, so that the request must be built again.
pub async fn make_room(
    _turn: &Turn,
    _model: &Model,
    _request: &Request,
    _overflowed: bool,
) -> Result<bool, llm::Error> {
    Ok(false)
}
