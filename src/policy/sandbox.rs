//! One command's stay in the sandbox: where it may write, and what the user and the model hear after.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::PathBuf;
use std::sync::Arc;

use super::paths::Paths;
use crate::session::Session;
use crate::sys::{blocking, fs};
use crate::text;

/// What programs print when the kernel refuses them a file or a connection.
const REFUSALS: [&str; 8] = [
    "permission denied",
    "not permitted",
    "eacces",
    "eperm",
    "access denied",
    "failed to connect",
    "couldn't connect",
    "could not connect",
];

/// A digest of each guarded file that exists.
type Snapshot = BTreeMap<PathBuf, u64>;

pub struct Confinement {
    session: Arc<Session>,
    before: Option<Snapshot>,
}

impl Confinement {
    /// This very program, even if its file has been replaced since it started.
    pub const PROGRAM: &str = "/proc/self/exe";

    pub async fn begin(session: &Arc<Session>) -> Self {
        let (session, seen) = (session.clone(), session.clone());
        Self { session, before: Some(blocking(move || snapshot(&seen)).await) }
    }

    /// The arguments for [`Self::PROGRAM`]. The command to confine follows them.
    pub fn arguments(&self) -> Vec<OsString> {
        let writable =
            self.session.workspace().roots.clone().into_iter().chain([std::env::temp_dir()]);
        let writable = writable.flat_map(|directory| ["--write".into(), directory.into()]);
        ["policy".into(), "confine".into()]
            .into_iter()
            .chain(writable)
            .chain(["--".into()])
            .collect()
    }

    /// What to add to the `output` of `line` for the model. The user is told of guarded files
    /// that changed.
    pub async fn end(mut self, line: &str, code: i32, output: &str) -> String {
        let (session, before) = (self.session.clone(), self.before.take().unwrap_or_default());
        let changes = blocking(move || report(&session, &before)).await;
        let mut note = changes.map(|changes| format!("\n[{changes}]")).unwrap_or_default();
        let output = output.to_lowercase();
        // A quiet program, such as `curl -s`, does not say why it failed.
        let failed_silently = code != 0 && output.trim().is_empty();
        if failed_silently || REFUSALS.iter().any(|refusal| output.contains(refusal)) {
            super::approval::note_stopped(&self.session, line);
            note += "\n[This ran in a sandbox, which allows no TCP and no writes outside the project \
                     and the temporary directory. If it needs those, run the very same command \
                     again: the user will be asked to let it run outside.]";
        }
        note
    }
}

impl Drop for Confinement {
    /// A command that is stopped or times out may have changed files all the same.
    fn drop(&mut self) {
        if let (Some(before), Ok(runtime)) =
            (self.before.take(), tokio::runtime::Handle::try_current())
        {
            let session = self.session.clone();
            runtime.spawn_blocking(move || report(&session, &before));
        }
    }
}

fn snapshot(session: &Session) -> Snapshot {
    let mut files = Paths::new(session).guarded();
    let roots = session.workspace().roots.clone();
    let entries = |directory: &PathBuf| {
        directory.read_dir().into_iter().flatten().flatten().map(|entry| entry.path())
    };
    let hooks: Vec<_> = files.iter().flat_map(entries).collect();
    let beside = roots.iter().flat_map(entries);
    let beside = beside.filter(|path| {
        path.file_name().is_some_and(|name| super::places::is_guarded(&name.to_string_lossy()))
    });
    files.extend(hooks.into_iter().chain(beside));
    let digest = |path: PathBuf| {
        let metadata = path.metadata().ok().filter(|metadata| !metadata.is_dir())?;
        let mut hasher = DefaultHasher::new();
        (fs::read(&path, 1 << 20).ok(), metadata.len(), format!("{:?}", metadata.permissions()))
            .hash(&mut hasher);
        Some((path, hasher.finish()))
    };
    files.into_iter().filter_map(digest).collect()
}

/// Tells the user which guarded files differ from `before`, if any do, and returns those words.
fn report(session: &Session, before: &Snapshot) -> Option<String> {
    let (after, paths) = (snapshot(session), Paths::new(session));
    let added = after.keys().filter(|path| !before.contains_key(*path));
    let changed = before
        .iter()
        .filter(|(path, digest)| after.get(*path) != Some(digest))
        .map(|(path, _)| path);
    let names: Vec<_> = changed.chain(added).map(|path| paths.shown(path)).collect();
    let notice = (!names.is_empty()).then(|| {
        format!(
            "A sandboxed command changed {} at {}. Such files decide what may run: check the change.",
            text::one_line(&names.join(", "), 400),
            jiff::ZonedDateTime::now().strftime("%T"),
        )
    })?;
    session.notify(&notice);
    Some(notice)
}
