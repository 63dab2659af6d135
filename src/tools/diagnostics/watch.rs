//! Follows the checks of a conversation's edits.
//!
//! What a server says in time joins the edit's result. The rest is put into words only just before
//! the model's next step, when it can be held against the file as it is then.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use futures::future::join_all;
use parking_lot::Mutex;
use tokio::time::{Instant, timeout_at};

use super::check::Check;
use super::problem::{self, EditedFile};
use crate::session::Conversation;
use crate::sys::{self, Part};
use crate::tools::language_servers::{self, Diagnostic, Language, Server, Source, Stamp};
use crate::turn::Turn;

/// An edit is promised to take at most two seconds longer, and this leaves some of them spare.
pub(super) const MAX_WAIT: Duration = Duration::from_millis(1800);
/// More files than this are not followed at once.
const MAX_FILES: usize = 20;

#[derive(Default)]
struct Checks {
    /// The latest check of each edited file.
    files: Mutex<BTreeMap<PathBuf, Check>>,
    /// Whether a result of this step has said that a check is pending.
    is_delay_told: AtomicBool,
}

impl Part for Checks {
    type Scope = Conversation;
}

impl Checks {
    /// Replaces the file's check by one for this edit. It gives false if there is no room.
    async fn add(&self, file: &EditedFile) -> bool {
        let stamp = Stamp::read(&file.path).await;
        let source = Source { path: file.path.clone(), text: file.new.clone(), stamp };
        let mut checks = self.files.lock();
        let last = checks.remove(&file.path);
        if checks.len() >= MAX_FILES {
            checks.retain(|_, check| check.is_awaited());
        }
        let has_room = checks.len() < MAX_FILES;
        if has_room {
            checks.insert(file.path.clone(), Check::after(last, file, source));
        }
        has_room
    }
}

/// Ends the check of a file that has changed again, and leaves this edit to be judged with the next.
pub(super) async fn postpone(turn: &Turn, file: &EditedFile) {
    if Language::of(&file.path).is_some() {
        turn.conversation.parts.get::<Checks>().add(file).await;
    }
}

/// Gives what the file's server has to say by the deadline, if it has a server.
pub(super) async fn server_report(
    turn: &Turn,
    file: EditedFile,
    deadline: Instant,
) -> Option<String> {
    let name = &file.name;
    let server = timeout_at(deadline, language_servers::server_for(&turn.session, &file.path));
    let Ok(server) = server.await else {
        return Some(format!(
            "\n[{name} was not checked by a language server: there was no time.]"
        ));
    };
    let server = server.ok()?;
    if server.stopped().is_some() {
        return failure_note(&server);
    }
    let checks = turn.conversation.parts.get::<Checks>();
    if !checks.add(&file).await {
        return Some(format!(
            "\n[{name} was not checked by {}: too many files changed.]",
            server.name
        ));
    }
    let mut verdict = checks.files.lock().get_mut(&file.path)?.start(server.clone());

    // A server that has been slow once is not waited for, or spoken of, until it has answered again.
    if server.is_lagging() {
        return failure_note(&server);
    }
    let judged = async { verdict.wait_for(Option::is_some).await.is_ok() };
    if let Ok(true) = timeout_at(deadline, judged).await {
        return checks.files.lock().get_mut(&file.path)?.take_news();
    }
    let is_told = checks.is_delay_told.swap(true, Ordering::Relaxed);
    server.note_lag();
    let pending = format!(
        "\n[{} has not checked {name} yet, and may be late with later edits too. You will be told of new errors.]",
        server.name
    );
    failure_note(&server).or((!is_told).then_some(pending))
}

/// Notes that the model has been shown a file's diagnostics, so that no note repeats them.
pub fn note_shown(turn: &Turn, source: &Source, diagnostics: &[Diagnostic]) {
    if let Some(checks) = turn.conversation.parts.existing::<Checks>()
        && let Some(check) = checks.files.lock().get_mut(&source.path)
    {
        check.settle(source, diagnostics);
    }
}

/// Leaves the model a note of what servers have found since its edits. Call it before each step.
pub async fn tell_late_findings(turn: &Turn) {
    let Some(checks) = turn.conversation.parts.existing::<Checks>() else { return };
    checks.is_delay_told.store(false, Ordering::Relaxed);
    let mut notes = Vec::new();
    let mut open = Vec::new();
    for check in checks.files.lock().values() {
        let Some(server) = &check.server else { continue };
        notes.extend(failure_note(server));
        if check.is_open() {
            open.push((check.source.clone(), server.clone()));
        }
    }
    let now = Instant::now();
    let updates = open.iter().map(|(source, server)| update(turn, &checks, source, server, now));
    let have_errors = turn.cancel.run_until_cancelled(join_all(updates)).await.unwrap_or_default();
    // An error that has only now been found is yet to be held against the disk.
    for ((source, _), _) in open.iter().zip(have_errors).filter(|(_, had_errors)| *had_errors) {
        notes.extend(checks.files.lock().get_mut(&source.path).and_then(Check::take_news));
    }
    for note in notes {
        let note = turn.session.redact(note.trim_start());
        // A later note must not replace this one, so each is its own topic.
        turn.conversation.tell_model(&note, note.clone());
    }
}

/// Checks a file again if it has changed, or if it has errors and another file has changed. That
/// may be the doing of an edit, a command, a hook or the user. It gives whether the file had errors.
async fn update(
    turn: &Turn,
    checks: &Checks,
    checked: &Source,
    server: &Server,
    now: Instant,
) -> bool {
    let deadline = now + MAX_WAIT;
    let path = &checked.path;
    let has_errors = checks.files.lock().get(path).is_some_and(Check::has_errors);
    let is_outdated = timeout_at(deadline, server.is_outdated(checked, now));
    let source = if Stamp::read(path).await != checked.stamp {
        read_again(turn, path).await
    } else if has_errors && is_outdated.await.unwrap_or(true) {
        Some(checked.clone())
    } else {
        return has_errors;
    };
    let Some(source) = source else {
        checks.files.lock().remove(path);
        return false;
    };
    let verdict = checks.files.lock().get_mut(path).and_then(|check| check.restart(source));
    if let Some(mut verdict) = verdict.filter(|_| has_errors && !server.is_lagging())
        && timeout_at(deadline, verdict.changed()).await.is_err()
    {
        server.note_lag();
    }
    has_errors
}

/// Gives `None` if the file is gone, or if its path now leads elsewhere.
async fn read_again(turn: &Turn, path: &Path) -> Option<Source> {
    let workspace = turn.session.workspace();
    let path = path.to_owned();
    sys::blocking(move || {
        let is_same_place = workspace.resolve(&path) == path;
        is_same_place.then(|| Source::read(&path, problem::MAX_BYTES as u64))?
    })
    .await
}

/// Gives the note of a server's failure to the first who asks for it.
fn failure_note(server: &Server) -> Option<String> {
    let stopped = server.stopped()?;
    server.claim_failure().then(|| format!("\n[{stopped} Edits are no longer checked by it.]"))
}
