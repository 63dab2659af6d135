//! A value that threads share, and that can only be copied out or replaced.

use parking_lot::Mutex;

/// It hands out no guard and runs no caller's code under its lock, so any number of slots can be
/// read in one expression, or across an `await`, without a deadlock.
#[derive(Default)]
pub struct Slot<T>(Mutex<T>);

impl<T: Clone> Slot<T> {
    pub fn new(value: T) -> Self {
        Self(Mutex::new(value))
    }

    pub fn get(&self) -> T {
        self.0.lock().clone()
    }

    pub fn set(&self, value: T) {
        self.replace(value);
    }

    /// Sets the value, and returns the one that it had.
    pub fn replace(&self, value: T) -> T {
        std::mem::replace(&mut self.0.lock(), value)
    }
}
