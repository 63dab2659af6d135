//! The state of the repository in a few lines, for the start of a conversation.

use std::time::Duration;

use tokio::time::timeout;

use super::runner::Runner;
use crate::session::Session;
use crate::sys::process;

/// The first request waits for this, so a huge or slow repository goes without.
const TIME_LIMIT: Duration = Duration::from_secs(2);
const MAX_LINES: usize = 40;
const MAX_BYTES: usize = 1 << 20;

/// The branch and the changed files of the session's directory, as `git status --short` gives
/// them. There is none outside a repository.
pub async fn summary(session: &Session) -> Option<String> {
    let status = async {
        let runner = Runner::new(session.config(), &session.workspace().cwd).await.ok()?;
        let incomparable = runner.incomparable(".").await.ok()?;
        let mut git =
            runner.command("status --short --branch --ignore-submodules=dirty -- .").await;
        git.args(incomparable.iter().map(|name| format!(":(exclude,literal){name}")));
        process::run(git, MAX_BYTES).await.ok().filter(|(code, _)| *code == 0)
    };
    let (_, status) = timeout(TIME_LIMIT, status).await.ok()??;
    let mut lines = status.lines();
    let shown = lines.by_ref().take(MAX_LINES).collect::<Vec<_>>().join("\n");
    Some(match lines.count() {
        0 => shown,
        more => format!("{shown}\n… and {more} more"),
    })
}
