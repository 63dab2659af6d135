//! What turns changed, as a unified diff.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use similar::TextDiff;

use super::store::{Change, Reader, Record, Store, Version};
use super::{Error, Order, travel};
use crate::session::Session;
use crate::{sys, text};

const MAX_FILE_DIFF: usize = 30_000;
/// Past this, files are only named.
const MAX_DIFF: usize = 100_000;
const MAX_NAMED: usize = 500;

/// The changes of the last `count` turns, with secrets masked; empty if there are none.
pub async fn diff(session: &Arc<Session>, count: usize) -> Result<String, Error> {
    let order = session.parts.get::<Order>();
    let _busy = order.busy.lock().await;
    let record = travel::records(session, &travel::last_turns(session, count)).await;
    let gaps = gaps(session, &record);
    // A file that the user changed between two turns has two diffs, so as to leave theirs out.
    let mut by_path: BTreeMap<_, Vec<Change>> = BTreeMap::new();
    for change in record.changes.into_iter().filter(Change::is_of_a_file) {
        let changes = by_path.entry(change.path.clone()).or_default();
        match changes.last_mut().filter(|last| last.after == change.before) {
            Some(last) => last.after = change.after,
            None => changes.push(change),
        }
    }
    let changes: Vec<_> = by_path.into_values().flatten().filter(|c| c.before != c.after).collect();
    if changes.is_empty() {
        return Ok(gaps);
    }
    let session = session.clone();
    sys::blocking(move || {
        let (mut blobs, mut all) = (Store::of(&session).reader()?, String::new());
        for change in changes.iter().take(MAX_NAMED) {
            let name = session.workspace().short(&change.path);
            let side = |version: Option<_>, mark| {
                version.map_or("/dev/null".to_owned(), |_: Version| format!("{mark}/{name}"))
            };
            all += &format!("--- {}\n+++ {}\n", side(change.before, 'a'), side(change.after, 'b'));
            if all.len() > MAX_DIFF {
                all += "[not shown]\n";
                continue;
            }
            all += &text::ends(&session.redact(&hunks(change, &mut blobs)?), MAX_FILE_DIFF);
        }
        if changes.len() > MAX_NAMED {
            all += &format!("[and {} more files]\n", changes.len() - MAX_NAMED);
        }
        Ok(all + &gaps)
    })
    .await
}

/// What changed that no diff can show.
fn gaps(session: &Session, record: &Record) -> String {
    let paths = BTreeSet::from_iter(&record.uncovered).into_iter();
    let names: Vec<_> = paths.map(|path| session.workspace().short(path)).collect();
    let mut gaps = String::new();
    if !names.is_empty() {
        let names = text::one_line(&names.join(", "), 1000);
        gaps += &format!("[not shown, being ignored, too large or special: {names}]\n");
    }
    if record.blind {
        gaps += "[not shown: what calls changed that ran with no checkpoint]\n";
    }
    gaps
}

fn hunks(change: &Change, blobs: &mut Reader) -> Result<String, Error> {
    let mut read = |version: Option<Version>| match version.and_then(|version| version.blob) {
        Some(blob) => blobs.read(blob),
        None => Ok(Vec::new()),
    };
    let (old, new) = (read(change.before)?, read(change.after)?);
    let mode = match change.before.zip(change.after) {
        Some((a, b)) if a.mode != b.mode => format!("mode {:o} → {:o}\n", a.mode, b.mode),
        _ => String::new(),
    };
    if old.contains(&0) || new.contains(&0) {
        return Ok(format!("{mode}[binary, {} → {} bytes]\n", old.len(), new.len()));
    }
    let (old, new) = (String::from_utf8_lossy(&old), String::from_utf8_lossy(&new));
    let lines = TextDiff::configure().timeout(Duration::from_secs(1)).diff_lines(&*old, &*new);
    Ok(mode + &lines.unified_diff().to_string())
}
