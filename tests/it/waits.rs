//! Parks and the scheduler.
