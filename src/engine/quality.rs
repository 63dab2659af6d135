//! Refining and verifying an answer.

use crate::llm::{Model, Request};
use crate::tools::Turn;

/// A better text for `answer`, the reply to `request`, if the session asks for one and there is one.
pub async fn improve(
    _turn: &Turn,
    _model: &Model,
    _request: &Request,
    _answer: &str,
) -> Option<String> {
    None
}
