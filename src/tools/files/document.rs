//! A text file as the user sees it: the disk and the editor's buffer, whichever has changed.

use std::path::Path;

use super::bases::BufferBases;
use super::encoding::Encoding;
use super::merge::merge;
use super::target::{Target, still_resolved};
use crate::checkpoint::{self, Moment};
use crate::session::Session;
use crate::sys;
use crate::turn::{Turn, Unavailable};

/// A bigger file is read in pages and cannot be edited.
pub const MAX_BYTES: u64 = 32 << 20;
/// A bigger file does not go through the editor.
const MAX_BUFFER: usize = 4 << 20;

pub struct Document {
    pub target: Target,
    /// The text as the user knows it, or `None` if there is no such file.
    pub text: Option<String>,
    /// Whether `text` holds changes that are only in the editor.
    pub unsaved: bool,
    /// Whether the buffer and the disk changed the same lines. Then `text` is the disk's.
    pub conflict: bool,
    pub encoding: Encoding,
    /// The form in which to write through the editor, if that is safe.
    buffer_encoding: Option<Encoding>,
    /// What the editor's buffer held when the document was opened.
    buffer: Option<String>,
    /// What the disk held when the document was opened.
    disk: Option<String>,
}

/// Where a text is after it has been written.
pub enum Saved {
    OnDisk,
    /// The editor took the text into its buffer, and has not saved it.
    InEditor,
}

impl Document {
    pub async fn open(turn: &Turn, target: &Target) -> Result<Self, String> {
        Ok(Self::with_buffer(turn, target, read_disk(&turn.session, target).await?).await)
    }

