//! Reaches the part of an open session's conversation that is in the archive.

use std::sync::Arc;

use super::archive::Archive;
use super::error::Error;
use super::saving::with_files;
use super::tracking::{load_bulk, newest_chapter};
use crate::session::heap;
use crate::session::history::History;
use crate::session::live::Session;
use crate::session::past::Past;
use crate::sys;

/// Brings the last `count` turns into memory, so that `History::turns` lists them and they can be
/// cut off. They stay there until the history has changed and is saved.
pub async fn recall_turns(session: &Arc<Session>, count: usize) -> Result<(), Error> {
    if session.conversation.history().reaches_back(count) {
        return Ok(());
    }
    with_files(session, move |_, session| {
        loop {
            let history = session.conversation.history();
            if history.reaches_back(count) {
                return Ok(());
            }
            match newest_chapter(session, &history) {
                Ok(Some(chapter)) => session.conversation.recall(chapter),
                Ok(None) => return Ok(()),
                Err(error) if history.turns().count() < count => return Err(error),
                // Only what came before those turns is missing, so they can still be taken back.
                Err(error) => {
                    report_gap(session, &error);
                    return Ok(());
                }
            }
        }
    })
    .await
}

/// Reads a session's archived past one chapter at a time, so that it is never all in memory.
pub struct Chapters {
    session: Arc<Session>,
    /// The chapters that are still to be read, newest first.
    waiting: Vec<Past>,
    /// How many messages have been read or are waiting.
    covered: usize,
}

impl Chapters {
    pub fn of(session: &Arc<Session>) -> Self {
        Self { session: session.clone(), waiting: Vec::new(), covered: 0 }
    }

    /// The next chapter, oldest first. The user is told of one that cannot be read.
    ///
    /// A turn may archive more meanwhile, and that is read too. So when this returns `None`, the
    /// session's history goes on exactly where the last chapter ended.
    pub async fn next(&mut self) -> Option<History> {
        loop {
            let Some(past) = self.waiting.pop() else {
                let past = self.session.conversation.history().past.clone()?;
                if past.messages <= self.covered {
                    heap::shrink_soon();
                    return None;
                }
                self.queue(past).await;
                continue;
            };
            let session = self.session.clone();
            let chapter = sys::blocking(move || {
                let mut chapter = Archive::of(&session.config()).chapter(&past)?;
                load_bulk(&session, &mut chapter);
                Ok(chapter)
            });
            match chapter.await {
                Ok(chapter) => return Some(chapter),
                Err(error) => report_gap(&self.session, &error),
            }
        }
    }

    /// Queues the chapters of this past that are not covered yet.
    async fn queue(&mut self, past: Past) {
        let covered = std::mem::replace(&mut self.covered, past.messages);
        let archive = Archive::of(&self.session.config());
        self.waiting = sys::blocking(move || {
            archive.chain(Some(past)).take_while(|past| past.messages > covered).collect()
        })
        .await;
    }
}

fn report_gap(session: &Session, error: &Error) {
    session.notify_again(format!("Earlier messages of this conversation are missing: {error}."));
}
