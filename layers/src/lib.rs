//! Composable tower layers and transports for [Agent Client Protocol] agents.
//!
//! You write one handler for each method. The layers give them what every agent needs and few get
//! right: a Stop that is never lost, one turn to a session, dialogs that end, tool calls that are
//! always closed, and bounded memory when the client is slow.
//!
//! # The request stack
//!
//! Each layer is a [`tower::Layer`] and works alone under the codec. From the top:
//!
//! | Layer | Job | Leaves in [`Call::extensions`] |
//! |---|---|---|
//! | [`Codec`] | Frames to [`Call`]s, [`Reply`]s to responses | |
//! | [`Logging`] | Spans and [`Metrics`] | |
//! | [`CatchPanic`] | A panic fails one call | |
//! | *yours* | Finds the session; says which prompts are runs | [`Link`], [`Run`] |
//! | [`SessionLimit`] | One turn to a session, listed in [`Turns`] | [`Link`], if you did not |
//! | [`RunLock`] | Runs wait for each other, in order | [`RunPermit`] |
//! | [`PermissionGate`] | A timeout and an end for dialogs | [`Permissions`] |
//! | [`Cancellation`] | `session/cancel` and `$/cancel_request` | |
//! | [`Router`] | Your handlers | |
//!
//! The stack is built once for each connection, by a closure that you give to [`serve`] or to one
//! of the [`transport`]s. [`Turns`], [`RunLockLayer`] and [`Metrics`] belong to the process: make
//! them once and clone them in. Each tool call goes through a second stack; see [`tool`].
//!
//! # Rules for a handler or a layer of your own
//!
//! - **`call` runs in wire order.** Change state there if a later message depends on it. The future
//!   is polled once in the same order, and spawned only if it is not ready.
//! - **Never block**, in either: it stalls the connection, cancels included.
//! - **Be always ready.** `poll_ready` cannot see the request, so tower's `ConcurrencyLimit` and
//!   `Buffer` would hold back a cancel. Refuse in `call` instead.
//! - **Watch [`Call::token`].** After a cancel a handler has a short grace, and is then dropped.
//! - **Stream with [`Link::update`], and await [`Link::room`]** between updates. Updates sent before
//!   the handler returns precede its response; those in [`Reply::then`] follow it.
//!
//! # A whole agent
//!
//! ```no_run
#![doc = include_str!("../examples/agent.rs")]
//! ```
//!
//! # Features
//!
//! - `remote`: `transport::remote`, a TCP and WebSocket server and a reconnecting bridge.
//! - `testing`: `testing::Client`, an in-memory client.
//!
//! [Agent Client Protocol]: https://agentclientprotocol.com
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
pub mod json;
mod link;
mod logging;
mod outbox;
mod peer;
mod permission;
mod router;
mod run_lock;
pub mod schema;
mod session_limit;
#[cfg(feature = "testing")]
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
