//! A language server's check of one text of an edited file, and what the model has heard of it.
//!
//! A server never says that it has finished, so the check goes on in the background for a while.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;
use tokio::time::Instant;
use tokio_util::task::AbortOnDropHandle;

use super::problem::{self, EditedFile, Problem};
use crate::sys;
use crate::tools::language_servers::{Diagnostic, Server, Source, Stopped};

/// A file is watched for this long after its server has taken in the edit.
const WATCH_TIME: Duration = Duration::from_secs(120);

/// What an edit is measured against. Quick edits in a row share one, and are judged together.
#[derive(Clone)]
pub(super) struct Baseline {
    text: Arc<str>,
    /// The errors of that text that are no news. If they are unknown, the server is asked.
    errors: Option<Vec<Problem>>,
}

#[derive(Clone)]
pub(super) struct Verdict {
    errors: Vec<Problem>,
    /// Those that the baseline does not have.
    caused: Vec<Problem>,
    /// It is false if the server did not say what the baseline has.
    is_sure: bool,
    /// Whether other files have changed since the server said this.
    is_outdated: bool,
}

pub(super) struct Check {
    /// The file's name in messages.
    name: String,
    pub source: Source,
    baseline: Baseline,
    /// The errors that the model has been told of, and not yet that they are gone.
    reported: Vec<Problem>,
    /// Once files have changed after the edit, only these errors are known to be the edit's doing.
    own_errors: Option<Vec<Problem>>,
    /// There is none while the file has a syntax error.
    pub server: Option<Arc<Server>>,
    verdict: watch::Receiver<Option<Verdict>>,
    task: Option<AbortOnDropHandle<()>>,
}

impl Check {
    /// Makes the check of an edit, which takes over from the file's last. It is yet to be started.
    pub fn after(last: Option<Self>, file: &EditedFile, source: Source) -> Self {
        let fresh = Baseline { text: file.old.clone(), errors: file.old.is_empty().then(Vec::new) };
        let last = last.filter(|last| last.source.text == file.old || last.is_open());
        // What somebody else has changed since the baseline is judged together with this edit.
        let is_mixed = last.as_ref().is_some_and(|last| {
            let has_unheard_change = last.own_errors.is_some() && last.is_awaited();
            last.source.text != file.old || has_unheard_change
        });
        Self {
            own_errors: is_mixed.then(Vec::new),
            name: file.name.clone(),
            source,
            baseline: last.as_ref().map_or(fresh, Self::next_baseline),
            reported: last.map(|last| last.reported).unwrap_or_default(),
            server: None,
            verdict: watch::channel(None).1,
            task: None,
        }
    }

    pub fn start(&mut self, server: Arc<Server>) -> watch::Receiver<Option<Verdict>> {
        let (sender, verdict) = watch::channel(self.verdict.borrow().clone());
        let judging = judge(server.clone(), self.source.clone(), self.baseline.clone(), sender);
        // A server that has stopped says so itself.
        self.task = Some(AbortOnDropHandle::new(sys::spawn(async { drop(judging.await) })));
        self.server = Some(server);
        self.verdict = verdict.clone();
        verdict
    }

    /// Checks again, since this file or another has changed. A verdict on another text is dropped.
    /// One on this text stands in until the next, since some servers never repeat themselves.
    pub fn restart(&mut self, source: Source) -> Option<watch::Receiver<Option<Verdict>>> {
        self.baseline = self.next_baseline();
        if self.own_errors.is_none() {
            self.own_errors = Some(self.untold());
        }
        let last = self.verdict.borrow().clone().filter(|_| source.text == self.source.text);
        self.verdict = watch::channel(last.map(|last| Verdict { is_outdated: true, ..last })).1;
        self.source = source;
        Some(self.start(self.server.clone()?))
    }

    /// Ends the check, since the model has been shown all errors of this text.
    pub fn settle(&mut self, source: &Source, diagnostics: &[Diagnostic]) {
        let errors = errors(diagnostics);
        self.reported.extend(self.untold());
        self.reported.retain(|reported| has_message(&errors, reported));
        self.source = source.clone();
        let verdict = Verdict { errors, caused: Vec::new(), is_sure: true, is_outdated: false };
        self.verdict = watch::channel(Some(verdict)).1;
        self.task = None;
    }

    pub fn has_verdict(&self) -> bool {
        self.verdict.borrow().is_some()
    }

