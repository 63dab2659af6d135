//! The crates and types of other authors that appear in this crate's API.
//!
//! Use them from here, and their versions cannot differ from those that this crate was built with.

pub use bytes::{self, Bytes};
pub use futures;
pub use jsonrpsee::types::{ErrorCode, Extensions};
pub use serde;
pub use serde_json::{self, Value, value::RawValue};
pub use tokio;
#[cfg(feature = "remote")]
pub use tokio_rustls::rustls;
pub use tokio_util::sync::CancellationToken;
pub use tower;
