//! `chatcli -p` is a small client that drives one turn through the same stack as an editor.

mod arguments;
mod client;
mod console;
mod input;
mod keywords;
mod run;
mod schema;
mod summary;
mod thread;

pub use arguments::Arguments;
pub use run::run;
