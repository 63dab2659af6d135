//! Turns a template and its arguments into a prompt.

use std::time::Duration;

use super::arguments::Arguments;
use super::current::catalog_for_use;
use super::script::{self, Piece};
use super::template::Template;
use crate::commands::registry::Registry;
use crate::knowledge::name_key;
use crate::turn::{Caller, Overrides, RequestedCall, Turn};
use crate::{mcp, sys, text};

const COMMAND_TIMEOUT: Duration = Duration::from_secs(60);
const MAX_OUTPUT_BYTES: usize = 32 << 10;
/// This is more than any model's window holds.
const MAX_PROMPT_BYTES: usize = 8 << 20;

/// The prompt that `/name arguments` stands for, with its shell lines run, if it is a template
/// or an MCP server's prompt.
pub async fn expand(
    registry: &'static Registry,
    turn: &Turn,
    name: &str,
    arguments: &str,
) -> Option<Result<(String, Overrides), String>> {
    let session = turn.session.clone();
    let key = name_key(name);
    let template =
        sys::blocking(move || catalog_for_use(&session, registry).templates.get(&key)?.load())
            .await;
    let Some(template) = template else {
        let prompt = mcp::expand_prompt(turn, name, arguments).await?;
        return Some(prompt.map(|prompt| (prompt, Overrides::default())));
    };
    let prompt = fill(turn, name, &template, arguments).await;
    Some(prompt.map(|prompt| (prompt, template.overrides)).ok_or_else(|| {
        format!(
            "`/{name}` was not sent: it expands to over {} MiB. Give it shorter arguments, \
             or use fewer placeholders and commands in it.",
            MAX_PROMPT_BYTES >> 20
        )
    }))
}

/// Fills in the arguments and runs the commands. Gives `None` if the prompt grows past its limit.
async fn fill(turn: &Turn, name: &str, template: &Template, arguments: &str) -> Option<String> {
    let mut arguments = Arguments::parse(arguments);
    let mut prompt = String::new();
    if arguments.filled_length(&template.body) > MAX_PROMPT_BYTES {
        return None;
    }
    // Commands are found before any argument is put in, so that an argument cannot add one.
    let pieces = script::pieces(&template.body);
    let positions = arguments.positions_in_code(&pieces, template.hint.is_some());
    for piece in pieces {
        prompt += &match piece {
            Piece::Text(text) => arguments.fill_text(text),
            Piece::Code(code) => arguments.fill_code(code, positions),
            Piece::Inline(command) => {
                run(turn, arguments.fill_command(command), |_, out| out.into()).await
            }
            Piece::Line(command) => {
                let block = |line: &str, output: &str| {
                    format!("Output of `{line}`:\n{}", text::fenced("", output))
                };
                run(turn, arguments.fill_command(command), block).await
            }
        };
        if prompt.len() > MAX_PROMPT_BYTES {
            return None;
        }
    }
    if prompt.trim().is_empty() {
        prompt = format!("Run the /{name} command.");
    }
    if let Some(unused) = arguments.unused() {
        prompt += &format!("\n\n{unused}");
    }
    Some(prompt.trim().to_owned())
}

/// Runs one command of a template, and gives its output as `present` shapes it. `line` is `None`
/// for a command that its arguments could not be put into safely.
async fn run(turn: &Turn, line: Option<String>, present: impl Fn(&str, &str) -> String) -> String {
    const REFUSED: &str = "[command skipped: not permitted]";
    let Some(line) = line else {
        turn.warn("A command of the template was skipped: an argument could have altered it.");
        return REFUSED.into();
    };
    if turn.cancel.is_cancelled() {
        return REFUSED.into();
    }
    let dir = turn.session.workspace().roots.first().cloned().unwrap_or_default();
    let mut call = RequestedCall::shell_line(&line, Caller::Template);
    call.arguments["dir"] = dir.to_string_lossy().into();
    call.arguments["timeout"] = COMMAND_TIMEOUT.as_secs().into();
    let finished = turn.run_call(call).await;
    if finished.refused {
        return REFUSED.into();
    }
    let printed = turn.session.redact(finished.output.text.trim());
    // The last line of a failure gives its cause.
    let output = match printed.rsplit_once('\n').unwrap_or(("", &printed)) {
        (output, cause) if finished.output.failed => {
            format!("{output}\n[exit error: {}]", cause.trim_matches(['[', ']', '.']))
        }
        _ => printed,
    };
    present(&line, &text::ends(output.trim(), MAX_OUTPUT_BYTES))
}
