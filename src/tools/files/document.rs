//! A text file as the user sees it: the disk and the editor's buffer, whichever has changed.

use std::collections::{HashMap, VecDeque};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;
use similar::TextMerge;

use super::encoding::Encoding;
use super::{Target, still_resolved};
use crate::session::Session;
use crate::sys;
use crate::tools::{Turn, Unavailable, checkpoint};

/// A bigger file is read in pages and cannot be edited.
pub const MAX_BYTES: u64 = 32 << 20;
/// A bigger file does not go through the editor.
const MAX_BUFFER: usize = 4 << 20;

pub struct Document {
    target: Target,
    /// `None` if there is no such file.
    pub text: Option<String>,
    /// `text` holds changes that are only in the editor.
    pub unsaved: bool,
    /// The buffer and the disk changed the same lines. `text` is the disk's.
    pub conflict: bool,
    pub encoding: Encoding,
    /// The form in which to write through the editor, if that is safe.
    buffer_encoding: Option<Encoding>,
    buffer: Option<String>,
    disk: Option<String>,
}

impl Document {
    pub async fn open(turn: &Turn, target: &Target) -> Result<Self, String> {
        let (disk, encoding) = read_disk(&turn.session, target).await?.unzip();
        let mut document = Self {
            target: target.clone(),
            text: disk.clone(),
            unsaved: false,
            conflict: false,
            encoding: encoding.unwrap_or_default(),
            buffer_encoding: None,
            buffer: None,
            disk,
        };
        let workspace = turn.session.workspace();
        let size = document.disk.as_ref().map_or(0, String::len);
        if !workspace.contains(&target.path) || !document.encoding.is_utf8() || size > MAX_BUFFER {
            return Ok(document);
        }
        match turn.editor.read(&workspace.for_editor(&target.path)).await {
            // Some editors give no text in place of an error.
            Ok(raw) if (size == 0 || !raw.is_empty()) && raw.len() <= 2 * MAX_BUFFER => {
                if let Some((buffer, encoding)) = Encoding::decode(raw.as_bytes()) {
                    document.buffer_encoding = Some(encoding);
                    document.reconcile(turn, &buffer).await;
                    document.buffer = Some(buffer);
                }
            }
            // Writing to a buffer that could not be read might wipe out unsaved text.
            Ok(_) | Err(Unavailable::Failed(_)) if size > 0 => {}
            _ => document.buffer_encoding = Some(document.encoding),
        }
        Ok(document)
    }

    /// Takes over what the buffer has changed since it was last the same as the disk.
    async fn reconcile(&mut self, turn: &Turn, buffer: &str) {
        let (memory, path) = (turn.session.parts.get::<Memory>(), &self.target.path);
        let disk = self.disk.as_deref().unwrap_or_default();
        // Editors even out line ends, and some drop the last one.
        if disk.lines().eq(buffer.lines()) {
            return memory.set_base(path, disk);
        }
        let base = match memory.base(path) {
            Some(base) => base,
            None => {
                let earlier = checkpoint::earlier_version(turn, path).await;
                let earlier = earlier.and_then(|bytes| Encoding::decode(&bytes));
                let base = earlier.as_ref().map_or(disk, |(text, _)| text);
                memory.set_base(path, base);
                base.into()
            }
        };
        // Editors keep the buffer of a file that has been removed.
        if self.disk.is_none() && !base.is_empty() {
            return;
        }
        if base.lines().eq(buffer.lines()) {
            return;
        }
        let (buffer, disk) = (buffer.to_owned(), disk.to_owned());
        let merged = sys::blocking(move || {
            if *base == disk {
                return Some(buffer);
            }
            let merge = TextMerge::from_lines(&*base, buffer.as_str(), disk.as_str());
            (!merge.is_conflicted()).then(|| merge.to_string())
        });
        match merged.await {
            Some(text) => {
                (self.unsaved, self.text) = (self.text.as_ref() != Some(&text), Some(text))
            }
            None => self.conflict = true,
        }
    }

    /// The bytes that `text` would be on disk.
    pub fn encode(&self, text: &str) -> Result<Vec<u8>, String> {
        self.encoding.encode(text).map_err(|character| {
            format!("{} is not UTF-8 and cannot hold `{character}`; use ASCII.", self.target.name)
        })
    }

