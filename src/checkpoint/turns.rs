//! Joins a session's turns to their journals.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

use super::record::{Gap, Record};
use super::state::{SessionCheckpoints, exclusive};
use super::store::Store;
use crate::llm::Message;
use crate::policy::shell::{Class, classify};
use crate::session::{CallKind, History, Replayed, Session, ShownCall, TurnId};
use crate::turn::Turn;
use crate::{sys, text};

/// A turn, and the start of its prompt.
pub type NamedTurn = (TurnId, String);

/// How many turns back `earlier_version` looks.
const SEARCHED_TURNS: usize = 20;

/// The last `count` turns, the oldest first. If they cannot all be read, there are none, so that
/// no command does a part of what was asked.
pub async fn last_turns(session: &Arc<Session>, count: usize) -> Vec<NamedTurn> {
    if let Err(error) = crate::session::store::recall_turns(session, count).await {
        session.notify_again(format!("The earlier turns cannot be reached: {error}."));
        return Vec::new();
    }
    let history = session.conversation.history();
    let turns = history.turns().rev().take(count);
    let mut turns: Vec<_> = turns.map(|(id, typed)| (id, text::one_line(typed, 60))).collect();
    turns.reverse();
    turns
}

/// What each of these turns did, in their order. They are the last turns of `history`.
///
/// A missing journal proves nothing, since it may have expired or belong to the project's old name.
/// So the conversation is asked whether the turn had calls that may have changed files.
pub async fn records(
    session: &Arc<Session>,
    history: &History,
    turns: &[NamedTurn],
) -> Vec<Record> {
    let store = Store::of(session);
    let incomplete = session.parts.get::<SessionCheckpoints>().incomplete_turns.lock().clone();
    let mut history = history.clone();
    let turns = turns.to_vec();
    sys::blocking(move || {
        let mut records = Vec::new();
        for (id, prompt) in turns.iter().rev() {
            let mut alone = History::default();
            alone.put_back(history.cut_from(*id));
            let mut record = store.read_journal(*id).unwrap_or_else(|| without_journal(&alone));
            if incomplete.contains(id) {
                record.gaps.insert(Gap::DamagedJournal);
            }
            // The shell lines of a template leave no trace in the journal or in the conversation.
            record.is_doubtful |= prompt.starts_with('/');
            records.push(record);
        }
        records.reverse();
        records
    })
    .await
}

/// What these turns did together.
pub async fn joint_record(
    session: &Arc<Session>,
    history: &History,
    turns: &[NamedTurn],
) -> Record {
    let mut joint = Record::default();
    for record in records(session, history, turns).await {
        joint.append(record);
    }
    joint
}

/// What can be said of a turn from its calls alone.
fn without_journal(turn: &History) -> Record {
    let mut record = Record::default();
    for item in turn.replay() {
        let Replayed::Call { shown, .. } = item else { continue };
        match shown.kind {
            CallKind::Read | CallKind::Search | CallKind::Fetch => {}
            CallKind::Execute if is_read_only(&shown) => {}
            CallKind::Execute => record.gaps.extend([Gap::NoJournal]),
            CallKind::Edit | CallKind::Delete | CallKind::Move if !shown.failed => {
                record.gaps.insert(Gap::NoJournal);
            }
            _ => record.is_doubtful = true,
        }
    }
    record
}

fn is_read_only(command: &ShownCall) -> bool {
    let line = ["command", "cmd"].iter().find_map(|name| command.input[name].as_str());
    line.is_some_and(|line| classify(line).class == Class::ReadOnly)
}

/// How many files a turn changed.
pub struct FileCounts {
    pub covered: usize,
    /// An undo leaves these alone, as it does ignored files.
    pub uncovered: usize,
}

/// The last turns, the latest first: each prompt, and how many files it changed, if that is known.
pub async fn changed_files(
    session: &Arc<Session>,
    count: usize,
) -> Vec<(String, Option<FileCounts>)> {
    let _busy = exclusive(session).await;
    let turns = last_turns(session, count).await;
    let records = records(session, &session.conversation.history(), &turns).await;
    let count_files = |record: Record| {
        let files = record.changes().filter(|change| change.is_of_a_file());
        let mut paths: BTreeSet<_> = files.map(|change| change.path).collect();
        paths.extend(record.whole_moves().map(|moved| moved.to.clone()));
        let uncovered = record.uncovered().difference(&paths).count();
        record.gaps.is_empty().then_some(FileCounts { covered: paths.len(), uncovered })
    };
    let prompts = turns.into_iter().map(|(_, prompt)| prompt);
    prompts.zip(records.into_iter().map(count_files)).rev().collect()
}

/// What a file held before the latest recorded change to it.
pub async fn earlier_version(turn: &Turn, path: &Path) -> Option<Vec<u8>> {
    let history = turn.session.conversation.history();
    let turns: Vec<_> = history.turns().rev().take(SEARCHED_TURNS).map(|(id, _)| id).collect();
    let store = Store::of(&turn.session);
    let path = path.to_owned();
    sys::blocking(move || {
        let mut records = turns.iter().filter_map(|id| store.read_journal(*id));
        let change =
            records.find_map(|record| record.changes().rfind(|change| change.path == path))?;
        let blob = change.before?.blob?;
        store.reader().ok()?.read(blob).ok()?
    })
    .await
}

/// Takes a turn that the model refused out of the conversation. If it had changed files by then, a
/// note takes its place, which tells the model so and can be undone like the turn.
pub async fn drop_refused_turn(session: &Arc<Session>) {
    const NOTE: &str =
        "[A request that was declined is left out here. It had already changed files.]";
    let Some((refused, typed)) = last_turns(session, 1).await.pop() else { return };
    let store = Store::of(session);
    let reading = store.clone();
    let record = sys::blocking(move || reading.read_journal(refused)).await;
    session.conversation.drop_last_turn();
    if record.is_none_or(|record| record.is_empty()) {
        return;
    }
    session.conversation.push_prompt(Message::user(NOTE.to_owned()), Some(typed));
    let Some(note) = session.conversation.history().last_turn() else { return };
    match sys::blocking(move || store.rename_journal(refused, note)).await {
        Ok(()) => {
            session.notify("The files that it had changed stay changed; `/undo` restores them.")
        }
        Err(error) => {
            session.parts.get::<SessionCheckpoints>().incomplete_turns.lock().insert(note);
            session
                .notify(format!("A checkpoint could not be saved, so /undo misses it: {error}."));
        }
    }
}
