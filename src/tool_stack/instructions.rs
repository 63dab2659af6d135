//! Gives the model a folder's own instructions, and matching rules, when a call first touches a
//! file that they apply to.

use std::cell::LazyCell;
use std::convert::Infallible;
use std::path::PathBuf;

use parking_lot::Mutex;
use tower::ServiceExt;

use super::from_fn::Next;
use super::request::Prepared;
use crate::knowledge::instructions;
use crate::turn::{Finished, Turn};
use crate::{policy, sys};

pub async fn note_touched_files(
    request: Prepared,
    next: Next<Prepared, Finished, Infallible>,
) -> Result<Finished, Infallible> {
    let session = &request.turn.session;
    let touched = request.place.touched.clone();
    if !request.call.parallel {
        // This call may move or delete the instructions of what was touched before it.
        add_for_touched_files(&request.turn, &touched).await;
    }
    let paths = request.call.locations.iter().map(|location| location.path.clone());
    let paths: Vec<_> = paths.filter(|path| instructions::may_apply_to(session, path)).collect();

    let Ok(finished) = next.oneshot(request).await;
    if !finished.refused {
        touched.lock().extend(paths);
    }
    Ok(finished)
}

/// The model hears nothing before its next step, so one look serves all the reads in a row.
pub async fn add_for_touched_files(turn: &Turn, touched: &Mutex<Vec<PathBuf>>) {
    let paths = std::mem::take(&mut *touched.lock());
    if paths.is_empty() {
        return;
    }
    let session = turn.session.clone();
    let conversation = turn.conversation.clone();
    // Stop does not wait for it, but the next turn must still hear what it finds.
    let telling = sys::spawn(sys::blocking(move || {
        let readable = LazyCell::new(|| policy::readable(&session));
        let may_read = |path: &_| (*readable)(path);
        instructions::tell_of_touched_files(&session, &conversation, &paths, &may_read);
    }));
    turn.cancel.run_until_cancelled(telling).await;
}