    /// Writes through the editor, so that the user can review the change, or else to disk. False
    /// if the editor took the text but has not saved it.
    pub async fn save(self, turn: &Turn, text: &str) -> Result<bool, String> {
        let (bytes, target) = (self.encode(text)?, self.target.clone());
        let (memory, path) = (turn.session.parts.get::<Memory>(), &self.target.path);
        sys::blocking(move || make_way(&target.path).map_err(|e| target.cannot("write", e)))
            .await?;

        let for_editor = turn.session.workspace().for_editor(path);
        if let Some(form) = self.buffer_encoding.filter(|_| text.len() <= MAX_BUFFER)
            && turn.editor.write(&for_editor, &form.dress(text)).await.is_ok()
        {
            let (disk, encoding) = read_disk(&turn.session, &self.target).await?.unzip();
            let saved = disk != self.disk || disk.as_deref() == Some(text);
            let ends_lost = saved && self.disk.is_some() && encoding != Some(self.encoding);
            // An editor may also say yes and do nothing.
            if (saved && !ends_lost) || (!saved && self.buffer_changed(turn, &for_editor).await) {
                memory.set_base(path, disk.as_deref().unwrap_or_default());
                return Ok(saved);
            }
            if ends_lost {
                let text = self.encoding.adopt(&disk.unwrap_or_default());
                memory.set_base(path, &text);
                return self.write_disk(self.encode(&text)?).await;
            }
        }
        if let Some(buffer) = &self.buffer {
            memory.set_base(path, buffer);
        }
        self.write_disk(bytes).await
    }

    /// Makes the editor's buffer hold what was just written to disk.
    pub async fn reset_buffer(turn: &Turn, target: &Target, bytes: &[u8]) {
        let (Ok(document), Some((text, _))) =
            (Self::open(turn, target).await, Encoding::decode(bytes))
        else {
            return;
        };
        if let Err(cause) = document.save(turn, &text).await {
            tracing::warn!(cause, "a buffer was not restored");
        }
    }

    async fn buffer_changed(&self, turn: &Turn, path: &Path) -> bool {
        match turn.editor.read(path).await {
            Ok(raw) => Encoding::decode(raw.as_bytes())
                .is_some_and(|(text, _)| !text.is_empty() && self.buffer.as_ref() != Some(&text)),
            Err(_) => false,
        }
    }

    async fn write_disk(&self, bytes: Vec<u8>) -> Result<bool, String> {
        let target = self.target.clone();
        sys::blocking(move || match sys::fs::write_in_place(&target.path, &bytes) {
            Ok(()) => Ok(true),
            Err(error) => Err(target.cannot("write", error)),
        })
        .await
    }
}

/// Makes the parents, which not every editor does. A rename would replace even a read-only file.
fn make_way(path: &Path) -> std::io::Result<()> {
    if path.metadata().is_ok_and(|file| file.permissions().readonly()) {
        return Err(std::io::Error::other("the file is read-only"));
    }
    path.parent().map_or(Ok(()), std::fs::create_dir_all)
}

async fn read_disk(
    session: &Session,
    target: &Target,
) -> Result<Option<(String, Encoding)>, String> {
    let (workspace, target) = (session.workspace(), target.clone());
    sys::blocking(move || {
        still_resolved(&workspace, &target.path)?;
        if target.path.is_dir() {
            return Err(format!("{} is a directory; use list_directory.", target.name));
        }
        let bytes = sys::fs::optional(sys::fs::read(&target.path, MAX_BYTES));
        let Some(bytes) = bytes.map_err(|error| target.cannot("read", error))? else {
            return Ok(None);
        };
        let binary = || format!("{} is a binary file ({} bytes).", target.name, bytes.len());
        Encoding::decode(&bytes).map(Some).ok_or_else(binary)
    })
    .await
}

/// What a session remembers of its files.
#[derive(Default)]
pub struct Memory {
    /// A hash of the text that the model knows.
    seen: Mutex<HashMap<PathBuf, u64>>,
    /// The text that each buffer started from, the latest first.
    bases: Mutex<VecDeque<(PathBuf, Arc<str>)>>,
}

impl Memory {
    pub fn saw(&self, path: &Path, text: &str) {
        self.seen.lock().insert(path.to_owned(), hash(text));
    }

    /// Whether this is the text that the model knows; `None` if it knows none.
    pub fn knows(&self, path: &Path, text: &str) -> Option<bool> {
        let seen = self.seen.lock().get(path).copied();
        seen.map(|seen| seen == hash(text))
    }

    /// After a file was removed or moved away.
    pub fn forget(&self, path: &Path) {
        self.seen.lock().retain(|known, _| !known.starts_with(path));
        if self.base(path).is_some_and(|base| base.is_empty()) {
            // Or its buffer would pass for a new file that is not saved yet.
            self.set_base(path, "\n");
        }
    }

    fn base(&self, path: &Path) -> Option<Arc<str>> {
        self.bases.lock().iter().find(|(known, _)| known == path).map(|(_, text)| text.clone())
    }

    fn set_base(&self, path: &Path, text: &str) {
        let (mut bases, mut bytes) = (self.bases.lock(), 0);
        bases.retain(|(known, text)| {
            bytes += text.len();
            known != path && bytes <= 2 * MAX_BUFFER
        });
        bases.truncate(1000);
        bases.push_front((path.to_owned(), text.into()));
    }
}

fn hash(text: &str) -> u64 {
    BuildHasherDefault::<DefaultHasher>::new().hash_one(text)
}
