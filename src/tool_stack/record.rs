//! Turns every way that a call can end into a result for the model and a record for a replay.

use std::convert::Infallible;
use std::sync::LazyLock;

use layers::tool::{ErrorOf, ToolError};
use regex::Regex;
use tower::ServiceExt;

use super::from_fn::Next;
use super::invocation::output_of_error;
use super::request::Prepared;
use crate::session::{Content, Session};
use crate::text;
use crate::turn::{ChildTurn, Finished, Output, PreparedCall};

/// A diff holds the file twice. Past this size only its changed part is kept, or each edit of a
/// long file would add that much to the saved session.
const WHOLE_DIFF_BYTES: usize = 16 << 10;
const CONTEXT_LINES: usize = 3;
/// This much of a terminal's output is kept, since the terminal itself is gone by the replay.
const TERMINAL_BYTES: usize = 7_000;

/// Matches a shell line in which one command is `sleep`, for a time other than zero.
static SLEEP: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(?:^|[;&|({\n]|do |then )[ \t]*sleep +["$0.]*[1-9A-Za-z{]"#)
        .expect("the pattern is a constant")
});

/// Secrets are masked here, in all that leaves the stack.
pub async fn record_outcome(
    request: Prepared,
    next: Next<Prepared, Output, ErrorOf<Prepared>>,
) -> Result<Finished, Infallible> {
    let turn = request.turn.clone();
    let session = turn.session.clone();
    let work = request.call.work.clone();
    let waits = request.call.waits;
    let sleeps = sleeps(&request.call);
    let mut shown = request.call.shown();

    let result = next.oneshot(request).await;
    let was_denied = matches!(&result, Err(ToolError::Refused(_)));
    let refused = matches!(&result, Err(ToolError::Refused(refusal)) if refusal.forbidden);
    let mut output = match result {
        Ok(output) | Err(ToolError::Failed(output)) => output,
        Err(error) => output_of_error(&error, &*work),
    };
    output.text = session.redact(&output.text);
    if let Some(shown) = &mut shown {
        shown.failed = output.failed;
        shown.child = ChildTurn::opened_by(&turn, &shown.id).map(Box::new);
        if !output.locations.is_empty() {
            shown.locations.clone_from(&output.locations);
        }
        if let Some(parts) = &output.shown {
            let kept = parts.iter().map(|part| kept_for_replay(&session, part, &output.text));
            shown.content = Some(kept.collect());
        }
    }
    // A command that sleeps and then looks fails for as long as it finds nothing.
    let waited = !was_denied && (sleeps || (waits && !output.failed));
    Ok(Finished { output, shown, refused, waited })
}

fn sleeps(call: &PreparedCall) -> bool {
    call.action.shell.as_ref().is_some_and(|shell| has_sleep(&shell.line))
}

fn has_sleep(line: &str) -> bool {
    // The first test spares most processes the compiling of the pattern.
    line.contains("sleep") && SLEEP.is_match(line)
}

fn kept_for_replay(session: &Session, part: &Content, result: &str) -> Content {
    match part {
        Content::Text(markdown) => Content::Text(session.redact(markdown)),
        Content::Terminal(_) => {
            Content::Text(text::fenced("", &text::ends(result, TERMINAL_BYTES)))
        }
        Content::Diff { path, old, new } => {
            let old = old.as_deref().map(|old| session.redact(old));
            let new = session.redact(new);
            match old {
                Some(old) if old.len() + new.len() > WHOLE_DIFF_BYTES => {
                    let (old, new) = changed_part(&old, &new);
                    Content::Diff { path: path.clone(), old: Some(old), new }
                }
                old => Content::Diff { path: path.clone(), old, new },
            }
        }
    }
}

/// Both texts without the lines that they start and end with alike, but for a few of context.
fn changed_part(old: &str, new: &str) -> (String, String) {
    let old: Vec<_> = old.split_inclusive('\n').collect();
    let new: Vec<_> = new.split_inclusive('\n').collect();
    let same_start = old.iter().zip(&new).take_while(|(old, new)| old == new).count();
    let from_the_end = old[same_start..].iter().rev().zip(new[same_start..].iter().rev());
    let same_end = from_the_end.take_while(|(old, new)| old == new).count();
    let cut_start = same_start.saturating_sub(CONTEXT_LINES);
    let cut_end = same_end.saturating_sub(CONTEXT_LINES);
    let middle = |lines: &[&str]| lines[cut_start..lines.len() - cut_end].concat();
    (middle(&old), middle(&new))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_change_keeps_three_lines_on_each_side() {
        let old = "1\n2\n3\n4\nold\n5\n6\n7\n8\n";
        let (before, after) = changed_part(old, &old.replace("old", "new\nmore"));
        assert_eq!(before, "2\n3\n4\nold\n5\n6\n7\n");
        assert_eq!(after, "2\n3\n4\nnew\nmore\n5\n6\n7\n");
    }

    #[test]
    fn a_line_added_among_its_equals_is_kept() {
        let (before, after) = changed_part(&"a\n".repeat(9), &"a\n".repeat(10));
        assert_eq!((before.len(), after.len()), (6, 8));
    }

    #[test]
    fn only_a_sleep_command_counts_as_sleeping() {
        for line in ["sleep 1", "make; sleep 0.5 && cat log", "until x; do sleep $N; done"] {
            assert!(has_sleep(line), "{line}");
        }
        for line in ["sleep 0", "grep sleep 1.txt", "echo sleep 5", "./asleep 1"] {
            assert!(!has_sleep(line), "{line}");
        }
    }
}
