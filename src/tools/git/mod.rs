//! Looks at a repository without a dialog, so nothing in that repository may make git run a program.

mod changes;
mod inquiry;
mod left_out;
mod revisions;
mod runner;
mod summary;
mod tool;

pub use changes::{Changes, Comparison, Repository};
pub use summary::summary;
pub use tool::Git;
