//! Takes turns back and brings them again: their files and their part of the conversation.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::restore::Plan;
use super::store::{Change, Record, Store};
use super::{Documents, Order};
use crate::llm::Message;
use crate::session::{self, Cut, Session, TurnId};
use crate::sys;
use crate::turn::Turn;

/// How an undo or a redo went.
#[derive(Default)]
pub struct Journey {
    /// The prompts of the turns; none if there was nothing to do.
    pub prompts: Vec<String>,
    /// Nothing was done, because of `conflicts`.
    pub refused: bool,
    pub restored: Vec<PathBuf>,
    pub removed: Vec<PathBuf>,
    /// Changed by someone else since, and left alone.
    pub conflicts: BTreeSet<PathBuf>,
    pub uncovered: BTreeSet<PathBuf>,
    /// Something ran with no checkpoint.
    pub blind: bool,
}

/// One undo, kept so that it can be redone.
#[derive(Serialize, Deserialize)]
struct Undone {
    /// The turn that was then left last. Any other means that the conversation has moved on.
    follows: Option<TurnId>,
    turns: Vec<(TurnId, String)>,
    /// Files that the undo left alone.
    kept: BTreeSet<PathBuf>,
    cut: Cut,
}

/// Takes back the last `count` turns. With `keep`, conflicts do not hold up the other files.
pub async fn undo(
    turn: &Turn,
    documents: &'static dyn Documents,
    count: usize,
    keep: bool,
) -> Result<Journey, String> {
    to_its_end(turn, async move |turn| {
        let session = &turn.session;
        let (turns, mut stack) = (last_turns(session, count), redo_stack(session).await);
        let Some((first, _)) = turns.first() else { return Ok(Journey::default()) };
        let mut record = records(session, &turns).await;
        let backwards = |c: Change| Change { path: c.path, before: c.after, after: c.before };
        record.changes = record.changes.into_iter().rev().map(backwards).collect();
        let journey = travel(&turn, documents, &turns, record, keep).await?;
        if !journey.refused {
            let cut = session.conversation.cut_from(*first);
            let follows = session.conversation.history().last_turn();
            stack.push(Undone { follows, turns, kept: journey.conflicts.clone(), cut });
            save(session, stack).await;
        }
        Ok(journey)
    })
    .await
}

/// Brings back what the last undo took.
pub async fn redo(
    turn: &Turn,
    documents: &'static dyn Documents,
    keep: bool,
) -> Result<Journey, String> {
    to_its_end(turn, async move |turn| {
        let session = &turn.session;
        let mut stack = redo_stack(session).await;
        let Some(undone) = stack.pop() else { return Ok(Journey::default()) };
        let mut record = records(session, &undone.turns).await;
        record.changes.retain(|change| !undone.kept.contains(&change.path));
        let journey = travel(&turn, documents, &undone.turns, record, keep).await?;
        if !journey.refused {
            session.conversation.put_back(undone.cut);
            save(session, stack).await;
        }
        Ok(journey)
    })
    .await
}

/// Takes a turn that the model refused out of the conversation. If it had changed files by then, a
/// note takes its place, which tells the model so and can be undone like the turn.
pub async fn drop_refused_turn(session: &Session) {
    let turns = last_turns(session, 1);
    let record = records(session, &turns).await;
    session.conversation.drop_last_turn();
    let Some((_, typed)) = turns.into_iter().next().filter(|_| !record.is_empty()) else { return };
    let note = "[A request that was declined is left out here. It had already changed files.]";
    session.conversation.push_prompt(Message::user(note.to_owned()), Some(typed));
    let (store, id) = (Store::of(session), session.conversation.history().last_turn());
    let moved = sys::blocking(move || id.map_or(Ok(()), |id| store.record(id, &record))).await;
    session.notify(match moved {
        Ok(()) => "The files that it had changed stay changed; `/undo` restores them.".to_owned(),
        Err(error) => format!("A checkpoint could not be saved, so /undo misses it: {error}."),
    });
}

