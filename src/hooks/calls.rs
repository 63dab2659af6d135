//! What hooks are asked about a tool call: before the policy, before a dialog, and around its run.

use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;

use super::hook::Format;
use super::occasion::{Occasion, Site};
use super::outcome::{Outcome, Ruling};
use super::tool_use::{self, ToolUse};
use super::{catalog, fire};
use crate::policy::{Action, EXEC};
use crate::session::{CallKind, Session};
use crate::turn::{Output, Permit, PreparedCall, Turn};

/// The original's hooks hold up nothing after a call. After an edit they get this long all the same,
/// so that a formatter's work is part of what `/undo` takes back.
const FORMATTER_PATIENCE: Duration = Duration::from_secs(2);
const CANNOT_REWRITE: &str = "a hook wants to change this call's arguments, which cannot be done for \
    a call on several files. Make one call for each file, with `patch_file` or `write_file`";

/// What Claude Code's `PreToolUse` hooks have said of a call.
#[derive(Default)]
pub struct BeforePolicy {
    pub ruling: Option<Ruling>,
    /// The call is to be made with these arguments, and judged afresh.
    pub new_arguments: Option<Value>,
    pub for_model: Vec<String>,
}

/// Whether any hook is about tool calls. If none is, nothing else here need be asked.
pub async fn watches_calls(session: &Arc<Session>) -> bool {
    catalog::in_force(session).await.iter().any(|filed| filed.hook.event.is_about_a_call())
}

pub async fn before_policy(turn: &Turn, call: &PreparedCall) -> BeforePolicy {
    let uses = claudes_uses(turn, call).await;
    let Outcome { mut ruling, for_model, end_of_turn, new_input, .. } =
        for_each_use(turn, &uses, Occasion::PreToolUse).await;
    let mut new_arguments = None;
    if let Some(input) = new_input
        .filter(|input| uses.iter().all(|given| given.tool_input.as_object() != Some(input)))
    {
        new_arguments = tool_use::rewritten(call, input);
        if new_arguments.is_none() {
            ruling = Some(Ruling::Block(CANNOT_REWRITE.to_owned()));
        }
    }
    if let Some(reason) = end_of_turn {
        ruling = Some(Ruling::Block(format!("it has ended the turn. {reason}")));
    }
    BeforePolicy { ruling, new_arguments, for_model }
}

/// Lets hooks answer a dialog in the user's place. If none does, the hooks that notify are fired.
pub async fn before_dialog(turn: &Turn, call: &PreparedCall) -> Option<Ruling> {
    if catalog::in_force(&turn.session).await.is_empty() {
        return None;
    }
    let uses = claudes_uses(turn, call).await;
    let ruling = for_each_use(turn, &uses, Occasion::PermissionRequest).await.ruling;
    if ruling.is_none() {
        let message = format!("ChatCLI needs your permission: {}", call.title);
        let occasion = Occasion::Notification { message, notification_type: "permission_prompt" };
        fire::in_background(Site::of_turn(turn), Format::Original, occasion.clone());
        fire::in_background(Site::of_turn(turn), Format::Claude, occasion);
    }
    ruling
}

/// Asks the hooks about each later run of a scheduled command or a poll. The error is why it may not run.
pub async fn before_later_run(session: &Arc<Session>, action: &Action) -> Result<(), String> {
    let Some(shell) = &action.shell else { return Ok(()) };
    let action = Action::new(EXEC).runs(&shell.line, shell.dir.clone());
    let no_work = |_: Permit| async { Ok(Output::default()) };
    let call = PreparedCall::new(&shell.line, CallKind::Execute, action, no_work);
    let site = Site::outside_turns(session);
    let claudes = ToolUse::for_claude(&call, &[]).into_iter().map(|tool| (Format::Claude, tool));
    for (format, tool) in claudes.chain([(Format::Original, ToolUse::for_original(&call))]) {
        if let Some(reason) =
            fire::quietly(&site, format, &Occasion::PreToolUse(tool)).await.block_reason()
        {
            return Err(format!("A hook blocked it: {reason}"));
        }
    }
    Ok(())
}

/// A permitted call, as the hooks before and after its run see it.
pub struct Around {
    turn: Turn,
    for_claude: Vec<ToolUse>,
    for_original: ToolUse,
    is_edit: bool,
}

impl Around {
    /// Fires the original's `PreToolUse`, which comes after the dialog. The error is why it blocks.
    pub async fn begin(turn: &Turn, call: &PreparedCall) -> Result<Self, String> {
        let for_original = ToolUse::for_original(call);
        let occasion = Occasion::PreToolUse(for_original.clone());
        if let Some(reason) = fire::in_turn(turn, Format::Original, &occasion).await.block_reason()
        {
            return Err(reason.to_owned());
        }
        let for_claude = claudes_uses(turn, call).await;
        Ok(Self { turn: turn.clone(), for_claude, for_original, is_edit: call.action.only_edits() })
    }

    /// Fires the hooks for the call's end, and puts what they say in its output.
    pub async fn end(mut self, output: &mut Output) {
        let turn = &self.turn;
        let text = turn.session.redact(&output.text);
        let failed = output.failed;
        let occasion = |tool: ToolUse| {
            if failed {
                Occasion::PostToolUseFailure { tool, error: text.clone(), is_interrupt: false }
            } else {
                Occasion::PostToolUse {
                    tool_response: tool.response(&text),
                    tool,
                    output: text.clone(),
                }
            }
        };
        let originals =
            fire::in_background(Site::of_turn(turn), Format::Original, occasion(self.for_original));
        if self.is_edit {
            let _ = tokio::time::timeout(FORMATTER_PATIENCE, originals).await;
        }
        // A formatter would fail on a file that has been deleted or moved away.
        self.for_claude.retain(|tool| !is_removal(tool));
        let outcome = for_each_use(turn, &self.for_claude, occasion).await;
        let objection = outcome
            .block_reason()
            .map(|reason| format!("A hook objects, although the call has run: {reason}"));
        if let Some(new) = outcome.new_output {
            output.text = new;
        }
        let additions = outcome.for_model.iter().map(|words| format!("A hook adds: {words}"));
        for words in objection.into_iter().chain(additions) {
            output.text += &format!("\n\n{words}");
        }
    }
}

fn is_removal(tool: &ToolUse) -> bool {
    let action = &tool.action;
    let is_source =
        action.arguments.get("file").is_some_and(|file| tool.tool_input["file_path"] == **file);
    action.subject == "@coder delete" || action.subject == "@coder move" && is_source
}

async fn claudes_uses(turn: &Turn, call: &PreparedCall) -> Vec<ToolUse> {
    let has_parts = !call.action.parts.is_empty();
    let changes =
        if has_parts { call.work.preview(turn).await.unwrap_or_default() } else { Vec::new() };
    ToolUse::for_claude(call, &changes)
}

/// A call is allowed only if each of its uses is.
async fn for_each_use(
    turn: &Turn,
    uses: &[ToolUse],
    occasion: impl Fn(ToolUse) -> Occasion,
) -> Outcome {
    let mut all = Outcome::default();
    let mut is_undecided = false;
    for tool in uses {
        let outcome = fire::in_turn(turn, Format::Claude, &occasion(tool.clone())).await;
        is_undecided |= outcome.ruling.is_none();
        all.add(outcome);
    }
    all.ruling.take_if(|ruling| is_undecided && *ruling == Ruling::Allow);
    all
}
