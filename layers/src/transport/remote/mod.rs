//! TCP and WebSocket: a [`Server`] that lets nobody in without a token, and a [`Bridge`] that
//! brings such a server to an editor that can only start commands.
//!
//! Any client may drop and load its sessions again. The bridge does better: it and the server
//! number their messages and keep those not yet acknowledged, so a new socket carries on the same
//! connection and nothing is lost or repeated, in either direction.

mod admission;
mod bridge;
mod dial;
mod endpoint;
mod paths;
mod resume;
mod server;
mod socket;
mod traffic;
mod watchdog;

use std::time::Duration;

pub use bridge::Bridge;
pub use dial::ConnectError;
pub use endpoint::{Endpoint, EndpointError, Scheme};
pub use server::{Listener, Server};
/// The TLS library whose configurations [`Listener`] and [`Bridge`] take.
pub use tokio_rustls::rustls;

/// How patient one end of a remote connection is with the other.
#[derive(Clone, Copy, Debug)]
pub struct Timing {
    /// How often the other end is pinged. It counts as gone when it has been silent, or has taken
    /// no bytes, for three times as long. The default is 10 s.
    pub ping: Duration,
    /// How long work goes on after a link drops. The default is 10 min.
    pub linger: Duration,
}

impl Default for Timing {
    fn default() -> Self {
        Self { ping: Duration::from_secs(10), linger: Duration::from_secs(600) }
    }
}

impl Timing {
    fn pings(self) -> tokio::time::Interval {
        let mut pings = tokio::time::interval(self.ping());
        pings.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
        pings.reset();
        pings
    }

    fn ping(self) -> Duration {
        self.ping.clamp(Duration::from_millis(10), Duration::from_secs(3600))
    }

    fn patience(self) -> Duration {
        self.ping() * 3
    }
}
