//! The `memory`, `skill` and `knowledge` tools.

mod answer;
mod contexts;
mod memory;
mod offered;
mod skill;

pub use offered::tools;
