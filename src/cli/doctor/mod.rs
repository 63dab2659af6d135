//! `chatcli doctor` shows what the set-up resolves to, and what is wrong with it.

mod checks;
mod report;

pub use checks::{Arguments, run};
