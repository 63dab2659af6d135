//! What the user has approved for one session: the approval level, and patterns that are allowed.

use parking_lot::Mutex;

use crate::session::Session;
use crate::sys::{Part, Slot};

/// What becomes of an action that no rule allows.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum ApprovalLevel {
    /// The user is asked.
    #[default]
    Interactive,
    /// It runs, unless it is dangerous or safety-immune.
    Auto,
    /// An ordinary command runs confined; anything else is asked about.
    Sandbox,
}

#[derive(Default)]
struct Approvals {
    level: Slot<ApprovalLevel>,
    /// `/policy allow` adds these patterns, and each load of the rules takes them as `allow` rules.
    allowed: Mutex<Vec<String>>,
    /// The command that the sandbox last stopped, which may be asked for outside it.
    stopped: Slot<Option<String>>,
}

impl Part for Approvals {
    type Scope = Session;
}

pub fn level(session: &Session) -> ApprovalLevel {
    session.parts.get::<Approvals>().level.get()
}

pub fn set_level(session: &Session, level: ApprovalLevel) {
    session.parts.get::<Approvals>().level.set(level);
}

pub(super) fn allowed_patterns(session: &Session) -> Vec<String> {
    session.parts.get::<Approvals>().allowed.lock().clone()
}

pub fn allow_pattern(session: &Session, pattern: String) {
    let approvals = session.parts.get::<Approvals>();
    let mut allowed = approvals.allowed.lock();
    if !allowed.contains(&pattern) {
        allowed.push(pattern);
    }
}

/// Withdraws the allowed patterns that `is_meant` picks, and says whether there were any.
pub fn forget_patterns(session: &Session, is_meant: impl Fn(&str) -> bool) -> bool {
    let (forgotten, kept): (Vec<_>, Vec<_>) =
        allowed_patterns(session).into_iter().partition(|pattern| is_meant(pattern));
    *session.parts.get::<Approvals>().allowed.lock() = kept;
    !forgotten.is_empty()
}

pub(super) fn note_stopped(session: &Session, line: &str) {
    session.parts.get::<Approvals>().stopped.set(Some(line.to_owned()));
}

pub(super) fn was_stopped(session: &Session, line: &str) -> bool {
    session.parts.get::<Approvals>().stopped.get().as_deref() == Some(line)
}
