//! Writes files so that neither a crash nor a full disk loses their content.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use tempfile::{Builder, NamedTempFile};

use super::attributes::Attributes;
use super::read::optional;

/// Creates a directory and its parents for this user alone.
pub fn create_private_dir(dir: &Path) -> io::Result<()> {
    // Nearly always it is there, and even a failing attempt to make it locks its parent.
    if dir.is_dir() {
        return Ok(());
    }
    let mut builder = fs::DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(dir)
}

/// Atomically and durably writes a file of ours, with mode 0600 in directories of mode 0700.
pub fn write_private(path: &Path, bytes: &[u8]) -> io::Result<()> {
    create_private_dir(parent(path))?;
    let target = behind_links(path)?;
    let draft = write_draft(Builder::new().suffix(".tmp"), parent(&target), bytes)?;
    rename_durably(draft, &target)
}

/// Durably writes a file of the user's, which keeps its owner, mode, access list, extended
/// attributes, hard links and mount.
///
/// Where a new file can take over all of that, it atomically replaces the old one. Otherwise the
/// file is overwritten, and a copy of its old content lies beside it until that is done.
pub fn write_in_place(path: &Path, bytes: &[u8]) -> io::Result<()> {
    fs::create_dir_all(parent(path))?;
    let target = behind_links(path)?;
    let Some(metadata) = optional(fs::metadata(&target))? else {
        return create(&target, bytes);
    };
    if !metadata.is_file() {
        return Err(io::Error::new(ErrorKind::InvalidInput, "not a regular file"));
    }
    if is_replaceable(&metadata) {
        match replace(&target, bytes) {
            // A mount point, a closed directory or another owner still lets us overwrite.
            Err(error) if !is_out_of_space(&error) => tracing::debug!(%error, "cannot replace"),
            outcome => return outcome,
        }
    }
    overwrite(&target, bytes)
}

/// Excludes other processes from a read, change and write of `path` until the result is dropped.
pub fn lock(path: &Path) -> io::Result<File> {
    create_private_dir(parent(path))?;
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let sidecar = File::create(path.with_file_name(format!(".{name}.lock")))?;
    sidecar.lock()?;
    Ok(sidecar)
}

/// A new file would part from the old one's other names.
#[cfg(target_os = "linux")]
fn is_replaceable(metadata: &fs::Metadata) -> bool {
    std::os::unix::fs::MetadataExt::nlink(metadata) == 1
}

/// Only Linux keeps access lists among the extended attributes, so here a new file would lose them.
#[cfg(not(target_os = "linux"))]
fn is_replaceable(_: &fs::Metadata) -> bool {
    false
}

fn is_out_of_space(error: &io::Error) -> bool {
    use ErrorKind::{FileTooLarge, QuotaExceeded, StorageFull};
    matches!(error.kind(), StorageFull | QuotaExceeded | FileTooLarge)
}

fn create(target: &Path, bytes: &[u8]) -> io::Result<()> {
    let mut builder = Builder::new();
    // The umask narrows this mode, as it does for any program's new file.
    #[cfg(unix)]
    builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o666));
    let draft = write_draft(builder.suffix(".tmp"), parent(target), bytes)?;
    rename_durably(draft, target)
}

fn replace(target: &Path, bytes: &[u8]) -> io::Result<()> {
    let attributes = Attributes::of(&File::open(target)?)?;
    let draft = write_draft(Builder::new().suffix(".tmp"), parent(target), bytes)?;
    attributes.apply(draft.as_file())?;
    rename_durably(draft, target)
}

/// Writes into the file itself. After a failure it holds its old content, or the error says where
/// that content is.
fn overwrite(target: &Path, bytes: &[u8]) -> io::Result<()> {
    let mut file = File::options().read(true).write(true).open(target)?;
    let permissions = file.metadata()?.permissions();
    let mut old = Vec::new();
    file.read_to_end(&mut old)?;
    let rescue = write_rescue_copy(target, &old)?;

    let outcome = set_content(&mut file, bytes, old.len());
    if let Err(error) = &outcome
        && set_content(&mut file, &old, old.len()).is_err()
    {
        let (_, kept) = rescue.keep()?;
        let cause = format!("{error}; its old content is kept in {}", kept.display());
        return Err(io::Error::new(error.kind(), cause));
    }
    // A write clears the set-id bits, and only the owner may set them again.
    if file.metadata().is_ok_and(|now| now.permissions() != permissions) {
        _ = file.set_permissions(permissions);
    }
    outcome
}

/// Copies a file's old content to a name that a user who looks after a crash will understand.
fn write_rescue_copy(target: &Path, old: &[u8]) -> io::Result<NamedTempFile> {
    let name = target.file_name().unwrap_or_default().to_string_lossy();
    let prefix = format!("{}.before-edit-", crate::text::head(&name, 200));
    let mut builder = Builder::new();
    builder.prefix(&prefix);
    // The directory of a file that is mounted alone is often read-only.
    let copy = write_draft(&builder, parent(target), old)
        .or_else(|_| write_draft(&builder, &std::env::temp_dir(), old))?;
    copy.as_file().sync_all()?;
    sync_parent(copy.path());
    Ok(copy)
}

/// A full disk shows when the file grows, so what lies past the old end is written first, while the
/// old content is still whole.
fn set_content(file: &mut File, bytes: &[u8], old_length: usize) -> io::Result<()> {
    let (within, beyond) = bytes.split_at(old_length.min(bytes.len()));
    file.seek(SeekFrom::Start(within.len() as u64))?;
    file.write_all(beyond)?;
    file.rewind()?;
    file.write_all(within)?;
    file.set_len(bytes.len() as u64)?;
    file.sync_all()
}

/// Writes a temporary file, which is removed when it is dropped.
fn write_draft(builder: &Builder, dir: &Path, bytes: &[u8]) -> io::Result<NamedTempFile> {
    let mut draft = builder.tempfile_in(dir)?;
    draft.as_file_mut().write_all(bytes)?;
    Ok(draft)
}

fn rename_durably(draft: NamedTempFile, target: &Path) -> io::Result<()> {
    draft.as_file().sync_all()?;
    draft.persist(target)?;
    sync_parent(target);
    Ok(())
}

/// Not every file system can sync a directory, so a failure is no error.
fn sync_parent(path: &Path) {
    _ = File::open(parent(path)).and_then(|dir| dir.sync_all());
}

fn behind_links(path: &Path) -> io::Result<PathBuf> {
    if !path.is_symlink() {
        return Ok(path.to_owned());
    }
    Ok(optional(fs::canonicalize(path))?.unwrap_or_else(|| path.to_owned()))
}

fn parent(path: &Path) -> &Path {
    path.parent().filter(|dir| !dir.as_os_str().is_empty()).unwrap_or(Path::new("."))
}
