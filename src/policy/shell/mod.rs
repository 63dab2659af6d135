//! Says what a shell command line would do, without running it or touching the disk.
//!
//! [`syntax`] parses the line, [`walk`] visits every simple command in it, and [`table`] knows the
//! programs. To teach it a program, add a section to a file in `programs/`.

mod analysis;
mod arguments;
mod condition;
mod expand;
mod files;
mod finding;
#[cfg(fuzzing)]
pub mod fuzz;
mod inline;
mod invoke;
mod program;
mod services;
mod special;
mod syntax;
mod table;
#[cfg(test)]
mod tests;
mod value;
mod walk;
mod walker;
mod wording;

pub use analysis::{Analysis, Class, NamedPath, PathUse, SimpleCommand};
pub use walk::classify;