    /// Whether errors that edits have caused are known, and not known to be gone.
    pub fn has_errors(&self) -> bool {
        !self.reported.is_empty() || !self.untold().is_empty()
    }

    /// Whether the model may still have to hear of this file.
    pub fn is_open(&self) -> bool {
        self.has_errors() || (self.task.is_some() && !self.has_verdict())
    }

    /// Whether ending the check could lose news.
    pub fn is_awaited(&self) -> bool {
        let is_running = self.task.as_ref().is_some_and(|task| !task.is_finished());
        (is_running && !self.has_verdict()) || !self.untold().is_empty()
    }

    /// Gives what the model has not heard yet, with a newline before it.
    pub fn take_news(&mut self) -> Option<String> {
        self.task.take_if(|task| task.is_finished());
        let server = self.server.clone()?;
        let verdict = self.verdict.borrow().clone()?;
        let untold = self.untold_of(&verdict);
        let had_errors = !self.reported.is_empty();
        self.reported.retain(|reported| has_message(&verdict.errors, reported));
        self.reported.extend(untold.iter().cloned());
        let name = &self.name;
        let server = &server.name;
        if untold.is_empty() {
            let are_gone = had_errors && self.reported.is_empty();
            return are_gone
                .then(|| format!("\n[The errors that {server} reported in {name} are gone.]"));
        }
        let what = if verdict.is_sure { "new errors" } else { "errors, which may not all be new," };
        let own = self.own_errors.as_ref();
        let finding = if verdict.is_outdated {
            format!("{server} found {what} in {name}, but later changes may have mended them")
        } else if own.is_none_or(|own| untold.iter().all(|error| has_message(own, error))) {
            format!("After your edit of {name}, {server} finds {what} in it")
        } else {
            format!(
                "{server} finds {what} in {name}. They may be due to other changes than your edit of it"
            )
        };
        Some(format!(
            "\n[{finding}. Unedited files are not checked.]{}",
            problem::listed(name, &untold, problem::MAX_LISTED)
        ))
    }

    fn untold(&self) -> Vec<Problem> {
        self.verdict.borrow().as_ref().map(|verdict| self.untold_of(verdict)).unwrap_or_default()
    }

    fn untold_of(&self, verdict: &Verdict) -> Vec<Problem> {
        verdict.caused.iter().filter(|caused| !self.reported.contains(caused)).cloned().collect()
    }

    /// An error that the model has not heard of is left out, so that it stays news.
    fn next_baseline(&self) -> Baseline {
        let Some(verdict) = self.verdict.borrow().clone() else { return self.baseline.clone() };
        let untold = self.untold_of(&verdict);
        let known = verdict.errors.into_iter().filter(|error| !untold.contains(error));
        Baseline { text: self.source.text.clone(), errors: Some(known.collect()) }
    }
}

async fn judge(
    server: Arc<Server>,
    source: Source,
    mut baseline: Baseline,
    verdict: watch::Sender<Option<Verdict>>,
) -> Result<(), Stopped> {
    let Some(mut feed) = server.diagnose(&source).await? else { return Ok(()) };
    let end = Instant::now() + WATCH_TIME;
    let mut is_sure = true;
    while let Some(diagnostics) = feed.next(end).await? {
        let after = errors(&diagnostics);
        // Most edits leave no error, so the old text is checked only when there is one.
        if baseline.errors.is_none() && !after.is_empty() {
            let earlier = server.diagnose_earlier(&source, &baseline.text).await?;
            is_sure = earlier.is_some();
            baseline.errors = Some(errors(&earlier.unwrap_or_default()));
        }
        let before = baseline.errors.as_deref().unwrap_or_default();
        let caused = problem::caused(&baseline.text, before, &source.text, &after);
        verdict.send_replace(Some(Verdict { errors: after, caused, is_sure, is_outdated: false }));
    }
    Ok(())
}

/// An error's place moves with each edit, so it is known by its message.
fn has_message(errors: &[Problem], wanted: &Problem) -> bool {
    errors.iter().any(|error| error.message == wanted.message)
}

fn errors(diagnostics: &[Diagnostic]) -> Vec<Problem> {
    let problem = |diagnostic: &Diagnostic| {
        let start = diagnostic.range.start;
        Problem::new(start.line as usize + 1, start.character as usize + 1, &diagnostic.message)
    };
    diagnostics.iter().filter(|diagnostic| diagnostic.is_error()).map(problem).collect()
}
