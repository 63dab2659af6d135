//! Carries the protocol over TCP and WebSocket. There is a [`Server`] that lets nobody in without a token, and a [`Bridge`] that
//! brings such a server to an editor that can only start commands.
//!
//! Any client may drop and load its sessions again. The bridge does better: it and the server
//! number their messages and keep those not yet acknowledged, so a new socket carries on the same
//! connection and nothing is lost or repeated, in either direction.

mod admission;
mod bridge;
mod dial;
mod endpoint;
mod message;
mod open_sessions;
mod paths;
mod reopening;
mod resume;
mod server;
mod socket;
mod timing;
mod traffic;
mod watchdog;

pub use bridge::Bridge;
pub use dial::ConnectError;
pub use endpoint::{Endpoint, EndpointError, Scheme};
pub use reopening::Reopening;
pub use server::{Listener, Server};
pub use timing::Timing;
/// The TLS library whose configurations [`Listener`] and [`Bridge`] take.
pub use tokio_rustls::rustls;
