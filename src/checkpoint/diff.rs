//! What turns changed, as a unified diff.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;

use super::error::Error;
use super::record::{Change, Gap, Record};
use super::state::exclusive;
use super::store::{Reader, Store};
use super::turns::{joint_record, last_turns};
use super::version::{Version, alike};
use crate::session::{Session, Workspace};
use crate::{sys, text};

const MAX_FILE_DIFF: usize = 30_000;
/// Past this many bytes, files are only named.
const MAX_DIFF: usize = 100_000;
const MAX_NAMED: usize = 500;

/// The changes of the last `count` turns, with secrets masked. It is empty if there are none.
pub async fn diff(session: &Arc<Session>, count: usize) -> Result<String, Error> {
    let _busy = exclusive(session).await;
    let turns = last_turns(session, count).await;
    let record = joint_record(session, &session.conversation.history(), &turns).await;
    let session = session.clone();
    sys::blocking(move || {
        let files = file_diffs(&session, &net_changes(&record))?;
        Ok(files + &remarks(&session.workspace(), &record))
    })
    .await
}

pub struct ChangedPaths {
    pub paths: BTreeSet<PathBuf>,
    /// This is false if the changes of some call are unknown.
    pub is_complete: bool,
}

/// The files that the last `count` turns made, changed or removed, and the folders that they moved.
/// This process must have just run those turns.
pub async fn changed_paths(session: &Arc<Session>, count: usize) -> ChangedPaths {
    let _busy = exclusive(session).await;
    let turns = last_turns(session, count).await;
    let record = joint_record(session, &session.conversation.history(), &turns).await;
    let mut paths = record.uncovered();
    paths.extend(net_changes(&record).into_iter().map(|change| change.path));
    paths.extend(record.whole_moves().flat_map(|moved| [moved.from.clone(), moved.to.clone()]));
    // Such a turn's journal cannot have expired, so it has none only if no changing call ran.
    let has_no_gap = record.gaps.iter().all(|gap| *gap == Gap::NoJournal);
    ChangedPaths { paths, is_complete: has_no_gap && turns.len() == count }
}

/// A file that the user changed between two turns has two changes, so as to leave theirs out.
fn net_changes(record: &Record) -> Vec<Change> {
    let mut by_path: BTreeMap<_, Vec<Change>> = BTreeMap::new();
    for change in record.changes().filter(Change::is_of_a_file) {
        let changes = by_path.entry(change.path.clone()).or_default();
        match changes.last_mut() {
            Some(last) if alike(last.after.as_ref(), change.before.as_ref()) => {
                last.after = change.after;
            }
            _ => changes.push(change),
        }
    }
    let changes = by_path.into_values().flatten();
    changes.filter(|change| !alike(change.before.as_ref(), change.after.as_ref())).collect()
}

fn file_diffs(session: &Session, changes: &[Change]) -> Result<String, Error> {
    let mut all = String::new();
    if changes.is_empty() {
        return Ok(all);
    }
    let mut reader = Store::of(session).reader()?;
    for change in changes.iter().take(MAX_NAMED) {
        let name = session.workspace().short(&change.path);
        let side = |version: &Option<Version>, mark: char| match version {
            Some(_) => format!("{mark}/{name}"),
            None => "/dev/null".to_owned(),
        };
        all += &format!("--- {}\n+++ {}\n", side(&change.before, 'a'), side(&change.after, 'b'));
        if all.len() > MAX_DIFF {
            all += "[not shown]\n";
        } else {
            all += &text::ends(&session.redact(&hunks(change, &mut reader)?), MAX_FILE_DIFF);
        }
    }
    if changes.len() > MAX_NAMED {
        all += &format!("[and {} more files]\n", changes.len() - MAX_NAMED);
    }
    Ok(all)
}

/// What changed that no diff can show.
fn remarks(workspace: &Workspace, record: &Record) -> String {
    let mut remarks = String::new();
    for moved in record.whole_moves().take(MAX_NAMED) {
        let from = workspace.short(&moved.from);
        remarks += &format!("[moved: {from} → {}]\n", workspace.short(&moved.to));
    }
    let names: Vec<_> = record.uncovered().iter().map(|path| workspace.short(path)).collect();
    if !names.is_empty() {
        let names = text::one_line(&names.join(", "), 1000);
        remarks += &format!("[not shown, being secret, ignored, too large or special: {names}]\n");
    }
    if !record.gaps.is_empty() {
        remarks += "[not shown: the changes of calls for which there is no checkpoint]\n";
    }
    remarks
}

fn hunks(change: &Change, reader: &mut Reader) -> Result<String, Error> {
    let (Some(old), Some(new)) =
        (content(&change.before, reader)?, content(&change.after, reader)?)
    else {
        return Ok("[not shown, since the checkpoint lacks its content]\n".to_owned());
    };
    let mode = match (&change.before, &change.after) {
        (Some(old), Some(new)) if old.mode != new.mode => {
            format!("mode {:o} → {:o}\n", old.mode.0, new.mode.0)
        }
        _ => String::new(),
    };
    if old.contains(&0) || new.contains(&0) {
        return Ok(format!("{mode}[binary, {} → {} bytes]\n", old.len(), new.len()));
    }
    let old = String::from_utf8_lossy(&old);
    let new = String::from_utf8_lossy(&new);
    Ok(mode + &text::diff::unified(&old, &new, text::diff::USUAL_CONTEXT))
}

/// A folder, or nothing at all, counts as an empty file.
fn content(version: &Option<Version>, reader: &mut Reader) -> Result<Option<Vec<u8>>, Error> {
    match version.as_ref().filter(|version| !version.is_folder()) {
        None => Ok(Some(Vec::new())),
        Some(Version { blob: Some(blob), .. }) => reader.read(*blob),
        Some(_) => Ok(None),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::checkpoint::record::{CallRecord, Operation};

    #[test]
    fn changes_are_joined_unless_the_user_came_between_them() {
        let change = |(before, after)| Change {
            path: "a".into(),
            before: Some(Version::file(before)),
            after: Some(Version::file(after)),
            ..Change::default()
        };
        let made = [("1", "2"), ("2", "3"), ("user", "4")].map(change).map(Operation::Change);
        let call = CallRecord { operations: made.into(), ..CallRecord::default() };
        let record = Record { calls: vec![call], ..Record::default() };
        assert_eq!(net_changes(&record), [("1", "3"), ("user", "4")].map(change));
    }
}
