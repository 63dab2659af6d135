//! A turn's journal: a line before each call that may change files, and a line after it.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use super::directory::Store;
use crate::checkpoint::record::{
    CallNumber, CallRecord, Change, Gap, Operation, Record, Source, SourceKind,
};
use crate::checkpoint::version::Version;
use crate::session::TurnId;
use crate::sys;

const FORMAT: u32 = 2;
/// The ending of an empty file which says that a line is missing from the journal of its name.
pub const INCOMPLETE: &str = "incomplete";

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Line {
    /// A call is about to run, and the files from before it are in the store.
    Begun(CallNumber),
    Finished(CallNumber, CallRecord),
    /// A call is about to run, and some or all of what it changes will not be known.
    NoCheckpoint,
}

#[derive(Serialize, Deserialize)]
struct Envelope {
    format: u32,
    /// The id of the session that wrote the line. Deleting that session deletes the journal.
    session: String,
    line: Line,
}

/// A line of format 1, which was written after a call, and only if that had changed something.
#[derive(Deserialize)]
struct Format1Line {
    changes: Vec<Change>,
    uncovered: Vec<PathBuf>,
    blind: bool,
}

impl Store {
    /// Adds a line, and gives the time of that by the file system's own clock.
    pub fn append(&self, turn: TurnId, session: &str, line: Line) -> io::Result<SystemTime> {
        let path = self.journal_path(turn);
        let appended = append_line(&path, session, line);
        if appended.is_err() {
            // An empty file can mostly be made on a full disk too.
            let _ = File::create(path.with_extension(INCOMPLETE));
        }
        appended
    }

    /// What the turn's journal says, or `None` if it has none.
    pub fn read_journal(&self, turn: TurnId) -> Option<Record> {
        read_journal(&self.journal_path(turn))
    }

    /// Lets a journal count as new, so that it lasts as long as the files that a take-back kept.
    pub fn renew_journal(&self, turn: TurnId) {
        if let Ok(journal) = File::options().append(true).open(self.journal_path(turn)) {
            let _ = journal.set_modified(SystemTime::now());
        }
    }

    pub fn rename_journal(&self, from: TurnId, to: TurnId) -> io::Result<()> {
        let from = self.journal_path(from);
        let to = self.journal_path(to);
        let marker = fs::rename(from.with_extension(INCOMPLETE), to.with_extension(INCOMPLETE));
        sys::fs::optional(marker)?;
        sys::fs::optional(fs::rename(from, to)).map(drop)
    }

    pub(super) fn journal_path(&self, turn: TurnId) -> PathBuf {
        self.dir.join(format!("turns/{:016x}.jsonl", turn.0))
    }

    /// Saves the files from before a call, which are needed if its end is never recorded.
    pub fn save_listing(
        &self,
        call: CallNumber,
        files: impl Iterator<Item = (PathBuf, Version)>,
    ) -> io::Result<()> {
        let listings = self.dir.join("listings");
        sys::fs::create_private_dir(&listings)?;
        let mut draft = BufWriter::new(tempfile::NamedTempFile::new_in(listings)?);
        for file in files {
            serde_json::to_writer(&mut draft, &file)?;
            draft.write_all(b"\n")?;
        }
        draft.into_inner()?.persist(self.listing_path(call))?;
        Ok(())
    }

    pub fn read_listing(&self, call: CallNumber) -> Vec<(PathBuf, Version)> {
        let text = fs::read_to_string(self.listing_path(call)).unwrap_or_default();
        text.lines().filter_map(|line| serde_json::from_str(line).ok()).collect()
    }

    pub fn remove_listing(&self, call: CallNumber) {
        let _ = fs::remove_file(self.listing_path(call));
    }

    pub(super) fn listing_path(&self, call: CallNumber) -> PathBuf {
        self.dir.join(format!("listings/{:016x}.jsonl", call.0))
    }
}

