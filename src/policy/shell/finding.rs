//! What one look at a command finds.

use super::analysis::Class;

#[derive(Clone, Copy)]
pub struct Finding {
    pub class: Class,
    /// The rest of a sentence whose subject is the command.
    pub reason: &'static str,
    /// Whether all of its danger is that it deletes the files which it names.
    pub only_deletes: bool,
}

pub const READS: Finding = Finding { class: Class::ReadOnly, reason: "", only_deletes: false };
pub const CHANGES: Finding = Finding::ordinary("is not known to only read");
pub const UNSEEN_CODE: Finding = Finding::dangerous("runs code that cannot be seen beforehand");

impl Finding {
    pub const fn ordinary(reason: &'static str) -> Self {
        Self { class: Class::Ordinary, reason, only_deletes: false }
    }

    pub const fn dangerous(reason: &'static str) -> Self {
        Self { class: Class::Dangerous, reason, only_deletes: false }
    }
}

/// Picks the finding of the higher class, and the first of two equal ones. Deleting ranks below
/// other dangers, since it alone can be excused.
pub fn worse(first: Finding, second: Finding) -> Finding {
    let rank = |finding: Finding| (finding.class, !finding.only_deletes);
    if rank(second) > rank(first) { second } else { first }
}
