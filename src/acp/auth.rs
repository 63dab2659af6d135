//! `authenticate` and `logout`.

use layers::Router;
use serde_json::{Value, json};

use super::Agent;
use super::initialize::Capabilities;

pub fn routes(router: Router<Agent>) -> Router<Agent> {
    router
}

/// The `authMethods` for this client.
pub fn methods(_client: &Capabilities) -> Value {
    json!([])
}
