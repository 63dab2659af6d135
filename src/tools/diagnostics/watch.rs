//! Asks a language server which errors an edit has caused.
//!
//! A server never says that it has finished, so each edited file is watched in the background for a
//! while. What comes in time joins the edit's result, and the rest reaches the model as a note.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::oneshot;
use tokio::task::AbortHandle;
use tokio::time::{Instant, timeout_at};

use super::problem::{self, EditedFile, Problem};
use crate::config::Config;
use crate::session::{Conversation, Session};
use crate::sys::Part;
use crate::tools::language_servers::{self, Diagnostic, Server, Stopped};
use crate::turn::Turn;

/// A file is watched for this long after its server has taken in the edit.
const WATCH_TIME: Duration = Duration::from_secs(30);
/// Many servers stay silent if their diagnostics do not change, so silence this long means that.
const SILENCE: Duration = Duration::from_secs(5);
/// More files than this are not watched at once.
const MAX_FILES: usize = 20;

/// The files that are being watched, or whose edits have not been judged yet.
#[derive(Default)]
struct Watches(Mutex<HashMap<PathBuf, PendingCheck>>);

impl Part for Watches {
    type Scope = Session;
}

#[derive(Default)]
struct PendingCheck {
    /// The text from before the edits that no server has judged. An edit sets it, and a verdict
    /// clears it, so that quick edits in a row are judged together.
    unjudged_since: Option<Arc<str>>,
    task: Option<AbortHandle>,
}

/// Ends the watch of a file that has changed again, and leaves this edit to be judged with the next.
pub(super) fn postpone(turn: &Turn, file: &EditedFile) {
    start_over(&turn.session, file);
}

/// Gives the text that the file's next verdict is to be measured against, unless too many files
/// are being watched.
fn start_over(session: &Session, file: &EditedFile) -> Option<Arc<str>> {
    let watches = session.parts.get::<Watches>();
    let mut watches = watches.0.lock();
    watches.retain(|path, watch| {
        *path == file.path || watch.task.as_ref().is_some_and(|task| !task.is_finished())
    });
    if watches.len() >= MAX_FILES && !watches.contains_key(&file.path) {
        return None;
    }
    let watch = watches.entry(file.path.clone()).or_default();
    if let Some(task) = watch.task.take() {
        task.abort();
    }
    Some(watch.unjudged_since.get_or_insert_with(|| file.old.clone()).clone())
}

/// Gives what the file's server has to say by the deadline, if it has a server.
pub(super) async fn server_report(
    turn: &Turn,
    file: EditedFile,
    deadline: Instant,
) -> Option<String> {
    let server = timeout_at(deadline, language_servers::server_for(&turn.session, &file.path));
    let server = server.await.ok()?.ok()?;
    if let Some(stopped) = server.stopped() {
        return failure_note(&server, &stopped);
    }
    let Some(old) = start_over(&turn.session, &file) else {
        return Some(format!(
            "\n[{} was not checked by {}: too many files changed.]",
            file.name, server.name
        ));
    };
    let path = file.path.clone();
    let (sender, verdict) = oneshot::channel();
    let watches = turn.session.parts.get::<Watches>();
    let watcher = Watcher {
        server: server.clone(),
        file: EditedFile { old, ..file },
        watches: watches.clone(),
        config: turn.session.config(),
        conversation: turn.conversation.clone(),
        waiting_edit: Some(sender),
    };
    let task = tokio::spawn(watcher.run());
    watches.0.lock().entry(path).or_default().task = Some(task.abort_handle());

    // A server that has been slow once is not waited for until it has answered again.
    if server.is_lagging() {
        return None;
    }
    if let Ok(verdict) = timeout_at(deadline, verdict).await {
        return verdict.ok();
    }
    server.note_lag().then(|| {
        format!(
            "\n[{} has not answered yet. If it finds new errors, you will be told.]",
            server.name
        )
    })
}

/// Gives the note of a server's failure to the first who asks for it.
fn failure_note(server: &Server, stopped: &Stopped) -> Option<String> {
    server.claim_failure().then(|| format!("\n[{stopped} Edits are no longer checked by it.]"))
}

struct Watcher {
    server: Arc<Server>,
    file: EditedFile,
    watches: Arc<Watches>,
    /// It masks the secrets in a late note.
    config: Arc<Config>,
    conversation: Arc<Conversation>,
    /// The edit's call waits on this for the first verdict, until its deadline.
    waiting_edit: Option<oneshot::Sender<String>>,
}

impl Watcher {
    async fn run(mut self) {
        if let Err(stopped) = self.watch().await
            && let Some(note) = failure_note(&self.server, &stopped)
        {
            self.deliver(note);
        }
    }

    async fn watch(&mut self) -> Result<(), Stopped> {
        let server = self.server.clone();
        let file = self.file.clone();
        let mut feed = server.show(&file.path, &file.new).await?;
        server.catch_up(&file.path).await?;
        let end = Instant::now() + WATCH_TIME;
        let mut before: Option<Vec<Problem>> = None;
        let mut reported: Vec<Problem> = Vec::new();
        while let Some(diagnostics) = feed.next(end).await? {
            let after = errors(&diagnostics);
            // Most edits leave no error, so the old text is checked only when there is one.
            if before.is_none() && !after.is_empty() && !file.old.is_empty() {
                let mut of_old = server.show(&file.path, &file.old).await?;
                let published = of_old.next(Instant::now() + SILENCE).await?;
                before = Some(errors(&published.unwrap_or(diagnostics)));
                feed = server.show(&file.path, &file.new).await?;
            }
            let mut caused = problem::caused(&file, before.as_deref().unwrap_or_default(), &after);
            caused.retain(|problem| !reported.contains(problem));
            self.conclude(&caused);
            reported.extend(caused);
        }
        self.conclude(&[]);
        Ok(())
    }

    fn conclude(&mut self, caused: &[Problem]) {
        if let Some(watch) = self.watches.0.lock().get_mut(&self.file.path) {
            watch.unjudged_since = None;
        }
        if caused.is_empty() {
            return self.deliver(String::new());
        }
        let list = problem::listed(&self.file.name, caused);
        self.deliver(format!("\n[After your edit, {} finds new errors:]{list}", self.server.name));
    }

    fn deliver(&mut self, report: String) {
        let late = match self.waiting_edit.take() {
            Some(edit) => edit.send(report).err(),
            None => Some(report),
        };
        if let Some(report) = late.filter(|report| !report.is_empty()) {
            let note = self.config.redact(report.trim_start()).into_owned();
            // A later note must not replace this one, so each is its own topic.
            self.conversation.tell_model(&note, note.clone());
        }
    }
}

fn errors(diagnostics: &[Diagnostic]) -> Vec<Problem> {
    let problem = |diagnostic: &Diagnostic| Problem {
        line: diagnostic.range.start.line as usize + 1,
        column: diagnostic.range.start.character as usize + 1,
        message: diagnostic.message.clone(),
    };
    diagnostics.iter().filter(|diagnostic| diagnostic.is_error()).map(problem).collect()
}
