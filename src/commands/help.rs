//! `/help` and `/version`.

use super::listing::listed;
use super::{Answer, Args, Command, Failure, form};
use crate::text;
use crate::turn::Turn;

pub const COMMANDS: &[Command] = &[
    Command {
        name: "help",
        about: "List the commands, or explain one",
        forms: &[form!("[command]", "List every command, or the ways to call one", help)],
    },
    Command {
        name: "version",
        about: "Show the version",
        forms: &[form!("", "Show the version and the platform", version)],
    },
];

async fn help(turn: &Turn, args: &Args) -> Answer {
    let wanted = args["command"].trim_start_matches('/');
    if let Some(command) = args.registry.find(wanted) {
        return Ok(command.usage());
    }
    let mut commands = listed(&turn.session, args.registry).await;
    commands.retain(|command| wanted.is_empty() || command.name == wanted);
    if commands.is_empty() {
        return Err(Failure::Usage);
    }
    let rows = commands.into_iter().map(|command| [format!("`/{}`", command.name), command.about]);
    Ok(text::table(["Command", "What it does"], rows)
        + "\n\n`/help <command>` shows a command's forms.")
}

async fn version(_: &Turn, _: &Args) -> Answer {
    use std::env::consts::{ARCH, OS};
    Ok(format!("chatcli {} ({OS} {ARCH}), speaking ACP v1", env!("CARGO_PKG_VERSION")))
}
