//! The `memory`, `skill` and `knowledge` tools.

mod answer;
mod contexts;
mod memory;
mod skill;

pub use contexts::Knowledge;
pub use memory::Memory;
pub use skill::Skills;
