//! What a turn can learn of the requests that the process has served.

use std::time::Duration;

/// Whoever serves the requests counts them, and `/metrics` shows the counts.
pub trait RequestCounts: Send + Sync {
    fn by_method(&self) -> Vec<RequestCount>;
}

/// The finished requests of one method.
pub struct RequestCount {
    pub method: String,
    /// This counts the failed ones too.
    pub served: u64,
    pub failed: u64,
    pub mean: Duration,
    pub slowest: Duration,
}
