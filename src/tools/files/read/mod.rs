//! `read_file`.

mod page;
mod tool;

pub use tool::ReadFile;
