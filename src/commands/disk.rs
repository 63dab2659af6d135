//! Commands that are all disk work.

use std::path::PathBuf;
use std::sync::Arc;

use super::{Answer, Args};
use crate::session::{Process, Session};
use crate::sys::{self, Part, Places};
use crate::turn::Turn;

/// Makes a form as `form!` does, for a `fn(&Session, &Args) -> Answer` that blocks.
macro_rules! disk_form {
    ($syntax:expr, $about:expr, $run:expr) => {
        $crate::commands::form!($syntax, $about, |turn, args| {
            $crate::commands::disk::run(turn, args, $run)
        })
    };
}
pub(super) use disk_form;

pub async fn run(turn: &Turn, args: &Args, work: fn(&Session, &Args) -> Answer) -> Answer {
    let session = turn.session.clone();
    let args = args.clone();
    sys::blocking(move || work(&session, &args)).await
}

/// All sessions may want to list commands, skills or agents at the same moment, as after a file has
/// changed. They queue for a few threads, since each would otherwise take one.
#[derive(Default)]
struct ListingThreads(Places<4>);

impl Part for ListingThreads {
    type Scope = Process;
}

/// Runs disk work on one of those threads.
pub async fn in_background<T: Send + 'static>(
    session: &Arc<Session>,
    work: impl FnOnce(&Session) -> T + Send + 'static,
) -> T {
    let threads = session.process.parts.get::<ListingThreads>();
    let _thread = threads.0.take().await;
    let session = session.clone();
    sys::blocking(move || work(&session)).await
}

/// Splits as a shell would, or at spaces if a quote is left open. A `#` starts no comment.
pub fn words(typed: &str) -> Vec<String> {
    match shlex::split(&typed.replace('#', "\0")) {
        Some(words) => words.iter().map(|word| word.replace('\0', "#")).collect(),
        None => typed.split_whitespace().map(Into::into).collect(),
    }
}

/// Where a path that the user typed really leads. This blocks.
pub fn path(session: &Session, typed: &str) -> PathBuf {
    session.workspace().resolve(session.config().expand_home(typed))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn words_are_split_as_a_shell_would_but_nothing_is_lost() {
        assert_eq!(words(r#"notes "my dir" #1"#), ["notes", "my dir", "#1"]);
        assert_eq!(words("it's open"), ["it's", "open"]);
    }
}
