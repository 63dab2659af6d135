//! Executables in `~/.chatcli/plugins`, as tools.

mod arguments;
mod folder;
mod load;
mod run;
mod signature;

pub use folder::{Found, dir, found, tools, uninstall};
pub use load::Plugin;
