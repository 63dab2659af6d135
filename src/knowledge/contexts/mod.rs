//! Contexts: named snapshots of files, in `~/.chatcli/contexts`. Everything here blocks, unless it
//! says otherwise.

mod attach;
mod content;
mod context;
mod passages;
mod saved;
mod scan;

pub(super) use attach::add;
pub use attach::{Delivery, attach, attached, detach, sources};
pub use context::{Context, Labels};
pub use passages::{Indexed, search};
pub use saved::{create, delete, export, find, list};
pub use scan::Scanner;
