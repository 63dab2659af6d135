//! Adds the likely paths to the result of a call that named one which does not exist.

use std::convert::Infallible;

use tower::ServiceExt;

use super::from_fn::Next;
use super::request::Prepared;
use crate::tools::files;
use crate::turn::Finished;

/// Only a call that has failed pays for the search.
pub async fn suggest_others(
    request: Prepared,
    next: Next<Prepared, Finished, Infallible>,
) -> Result<Finished, Infallible> {
    let turn = request.turn.clone();
    let paths = request.call.locations.iter().map(|place| place.path.clone()).collect();
    let mut finished = next.oneshot(request).await?;
    if finished.output.failed {
        let search = files::similar_paths(&turn.session, paths, &finished.output.text);
        let line = turn.cancel.run_until_cancelled(search).await.flatten();
        finished.output.text.extend(line);
    }
    Ok(finished)
}
