//! Puts contents into a store, and reads them.

use std::collections::HashSet;
use std::fs;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Stdio};

use flate2::Compression;
use flate2::write::ZlibEncoder;

use super::directory::{Hold, Store, children};
use super::git::{self, MORE_OBJECTS};
use crate::checkpoint::error::Error;
use crate::checkpoint::platform;
use crate::checkpoint::progress::Progress;
use crate::checkpoint::version::Blob;
use crate::sys;

/// Fewer contents than this are kept as loose objects, and more of them as a pack.
const PACK_THRESHOLD: usize = 100;

impl Store {
    /// Makes sure that the store has these blobs. `read` gives the content of one that must be
    /// copied, and `size` the bytes that this will take. `repositories` are the object directories
    /// of the project's own repositories.
    pub fn ensure(
        &self,
        mut blobs: HashSet<Blob>,
        repositories: &[PathBuf],
        size: impl Fn(Blob) -> u64,
        read: impl FnMut(Blob) -> Option<Vec<u8>> + Send,
        progress: &Progress,
    ) -> Result<(), Error> {
        let is_many = blobs.len() >= PACK_THRESHOLD;
        if !is_many {
            blobs.retain(|blob| !self.has_loose(*blob));
        }
        if blobs.is_empty() {
            return Ok(());
        }
        let _writing = self.lock_for_writing(progress)?;
        if is_many {
            blobs = self.borrow(blobs, repositories, progress)?;
        }
        if blobs.is_empty() {
            return Ok(());
        }
        self.check_space(blobs.iter().map(|blob| size(*blob)).sum())?;

        let is_pack = blobs.len() >= PACK_THRESHOLD;
        // What was copied before a Stop is kept, so that the next attempt goes on from there.
        let wanted = blobs.into_iter().take_while(|_| progress.check().is_ok());
        let mut contents = wanted.filter_map(read).inspect(|_| progress.count_copied());
        if is_pack {
            self.write_pack(contents)?;
        } else {
            // Git reads them back, so the user must hear now if it is missing.
            self.find_git()?;
            self.receive(|incoming| Ok(contents.try_for_each(|it| write_loose(incoming, &it))?))?;
        }
        progress.check()
    }

    fn write_pack(&self, mut contents: impl Iterator<Item = Vec<u8>> + Send) -> Result<(), Error> {
        let mut git =
            self.git(&["-c", "core.fsync=objects", "fast-import", "--quiet", "--depth=0"]);
        git.env(MORE_OBJECTS, "objects");
        let feed = |input: &mut dyn Write| {
            contents.try_for_each(|bytes| {
                write!(input, "blob\ndata {}\n", bytes.len())?;
                input.write_all(&bytes)
            })
        };
        self.run_writing(git, feed).map(drop)
    }

    /// Stores one content that is in no file.
    pub fn add(&self, bytes: &[u8]) -> Result<(), Error> {
        let blobs = HashSet::from([Blob::of(bytes)]);
        let size = |_| bytes.len() as u64;
        self.ensure(blobs, &[], size, |_| Some(bytes.to_owned()), &Progress::default())
    }

    /// Refuses to fill the disk, which would harm other programs before it failed.
    pub fn check_space(&self, bytes: u64) -> Result<(), Error> {
        match platform::free_bytes(&self.dir) {
            Some(free) if free < bytes => Err(Error::DiskFull),
            _ => Ok(()),
        }
    }

    /// Fails unless git can be started.
    pub fn check_git(&self) -> Result<(), Error> {
        let mut git = self.git(&["--version"]);
        git.current_dir("/");
        git::run(git, |_| Ok(())).map(drop)
    }

    /// Fails unless git is on the search path, which is quicker to tell than whether it starts.
    fn find_git(&self) -> Result<(), Error> {
        let mut folders = self.search_path.iter().flat_map(std::env::split_paths);
        if folders.any(|folder| folder.join("git").is_file()) { Ok(()) } else { self.check_git() }
    }

    /// This holds for what was stored lately, so git need not be started to find that out.
    fn has_loose(&self, blob: Blob) -> bool {
        let file = self.dir.join("objects").join(blob.loose_path());
        let size = file.metadata().map(|metadata| metadata.len()).ok();
        if size == Some(0) {
            // A power cut leaves such a file, and git would take it for the object.
            let _ = fs::remove_file(file);
        }
        size > Some(0)
    }

    /// Takes what it can from the project's repositories, and gives the blobs that are still
    /// missing.
    ///
    /// A blob is named after the bytes on disk, so no filter or line-end conversion can make the
    /// repository's object differ from them. A hard link costs no space, and it keeps the object
    /// whatever becomes of the repository.
    fn borrow(
        &self,
        blobs: HashSet<Blob>,
        repositories: &[PathBuf],
        progress: &Progress,
    ) -> Result<HashSet<Blob>, Error> {
        let borrowed = self.dir.join("borrowed");
        for objects in repositories {
            link_packs(&objects.join("pack"), &borrowed.join("pack"));
        }
        let mut missing = self.lacking(&blobs)?;
        for objects in repositories {
            progress.check()?;
            for blob in link_loose_objects(objects, &borrowed, &missing) {
                missing.remove(&blob);
            }
        }
        Ok(missing)
    }

    /// Those of the blobs that the store does not have.
    pub fn lacking(&self, blobs: &HashSet<Blob>) -> Result<HashSet<Blob>, Error> {
        self.missing(blobs, self.all_objects())
    }

