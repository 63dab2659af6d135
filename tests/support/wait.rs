//! Waiting for events, with a deadline that only a hang reaches.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};

/// How long any wait lasts before the test fails.
pub const PATIENCE: Duration = Duration::from_secs(40);

/// Polls for something that sends no event, such as a file appearing or a process ending.
#[track_caller]
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let deadline = Instant::now() + PATIENCE;
    while !holds() {
        assert!(Instant::now() < deadline, "timed out waiting until {what}");
        std::thread::sleep(Duration::from_millis(5));
    }
}

/// A value that threads change and wait on.
#[derive(Default)]
pub struct Watched<T> {
    value: Mutex<T>,
    changed: Condvar,
}

impl<T> Watched<T> {
    pub fn update<R>(&self, change: impl FnOnce(&mut T) -> R) -> R {
        let result = change(&mut self.value.lock());
        self.changed.notify_all();
        result
    }

    pub fn read<R>(&self, look: impl FnOnce(&T) -> R) -> R {
        look(&self.value.lock())
    }

    /// The first `Some` that `probe` gives within `limit`.
    pub fn wait<R>(&self, limit: Duration, mut probe: impl FnMut(&T) -> Option<R>) -> Option<R> {
        let deadline = Instant::now() + limit;
        let mut value = self.value.lock();
        loop {
            if let Some(found) = probe(&value) {
                return Some(found);
            }
            if self.changed.wait_until(&mut value, deadline).timed_out() {
                return probe(&value);
            }
        }
    }
}

/// A point at which a server's response stops until the test lets it go on.
#[derive(Clone, Default)]
pub struct Gate(Arc<Watched<GateState>>);

#[derive(Default)]
struct GateState {
    reached: usize,
    abandoned: bool,
    released: bool,
}

impl Gate {
    pub fn new() -> Self {
        Self::default()
    }

    pub fn release(&self) {
        self.0.update(|state| state.released = true);
    }

    /// How many responses have arrived here so far.
    pub fn reached(&self) -> usize {
        self.0.read(|state| state.reached)
    }

    #[track_caller]
    pub fn wait_reached(&self) {
        let reached = self.0.wait(PATIENCE, |state| (state.reached > 0).then_some(()));
        assert!(reached.is_some(), "no response reached the gate");
    }

    /// Waits until the agent has closed a connection that was held here.
    #[track_caller]
    pub fn wait_abandoned(&self) {
        let abandoned = self.0.wait(PATIENCE, |state| state.abandoned.then_some(()));
        assert!(abandoned.is_some(), "the held connection was never closed");
    }

    /// Blocks until released (true), or until `gone` says that nobody is listening (false).
    pub fn pass(&self, gone: impl Fn() -> bool) -> bool {
        self.0.update(|state| state.reached += 1);
        let tick = Duration::from_millis(5);
        while self.0.wait(tick, |state| state.released.then_some(())).is_none() {
            if gone() {
                self.0.update(|state| state.abandoned = true);
                return false;
            }
        }
        true
    }
}
