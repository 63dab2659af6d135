//! The times by which both ends of a remote connection judge each other.

use std::time::Duration;

/// How patient one end of a remote connection is with the other.
#[derive(Clone, Copy, Debug)]
pub struct Timing {
    /// The other end is pinged this often. It counts as gone when it has been silent, or has taken
    /// no bytes, for three times as long. The default is 10 s.
    pub ping: Duration,
    /// Work goes on for this long after a link drops. The default is 10 min.
    pub linger: Duration,
}

impl Default for Timing {
    fn default() -> Self {
        Self { ping: Duration::from_secs(10), linger: Duration::from_secs(600) }
    }
}

impl Timing {
    /// Makes a timer whose first tick is one period away.
    pub(super) fn ping_timer(self) -> tokio::time::Interval {
        let mut pings = tokio::time::interval(self.ping_period());
        pings.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
        pings.reset();
        pings
    }

    pub(super) fn ping_period(self) -> Duration {
        self.ping.clamp(Duration::from_millis(10), Duration::from_secs(3600))
    }

    /// Says how long the other end may be silent before it counts as gone.
    pub(super) fn silence_limit(self) -> Duration {
        self.ping_period() * 3
    }
}
