//! The archive holds what would make every save of a session large: its compacted past, and the
//! bulk of its messages, such as images.
//!
//! Each file is named by the digest of its content and never changes. It is written and synced
//! before any session's file names it. So an autosave, a named file and a fork can share it, and a
//! crash leaves at worst a file that nothing names, which `sweep` removes. A sealed file's name
//! also ends in the id of its key, so that it never stands in for the same content in the clear or
//! under another key. Everything here blocks.

use std::fmt::Display;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::directory::sessions_dir;
use super::error::Error;
use super::format::MAX_BYTES;
use crate::auth::{Seal, seal};
use crate::config::Config;
use crate::session::digest::Digest;
use crate::session::entry::Entry;
use crate::session::history::History;
use crate::session::past::Past;
use crate::session::{bulk, record};
use crate::sys::fs;

#[derive(Clone)]
pub(super) struct Archive {
    pub dir: PathBuf,
    pub seal: Seal,
}

/// The first line of a chapter's file. The rest of the file is the list of its messages.
#[derive(Serialize, Deserialize)]
struct ChapterHead {
    /// The chapters before this one.
    past: Option<Past>,
    /// The files that hold the bulk of this chapter's messages.
    bulk: Vec<Digest>,
}

impl Archive {
    pub fn of(config: &Config) -> Self {
        Self { dir: sessions_dir(config).join("archive"), seal: config.seal.clone() }
    }

    /// Every place at which we could read this content: sealed with each key, and in the clear.
    pub fn paths(&self, name: &Digest) -> Vec<PathBuf> {
        let key_ids = self.seal.reading_key_ids().into_iter().map(Some).chain([None]);
        key_ids.map(|key_id| self.path_with_key(name, key_id)).collect()
    }

    /// Where this content is read from.
    fn path(&self, name: &Digest) -> PathBuf {
        let found = self.paths(name).into_iter().find(|path| path.exists());
        found.unwrap_or_else(|| self.path_with_key(name, None))
    }

    fn path_with_key(&self, name: &Digest, key_id: Option<String>) -> PathBuf {
        self.dir.join(name.to_string()).with_extension(key_id.unwrap_or_default())
    }

    /// Makes sure that the archive has the bulk that these entries refer to.
    pub fn keep_bulk(&self, entries: &[Arc<Entry>]) -> Result<(), Error> {
        // An entry whose bulk could not be read still names it, and has none to write.
        for entry in entries.iter().filter(|entry| entry.unloaded_bulk.is_none()) {
            if let Some(name) = entry.bulk_name() {
                self.keep(name, || entry.render_bulk())?;
            }
        }
        Ok(())
    }

    /// Completes an entry that was just read, if its bulk is in the archive.
    pub fn load_bulk(&self, entry: &mut Arc<Entry>) -> Result<(), Error> {
        let Some(name) = &entry.unloaded_bulk else { return Ok(()) };
        let path = self.path(name);
        let text = self.read_text(&path)?;
        Arc::make_mut(entry).load_bulk(&text).map_err(|cause| unreadable(&path, cause))
    }

    /// Writes a chapter, and returns what stands for it and for all before it.
    pub fn keep_chapter(&self, chapter: &History) -> Result<Past, Error> {
        self.keep_bulk(&chapter.entries)?;
        let text =
            render_chapter(chapter).map_err(|cause| Error::Io(self.dir.clone(), cause.into()))?;
        let name = Digest::of([text.as_str()]);
        self.keep(&name, || Ok(text))?;
        Ok(chapter.as_past(name))
    }

    /// Reads the newest chapter of a past, without the bulk of its messages.
    pub fn chapter(&self, past: &Past) -> Result<History, Error> {
        let path = self.path(&past.chapter);
        let text = self.read_text(&path)?;
        let (head, list) = text.split_once('\n').unwrap_or((&text, ""));
        let head = parse_head(&path, head.as_bytes(), past)?;
        let messages: Vec<&RawValue> =
            serde_json::from_str(list).map_err(|cause| unreadable(&path, cause))?;
        let position = head.past.as_ref().map_or(0, |past| past.messages);
        let entries =
            record::read_all(messages, position).map_err(|cause| unreadable(&path, cause))?;
        Ok(History { past: head.past, start: entries.len(), entries, ..History::default() })
    }

    /// The chapters of a past, newest first. The chain ends after one that cannot be read.
    pub fn chain(&self, past: Option<Past>) -> impl Iterator<Item = Past> {
        std::iter::successors(past, |past| {
            let line = self.first_line(&past.chapter).ok()?;
            parse_head(&self.path(&past.chapter), &line, past).ok()?.past
        })
    }

    /// The first line of a file, which names all other files that it needs.
    pub fn first_line(&self, name: &Digest) -> io::Result<Vec<u8>> {
        let mut line = Vec::new();
        let path = self.path(name);
        BufReader::new(File::open(&path)?.take(MAX_BYTES)).read_until(b'\n', &mut line)?;
        if seal::is_sealed(&line) {
            line.clear();
            self.read(&path)?.as_slice().read_until(b'\n', &mut line)?;
        }
        Ok(line)
    }

    fn read(&self, path: &Path) -> io::Result<Vec<u8>> {
        Ok(self.seal.open(fs::read(path, MAX_BYTES)?)?)
    }

    fn read_text(&self, path: &Path) -> Result<String, Error> {
        let bytes = self.read(path).map_err(|cause| unreadable(path, cause))?;
        String::from_utf8(bytes).map_err(|cause| unreadable(path, cause))
    }

    /// Writes the file unless it is there. Either way it is then new, and so safe from a sweep by
    /// another process until the session's file names it.
    fn keep(
        &self,
        name: &Digest,
        render: impl FnOnce() -> serde_json::Result<String>,
    ) -> Result<(), Error> {
        let path = self.path_with_key(name, self.seal.writing_key_id());
        let file = File::options().write(true).open(&path);
        if file.and_then(|file| file.set_modified(SystemTime::now())).is_ok() {
            return Ok(());
        }
        let text = render().map_err(|cause| Error::Io(path.clone(), io::Error::from(cause)))?;
        let bytes =
            self.seal.close(text.as_bytes()).map_err(|cause| Error::Io(path.clone(), cause))?;
        if bytes.len() as u64 > MAX_BYTES {
            return Err(Error::WouldBeTooLarge(path));
        }
        fs::write_private(&path, &bytes).map_err(|cause| Error::Io(path, cause))
    }
}

fn render_chapter(chapter: &History) -> serde_json::Result<String> {
    let bulk = bulk::names(&chapter.entries);
    let head = serde_json::to_string(&ChapterHead { past: chapter.past.clone(), bulk })?;
    let messages = chapter.entries.iter().map(|entry| entry.json().map(RawValue::get));
    let messages: Vec<_> = messages.collect::<Result<_, _>>()?;
    Ok(format!("{head}\n[{}]\n", messages.join(",\n")))
}

/// Reads the first line of the chapter that `past` names.
fn parse_head(path: &Path, line: &[u8], past: &Past) -> Result<ChapterHead, Error> {
    let head: ChapterHead =
        serde_json::from_slice(line).map_err(|cause| unreadable(path, cause))?;
    // Each step back must leave fewer messages, or a damaged chain could go round for ever.
    if head.past.as_ref().is_some_and(|earlier| earlier.messages >= past.messages) {
        return Err(unreadable(path, "the chapter before it is not an earlier one"));
    }
    Ok(head)
}

fn unreadable(path: &Path, cause: impl Display) -> Error {
    Error::Archive(path.to_owned(), crate::text::one_line(&cause.to_string(), 200))
}
