//! The operating system and other plumbing. Knows nothing of the product.

mod blocking;
mod capture;
pub mod fs;
mod parts;
pub mod process;

mod slot;
pub mod watch;

pub use blocking::blocking;
pub use parts::{Part, Parts};
pub use slot::Slot;
