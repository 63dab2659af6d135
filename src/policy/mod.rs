//! Decides whether an action runs, is asked about or is refused.

mod action;
pub mod file;
mod git;
mod judge;
mod paths;
mod places;
mod rules;
mod sandbox;
pub mod shell;

use std::path::Path;
use std::sync::Arc;

pub use action::{Action, Shell};
pub use judge::{Explanation, Question, Verdict};
use parking_lot::Mutex;
pub use rules::{Decision, EXEC, Rules};
pub use sandbox::Confinement;

use crate::session::Session;
use crate::sys::{Part, blocking};

/// What becomes of an action that no rule allows.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Mode {
    /// The user is asked.
    #[default]
    Interactive,
    /// It runs, unless it is dangerous or safety-immune.
    Auto,
    /// An ordinary command runs confined; anything else is asked about.
    Sandbox,
}

/// What the user has chosen for one session. None of it is saved.
#[derive(Clone, Default)]
pub struct Choices {
    pub mode: Mode,
    /// Patterns that are allowed.
    pub allowed: Vec<String>,
    /// The command that the sandbox last stopped, which may be asked for outside it.
    stopped: Option<String>,
}

#[derive(Default)]
struct SessionChoices(Arc<Mutex<Choices>>);

impl Part for SessionChoices {
    type Scope = Session;
}

pub fn choices(session: &Session) -> Arc<Mutex<Choices>> {
    session.parts.get::<SessionChoices>().0.clone()
}

/// `demoted` turns an allow into an ask, for a tool outside a template's `allowed-tools`.
pub async fn judge(session: &Arc<Session>, action: &Action, demoted: bool) -> Verdict {
    let (session, action) = (session.clone(), action.clone());
    blocking(move || judge::Judge::new(&session).verdict(&action, demoted)).await
}

/// How `line` would be judged in the session's directory. It is not run.
pub async fn explain(session: &Arc<Session>, line: &str) -> Explanation {
    let (session, line) = (session.clone(), line.to_owned());
    blocking(move || judge::Judge::new(&session).explain(line)).await
}

/// Saves an "always" answer among the user's rules, and says whether that worked.
pub async fn remember(session: &Arc<Session>, pattern: String, decision: Decision) -> bool {
    let session = session.clone();
    blocking(move || {
        if let Err(cause) = file::set(&session.config(), &pattern, Some(decision)) {
            session.notify(format!("Your answer counts for this call only: {cause}"));
            return false;
        }
        if decision == Decision::Allow && Rules::load(&session).has_project_file {
            // The project's rules may outrank the saved one, and the user has just overruled them.
            choices(&session).lock().allowed.push(pattern);
        }
        true
    })
    .await
}

/// For a walk of a permitted directory: whether each file found may be read too. Blocks.
pub fn readable(session: &Session) -> impl Fn(&Path) -> bool + Send + Sync + use<> {
    let (rules, paths) = (Rules::load(session), paths::Paths::new(session));
    move |path| !paths.is_secret(path) && rules.denies_reading(path).is_none()
}
