//! The set-up that can start a program or change a rule: hooks, Claude Code's rules, and MCP files
//! other than the user's own. It is read at each turn, and what is not obeyed is told once.

mod reloading;
mod survey;
mod unread;

pub use reloading::{reload_now, reload_once, reload_once_on_this_thread};
pub use survey::{described, survey};
