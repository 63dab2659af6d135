//! Gives a turn the counts that the logging layer keeps.

use layers::{MethodStats, Metrics};

use crate::turn::{RequestCount, RequestCounts};

pub struct LayerMetrics(pub Metrics);

impl RequestCounts for LayerMetrics {
    fn by_method(&self) -> Vec<RequestCount> {
        let count = |method: &str, stats: &MethodStats| RequestCount {
            method: method.to_owned(),
            served: stats.calls,
            failed: stats.errors,
            mean: stats.total.div_f64(stats.calls.max(1) as f64),
            slowest: stats.max,
        };
        self.0.methods().iter().map(|(method, stats)| count(method, stats)).collect()
    }
}
