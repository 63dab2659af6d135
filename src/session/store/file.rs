//! A saved session's file: its name, and how it is read and written. Everything here blocks.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::PathBuf;

use super::archive::Archive;
use super::details::SessionDetails;
use super::directory::{FoundFile, sessions_dir};
use super::error::Error;
use super::format::{self, Contents, Head, MAX_BYTES, OtherKeys};
use super::journal;
use super::stamp::Stamp;
use crate::auth::seal;
use crate::config::Config;
use crate::session::history::History;
use crate::sys::fs;

/// The start of the name of a thread's autosave. The session's id follows it.
pub(super) const AUTOSAVE_PREFIX: &str = "mcp-";
/// The start of the name of a conversation that was put aside.
pub(super) const ASIDE_PREFIX: &str = "autosave-";
const MAX_NAME_BYTES: usize = 250;
const MAX_HEAD_BYTES: u64 = 64 << 10;

/// The file of a saved session, whose name has been checked. It need not exist.
#[derive(Clone)]
pub(super) struct SessionFile {
    pub name: String,
    pub path: PathBuf,
    pub archive: Archive,
}

/// A session's file as it was read. The bulk of its messages is not loaded yet.
pub(super) struct SavedSession {
    pub contents: Contents,
    pub stamp: Stamp,
    /// Whether some of the contents come from a journal, so that the file itself lacks them.
    pub has_journal: bool,
}

impl SessionFile {
    pub fn named(config: &Config, name: &str) -> Result<Self, Error> {
        let is_allowed = |c: char| c.is_ascii_alphanumeric() || "_.-".contains(c);
        let starts_well = name.starts_with(|c: char| c.is_ascii_alphanumeric());
        if !starts_well || name.len() > MAX_NAME_BYTES || !name.chars().all(is_allowed) {
            return Err(Error::Name(crate::text::one_line(name, 80)));
        }
        let path = sessions_dir(config).join(format!("{name}.json"));
        Ok(Self { name: name.to_owned(), path, archive: Archive::of(config) })
    }

    pub fn autosave(config: &Config, id: &str) -> Result<Self, Error> {
        Self::named(config, id)?;
        Self::named(config, &format!("{AUTOSAVE_PREFIX}{id}"))
    }

    /// The autosave of this id, or else the file of that name.
    pub fn of_session(config: &Config, id: &str) -> Result<Self, Error> {
        let autosave = Self::autosave(config, id)?;
        if autosave.stamp()?.is_some() { Ok(autosave) } else { Self::named(config, id) }
    }

    /// The session that a file in the sessions folder holds, if it is named like one.
    pub fn found(config: &Config, file: &FoundFile) -> Option<Self> {
        Self::named(config, file.name.strip_suffix(".json")?).ok()
    }

    /// The id of the session that this is the autosave of.
    pub fn session_id(&self) -> Option<&str> {
        self.name.strip_prefix(AUTOSAVE_PREFIX)
    }

    /// Whether retention may delete a file of this name.
    pub fn can_expire(&self) -> bool {
        self.name.starts_with(AUTOSAVE_PREFIX) || self.name.starts_with(ASIDE_PREFIX)
    }

    pub fn journal_path(&self) -> PathBuf {
        self.path.with_extension(journal::EXTENSION)
    }

    /// The stamp of the last write, or `None` if there is no file.
    pub fn stamp(&self) -> Result<Option<Stamp>, Error> {
        match self.path.metadata().map_err(|cause| self.failure(cause)) {
            Ok(metadata) => Ok(Some(Stamp::of(&metadata))),
            Err(Error::Missing(_)) => Ok(None),
            Err(error) => Err(error),
        }
    }

    pub fn read(&self) -> Result<SavedSession, Error> {
        // The stamp is taken first, so that a write in between is noticed and not taken for ours.
        let stamp = self.stamp()?.ok_or_else(|| Error::Missing(self.name.clone()))?;
        let bytes = self.opened()?;
        let text =
            str::from_utf8(&bytes).map_err(|_| Error::damaged(&self.path, "it is not UTF-8"))?;
        let mut contents = format::parse(&self.path, text.trim_start_matches('\u{feff}'))?;
        let has_journal =
            journal::apply(&self.journal_path(), &self.archive.seal, stamp, &mut contents);
        Ok(SavedSession { contents, stamp, has_journal })
    }

    /// The head as the first line gives it, or `None` if the file is not as we wrote it.
    pub fn first_line(&self, stamp: Stamp) -> Option<Head> {
        let mut line = String::new();
        let file = File::open(&self.path).ok()?;
        BufReader::new(file.take(MAX_HEAD_BYTES)).read_line(&mut line).ok()?;
        if !seal::is_sealed(line.as_bytes()) {
            return Head::parse(&line, stamp.bytes);
        }
        let text = String::from_utf8(self.opened().ok()?).ok()?;
        Head::parse(text.split_inclusive('\n').next()?, text.len() as u64)
    }

    /// Whether the file is sealed with a key that we lack. Nothing may then tidy it away.
    pub fn is_locked(&self) -> bool {
        matches!(self.opened(), Err(Error::Sealed(..)))
    }

    /// The file's bytes, without their seal if they have one.
    fn opened(&self) -> Result<Vec<u8>, Error> {
        let bytes = fs::read(&self.path, MAX_BYTES).map_err(|cause| self.failure(cause))?;
        self.archive.seal.open(bytes).map_err(|cause| Error::Sealed(self.path.clone(), cause))
    }

    /// The head of any readable file. The whole file is read only if its first line will not do.
    pub fn head(&self, stamp: Stamp) -> Result<Head, Error> {
        if let Some(head) = self.first_line(stamp) {
            return Ok(head);
        }
        let Contents { history, details, .. } = self.read()?.contents;
        Ok(Head::new(&history, details, 0))
    }

    /// Replaces the file atomically and durably, after the bulk that it refers to is kept.
    pub fn write(
        &self,
        history: &History,
        details: &SessionDetails,
        other_keys: &OtherKeys,
    ) -> Result<Stamp, Error> {
        let failed = |cause: io::Error| Error::Io(self.path.clone(), cause);
        let text =
            format::render(history, details, other_keys).map_err(|cause| failed(cause.into()))?;
        let bytes = self.archive.seal.close(text.as_bytes()).map_err(failed)?;
        if bytes.len() as u64 > MAX_BYTES {
            return Err(Error::WouldBeTooLarge(self.path.clone()));
        }
        self.archive.keep_bulk(&history.entries)?;
        fs::write_private(&self.path, &bytes).map_err(failed)?;
        self.remove_journal();
        Ok(Stamp::of(&self.path.metadata().map_err(failed)?))
    }

    pub fn remove(&self) -> Result<(), Error> {
        self.remove_journal();
        std::fs::remove_file(&self.path).map_err(|cause| self.failure(cause))
    }

    /// Mostly there is none. One that stays does no harm, since it names a write that is gone.
    fn remove_journal(&self) {
        let journal = self.journal_path();
        // Even a removal that finds nothing locks the folder, in which every thread is saved.
        if journal.exists() {
            let _ = std::fs::remove_file(journal);
        }
    }

    fn failure(&self, cause: io::Error) -> Error {
        match cause.kind() {
            io::ErrorKind::NotFound | io::ErrorKind::NotADirectory => {
                Error::Missing(self.name.clone())
            }
            io::ErrorKind::FileTooLarge => Error::TooLarge(self.path.clone()),
            _ => Error::Io(self.path.clone(), cause),
        }
    }
}
