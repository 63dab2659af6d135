//! Agent mode's actions: the shell blocks that a reply marks for running.

use super::calls::skip_reason;
use super::run::Acted;
use crate::config::settings;
use crate::session::{Shown, store};
use crate::sys::text;
use crate::tools::{Turn, shell};

/// The scripts of the closed fences tagged `execute:<type>`. Any other fence is an illustration,
/// and so is all that it holds.
pub fn proposed(reply: &str) -> Vec<String> {
    let mut scripts = Vec::new();
    let mut lines = reply.lines();
    while let Some(line) = lines.next() {
        let Some((marks, tag)) = fence(line) else { continue };
        let indent = &line[..line.len() - line.trim_start().len()];
        let mut body = Vec::new();
        let closed = lines.any(|line| {
            let closes = fence(line)
                .is_some_and(|(closing, tag)| closing.starts_with(marks) && tag.is_empty());
            body.extend((!closes).then(|| line.strip_prefix(indent).unwrap_or(line)));
            closes
        });
        let script = body.join("\n");
        let marked =
            tag.split(':').next().is_some_and(|word| word.trim().eq_ignore_ascii_case("execute"));
        if closed && marked && !script.trim().is_empty() {
            scripts.push(script.trim().to_owned());
        }
    }
    scripts
}

/// A fence line's marks and tag.
fn fence(line: &str) -> Option<(&str, &str)> {
    let line = line.trim();
    let mark = line.chars().next().filter(|mark| matches!(mark, '`' | '~'))?;
    let tag = line.trim_start_matches(mark);
    let marks = &line[..line.len() - tag.len()];
    (marks.len() >= 3 && !tag.contains('`')).then(|| (marks, tag.trim()))
}

/// Runs the scripts in order, and reports them to the model in one note.
pub async fn run(turn: &Turn, scripts: Vec<String>) -> Acted {
    let session = &turn.session;
    let timeout = session.config().duration(&settings::COMMAND_TIMEOUT);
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
            shown.extend(described.map(|described| Shown { failed, ..described }));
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
    session.state().history.push_note(reports.join("\n\n"), shown);
    Acted { record, ..Acted::default() }
}
