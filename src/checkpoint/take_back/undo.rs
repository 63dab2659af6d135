//! Keeps the files and the conversation together through an undo or a redo.

use super::redo_stack::{self, Undone};
use super::report::Outcome;
use super::restore::{Direction, OnObstacle, Restoration};
use crate::checkpoint::documents::Documents;
use crate::checkpoint::state::exclusive;
use crate::checkpoint::store::Store;
use crate::checkpoint::turns::{NamedTurn, joint_record, last_turns};
use crate::session::{self, History};
use crate::sys;
use crate::turn::Turn;

/// Takes back the last `count` turns.
pub async fn undo(
    turn: &Turn,
    documents: &'static dyn Documents,
    count: usize,
    on_obstacle: OnObstacle,
) -> Result<Outcome, String> {
    run_to_its_end(turn, async move |turn| {
        let session = turn.session.clone();
        let turns = last_turns(&session, count).await;
        let Some((first, _)) = turns.first() else { return Ok(Outcome::NothingToDo) };
        let record = joint_record(&session, &session.conversation.history(), &turns).await;
        let direction = Direction::Undo;
        let mut outcome =
            Restoration { turn, documents, direction, on_obstacle, record }.run().await?;
        let Outcome::Done(report) = &mut outcome else { return Ok(outcome) };
        report.prompts = prompts(&turns);

        // A stack that cannot be read must not stand in the way of this undo.
        let mut stack = redo_stack::load(&session).await.unwrap_or_default();
        let cut = session.conversation.cut_from(*first);
        let follows = session.conversation.history().last_turn();
        let store = Store::of(&session);
        let ids: Vec<_> = turns.iter().map(|(id, _)| *id).collect();
        sys::blocking(move || ids.into_iter().for_each(|id| store.renew_journal(id))).await;
        stack.push(Undone { follows, turns, left_alone: report.conflicts.clone(), cut });
        if let Err(error) = redo_stack::save(&session, stack).await {
            report.redo_failure = Some(error.to_string());
        }
        session::store::save(&session).await;
        Ok(outcome)
    })
    .await
}

/// Brings back what the last undo took.
pub async fn redo(
    turn: &Turn,
    documents: &'static dyn Documents,
    on_obstacle: OnObstacle,
) -> Result<Outcome, String> {
    run_to_its_end(turn, async move |turn| {
        let session = turn.session.clone();
        let mut stack = redo_stack::load(&session)
            .await
            .map_err(|error| format!("what was undone cannot be read: {error}."))?;
        let Some(Undone { turns, left_alone, cut, .. }) = stack.pop() else {
            return Ok(Outcome::NothingToDo);
        };
        let mut undone = History::default();
        undone.put_back(cut.clone());
        let record = joint_record(&session, &undone, &turns).await;
        let direction = Direction::Redo { left_alone };
        let mut outcome =
            Restoration { turn, documents, direction, on_obstacle, record }.run().await?;
        let Outcome::Done(report) = &mut outcome else { return Ok(outcome) };
        report.prompts = prompts(&turns);

        // The conversation is saved first, so that a crash leaves the turns in one file at least.
        session.conversation.put_back(cut);
        session::store::save(&session).await;
        // After a failed save, the file of the stack is the only one that has the turns.
        if !session::store::last_save_failed(&session)
            && let Err(error) = redo_stack::save(&session, stack).await
        {
            report.redo_failure = Some(error.to_string());
        }
        Ok(outcome)
    })
    .await
}

/// The work gets a task of its own, since Stop must not come between the files and the
/// conversation.
async fn run_to_its_end<Work: Future<Output = Result<Outcome, String>> + Send + 'static>(
    turn: &Turn,
    work: impl FnOnce(Turn) -> Work,
) -> Result<Outcome, String> {
    let busy = exclusive(&turn.session).await;
    session::store::adopt(&turn.session).await;
    let work = work(turn.clone());
    let task = turn.session.process.tasks.spawn(async move {
        let _busy = busy;
        work.await
    });
    task.await.map_err(|error| error.to_string())?
}

fn prompts(turns: &[NamedTurn]) -> Vec<String> {
    turns.iter().map(|(_, prompt)| prompt.clone()).collect()
}
