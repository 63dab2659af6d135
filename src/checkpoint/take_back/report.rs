//! What a take-back did, for the command that tells the user.

use std::collections::BTreeSet;
use std::path::PathBuf;

use crate::checkpoint::record::Gap;

pub enum Outcome {
    NothingToDo,
    /// Nothing was done, since someone has changed these paths since.
    Conflicts(BTreeSet<PathBuf>),
    /// Nothing was done, since the files cannot be restored. This is the cause.
    Impossible(String),
    Done(Box<Report>),
}

#[derive(Default)]
pub struct Report {
    /// The start of each turn's prompt, the oldest first.
    pub prompts: Vec<String>,
    /// The turns are known to have changed nothing.
    pub changed_nothing: bool,
    /// All files were left alone, for this cause.
    pub files_left_because: Option<String>,
    pub restored: BTreeSet<PathBuf>,
    pub removed: BTreeSet<PathBuf>,
    /// Each pair is where something was, and where it is now.
    pub moved: Vec<(PathBuf, PathBuf)>,
    /// These were left alone, since someone has changed them since.
    pub conflicts: BTreeSet<PathBuf>,
    /// These were left alone, since they may hold the only copy of something that is not covered.
    pub staying: BTreeSet<PathBuf>,
    /// The turns changed these too, but checkpoints do not cover them.
    pub uncovered: BTreeSet<PathBuf>,
    /// The same holds for these, because they may hold secrets.
    pub secrets: BTreeSet<PathBuf>,
    /// These have their content again, but not their owner, extended attributes or hard links.
    pub incomplete: BTreeSet<PathBuf>,
    pub gaps: BTreeSet<Gap>,
    /// The folder that holds what was removed or overwritten, if anything was.
    pub replaced_in: Option<PathBuf>,
    /// The folder that holds the versions that were not put back, if there are any.
    pub not_restored_in: Option<PathBuf>,
    /// Why `/redo` will not know of this undo.
    pub redo_failure: Option<String>,
}
