//! Runs git on a store.

use std::fs;
use std::io::{self, BufWriter, Write};
use std::path::Path;
use std::process::{Child, Command, Stdio};

use super::directory::{Store, children};
use crate::checkpoint::error::Error;
use crate::checkpoint::version::Blob;
use crate::{sys, text};

/// The variable that gives git further directories to read objects from.
pub const MORE_OBJECTS: &str = "GIT_ALTERNATE_OBJECT_DIRECTORIES";

impl Store {
    /// Git with none of the user's settings or variables, which could lead it to their repository.
    /// It runs in the store, so every path that it is given is relative.
    pub(super) fn git(&self, arguments: &[&str]) -> Command {
        let mut git = Command::new("git");
        git.env_clear().envs(self.search_path.iter().map(|path| ("PATH", path)));
        git.env("GIT_DIR", ".").env("GIT_CONFIG_NOSYSTEM", "1").current_dir(&self.dir);
        git.args(["-c", "core.compression=1"]).args(arguments);
        git.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        git
    }

    /// The directories that hold contents, as the value of [`MORE_OBJECTS`].
    pub(super) fn all_objects(&self) -> &'static str {
        if self.dir.join("borrowed").exists() { "objects:borrowed" } else { "objects" }
    }

    /// Runs a git that writes objects, as `receive` says.
    pub(super) fn run_writing(
        &self,
        mut git: Command,
        feed: impl FnOnce(&mut dyn Write) -> io::Result<()> + Send,
    ) -> Result<String, Error> {
        self.receive(|incoming| {
            sys::fs::create_private_dir(&incoming.join("pack"))?;
            git.env("GIT_OBJECT_DIRECTORY", "incoming");
            run(git, feed)
        })
    }

    /// Lets `write` put objects in a directory. They join the store only if it succeeds, so that a
    /// failure, as on a full disk, gives all of its space back. The caller keeps other writers out.
    pub(super) fn receive<T>(
        &self,
        write: impl FnOnce(&Path) -> Result<T, Error>,
    ) -> Result<T, Error> {
        self.remove_litter();
        let outcome = write(&self.dir.join("incoming")).and_then(|written| {
            self.adopt_incoming()?;
            Ok(written)
        });
        self.remove_litter();
        outcome
    }

    fn adopt_incoming(&self) -> io::Result<()> {
        for folder in children(&self.dir.join("incoming")) {
            let target = self.dir.join("objects").join(folder.file_name().unwrap_or_default());
            let mut files = children(&folder);
            // Git takes a pack to be there as soon as its index is.
            files.sort_by_key(|file| file.extension().is_some_and(|end| end == "idx"));
            for file in files {
                sys::fs::create_private_dir(&target)?;
                fs::rename(&file, target.join(file.file_name().unwrap_or_default()))?;
            }
        }
        Ok(())
    }

    /// Removes what a git that failed, or a process that was killed, has left.
    fn remove_litter(&self) {
        let _ = fs::remove_dir_all(self.dir.join("incoming"));
        for file in children(&self.dir) {
            let name = file.file_name().unwrap_or_default().to_string_lossy();
            if name.starts_with("fast_import_crash_") {
                let _ = fs::remove_file(&file);
            }
        }
    }
}

pub fn spawn(mut git: Command) -> Result<Child, Error> {
    git.spawn().map_err(|error| Error::Git(format!("{error}; is it installed?")))
}

/// Runs git to its end, with the input that `feed` writes, and gives what it printed.
pub fn run(
    git: Command,
    feed: impl FnOnce(&mut dyn Write) -> io::Result<()> + Send,
) -> Result<String, Error> {
    let mut child = spawn(git)?;
    let input = child.stdin.take().ok_or_else(closed)?;
    // Git may print before it has read everything, so both pipes are served at once.
    let (fed, output) = std::thread::scope(|scope| {
        let feeder = scope.spawn(move || {
            let mut input = BufWriter::with_capacity(64 << 10, input);
            feed(&mut input)?;
            input.flush()
        });
        let output = child.wait_with_output();
        (feeder.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)), output)
    });
    let output = output?;
    if !output.status.success() {
        let complaint = text::one_line(&String::from_utf8_lossy(&output.stderr), 200);
        let cause = if complaint.is_empty() { output.status.to_string() } else { complaint };
        return Err(Error::Git(cause));
    }
    fed?;
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

/// Writes one name to a line, which is how git takes a list of objects.
pub fn write_names<'a>(
    input: &mut dyn Write,
    blobs: impl IntoIterator<Item = &'a Blob>,
) -> io::Result<()> {
    blobs.into_iter().try_for_each(|blob| writeln!(input, "{blob}"))
}

pub fn closed() -> io::Error {
    io::ErrorKind::BrokenPipe.into()
}
