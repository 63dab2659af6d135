//! Waits that stay in the turn, and shell jobs for later.

mod condition;
mod jobs;
mod park;
mod scheduler;
mod time;

pub use jobs::ScheduledJobs;
pub use park::Park;
pub use scheduler::Scheduler;
