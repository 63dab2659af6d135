//! Turns the revision that a model names into git's own ids, which are safe among a command's words.

use super::runner::Runner;
use crate::text;

/// The id of one commit, or two ids around the dots of a range.
pub async fn commit_or_range(runner: &Runner, name: &str) -> Result<String, String> {
    for dots in ["...", ".."] {
        if let Some((from, to)) = name.split_once(dots) {
            return Ok(format!(
                "{}{dots}{}",
                commit(runner, from).await?,
                commit(runner, to).await?
            ));
        }
    }
    commit(runner, name).await
}

/// The id of one commit. As in git, no name means `HEAD`.
pub async fn commit(runner: &Runner, name: &str) -> Result<String, String> {
    let name = if name.is_empty() { "HEAD" } else { name };
    runner.commit(name).await.ok_or_else(|| {
        format!(
            "{} is not a commit of this repository. `ref` takes a commit, branch or tag, or for diff \
             and log a range such as A..B. A file goes in `path`.",
            text::code(text::one_line(name, 100))
        )
    })
}
