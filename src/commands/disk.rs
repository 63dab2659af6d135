//! Commands that are all disk work.

use std::path::PathBuf;
use std::sync::Arc;

use tokio::sync::Semaphore;

use super::{Answer, Args};
use crate::session::Session;
use crate::sys;
use crate::turn::Turn;

/// Like `form!`, for a `fn(&Session, &Args) -> Answer` that blocks.
macro_rules! disk_form {
    ($syntax:expr, $about:expr, $run:expr) => {
        $crate::commands::form!($syntax, $about, |turn, args| {
            $crate::commands::disk::run(turn, args, $run)
        })
    };
}
pub(super) use disk_form;

pub async fn run(turn: &Turn, args: &Args, work: fn(&Session, &Args) -> Answer) -> Answer {
    let (session, args) = (turn.session.clone(), args.clone());
    sys::blocking(move || work(&session, &args)).await
}

/// For work that all sessions can want at once. It queues, or each would take a thread.
pub async fn in_background<T: Send + 'static>(
    session: &Arc<Session>,
    work: impl FnOnce(&Session) -> T + Send + 'static,
) -> T {
    static THREADS: Semaphore = Semaphore::const_new(4);
    let (_thread, session) = (THREADS.acquire().await, session.clone());
    sys::blocking(move || work(&session)).await
}

/// Split as a shell would, or at spaces if a quote is left open. A `#` starts no comment.
pub fn words(typed: &str) -> Vec<String> {
    match shlex::split(&typed.replace('#', "\0")) {
        Some(words) => words.iter().map(|word| word.replace('\0', "#")).collect(),
        None => typed.split_whitespace().map(Into::into).collect(),
    }
}

/// Where a path that the user typed really leads. Blocks.
pub fn path(session: &Session, typed: &str) -> PathBuf {
    session.workspace().resolve(session.config().expand_home(typed))
}
