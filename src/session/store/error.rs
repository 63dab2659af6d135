//! Why a saved session could not be read or written.

use std::fmt::Display;
use std::io;
use std::path::{Path, PathBuf};

use crate::auth::seal::Unopened;
use crate::text;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(
        "{0:?} is not a session name: use up to 250 letters, digits, `_`, `.` and `-`, \
         starting with a letter or digit"
    )]
    Name(String),
    #[error("names that start like {0} are for autosaves, which expire; choose another")]
    Reserved(String),
    #[error("there is no saved session {0}")]
    Missing(String),
    #[error("a saved session {0} already exists; choose another name or delete it")]
    Taken(String),
    #[error("there is nothing to save yet; send a prompt first")]
    Empty,
    #[error("{0} is damaged ({1}) and was left untouched; repair it or move it away")]
    Damaged(PathBuf, String),
    #[error("{0} is {1}")]
    Sealed(PathBuf, Unopened),
    #[error("{0} has the newer format {1} and was left untouched; update chatcli")]
    Newer(PathBuf, u64),
    #[error("{0} is over the limit of 1 GiB and was left untouched; shorten it or move it away")]
    TooLarge(PathBuf),
    #[error("{0} would grow past the limit of 1 GiB; use `/compact`, or start a new thread")]
    WouldBeTooLarge(PathBuf),
    #[error(
        "{0} cannot be read ({1}); if this session was copied here, copy the folder \
         `sessions/archive` too, and if it was encrypted, keep its key"
    )]
    Archive(PathBuf, String),
    #[error("{0}: {1}; check its permissions and the free space")]
    Io(PathBuf, io::Error),
}

impl Error {
    pub(super) fn damaged(path: &Path, cause: impl Display) -> Self {
        Self::Damaged(path.to_owned(), text::one_line(&cause.to_string(), 200))
    }
}
