//! Composable tower layers and transports for Agent Client Protocol agents.
#![warn(missing_docs)]

mod call;
mod cancellation;
mod catch_panic;
mod codec;
mod connection;
mod envelope;
pub mod error;
mod frames;
mod framing;
mod link;
mod logging;
mod outbox;
mod peer;
mod permission;
mod router;
mod run_lock;
pub mod schema;
mod session_limit;
#[cfg(any(test, feature = "testing"))]
pub mod testing;
pub mod tool;
pub mod transport;
mod turns;

pub use call::{Call, CallService, Outcome, Reply, SessionId};
pub use cancellation::{Cancellation, CancellationLayer};
pub use catch_panic::{CatchPanic, CatchPanicLayer};
pub use codec::{Codec, CodecLayer};
pub use connection::{FrameService, serve};
pub use error::Error;
pub use framing::{Frame, MAX_FRAME};
pub use link::Link;
pub use logging::{Logging, LoggingLayer, MethodStats, Metrics};
pub use peer::{Peer, RequestError};
pub use permission::{Answer, Choices, PermissionGate, PermissionGateLayer, Permissions};
pub use router::Router;
pub use run_lock::{Run, RunLock, RunLockLayer, RunPermit};
pub use session_limit::{SessionLimit, SessionLimitLayer};
pub use turns::Turns;
