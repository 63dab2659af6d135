//! Follows the checks of a conversation's edits.
//!
//! What a server says in time joins the edit's result. The rest is put into words only just before
//! the model's next step, when it can be held against the file as it is then.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::time::{Instant, timeout_at};

use super::check::Check;
use super::problem::{self, EditedFile};
use crate::session::Conversation;
use crate::sys::{self, Part};
use crate::tools::language_servers::{self, Diagnostic, Language, Server, Source, Stamp};
use crate::turn::Turn;

/// More files than this are not followed at once.
const MAX_FILES: usize = 20;

/// The latest check of each edited file.
#[derive(Default)]
struct Checks(Mutex<BTreeMap<PathBuf, Check>>);

impl Part for Checks {
    type Scope = Conversation;
}

impl Checks {
    /// Replaces the file's check by one for this edit. It gives false if there is no room.
    async fn add(&self, file: &EditedFile) -> bool {
        let stamp = Stamp::read(&file.path).await;
        let source = Source { path: file.path.clone(), text: file.new.clone(), stamp };
        let mut checks = self.0.lock();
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

    /// An edit of one file may have mended the errors of another.
    fn check_others_again(&self, edited: &Path, server: &Arc<Server>) {
        for (path, check) in self.0.lock().iter_mut() {
            let is_same_server = check.server.as_ref().is_some_and(|its| Arc::ptr_eq(its, server));
            if path != edited && is_same_server && check.has_verdict() && check.has_errors() {
                check.restart(check.source.clone());
            }
        }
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
    let mut verdict = checks.0.lock().get_mut(&file.path)?.start(server.clone());
    checks.check_others_again(&file.path, &server);

    // A server that has been slow once is not waited for, or spoken of, until it has answered again.
    if server.is_lagging() {
        return failure_note(&server);
    }
    let judged = async { verdict.wait_for(Option::is_some).await.is_ok() };
    if let Ok(true) = timeout_at(deadline, judged).await {
        return checks.0.lock().get_mut(&file.path)?.take_news();
    }
    // Another file of the same patch may have got the note.
    let is_told = server.is_lagging();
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
        && let Some(check) = checks.0.lock().get_mut(&source.path)
    {
        check.settle(source, diagnostics);
    }
}

/// Leaves the model a note of what servers have found since its edits. Call it before each step.
pub async fn tell_late_findings(turn: &Turn) {
    let Some(checks) = turn.conversation.parts.existing::<Checks>() else { return };
    let mut notes = Vec::new();
    let mut open = Vec::new();
    for (path, check) in checks.0.lock().iter() {
        let Some(server) = &check.server else { continue };
        notes.extend(failure_note(server));
        if check.is_open() {
            open.push((path.clone(), check.source.stamp));
        }
    }
    for (path, stamp) in open {
        // A command, a hook or the user may have changed the file since the edit.
        let has_changed = Stamp::read(&path).await != stamp;
        let source = if has_changed { read_again(turn, &path).await } else { None };
        let mut checks = checks.0.lock();
        let Some(check) = checks.get_mut(&path) else { continue };
        match source {
            Some(source) => check.restart(source),
            None if has_changed => drop(checks.remove(&path)),
            None => notes.extend(check.take_news()),
        }
    }
    for note in notes {
        let note = turn.session.redact(note.trim_start());
        // A later note must not replace this one, so each is its own topic.
        turn.conversation.tell_model(&note, note.clone());
    }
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
