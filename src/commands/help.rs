//! `/help` and `/version`.

use super::listing::listed;
use super::{Answer, Args, Command, Listed, form};
use crate::text;
use crate::turn::Turn;

pub const COMMANDS: &[Command] = &[
    Command {
        name: "help",
        about: "List the commands, or explain one",
        forms: &[form!("[command]", "List every command, or show the ways to call one", help)],
    },
    Command {
        name: "version",
        about: "Show the version",
        forms: &[form!("", "Show the version and the platform", version)],
    },
];

async fn help(turn: &Turn, args: &Args) -> Answer {
    let wanted = args["command"].trim_start_matches('/');
    let commands = listed(&turn.session, args.registry).await;
    if wanted.is_empty() {
        let lines = commands.iter().map(|command| described(command, ""));
        return Ok(text::list(lines) + "\n\n`/help NAME` shows how to call one.");
    }
    let Some(command) = commands.iter().find(|command| command.name.eq_ignore_ascii_case(wanted))
    else {
        let name = text::code(format!("/{}", text::one_line(wanted, 60)));
        return Err(format!("there is no command {name}. `/help` lists them.").into());
    };
    // A user's template may have taken the name of a built-in command.
    let built_in = args.registry.find(&command.name).filter(|found| found.about == command.about);
    Ok(match (built_in, &command.hint) {
        (Some(built_in), _) => built_in.usage(),
        (None, Some(hint)) => described(command, hint),
        (None, None) => described(command, ""),
    })
}

fn described(command: &Listed, hint: &str) -> String {
    let spelt = text::code(format!("/{} {hint}", command.name).trim_end());
    if command.about.is_empty() { spelt } else { format!("{spelt}: {}", command.about) }
}

async fn version(_: &Turn, _: &Args) -> Answer {
    use std::env::consts::{ARCH, OS};
    Ok(format!("chatcli {} ({OS} {ARCH}), speaking ACP v1", env!("CARGO_PKG_VERSION")))
}
