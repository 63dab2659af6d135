//! Removes saved sessions that are too old or too many. Named sessions are never removed, nor are
//! those whose seal we cannot open.

use std::collections::{HashMap, HashSet};
use std::ffi::OsString;
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use parking_lot::Mutex;

use super::directory::{files_in, sessions_dir};
use super::file::SessionFile;
use super::stamp::Stamp;
use super::{journal, output, sweep};
use crate::config::{Config, settings};
use crate::session::live::Process;
use crate::sys::{self, Part};

const HOUR: Duration = Duration::from_secs(3600);
/// An editor's first requests have the disk to themselves for this long.
const FIRST_TIDYING: Duration = Duration::from_millis(500);
/// The most autosaves that runs of `chatcli -p` keep, unless the user's own number is lower.
const ONE_SHOT_QUOTA: usize = 100;

#[derive(Default)]
struct RetentionState {
    /// How many autosaves this process has created.
    created: AtomicU64,
    /// Its lock is held while room is made for a new autosave.
    last_look: Mutex<LastLook>,
    /// It is set once this process has removed old tool output for the first time.
    has_pruned_output: OnceLock<()>,
}

/// What was known when room was last made for a new autosave.
#[derive(Default)]
struct LastLook {
    /// How many autosaves this process had created by then.
    created: u64,
    /// The names in the folder of sessions.
    names: HashSet<OsString>,
    /// Whether `chatcli -p` wrote each autosave, as its first line said when it had this stamp.
    is_one_shot: HashMap<String, (Stamp, bool)>,
}

impl Part for RetentionState {
    type Scope = Process;
}

/// Removes whatever has expired soon after the start, and then every hour for as long as the
/// process lives. Only the first call in a process does that; any other returns at once.
pub async fn tidy_later(process: Arc<Process>) {
    #[derive(Default)]
    struct IsTidying(OnceLock<()>);
    impl Part for IsTidying {
        type Scope = Process;
    }
    if process.parts.get::<IsTidying>().0.set(()).is_err() {
        return;
    }
    tokio::time::sleep(FIRST_TIDYING).await;
    loop {
        let process = process.clone();
        sys::blocking(move || {
            unexpired_sessions(&process);
            output::prune(&process.config);
            sweep::remove_unreachable(&process);
        })
        .await;
        tokio::time::sleep(HOUR).await;
    }
}

/// The saved sessions, newest first. On the way it removes those that have expired, and what a
/// crash has left in their folder. This blocks.
pub(super) fn unexpired_sessions(process: &Process) -> Vec<(SessionFile, Stamp)> {
    let config = &process.config;
    let days = config.get(&settings::SESSION_TTL);
    let lifetime = (HOUR * 24).checked_mul(days).filter(|lifetime| !lifetime.is_zero());
    let mut sessions = Vec::new();
    for found in files_in(&sessions_dir(config)) {
        let Some(file) = SessionFile::found(config, &found) else {
            let is_journal = found.path.extension().is_some_and(|it| it == journal::EXTENSION);
            let is_orphan = is_journal && !found.path.with_extension("json").exists();
            if (is_orphan || found.name.starts_with(".tmp")) && found.stamp.age() > HOUR {
                found.discard();
            }
            continue;
        };
        let is_old = file.can_expire() && lifetime.is_some_and(|most| found.stamp.age() > most);
        if is_old && may_remove(process, &file) {
            found.discard();
        } else {
            sessions.push((file, found.stamp));
        }
    }
    sessions
}

fn may_remove(process: &Process, file: &SessionFile) -> bool {
    let is_open = file.session_id().is_some_and(|id| process.session(id).is_some());
    !is_open && !file.is_locked()
}

/// Whether the folder has more files than the quota, or an old one that is new to us. The user waits
/// for this at the end of a turn, so files that were there before are left to the hourly tidying.
fn may_have_surplus(last_look: &mut LastLook, dir: &Path, quota: usize) -> bool {
    let entries = dir.read_dir().into_iter().flatten().flatten();
    let names = entries.map(|entry| entry.file_name()).collect();
    let earlier = std::mem::replace(&mut last_look.names, names);
    let is_old = |name| dir.join(name).metadata().is_ok_and(|file| Stamp::of(&file).age() > HOUR);
    last_look.names.len() > quota || last_look.names.difference(&earlier).any(is_old)
}

/// Makes room for an autosave that was just created. Runs of `chatcli -p` and an editor's threads
/// have a quota each, and neither pushes out the other. This blocks.
pub(super) fn after_new_autosave(process: &Process, config: &Config) {
    let state = process.parts.get::<RetentionState>();
    // A short-lived process may end before `tidy_later` has had its turn.
    state.has_pruned_output.get_or_init(|| output::prune(&process.config));

    // Autosaves that are created while one look is under way all share the next.
    let ours = state.created.fetch_add(1, SeqCst) + 1;
    let mut last_look = state.last_look.lock();
    if last_look.created >= ours {
        return;
    }
    last_look.created = state.created.load(SeqCst);

    let is_one_shot = process.is_one_shot.get();
    let mut quota = config.get(&settings::AUTOSAVE_KEEP);
    if is_one_shot {
        quota = quota.min(ONE_SHOT_QUOTA);
    }
    if !may_have_surplus(&mut last_look, &sessions_dir(&process.config), quota) {
        return;
    }
    let mut autosaves = unexpired_sessions(process);
    autosaves.retain(|(file, _)| file.session_id().is_some());
    if autosaves.len() <= quota {
        return;
    }

    let earlier = std::mem::take(&mut last_look.is_one_shot);
    let mut counted = 0;
    for (file, stamp) in autosaves {
        let is_from_one_shot = match earlier.get(&file.name) {
            Some(&(cached_at, answer)) if cached_at == stamp => answer,
            _ => file.first_line(stamp).is_some_and(|head| head.acp.details.one_shot),
        };
        if is_from_one_shot == is_one_shot {
            counted += 1;
            if counted > quota && may_remove(process, &file) && file.remove().is_ok() {
                continue;
            }
        }
        last_look.is_one_shot.insert(file.name, (stamp, is_from_one_shot));
    }
}
