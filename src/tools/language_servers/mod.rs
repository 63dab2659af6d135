//! A client for the language servers that the user has installed.
//!
//! It is written here because it must bound what a server sends, and `async-lsp` allocates whatever
//! length a header names.

mod activity;
mod connection;
mod disk;
mod documents;
mod feed;
mod framing;
mod language;
mod place;
mod pool;
mod protocol;
mod pyright;
mod server;
mod typescript;

pub use connection::Stopped;
pub use disk::{Source, Stamp};
pub use language::Language;
pub use place::{Place, offset_of, word_at};
pub use pool::{has_servers, note_trust, server_for};
pub use protocol::{Definition, Diagnostic, Hover, Location, Position, Symbol};
pub use server::Server;
