//! Reading the files that people type, and writing files so that a crash leaves old or new.

use std::fs::{self, File, Metadata};
use std::io::{self, Read, Write};
use std::path::Path;

/// A regular file of at most `limit` bytes. A pipe or device is refused, as it could block.
pub fn read(path: &Path, limit: u64) -> io::Result<Vec<u8>> {
    let metadata = fs::metadata(path)?;
    if !metadata.is_file() {
        return Err(io::Error::new(io::ErrorKind::InvalidInput, "not a regular file"));
    }
    if metadata.len() > limit {
        let cause = format!("its {} bytes are over the limit of {limit}", metadata.len());
        return Err(io::Error::new(io::ErrorKind::FileTooLarge, cause));
    }
    let mut bytes = Vec::with_capacity(metadata.len() as usize);
    File::open(path)?.take(limit).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// A file that a user typed, without its byte order mark and with LF line ends.
pub fn read_text(path: &Path, limit: u64) -> io::Result<String> {
    let text = String::from_utf8(read(path, limit)?).map_err(|_| {
        io::Error::new(io::ErrorKind::InvalidData, "not UTF-8 text; save it as UTF-8")
    })?;
    Ok(text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n"))
}

/// Turns "no such file" into `None`.
pub fn optional<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}

/// Creates a directory and its parents for this user alone.
pub fn create_private_dir(dir: &Path) -> io::Result<()> {
    let mut builder = fs::DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(dir)
}

/// Atomically and durably writes a file of ours: mode 0600, in directories of mode 0700.
pub fn write_private(path: &Path, bytes: &[u8]) -> io::Result<()> {
    create_private_dir(parent(path))?;
    write_through_links(path, bytes, tempfile::Builder::new(), |_| None)
}

/// Atomically and durably writes a file of the user's, which keeps its mode and its owner.
pub fn write_in_place(path: &Path, bytes: &[u8]) -> io::Result<()> {
    fs::create_dir_all(parent(path))?;
    let mut builder = tempfile::Builder::new();
    #[cfg(unix)]
    builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o666));
    write_through_links(path, bytes, builder, |old| fs::metadata(old).ok())
}

fn write_through_links(
    path: &Path,
    bytes: &[u8],
    mut builder: tempfile::Builder,
    model: impl FnOnce(&Path) -> Option<Metadata>,
) -> io::Result<()> {
    let target = optional(fs::canonicalize(path))?.unwrap_or_else(|| path.to_owned());
    let mut file = builder.suffix(".tmp").tempfile_in(parent(&target))?;
    if let Some(old) = model(&target) {
        #[cfg(unix)]
        {
            use std::os::unix::fs::{MetadataExt, fchown};
            // Only root may give a file away.
            let _ = fchown(file.as_file(), Some(old.uid()), Some(old.gid()));
        }
        file.as_file().set_permissions(old.permissions())?;
    }
    file.write_all(bytes)?;
    file.as_file().sync_all()?;
    file.persist(&target)?;
    // The file is written by now, and not every file system can sync a directory.
    let _ = File::open(parent(&target)).and_then(|dir| dir.sync_all());
    Ok(())
}

/// Excludes other processes from a read, change and write of `path` until the result is dropped.
pub fn lock(path: &Path) -> io::Result<File> {
    create_private_dir(parent(path))?;
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let sidecar = File::create(path.with_file_name(format!(".{name}.lock")))?;
    sidecar.lock()?;
    Ok(sidecar)
}

fn parent(path: &Path) -> &Path {
    path.parent().filter(|dir| !dir.as_os_str().is_empty()).unwrap_or(Path::new("."))
}
