//! `/hooks`.

use super::policy::set_consent;
use super::{Answer, Args, Command, form};
use crate::turn::Turn;
use crate::{hooks, policy, setup, text};

pub const COMMANDS: &[Command] = &[Command {
    name: "hooks",
    about: "Show the programs that run at events such as an edit",
    forms: &[
        form!("", "List the hooks, with how each last ended", list),
        form!(
            "claude <on|off>",
            "Use the hooks in `~/.claude/settings.json`, or stop using them",
            use_claudes
        ),
    ],
}];

async fn list(turn: &Turn, _: &Args) -> Answer {
    let mut findings = setup::reload_now(&turn.session).await;
    // A settings file that cannot be read may hold hooks too.
    findings.retain(|finding| finding.kind == hooks::KIND || finding.what.is_empty());
    if findings.is_empty() {
        return Ok("There are no hooks. They are read from `~/.chatcli/hooks.json`, and from a \
                   project's `.chatcli/hooks.json` and `.claude/settings.json`."
            .into());
    }
    let line =
        |finding| format!("{}: {}", setup::described(&turn.session, finding), finding.standing);
    Ok(text::list(findings.iter().map(line)))
}

async fn use_claudes(turn: &Turn, args: &Args) -> Answer {
    set_consent(turn, policy::users_claude_file(&turn.session), args).await?;
    list(turn, args).await
}