/// The last turns, the latest first: each prompt, and how many files it changed.
pub async fn changed_files(session: &Session, count: usize) -> Vec<(String, usize)> {
    let mut counts = Vec::new();
    for turn in last_turns(session, count).into_iter().rev() {
        let changes = records(session, std::slice::from_ref(&turn)).await.changes;
        let files = changes.iter().filter(|change| change.is_of_a_file());
        counts.push((turn.1, files.map(|change| &change.path).collect::<BTreeSet<_>>().len()));
    }
    counts
}

/// Stop must not come between the files and the conversation.
async fn to_its_end<Work: Future<Output = Result<Journey, String>> + Send + 'static>(
    turn: &Turn,
    work: impl FnOnce(Turn) -> Work,
) -> Result<Journey, String> {
    let busy = turn.session.parts.get::<Order>().busy.clone().lock_owned().await;
    session::store::adopt(&turn.session).await;
    let work = work(turn.clone());
    let task = turn.session.process.tasks.spawn(async move { (work.await, busy).0 });
    task.await.map_err(|error| error.to_string())?
}

async fn travel(
    turn: &Turn,
    documents: &'static dyn Documents,
    turns: &[(TurnId, String)],
    record: Record,
    keep: bool,
) -> Result<Journey, String> {
    let plan =
        Plan::new(turn, documents, record.changes).await.map_err(|error| error.to_string())?;
    let files = |present: bool| {
        let steps = plan.steps.iter().filter(|s| s.is_of_a_file() && s.after.is_some() == present);
        steps.map(|step| step.path.clone()).collect()
    };
    let journey = Journey {
        prompts: turns.iter().map(|(_, prompt)| prompt.clone()).collect(),
        refused: !keep && !plan.conflicts.is_empty(),
        restored: files(true),
        removed: files(false),
        conflicts: plan.conflicts.clone(),
        uncovered: record.uncovered.into_iter().collect(),
        blind: record.blind,
    };
    if !journey.refused {
        let advice = "Mend that and repeat the command, which goes on from here";
        plan.apply(turn, documents)
            .await
            .map_err(|cause| format!("cannot restore {cause}. {advice}."))?;
    }
    Ok(journey)
}

/// Oldest first.
pub(super) fn last_turns(session: &Session, count: usize) -> Vec<(TurnId, String)> {
    let history = session.conversation.history();
    let turns = history.turns().rev().take(count);
    let mut turns: Vec<_> =
        turns.map(|(id, typed)| (id, crate::text::one_line(typed, 60))).collect();
    turns.reverse();
    turns
}

pub(super) async fn records(session: &Session, turns: &[(TurnId, String)]) -> Record {
    let (store, turns) = (Store::of(session), turns.to_vec());
    sys::blocking(move || turns.iter().map(|(id, _)| store.records(*id)).collect()).await
}

/// Named like the session's big outputs, so that it is deleted when they are.
fn redo_file(session: &Session) -> PathBuf {
    session::store::output_dir(&session.config()).join(format!("{}.redo.json", session.id))
}

async fn redo_stack(session: &Session) -> Vec<Undone> {
    let (file, last) = (redo_file(session), session.conversation.history().last_turn());
    let read = move || serde_json::from_slice(&std::fs::read(file).ok()?).ok();
    let stack: Vec<Undone> = sys::blocking(read).await.unwrap_or_default();
    if stack.last().is_some_and(|undone| undone.follows == last) { stack } else { Vec::new() }
}

async fn save(session: &Arc<Session>, stack: Vec<Undone>) {
    let file = redo_file(session);
    let write = move || sys::fs::write_private(&file, &serde_json::to_vec(&stack)?);
    if let Err(error) = sys::blocking(write).await {
        session.notify(format!("What /redo needs could not be saved: {error}."));
    }
    session::store::save(session).await;
}