    /// Puts what was read from the disk together with the editor's buffer.
    pub async fn with_buffer(turn: &Turn, target: &Target, on_disk: OnDisk) -> Self {
        let (disk, encoding) = on_disk.unzip();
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
            return document;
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
            Err(Unavailable::Silent) => turn.session.notify(
                "The editor did not answer in time, so the files on disk were used. \
                 Text that you have not saved is only in the editor.",
            ),
            // Writing to a buffer that could not be read might wipe out unsaved text.
            Ok(_) | Err(Unavailable::Failed(_)) if size > 0 => {}
            _ => document.buffer_encoding = Some(document.encoding),
        }
        document
    }

    /// Takes over what the buffer has changed since it was last the same as the disk.
    async fn reconcile(&mut self, turn: &Turn, buffer: &str) {
        let bases = turn.session.parts.get::<BufferBases>();
        let path = &self.target.path;
        let disk = self.disk.as_deref().unwrap_or_default();
        // Editors even out line ends, and some drop the last one.
        if disk.lines().eq(buffer.lines()) {
            return bases.set_base(path, disk);
        }
        let base = match bases.base(path) {
            Some(base) => base,
            None => {
                let earlier = checkpoint::earlier_version(turn, path).await;
                let earlier = earlier.and_then(|bytes| Encoding::decode(&bytes));
                let base = earlier.as_ref().map_or(disk, |(text, _)| text);
                bases.set_base(path, base);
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
        let buffer = buffer.to_owned();
        let disk = disk.to_owned();
        match sys::blocking(move || merge(&base, &buffer, &disk)).await {
            Some(text) => {
                self.unsaved = self.text.as_ref() != Some(&text);
                self.text = Some(text);
            }
            None => self.conflict = true,
        }
    }

    /// Fails if a write would lose the user's work or go against their wish. This blocks.
    pub fn check_writable(&self) -> Result<(), String> {
        let Target { path, name } = &self.target;
        if self.conflict {
            return Err(format!(
                "{name} changed on disk, and the editor has unsaved changes to the same lines. \
                 Nothing was written. Ask the user to save or reload the file."
            ));
        }
        // Renaming a new file into place would replace even a read-only one.
        if path.metadata().is_ok_and(|file| file.permissions().readonly()) {
            return Err(format!("Cannot write {name}: the file is read-only."));
        }
        Ok(())
    }

    /// Gives the bytes that `text` would be on disk.
    pub fn encode(&self, text: &str) -> Result<Vec<u8>, String> {
        let old = self.text.as_deref().unwrap_or_default();
        if let Some(character) = self.encoding.doubtful_addition(old, text) {
            return Err(format!(
                "{} is not valid UTF-8, and too little of it tells its encoding to add `{character}` \
                 safely. Nothing was written. Use an escape, or ask the user to convert the file.",
                self.target.name
            ));
        }
        self.encoding.encode(text).map_err(|character| {
            format!(
                "{} is not UTF-8 but {}, which cannot hold `{character}`. Nothing was written. \
                 Use an escape or another character, or ask the user to convert the file.",
                self.target.name,
                self.encoding.name()
            )
        })
    }

    /// Gives the bytes of a text that is not on disk yet.
    pub fn unsaved_bytes(&self) -> Option<Vec<u8>> {
        self.encode(self.text.as_deref().filter(|_| self.unsaved)?).ok()
    }

    /// Writes through the editor, so that the user can review the change, or else to disk.
    pub async fn save(&self, turn: &Turn, text: &str) -> Result<Saved, String> {
        let bytes = self.encode(text)?;
        let bases = turn.session.parts.get::<BufferBases>();
        let path = &self.target.path;
        // Not every editor makes the parent directories.
        if let Some(parent) = path.parent().map(Path::to_owned) {
            let made = sys::blocking(move || std::fs::create_dir_all(parent)).await;
            made.map_err(|error| self.target.cannot("write", error))?;
        }
        if let Some(bytes) = self.unsaved_bytes() {
            checkpoint::note_unsaved(turn, Moment::Before, path, bytes);
        }

        let for_editor = turn.session.workspace().for_editor(path);
        if let Some(form) = self.buffer_encoding.filter(|_| text.len() <= MAX_BUFFER)
            && turn.editor.write(&for_editor, &form.denormalize(text)).await.is_ok()
        {
            let (disk, encoding) = read_disk(&turn.session, &self.target).await?.unzip();
            let saved = disk != self.disk || disk.as_deref() == Some(text);
            let disk = disk.unwrap_or_default();
            if saved && self.disk.is_some() && encoding != Some(self.encoding) {
                // The editor has dropped the byte order mark or changed the line ends.
                let text = self.encoding.normalize(&disk);
                bases.set_base(path, &text);
                return self.write_disk(self.encode(&text)?).await;
            } else if saved {
                bases.set_base(path, &disk);
                return Ok(Saved::OnDisk);
            } else if let Some(buffer) = self.changed_buffer(turn, &for_editor).await {
                bases.set_base(path, &disk);
                checkpoint::note_unsaved(turn, Moment::After, path, self.encode(&buffer)?);
                return Ok(Saved::InEditor);
            }
        }
        if let Some(buffer) = &self.buffer {
            bases.set_base(path, buffer);
        }
        self.write_disk(bytes).await
    }

    /// Makes the editor's buffer hold what was just written to disk.
    pub async fn reset_buffer(turn: &Turn, target: &Target, bytes: &[u8]) {
        let Ok(document) = Self::open(turn, target).await else { return };
        let Some((text, _)) = Encoding::decode(bytes) else { return };
        if let Err(cause) = document.save(turn, &text).await {
            tracing::warn!(cause, "a buffer was not restored");
        }
    }

    /// Gives the buffer's text after a write, or `None` if the editor said yes and did nothing.
    async fn changed_buffer(&self, turn: &Turn, path: &Path) -> Option<String> {
        let (text, _) = Encoding::decode(turn.editor.read(path).await.ok()?.as_bytes())?;
        Some(text).filter(|text| !text.is_empty() && self.buffer.as_ref() != Some(text))
    }

    async fn write_disk(&self, bytes: Vec<u8>) -> Result<Saved, String> {
        let target = self.target.clone();
        sys::blocking(move || match sys::fs::write_in_place(&target.path, &bytes) {
            Ok(()) => Ok(Saved::OnDisk),
            Err(error) => Err(target.cannot("write", error)),
        })
        .await
    }
}

/// A file's text and encoding, or `None` if there is no such file.
pub type OnDisk = Option<(String, Encoding)>;

async fn read_disk(session: &Session, target: &Target) -> Result<OnDisk, String> {
    let workspace = session.workspace();
    let target = target.clone();
    sys::blocking(move || {
        still_resolved(&workspace, &target.path)?;
        text_on_disk(&target)
    })
    .await
}

/// The caller has checked that the path still leads where it did. This blocks.
pub fn text_on_disk(target: &Target) -> Result<OnDisk, String> {
    if target.path.is_dir() {
        return Err(format!("{} is a directory; use list_directory.", target.name));
    }
    let bytes = sys::fs::optional(sys::fs::read(&target.path, MAX_BYTES));
    let Some(bytes) = bytes.map_err(|error| target.cannot("read", error))? else {
        return Ok(None);
    };
    decoded(target, &bytes)
}

/// The text of a file that holds these bytes.
pub fn decoded(target: &Target, bytes: &[u8]) -> Result<OnDisk, String> {
    let binary = || format!("{} is a binary file ({} bytes).", target.name, bytes.len());
    Encoding::decode(bytes).map(Some).ok_or_else(binary)
}
