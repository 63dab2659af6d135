//! The layers that every tool call goes through. A new layer is one file here, which holds an
//! async function like `checkpoint::record_changes`, and one line in `stack.rs`.

mod checkpoint;
mod dialog;
pub mod display;
mod from_fn;
mod gate;
mod hooks;
mod instructions;
mod invocation;
mod order;
mod prepare;
mod record;
mod refusal;
mod request;
mod sandbox;
mod stack;
mod unasked;
mod verdict;
mod wrong_path;

pub use stack::new;
pub use unasked::report_unanswered_dialogs;
