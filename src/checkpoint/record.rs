//! What calls did to the files, as it is written to a journal and read from it.

use std::collections::BTreeSet;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::version::{Blob, Identity, Version};

/// A path that went from one version to another. `None` means that nothing was there.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Change {
    pub path: PathBuf,
    pub before: Option<Version>,
    pub after: Option<Version>,
    /// The file itself was written to, so its other hard links changed with it.
    #[serde(default)]
    pub in_place: bool,
    /// What is there after the call came from a place that checkpoints do not cover.
    #[serde(default)]
    pub from_elsewhere: bool,
}

impl Change {
    pub fn is_of_a_file(&self) -> bool {
        self.before.iter().chain(&self.after).any(|version| !version.is_folder())
    }
}

/// A file or a whole folder that got another path.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Move {
    pub from: PathBuf,
    pub to: PathBuf,
    /// What was moved, if it is a file whose content is in the store.
    pub file: Option<Version>,
}

impl Move {
    fn reversed(self) -> Self {
        Self { from: self.to, to: self.from, file: self.file }
    }

    /// The removal and the creation that have the same effect, if the content is in the store.
    pub fn as_changes(&self) -> Option<[Change; 2]> {
        let file = Some(self.file.clone()?);
        Some([
            Change { path: self.from.clone(), before: file.clone(), ..Change::default() },
            Change { path: self.to.clone(), after: file, ..Change::default() },
        ])
    }
}

/// A move to a place that is not covered, where anything can happen to what was moved.
///
/// So its removal is recorded too. A take-back makes the move if it finds the very same file or
/// folder, and else falls back on the store's copies.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Departure {
    pub moved: Move,
    pub identity: Identity,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Operation {
    Change(Change),
    Move(Move),
    Departure(Departure),
}

impl Operation {
    pub fn reversed(self) -> Self {
        match self {
            Self::Change(change) => {
                Self::Change(Change { before: change.after, after: change.before, ..change })
            }
            Self::Move(moved) => Self::Move(moved.reversed()),
            Self::Departure(Departure { moved, identity }) => {
                Self::Departure(Departure { moved: moved.reversed(), identity })
            }
        }
    }

    /// What it does to single paths. That is unknown for the move of a folder.
    pub fn changes(&self) -> Vec<Change> {
        match self {
            Self::Change(change) => vec![change.clone()],
            Self::Move(moved) => moved.as_changes().into_iter().flatten().collect(),
            Self::Departure(_) => Vec::new(),
        }
    }
}

/// Something that checkpoints do not cover, and that a call may have made its files from.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Source {
    pub path: PathBuf,
    pub kind: SourceKind,
    /// It was gone when the call ended. One that was not is looked for again by each take-back.
    pub consumed: bool,
}

impl Source {
    /// Whether it was consumed, or has been removed or emptied since. This blocks.
    pub fn is_gone(&self) -> bool {
        let is_there = |found: std::fs::Metadata| !found.is_file() || found.len() > 0;
        self.consumed || !self.path.symlink_metadata().is_ok_and(is_there)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SourceKind {
    File {
        size: u64,
    },
    /// A folder, or something else of unknown size.
    Unmeasured,
    /// An entry of git's stash.
    Stash,
}

/// What one call did.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct CallRecord {
    /// In this order, they lead from the files before the call to those after it.
    pub operations: Vec<Operation>,
    /// These paths changed too, but checkpoints do not cover them.
    pub uncovered: Vec<PathBuf>,
    pub sources: Vec<Source>,
}

/// A reason why some of a turn's changes are unknown.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Gap {
    /// A call ran with no checkpoint, or went on in the background.
    NoCheckpoint,
    /// A call began, and its end was never recorded.
    Interrupted,
    /// The conversation shows calls that may have changed files, and there is no journal of them.
    NoJournal,
    /// A part of the journal cannot be read, or could not be written.
    DamagedJournal,
}

/// Names one call in a journal.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct CallNumber(pub u64);

/// What is known of one or more turns.
#[derive(Debug, Default)]
pub struct Record {
    /// The oldest call comes first.
    pub calls: Vec<CallRecord>,
    pub gaps: BTreeSet<Gap>,
    /// The calls that began and never ended. The store may have a list of the files before each.
    pub interrupted: Vec<CallNumber>,
    /// Nothing shows that the record misses a change, but that cannot be ruled out either.
    pub is_doubtful: bool,
}

impl Record {
    pub fn is_empty(&self) -> bool {
        let did_nothing =
            |call: &CallRecord| call.operations.is_empty() && call.uncovered.is_empty();
        self.gaps.is_empty() && self.calls.iter().all(did_nothing)
    }

    pub fn append(&mut self, later: Self) {
        self.calls.extend(later.calls);
        self.gaps.extend(later.gaps);
        self.interrupted.extend(later.interrupted);
        self.is_doubtful |= later.is_doubtful;
    }

    pub fn operations(&self) -> impl DoubleEndedIterator<Item = &Operation> {
        self.calls.iter().flat_map(|call| &call.operations)
    }

    pub fn changes(&self) -> impl DoubleEndedIterator<Item = Change> {
        self.operations().flat_map(Operation::changes)
    }

    /// The moves of folders and of files that are not covered, which `changes` leaves out.
    pub fn whole_moves(&self) -> impl Iterator<Item = &Move> {
        self.operations().filter_map(|operation| match operation {
            Operation::Move(moved) if moved.file.is_none() => Some(moved),
            _ => None,
        })
    }

    pub fn uncovered(&self) -> BTreeSet<PathBuf> {
        self.calls.iter().flat_map(|call| call.uncovered.iter().cloned()).collect()
    }

    pub fn blobs(&self) -> impl Iterator<Item = Blob> {
        let versions = self.changes().flat_map(|change| [change.before, change.after]);
        versions.filter_map(|version| version?.blob)
    }
}
