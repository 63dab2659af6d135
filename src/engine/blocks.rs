//! Agent mode's actions: the shell blocks that a reply marks for running.

use std::collections::HashMap;
use std::sync::LazyLock;

use regex::Regex;

use super::calls::skip_reason;
use super::run::Acted;
use crate::config::settings;
use crate::session::{ShownCall, store};
use crate::text;
use crate::tools::shell;
use crate::turn::Turn;

/// A marked fence at the end of a sentence, where markdown would not see one.
static TRAILING_FENCE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?i)(`{3,})(execute:\w+)\s*$").expect("the pattern is a constant")
});
static HERE_DOCUMENT: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(?:^|[^<])<<-?\s*['"\\]?([\w.-]+)"#).expect("the pattern is a constant")
});

#[derive(Default)]
pub struct Proposed {
    pub scripts: Vec<String>,
    /// Whether the reply ends inside a marked fence.
    pub unclosed: bool,
}

/// The scripts of the closed fences tagged `execute:<type>`. Any other fence is an illustration,
/// and so is all that it holds.
pub fn proposed(reply: &str) -> Proposed {
    let mut proposed = Proposed::default();
    let last_line: HashMap<_, _> = reply.lines().map(str::trim).zip(0..).collect();
    let mut lines = reply.lines().zip(0..);
    while let Some((line, _)) = lines.next() {
        let Some((marks, tag)) = fence(line).or_else(|| trailing_fence(line)) else { continue };
        let marked = tag.split([':', ' ']).any(|word| word.eq_ignore_ascii_case("execute"));
        let indent = &line[..line.len() - line.trim_start().len()];
        let (mut body, mut delimiter) = (Vec::new(), None);
        let closed = lines.any(|(line, number)| {
            // A here-document may write markdown, whose fences are text.
            if let Some(awaited) = delimiter {
                delimiter = delimiter.filter(|_| line.trim() != awaited);
            } else if fence(line).is_some_and(|(end, tag)| end.starts_with(marks) && tag.is_empty())
            {
                return true;
            } else if marked {
                let comes = |word: &&str| last_line.get(word).is_some_and(|last| *last > number);
                delimiter = here_document(line).filter(comes);
            }
            body.push(line.strip_prefix(indent).unwrap_or(line));
            false
        });
        let script = body.join("\n");
        if marked && !script.trim().is_empty() {
            proposed.unclosed = !closed;
            proposed.scripts.extend(closed.then(|| script.trim().to_owned()));
        }
    }
    proposed
}

fn trailing_fence(line: &str) -> Option<(&str, &str)> {
    TRAILING_FENCE.captures(line).map(|found| found.extract::<2>().1.into())
}

/// The delimiter of a here-document that `line` may start.
fn here_document(line: &str) -> Option<&str> {
    Some(HERE_DOCUMENT.captures(line)?.get(1)?.as_str())
}

/// A fence line's marks and tag.
fn fence(line: &str) -> Option<(&str, &str)> {
    let line = line.trim();
    let mark = line.chars().next().filter(|mark| matches!(mark, '`' | '~'))?;
    let tag = line.trim_start_matches(mark);
    let marks = &line[..line.len() - tag.len()];
    (marks.len() >= 3 && !tag.contains('`')).then(|| (marks, tag.trim()))
}

/// Has the model write its last block again, since a part of a script must never run.
pub fn ask_again(turn: &Turn) -> Acted {
    let note = "[Your last block did not run: end it with a fence on a line of its own.]";
    turn.conversation.push_note(note.to_owned(), Vec::new());
    Acted { record: note.to_owned(), ..Acted::default() }
}

/// Runs the scripts in order, and reports them to the model in one note.
pub async fn run(turn: &Turn, scripts: Vec<String>) -> Acted {
    let session = &turn.session;
    let timeout = session.config().get(&settings::COMMAND_TIMEOUT);
    let (mut reports, mut shown, mut record, mut refused) =
        (Vec::new(), Vec::new(), String::new(), false);
    for script in scripts {
        let result = if let Some(reason) = skip_reason(turn, refused) {
            reason.to_owned()
        } else {
            let mut call = shell::call(&script, session.workspace().resolve("."), timeout);
            call.input = serde_json::json!({ "cmd": script });
            let described = call.shown(false);
            let finished = turn.run(call).await;
            let failed = finished.output.failed;
            refused = finished.refused;
            shown.extend(described.map(|described| ShownCall { failed, ..described }));
            record.extend([script.as_str(), &finished.output.text]);
            let status = if failed { "" } else { "\n[exit code 0]" };
            store::fit_result(session, finished.output.text).await + status
        };
        reports.push(format!(
            "Result of `{}`:\n{}",
            text::one_line(&script, 120),
            text::fenced("", &result)
        ));
    }
    turn.conversation.push_note(reports.join("\n\n"), shown);
    Acted { record, ..Acted::default() }
}
