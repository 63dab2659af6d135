//! A project's private git directory: contents as blobs, and beside them what each turn changed.
//!
//! Git only stores. Its index would lose modes, empty directories and nested repositories, and
//! would run the project's filters, so there are no trees or commits here.

use std::collections::{HashMap, HashSet};
use std::fs::{self, File, OpenOptions};
use std::io::{self, BufRead, BufReader, BufWriter, Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::time::Duration;

use aws_lc_rs::digest::{self, SHA1_FOR_LEGACY_USE_ONLY, SHA256};
use serde::{Deserialize, Serialize};

use super::Error;
use crate::session::{Session, TurnId};
use crate::sys;

const DAY: Duration = Duration::from_secs(24 * 3600);
const KEPT_DAYS: u32 = 30;
const KEPT_TURNS: usize = 200;

/// Git's name for a content.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Blob([u8; 20]);

impl Blob {
    fn of(bytes: &[u8]) -> Self {
        let (mut hash, mut name) = (digest::Context::new(&SHA1_FOR_LEGACY_USE_ONLY), [0; 20]);
        hash.update(format!("blob {}\0", bytes.len()).as_bytes());
        hash.update(bytes);
        name.copy_from_slice(hash.finish().as_ref());
        Self(name)
    }
}

impl From<Blob> for String {
    fn from(blob: Blob) -> Self {
        hex::encode(blob.0)
    }
}

impl TryFrom<String> for Blob {
    type Error = hex::FromHexError;

    fn try_from(digits: String) -> Result<Self, Self::Error> {
        hex::FromHex::from_hex(digits).map(Self)
    }
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Version {
    /// Type and permissions, as in `st_mode`.
    pub mode: u32,
    /// A file's content or a link's target. A directory has none.
    pub blob: Option<Blob>,
}

impl Version {
    pub const FILE: u32 = 0o100_000;
    pub const DIR: u32 = 0o040_000;
    pub const LINK: u32 = 0o120_000;

    pub fn kind(self) -> u32 {
        self.mode & 0o170_000
    }

    pub fn is_dir(self) -> bool {
        self.kind() == Self::DIR
    }
}

#[derive(Serialize, Deserialize)]
pub struct Change {
    pub path: PathBuf,
    pub before: Option<Version>,
    pub after: Option<Version>,
}

impl Change {
    pub fn is_of_a_file(&self) -> bool {
        self.before.iter().chain(&self.after).any(|version| version.blob.is_some())
    }
}

/// What one or more calls changed, in order.
#[derive(Default, Serialize, Deserialize)]
pub struct Record {
    pub changes: Vec<Change>,
    /// Changed too, but ignored or too large.
    pub uncovered: Vec<PathBuf>,
    /// Something ran with no checkpoint.
    pub blind: bool,
}

impl Record {
    pub fn blind() -> Self {
        Self { blind: true, ..Self::default() }
    }

    pub fn is_empty(&self) -> bool {
        self.changes.is_empty() && self.uncovered.is_empty() && !self.blind
    }
}

impl FromIterator<Self> for Record {
    fn from_iter<Records: IntoIterator<Item = Self>>(records: Records) -> Self {
        records.into_iter().fold(Self::default(), |mut all, next| {
            all.changes.extend(next.changes);
            all.uncovered.extend(next.uncovered);
            Self { blind: all.blind || next.blind, ..all }
        })
    }
}

/// Every method blocks.
#[derive(Clone)]
pub struct Store {
    /// `~/.chatcli`, which may be inside the project and is no part of it.
    pub ours: PathBuf,
    dir: PathBuf,
    search_path: Option<String>,
}

impl Store {
    pub fn of(session: &Session) -> Self {
        let (config, workspace) = (session.config(), session.workspace());
        let root = workspace.roots.first().unwrap_or(&workspace.cwd).as_os_str();
        let name = hex::encode(&digest::digest(&SHA256, root.as_encoded_bytes()).as_ref()[..8]);
        let dir = config.dir().join("undo").join(format!("{name}.git"));
        Self { ours: config.dir(), dir, search_path: config.var("PATH").map(String::from) }
    }

    /// Makes the store if need be. Nothing is pruned until the result is dropped.
    pub fn hold(&self) -> Result<File, Error> {
        sys::fs::create_private_dir(&self.dir)?;
        let lock = File::create(self.dir.join("lock"))?;
        if !self.dir.join("pruned").exists() {
            lock.lock()?;
            let init = ["init", "--bare", "--quiet", "--template=", "--object-format=sha1"];
            complete(self.start(&init)?)?;
            File::create(self.dir.join("pruned"))?;
            lock.unlock()?;
        }
        lock.lock_shared()?;
        Ok(lock)
    }

    /// Stores contents. The result has a blob for each one that was there.
    pub fn add(
        &self,
        contents: impl ExactSizeIterator<Item = Option<Vec<u8>>>,
    ) -> Result<Vec<Option<Blob>>, Error> {
        // A few end up as loose objects, which git does not sync, after a pack that it would.
        let sync = if contents.len() < 100 { "core.fsync=none" } else { "core.fsync=pack" };
        let mut blobs = Vec::with_capacity(contents.len());
        let mut new = contents.filter_map(|bytes| {
            let blob = bytes.as_deref().map(Blob::of);
            blobs.push(blob);
            bytes.filter(|_| blob.is_some_and(|blob| !self.has_loose(blob)))
        });
        if let Some(first) = new.next() {
            let mut git = self.start(&["-c", sync, "fast-import", "--quiet", "--depth=0"])?;
            let fed = feed(&mut git, |input| {
                [first].into_iter().chain(new).try_for_each(|bytes| {
                    write!(input, "blob\ndata {}\n", bytes.len())?;
                    input.write_all(&bytes)
                })
            });
            complete(git)?;
            fed?;
        }
        Ok(blobs)
    }

    /// True of what was stored lately, so that git need not be started to find that out.
    fn has_loose(&self, Blob([first, rest @ ..]): Blob) -> bool {
        self.dir.join(format!("objects/{first:02x}/{}", hex::encode(rest))).exists()
    }

    pub fn reader(&self) -> Result<Reader, Error> {
        let _hold = self.hold()?;
        let mut git = self.start(&["cat-file", "--batch=%(objectsize)"])?;
        let output = BufReader::new(git.stdout.take().ok_or_else(closed)?);
        Ok(Reader { git, output, _hold })
    }

    /// The blob of each file by a hash of its path, size and times, so that it is read only once.
    pub fn stamps(&self) -> HashMap<u64, Blob> {
        let bytes = fs::read(self.dir.join("stamps")).unwrap_or_default();
        let entries = bytes.as_chunks::<28>().0.iter().filter_map(|entry| {
            let (stamp, blob) = entry.split_first_chunk()?;
            Some((u64::from_le_bytes(*stamp), Blob(blob.try_into().ok()?)))
        });
        let mut stamps = HashMap::with_capacity(bytes.len() / 28);
        stamps.extend(entries);
        stamps
    }

    pub fn set_stamps(&self, stamps: impl Iterator<Item = (u64, Blob)>) -> io::Result<()> {
        let file = tempfile::NamedTempFile::new_in(&self.dir)?;
        let mut file = BufWriter::with_capacity(64 << 10, file);
        for (stamp, blob) in stamps {
            file.write_all(&stamp.to_le_bytes())?;
            file.write_all(&blob.0)?;
        }
        Ok(file.into_inner()?.persist(self.dir.join("stamps")).map(drop)?)
    }

    /// Adds a line for one call, so that a crash later in the turn loses nothing.
    pub fn record(&self, turn: TurnId, record: &Record) -> io::Result<()> {
        if record.is_empty() {
            return Ok(());
        }
        sys::fs::create_private_dir(&self.dir.join("turns"))?;
        let line = serde_json::to_string(record)? + "\n";
        OpenOptions::new()
            .create(true)
            .append(true)
            .open(self.file(turn))?
            .write_all(line.as_bytes())
    }

    pub fn records(&self, turn: TurnId) -> Record {
        read_records(&self.file(turn))
    }

    fn file(&self, turn: TurnId) -> PathBuf {
        self.dir.join(format!("turns/{:016x}.jsonl", turn.0))
    }

    /// Once a day, drops old turns, the contents that only they need, and abandoned stores.
    pub fn prune(&self) -> Result<(), Error> {
        let marker = self.dir.join("pruned");
        if age(&marker) < DAY {
            return Ok(());
        }
        let lock = File::create(self.dir.join("lock"))?;
        if lock.try_lock().is_err() {
            return Ok(());
        }
        fs::write(marker, "\n")?;
        for other in children(&self.ours.join("undo")) {
            if other != self.dir && age(&other.join("pruned")) > (KEPT_DAYS + 1) * DAY {
                fs::remove_dir_all(other)?;
            }
        }
        let mut turns = children(&self.dir.join("turns"));
        turns.sort_by_cached_key(|file| age(file));
        let mut needed: HashSet<Blob> = self.stamps().into_values().collect();
        for (rank, file) in turns.iter().enumerate() {
            if rank >= KEPT_TURNS || age(file) > KEPT_DAYS * DAY {
                fs::remove_file(file)?;
            }
            let changes = read_records(file).changes.into_iter();
            needed.extend(changes.flat_map(|c| [c.before, c.after]).filter_map(|v| v?.blob));
        }
        self.keep_only(needed)
    }

    fn keep_only(&self, blobs: HashSet<Blob>) -> Result<(), Error> {
        let mut git = self.start(&["pack-objects", "-q", "--window=0", "objects/pack/pack"])?;
        let fed = feed(&mut git, |input| {
            blobs.into_iter().try_for_each(|blob| writeln!(input, "{}", String::from(blob)))
        });
        let pack = complete(git)?;
        fed?;
        for file in children(&self.dir.join("objects")).iter().flat_map(|dir| children(dir)) {
            if !file.to_string_lossy().contains(pack.trim()) {
                fs::remove_file(file)?;
            }
        }
        Ok(())
    }

    /// Git with none of the user's settings or variables, which could lead it to their repository.
    fn start(&self, arguments: &[&str]) -> Result<Child, Error> {
        let mut git = Command::new("git");
        git.env_clear().envs(self.search_path.iter().map(|path| ("PATH", path)));
        git.env("GIT_DIR", &self.dir).env("GIT_CONFIG_NOSYSTEM", "1").current_dir(&self.dir);
        git.args(["-c", "core.compression=1"]).args(arguments);
        git.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        git.spawn().map_err(|error| Error::Git(format!("{error}; is it installed?")))
    }
}

/// Reads blobs through one git process.
pub struct Reader {
    git: Child,
    output: BufReader<ChildStdout>,
    _hold: File,
}

impl Reader {
    pub fn read(&mut self, blob: Blob) -> io::Result<Vec<u8>> {
        writeln!(self.git.stdin.as_mut().ok_or_else(closed)?, "{}", String::from(blob))?;
        let mut size = String::new();
        self.output.read_line(&mut size)?;
        let size: usize =
            size.trim().parse().map_err(|_| io::Error::other("its checkpoint is damaged"))?;
        let mut bytes = vec![0; size + 1];
        self.output.read_exact(&mut bytes)?;
        bytes.pop();
        Ok(bytes)
    }
}

impl Drop for Reader {
    fn drop(&mut self) {
        let _ = self.git.kill().and_then(|()| self.git.wait());
    }
}

fn feed(git: &mut Child, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
    let mut input = BufWriter::with_capacity(64 << 10, git.stdin.take().ok_or_else(closed)?);
    write(&mut input)?;
    input.flush()
}

fn complete(git: Child) -> Result<String, Error> {
    let output = git.wait_with_output()?;
    match output.status.success() {
        true => Ok(String::from_utf8_lossy(&output.stdout).into_owned()),
        false => {
            Err(Error::Git(crate::text::one_line(&String::from_utf8_lossy(&output.stderr), 200)))
        }
    }
}

fn closed() -> io::Error {
    io::ErrorKind::BrokenPipe.into()
}

fn read_records(file: &Path) -> Record {
    let text = fs::read_to_string(file).unwrap_or_default();
    text.lines()
        .map(|line| serde_json::from_str(line).unwrap_or_else(|_| Record::blind()))
        .collect()
}

fn children(dir: &Path) -> Vec<PathBuf> {
    fs::read_dir(dir).into_iter().flatten().flatten().map(|entry| entry.path()).collect()
}

fn age(path: &Path) -> Duration {
    let modified = path.metadata().and_then(|file| file.modified());
    modified.ok().and_then(|time| time.elapsed().ok()).unwrap_or_default()
}
