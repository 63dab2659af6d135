//! Builds the `_meta` member, in which the protocol carries extensions.

use agent_client_protocol_schema::v1::Meta;
use serde::Serialize;

/// Makes a `_meta` that holds one extension. Our extensions are plain data, which always is JSON.
pub fn with_one(name: &str, extension: impl Serialize) -> Meta {
    Meta::from_iter([(name.to_owned(), serde_json::to_value(extension).unwrap_or_default())])
}