    /// Those of the blobs that are in none of these directories of objects.
    pub(super) fn missing(
        &self,
        blobs: &HashSet<Blob>,
        directories: &str,
    ) -> Result<HashSet<Blob>, Error> {
        let is_empty = |directory: &str| {
            children(&self.dir.join(directory)).iter().all(|folder| children(folder).is_empty())
        };
        if blobs.is_empty() || directories.split(':').all(is_empty) {
            return Ok(blobs.clone());
        }
        let mut git = self.git(&["cat-file", "--batch-check=%(objectname)", "--buffer"]);
        git.env(MORE_OBJECTS, directories);
        let printed = git::run(git, |input| git::write_names(input, blobs))?;
        let mut missing = blobs.clone();
        for blob in printed.lines().filter_map(|line| Blob::try_from(line.to_owned()).ok()) {
            missing.remove(&blob);
        }
        Ok(missing)
    }

    pub fn reader(&self) -> Result<Reader, Error> {
        let hold = self.hold(&Progress::default())?;
        Ok(Reader { store: self.clone(), git: None, _hold: hold })
    }

    /// Forgets that the store has this blob, so that the next checkpoint copies it again.
    fn distrust(&self, blob: Blob) {
        let _ = fs::remove_file(self.dir.join("stamps"));
        let _ = fs::remove_file(self.dir.join("objects").join(blob.loose_path()));
    }
}

/// Writes one content durably, as git would. Git itself takes two processes for that, which would be
/// most of the time of an edit.
fn write_loose(objects: &Path, bytes: &[u8]) -> io::Result<()> {
    let path = objects.join(Blob::of(bytes).loose_path());
    path.parent().map(sys::fs::create_private_dir).transpose()?;
    let mut object = ZlibEncoder::new(fs::File::create(path)?, Compression::fast());
    object.write_all(Blob::header(bytes).as_bytes())?;
    object.write_all(bytes)?;
    object.finish()?.sync_all()
}

/// A pack that cannot be linked, as on another disk, is left out, and its contents are copied.
fn link_packs(from: &Path, to: &Path) {
    for index in children(from) {
        let Some(name) = index.file_name() else { continue };
        let is_index = index.extension().is_some_and(|end| end == "idx");
        if !is_index || to.join(name).exists() || sys::fs::create_private_dir(to).is_err() {
            continue;
        }
        let pack = to.join(name).with_extension("pack");
        if pack.exists() || fs::hard_link(index.with_extension("pack"), &pack).is_ok() {
            let _ = fs::hard_link(&index, to.join(name));
        }
    }
}

/// Links those of the blobs that are loose objects in `from`, and gives them.
fn link_loose_objects(from: &Path, to: &Path, wanted: &HashSet<Blob>) -> Vec<Blob> {
    let mut linked = Vec::new();
    for folder in children(from) {
        let prefix = folder.file_name().unwrap_or_default().to_string_lossy().into_owned();
        if prefix.len() != 2 || sys::fs::create_private_dir(&to.join(&prefix)).is_err() {
            continue;
        }
        for object in children(&folder) {
            let rest = object.file_name().unwrap_or_default().to_string_lossy();
            let Ok(blob) = Blob::try_from(format!("{prefix}{rest}")) else { continue };
            if wanted.contains(&blob) && fs::hard_link(&object, to.join(blob.loose_path())).is_ok()
            {
                linked.push(blob);
            }
        }
    }
    linked
}

/// Reads blobs through one git process.
pub struct Reader {
    store: Store,
    /// This is started by the first read, and again after a damaged object has ended it.
    git: Option<CatFile>,
    _hold: Hold,
}

impl Reader {
    /// The content, checked against its name, or `None` if it is missing or damaged.
    pub fn read(&mut self, blob: Blob) -> Result<Option<Vec<u8>>, Error> {
        let mut git = match self.git.take() {
            Some(git) => git,
            None => CatFile::start(&self.store)?,
        };
        let answer = git.ask(blob);
        if answer.is_ok() {
            self.git = Some(git);
        }
        let bytes = answer.ok().flatten().filter(|bytes| Blob::of(bytes) == blob);
        if bytes.is_none() {
            self.store.distrust(blob);
        }
        Ok(bytes)
    }
}

struct CatFile {
    process: Child,
    output: BufReader<ChildStdout>,
}

impl CatFile {
    fn start(store: &Store) -> Result<Self, Error> {
        let mut git = store.git(&["cat-file", "--batch=%(objectsize)"]);
        git.env(MORE_OBJECTS, store.all_objects()).stderr(Stdio::null());
        let mut process = git::spawn(git)?;
        let output = BufReader::new(process.stdout.take().ok_or_else(git::closed)?);
        Ok(Self { process, output })
    }

    fn ask(&mut self, blob: Blob) -> io::Result<Option<Vec<u8>>> {
        let input = self.process.stdin.as_mut().ok_or_else(git::closed)?;
        input.write_all(format!("{blob}\n").as_bytes())?;
        let mut header = String::new();
        self.output.read_line(&mut header)?;
        if header.trim_end().ends_with("missing") {
            return Ok(None);
        }
        let size: u64 = header.trim().parse().map_err(io::Error::other)?;
        // A line feed follows the content.
        let mut bytes = Vec::new();
        self.output.by_ref().take(size.saturating_add(1)).read_to_end(&mut bytes)?;
        bytes.pop();
        Ok(Some(bytes))
    }
}

impl Drop for CatFile {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}
