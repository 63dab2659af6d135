//! Named agents: a prompt with its own tools and model, for a subagent or as a thread's persona.

mod acting;
mod agent;
mod catalog;
mod limits;
mod model;
mod sections;

pub(super) use acting::begin_turn;
pub use acting::{Acting, acting_in, delegable, name_in, set_acting, step_limit_in};
pub use agent::{Agent, NO_AGENT};
pub(super) use catalog::scan_for;
pub use catalog::{directories, known, refresh, refresh_if_few};
pub use limits::{Effect, Limits};
pub use model::choice_of;
#[cfg(test)]
pub use sections::DELEGATE_TOOL;
pub(super) use sections::add;
