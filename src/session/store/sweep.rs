//! Removes the files of the archive that no session names any more. Everything here blocks.

use std::collections::HashSet;
use std::io;
use std::path::Path;
use std::time::Duration;

use super::archive::Archive;
use super::directory::{FoundFile, files_in, sessions_dir};
use super::error::Error;
use super::file::SessionFile;
use super::format::MAX_BYTES;
use super::journal;
use crate::session::digest::Digest;
use crate::session::live::Process;
use crate::sys::fs;

/// A file this new may have been written by a process that is about to name it.
const GRACE: Duration = Duration::from_secs(24 * 3600);

/// The files of the archive that some sessions name, directly or through a chapter.
struct Reachable<'a> {
    archive: &'a Archive,
    names: HashSet<Digest>,
}

/// Removes what deleted, expired and rewound sessions have left in the archive.
pub(super) fn remove_unreachable(process: &Process) {
    let archive = Archive::of(&process.config);
    let is_old = |file: &FoundFile| file.stamp.age() > GRACE;
    if !files_in(&archive.dir).iter().any(is_old) {
        return;
    }
    let Some(wanted) = wanted_by_all(process, &archive) else { return };
    // The folder is read again, since a save may have taken up an old file meanwhile.
    for file in files_in(&archive.dir) {
        let stem = file.name.split('.').next().unwrap_or_default();
        let is_kept = Digest::try_from(stem.to_owned()).is_ok_and(|name| {
            let has_another_key = !archive.paths(&name).contains(&file.path);
            has_another_key || wanted.contains(&name)
        });
        if is_old(&file) && !is_kept {
            file.discard();
        }
    }
}

/// Removes a session's file, and at once all that it alone had in the archive.
pub(super) fn remove_with_archive(process: &Process, file: &SessionFile) -> Result<(), Error> {
    let mut own = Reachable { archive: &file.archive, names: HashSet::new() };
    // What is missed here for a failure goes with a later `remove_unreachable`.
    let _ = own.add_mentioned_in(&file.path);
    let _ = own.add_mentioned_in(&file.journal_path());
    file.remove()?;
    if !own.names.is_empty()
        && let Some(wanted) = wanted_by_all(process, &file.archive)
    {
        for path in own.names.difference(&wanted).flat_map(|name| file.archive.paths(name)) {
            let _ = std::fs::remove_file(path);
        }
    }
    Ok(())
}

/// What all saved sessions and this process's open ones name. It is `None` if a file cannot be
/// read or unsealed, since that file might name anything.
fn wanted_by_all(process: &Process, archive: &Archive) -> Option<HashSet<Digest>> {
    let mut wanted = Reachable { archive, names: HashSet::new() };
    match wanted.add_all_sessions(process) {
        Ok(()) => Some(wanted.names),
        Err(error) => {
            tracing::warn!(%error, "the archive of sessions was not tidied");
            None
        }
    }
}

impl Reachable<'_> {
    fn add_all_sessions(&mut self, process: &Process) -> io::Result<()> {
        for session in process.sessions() {
            self.add(session.conversation.history().past.iter().map(|past| past.chapter.clone()))?;
        }
        let dir = sessions_dir(&process.config);
        // A folder that cannot be listed must not pass for an empty one.
        dir.read_dir()?;
        for found in files_in(&dir) {
            let file = SessionFile::found(&process.config, &found);
            match file.and_then(|file| file.first_line(found.stamp)) {
                Some(head) => {
                    self.add(head.acp.past.map(|past| past.chapter))?;
                    self.names.extend(head.acp.bulk);
                }
                None => self.add_mentioned_in(&found.path)?,
            }
        }
        Ok(())
    }

    /// Adds whatever looks like a name in any file. That keeps all that a journal needs, and also
    /// a session that is damaged, renamed or of a newer format.
    fn add_mentioned_in(&mut self, path: &Path) -> io::Result<()> {
        let seal = &self.archive.seal;
        let bytes = if path.extension().is_some_and(|extension| extension == journal::EXTENSION) {
            journal::read(path, seal)
        } else {
            fs::read(path, MAX_BYTES).and_then(|bytes| Ok(seal.open(bytes)?))
        };
        let bytes = fs::optional(bytes)?.unwrap_or_default();
        self.add(mentioned(&bytes))
    }

    /// Adds these names, and all that their files lead to.
    fn add(&mut self, names: impl IntoIterator<Item = Digest>) -> io::Result<()> {
        let mut waiting = Vec::from_iter(names);
        while let Some(name) = waiting.pop() {
            if !self.names.contains(&name)
                && let Some(line) = fs::optional(self.archive.first_line(&name))?
            {
                waiting.extend(mentioned(&line));
                self.names.insert(name);
            }
        }
        Ok(())
    }
}

/// The JSON strings in these bytes that have the form of a digest.
fn mentioned(bytes: &[u8]) -> impl Iterator<Item = Digest> {
    let strings = bytes.split(|byte| *byte == b'"').filter(|text| text.len() == Digest::DIGITS);
    strings.filter_map(|text| Digest::try_from(String::from_utf8(text.to_vec()).ok()?).ok())
}