fn append_line(path: &Path, session: &str, line: Line) -> io::Result<SystemTime> {
    // If the last line is lost in a power cut, the call counts as interrupted, which is true
    // enough.
    let must_last = !matches!(line, Line::Finished(..));
    let envelope = Envelope { format: FORMAT, session: session.to_owned(), line };
    let text = serde_json::to_string(&envelope)? + "\n";
    sys::fs::create_private_dir(path.parent().unwrap_or(path))?;
    let mut journal = File::options().create(true).append(true).open(path)?;
    let length = journal.metadata()?.len();
    if let Err(error) = journal.write_all(text.as_bytes()) {
        // Half a line would spoil the next one too.
        let _ = journal.set_len(length);
        return Err(error);
    }
    if must_last {
        journal.sync_data()?;
    }
    journal.metadata()?.modified()
}

pub fn read_journal(path: &Path) -> Option<Record> {
    let mut record = match sys::fs::optional(fs::read(path)) {
        Ok(Some(bytes)) if !bytes.is_empty() => Some(parse(&String::from_utf8_lossy(&bytes))),
        Ok(_) => None,
        Err(_) => Some(Record { gaps: [Gap::DamagedJournal].into(), ..Record::default() }),
    };
    if path.with_extension(INCOMPLETE).exists() {
        record.get_or_insert_default().gaps.insert(Gap::DamagedJournal);
    }
    record
}

/// The id of the session that began the journal. One of format 1 does not say.
pub fn author(path: &Path) -> Option<String> {
    let mut first = String::new();
    BufReader::new(File::open(path).ok()?).read_line(&mut first).ok()?;
    Some(serde_json::from_str::<Envelope>(&first).ok()?.session)
}

fn parse(text: &str) -> Record {
    let mut record = Record::default();
    for text in text.lines() {
        match serde_json::from_str(text) {
            Ok(Envelope { format: FORMAT, line, .. }) => take_in(&mut record, line),
            _ => match serde_json::from_str(text) {
                Ok(line) => take_in_format_1(&mut record, line),
                Err(_) => record.gaps.extend([Gap::DamagedJournal]),
            },
        }
    }
    if !record.interrupted.is_empty() {
        record.gaps.insert(Gap::Interrupted);
    }
    record
}

fn take_in(record: &mut Record, line: Line) {
    match line {
        Line::Begun(call) => record.interrupted.push(call),
        Line::Finished(call, done) => {
            record.interrupted.retain(|begun| *begun != call);
            record.calls.push(done);
        }
        Line::NoCheckpoint => record.gaps.extend([Gap::NoCheckpoint]),
    }
}

/// Format 1 does not say where a file came from, so whatever is not covered counts as a source.
fn take_in_format_1(record: &mut Record, line: Format1Line) {
    if line.blind {
        record.gaps.insert(Gap::NoCheckpoint);
    }
    let source = |path: &PathBuf| Source {
        path: path.clone(),
        kind: SourceKind::Unmeasured,
        consumed: false,
    };
    record.calls.push(CallRecord {
        operations: line.changes.into_iter().map(Operation::Change).collect(),
        sources: line.uncovered.iter().map(source).collect(),
        uncovered: line.uncovered,
    });
}

#[cfg(test)]
mod tests {
    use super::*;

    fn written(lines: impl IntoIterator<Item = Line>) -> String {
        let envelope = |line| Envelope { format: FORMAT, session: "s".into(), line };
        let text = |line| serde_json::to_string(&envelope(line)).expect("a line is JSON") + "\n";
        lines.into_iter().map(text).collect()
    }

    #[test]
    fn a_call_that_began_and_never_ended_is_a_gap() {
        let finished = Line::Finished(CallNumber(1), CallRecord::default());
        let text = written([Line::Begun(CallNumber(1)), finished]);
        assert!(parse(&text).is_empty());

        let record = parse(&(text + &written([Line::Begun(CallNumber(2))])));
        assert_eq!(record.interrupted, [CallNumber(2)]);
        assert_eq!(record.gaps, [Gap::Interrupted].into());
    }

    #[test]
    fn a_torn_line_and_a_later_format_are_gaps() {
        let line = written([Line::NoCheckpoint]);
        for text in [&line[..20], &line.replace(r#""format":2"#, r#""format":3"#)] {
            assert_eq!(parse(text).gaps, [Gap::DamagedJournal].into(), "{text}");
        }
    }
}
