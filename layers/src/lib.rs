//! Composable tower layers and transports for [Agent Client Protocol] agents.
//!
//! You write one handler for each method. The layers give them what every agent needs and few get
//! right: a Stop that is never lost, one turn to a session, dialogs that end, tool calls that are
//! always closed, and bounded memory when the client is slow.
//!
//! # The request stack
//!
//! [`StandardStack`] builds these layers in this order, with a place for one of your own. Each is a
//! [`tower::Layer`] and also works alone under the codec.
//!
//! | Layer | Job | Leaves in [`Call::extensions`] |
//! |---|---|---|
//! | [`Codec`] | Frames to [`Call`]s, [`Reply`]s to responses | |
//! | [`Logging`] | Spans and [`Metrics`] | |
//! | [`CatchPanic`] | A panic fails one call | |
//! | [`SessionOrder`] | A close or delete takes effect in wire order | |
//! | *yours* | Finds the session; says which prompts are runs | [`Link`], [`Run`], [`DialogTimeout`] |
//! | [`SessionLimit`] | One turn to a session, listed in [`Turns`] | [`Link`], if you did not |
//! | [`RunLock`] | Runs wait for each other, in order | [`RunPermit`], [`QueuedRun`] |
//! | [`PermissionGate`] | A timeout and an end for dialogs and forms | [`Permissions`] |
//! | [`Cancellation`] | `session/cancel` and `$/cancel_request` | |
//! | [`Router`] | Your handlers | |
//!
//! The stack is built once for each connection, by a closure that you give to [`serve`] or to one
//! of the [`transport`]s. The [`StandardStack`] belongs to the process, as do [`Turns`],
//! [`SessionOrderLayer`], [`RunLockLayer`] and [`Metrics`] if you stack the layers yourself. Each
//! tool call goes through a second stack; see [`tool`].
//!
//! # tower's own layers
//!
//! Every layer keeps tower's `poll_ready` contract, so `ConcurrencyLimit`, `LoadShed` and `Timeout`
//! fit anywhere under the codec; [`error::from_tower`] maps their errors. A connection never waits
//! for its stack. While the stack is full, requests are refused, and cancels and the client's
//! responses still get through.
//!
//! Give each connection a limit of its own. With a semaphore that connections share, tower keeps a
//! refused connection in the queue, and reserves the next free place for it.
//!
//! # Rules for a handler or a layer of your own
//!
//! - **`call` runs in wire order.** Change state there if a later message depends on it. The future
//!   is polled once in the same order, and spawned only if it is not ready.
//! - **Never block**, in either: it stalls the connection, cancels included.
//! - **Wait for the user only through [`Permissions`].** It owns the timeout and the run lock.
//! - **Watch [`Call::token`].** After a cancel a handler has a short grace, and is then dropped.
//! - **Stream with [`Link::update`], and await [`Link::room`]** between updates. Updates sent before
//!   the handler returns precede its response; those in [`Reply::then`] follow it.
//!
//! # What not every client has
//!
//! Have your handler of `initialize` [`Peer::set`] the client's [`schema::ClientCapabilities`].
//! Notices, compactions and plan updates then go only to a client that takes them. A [`Subagent`]
//! is a child session with its own calls, state and Stop, and [`Permissions::show_page`] sends the
//! user to a login page.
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
#![warn(missing_debug_implementations, missing_docs)]

mod call;
mod cancellation;
mod catch_panic;
mod codec;
mod connection;
mod dialog;
mod envelope;
pub mod error;
mod frames;
mod framing;
mod journal;
pub mod json;
mod link;
mod logging;
mod open_calls;
mod outbox;
mod page;
mod peer;
mod permission;
mod readiness;
pub mod reexports;
mod reply;
mod router;
mod run_lock;
pub mod schema;
mod session_id;
mod session_limit;
mod session_order;
mod standard;
mod subagent;
#[cfg(feature = "testing")]
pub mod testing;
pub mod tool;
pub mod transport;
mod turn_end;
mod turns;
mod unfinished;
mod waiting_child;

pub use call::{Call, CallService, FromCall};
pub use cancellation::{Cancellation, CancellationLayer};
pub use catch_panic::{CatchPanic, CatchPanicLayer};
pub use codec::{Codec, CodecLayer};
pub use connection::{FrameService, serve};
pub use dialog::{Answer, Choices, Permissions};
pub use error::Error;
pub use framing::{Frame, MAX_FRAME};
pub use link::Link;
pub use logging::{Logging, LoggingLayer, MethodStats, Metrics};
pub use peer::{Peer, RequestError};
pub use permission::{DialogTimeout, PermissionGate, PermissionGateLayer};
pub use reply::{Outcome, Reply};
pub use router::Router;
pub use run_lock::{QueuedRun, Run, RunLock, RunLockLayer, RunPermit};
pub use session_id::SessionId;
pub use session_limit::{SessionLimit, SessionLimitLayer};
pub use session_order::{ClosingGuard, SessionOrder, SessionOrderLayer};
pub use standard::{StandardStack, TurnLayers};
pub use subagent::Subagent;
pub use turn_end::TurnEnd;
pub use turns::Turns;
