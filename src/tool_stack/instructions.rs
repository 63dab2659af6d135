//! Gives the model a folder's own instructions, and matching rules, when a call first touches a
//! file that they apply to.

use std::cell::LazyCell;
use std::convert::Infallible;

use tower::ServiceExt;

use super::from_fn::Next;
use super::request::Prepared;
use crate::knowledge::instructions;
use crate::turn::Finished;
use crate::{policy, sys};

pub async fn add_for_touched_files(
    request: Prepared,
    next: Next<Prepared, Finished, Infallible>,
) -> Result<Finished, Infallible> {
    let session = request.turn.session.clone();
    let conversation = request.turn.conversation.clone();
    let cancel = request.turn.cancel.clone();
    let paths = request.call.locations.iter().map(|location| location.path.clone());
    let paths: Vec<_> = paths.filter(|path| instructions::may_apply_to(&session, path)).collect();

    let Ok(finished) = next.oneshot(request).await;
    if !paths.is_empty() && !finished.refused {
        let telling = sys::blocking(move || {
            let readable = LazyCell::new(|| policy::readable(&session));
            instructions::tell_of_touched_files(&session, &conversation, &paths, &|path| {
                (*readable)(path)
            });
        });
        cancel.run_until_cancelled(telling).await;
    }
    Ok(finished)
}
