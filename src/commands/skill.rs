//! `/skill`, and skills as commands.

use std::sync::Arc;

use super::disk::{self, disk_form};
use super::registry::{Listed, Registry};
use super::{Answer, Args, Command, Failure, form};
use crate::knowledge::skills::{self, Skill, install};
use crate::session::Session;
use crate::turn::Turn;
use crate::{sys, text};

pub const COMMANDS: &[Command] = &[Command {
    name: "skill",
    about: "List, pin and install skills",
    forms: &[
        disk_form!("list|ls", "List the skills", list),
        disk_form!("show|info <name>", "Show a skill", show),
        disk_form!("pin <name>", "Send a skill with every turn of this thread", pin),
        disk_form!("unpin <name>", "Send a pinned skill only when it applies", pin),
        disk_form!("pinned", "List the pinned skills", pinned),
        disk_form!("search <words...>", "Search the installed skills", search),
        form!(
            "install <source...>",
            "Install from a folder or a git URL; a name after it picks one skill of several",
            install
        ),
        disk_form!("uninstall|remove <name>", "Delete a skill from `~/.chatcli/skills`", uninstall),
    ],
}];

/// The skills that a user can invoke by name. This blocks.
pub fn listed(session: &Session, registry: &Registry) -> Vec<Listed> {
    let all = skills::all(session);
    let listed = all.iter().filter(|skill| is_command(registry, skill)).map(|skill| Listed {
        name: skill.name.clone(),
        about: text::one_line(&skill.description, 200),
        hint: Some(skill.argument_hint.clone().unwrap_or_else(|| "arguments".into())),
    });
    listed.collect()
}

fn is_command(registry: &Registry, skill: &Skill) -> bool {
    skill.user_invocable && !registry.is_reserved(&skill.name)
}

/// Lists the ways in which a skill comes to be used.
fn ways(session: &Session, registry: &Registry, skill: &Skill) -> String {
    let mut ways = Vec::from_iter(skills::is_pinned(session, skill).then(|| "pinned".to_owned()));
    ways.extend(is_command(registry, skill).then(|| format!("`/{}`", skill.name)));
    if !skill.manual_only {
        ways.extend(skill.triggers.iter().map(|trigger| format!("“{trigger}”")));
        ways.extend(skill.paths().iter().map(text::code));
        ways.push("on demand".into());
    }
    ways.join(", ")
}

fn listing(session: &Session, args: &Args, skills: &[Arc<Skill>], if_empty: &str) -> Answer {
    if skills.is_empty() {
        return Ok(if_empty.to_owned());
    }
    let item = |skill: &Arc<Skill>| {
        let description = text::one_line(&skill.description, 160);
        let ways = ways(session, args.registry, skill);
        format!("**{}**: {description} (used: {ways})", skill.name)
    };
    Ok(text::list(skills.iter().map(item)))
}

fn list(session: &Session, args: &Args) -> Answer {
    listing(
        session,
        args,
        &skills::all(session),
        "No skills. `/skill install <folder or git URL>` adds some.",
    )
}

fn pinned(session: &Session, args: &Args) -> Answer {
    let mut all = skills::all(session);
    all.retain(|skill| skills::is_pinned(session, skill));
    listing(session, args, &all, "No skill is pinned in this thread.")
}

fn search(session: &Session, args: &Args) -> Answer {
    let found = skills::search(&skills::all(session), &args["words"]);
    listing(session, args, &found, "No installed skill matches.")
}

fn show(session: &Session, args: &Args) -> Answer {
    let skill = skills::find(skills::all(session), &args["name"])?;
    let Skill { name, description, path, body, .. } = &*skill;
    let path = text::code(path.display());
    let ways = ways(session, args.registry, &skill);
    Ok(format!("**{name}**: {description}\n\n- File: {path}\n- Used: {ways}\n\n{body}"))
}

fn pin(session: &Session, args: &Args) -> Answer {
    let skill = skills::find(skills::all(session), &args["name"])?;
    let pinned = args.word == "pin";
    let name = &skill.name;
    if pinned && skill.manual_only {
        return Err(
            format!("`{name}` sets `disable-model-invocation`, so it cannot be pinned").into()
        );
    }
    Ok(match (pinned, skills::set_pinned(session, &skill, pinned)) {
        (true, _) => format!("Pinned `{name}`: it goes with every turn of this thread."),
        (false, true) => format!("Unpinned `{name}`."),
        (false, false) => format!("`{name}` was not pinned."),
    })
}

async fn install(turn: &Turn, args: &Args) -> Answer {
    let mut words = disk::words(&args["source"]).into_iter();
    let (Some(source), only, None) = (words.next(), words.next().unwrap_or_default(), words.next())
    else {
        return Err(Failure::Usage);
    };
    let session = turn.session.clone();
    let clone = if install::is_git_url(&source) {
        Some(install::clone(&session.config(), &source).await?)
    } else {
        None
    };
    sys::blocking(move || {
        let path = match &clone {
            Some((_, checkout)) => checkout.clone(),
            None => disk::path(&session, &source),
        };
        if clone.is_none() && !path.exists() {
            let kinds = "neither a folder nor a git URL (https, ssh, git or file)";
            return Err(format!("`{source}` is {kinds}; skill registries are not supported").into());
        }
        match &install::from_path(&session, &path, &only)[..] {
            [] if only.is_empty() => Err("no `SKILL.md` was found there".into()),
            [] => Err(format!("no skill named `{only}` was found there").into()),
            outcomes => Ok(format!("- {}", outcomes.join("\n- "))),
        }
    })
    .await
}

fn uninstall(session: &Session, args: &Args) -> Answer {
    Ok(format!("Uninstalled `{}`.", install::uninstall(session, &args["name"])?.name))
}
