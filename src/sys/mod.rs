//! The operating system and other plumbing. Knows nothing of the product.

mod batch;
mod capture;
pub mod fs;
mod parts;
mod places;
pub mod process;
mod slot;
mod tasks;
pub mod threads;
pub mod watch;

pub use batch::Batch;
pub use parts::{Part, Parts};
pub use places::Places;
pub use slot::Slot;
pub use tasks::{blocking, spawn};
