//! The undos that can be redone, in a file of the session's.

use std::collections::BTreeSet;
use std::io;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::checkpoint::turns::NamedTurn;
use crate::session::{Cut, Session, TurnId, store};
use crate::sys;

/// One undo.
#[derive(Serialize, Deserialize)]
pub struct Undone {
    /// The turn that was then left last. Any other means that the conversation has moved on.
    pub follows: Option<TurnId>,
    pub turns: Vec<NamedTurn>,
    /// The paths that the undo left alone.
    #[serde(rename = "kept")]
    pub left_alone: BTreeSet<PathBuf>,
    pub cut: Cut,
}

/// It is named like the session's big outputs, so that it is deleted when they are.
fn file(session: &Session) -> PathBuf {
    store::output_dir(&session.config()).join(format!("{}.redo.json", session.id))
}

async fn read(session: &Session) -> io::Result<Vec<Undone>> {
    let file = file(session);
    let seal = session.config().seal.clone();
    let read = move || match sys::fs::optional(std::fs::read(file))? {
        Some(bytes) => Ok(serde_json::from_slice(&seal.open(bytes)?)?),
        None => io::Result::Ok(Vec::new()),
    };
    sys::blocking(read).await
}

/// The turns that were last undone, whether or not they can still be redone.
pub async fn undone_turns(session: &Session) -> Vec<TurnId> {
    let stack = read(session).await.unwrap_or_default();
    stack.into_iter().flat_map(|undone| undone.turns).map(|(id, _)| id).collect()
}

/// The undos since the last prompt, the latest last.
pub async fn load(session: &Session) -> io::Result<Vec<Undone>> {
    let stack = read(session).await?;
    let last_turn = session.conversation.history().last_turn();
    let is_current = stack.last().is_some_and(|undone| undone.follows == last_turn);
    Ok(if is_current { stack } else { Vec::new() })
}

pub async fn save(session: &Session, stack: Vec<Undone>) -> io::Result<()> {
    let file = file(session);
    let seal = session.config().seal.clone();
    sys::blocking(move || {
        let json = serde_json::to_vec(&stack)?;
        sys::fs::write_private(&file, &seal.close(&json)?)
    })
    .await
}
