//! Clocks and statistics. Times are in milliseconds unless a name says otherwise.

use std::time::{Duration, Instant};

use crate::lockstep::give_way;
use crate::support::Process;

/// A new session goes on setting itself up after its response; memory is read once that is over.
pub const SETTLE: Duration = Duration::from_secs(1);

/// The headings of the two columns of memory, which a comparison of builds sets against each other.
pub const PEAK: &str = "peak MB";
pub const IDLE: &str = "idle MB";

pub fn ms_since(start: Instant) -> f64 {
    start.elapsed().as_secs_f64() * 1e3
}

pub fn time<T>(work: impl FnOnce() -> T) -> f64 {
    let start = Instant::now();
    let _kept_until_timed = work();
    ms_since(start)
}

/// The nearest-rank percentile.
pub fn percentile(samples: &[f64], percent: f64) -> f64 {
    let rank = (samples.len() as f64 * percent / 100.0).ceil() as usize;
    *samples.to_vec().select_nth_unstable_by(rank.saturating_sub(1), f64::total_cmp).1
}

pub fn median(samples: impl IntoIterator<Item = f64>) -> f64 {
    percentile(&samples.into_iter().collect::<Vec<_>>(), 50.0)
}

/// The median sample of each subject. They take turns, so that a busy moment hits them alike, and
/// a first round that warms caches is not counted.
pub fn interleaved<T>(
    rounds: usize,
    subjects: &mut [T],
    mut sample: impl FnMut(&mut T) -> f64,
) -> Vec<f64> {
    let round = |_| {
        give_way();
        subjects.iter_mut().map(&mut sample).collect()
    };
    let table: Vec<Vec<f64>> = (0..=rounds).map(round).collect();
    (0..subjects.len())
        .map(|subject| median(table[1..].iter().map(|round| round[subject])))
        .collect()
}

/// Resident memory in kB; not a number where there is no `/proc`.
pub fn resident_kb(process: &Process) -> f64 {
    process.figure("VmRSS").map_or(f64::NAN, |kb| kb as f64)
}

pub fn peak_mb(process: &Process) -> f64 {
    process.figure("VmHWM").map_or(f64::NAN, |kb| kb as f64 / 1e3)
}
