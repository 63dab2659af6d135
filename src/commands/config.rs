//! `/config`: the settings in force, and where each came from.

use std::sync::Arc;

use super::{Answer, Args, Command, Failure, form, found, policy, templates};
use crate::config::{self, Config, settings};
use crate::llm::Logins;
use crate::policy::approval;
use crate::turn::Turn;
use crate::{providers, sys, text};

pub const COMMANDS: &[Command] = &[Command {
    name: "config",
    about: "Show the settings and where they come from",
    forms: &[
        form!(
            "",
            "Show the model, the set-up that was found and the settings that you have set",
            overview
        ),
        form!(
            "providers",
            "Show where each provider's key comes from, and their settings",
            section
        ),
        form!(
            "setup",
            "List every file of set-up that was found, and whether it is in force",
            setup
        ),
        form!("agent", "Show the settings of the agent's loop and tools", section),
        form!("security", "Show the settings of dialogs and guards", section),
        form!("session", "Show the settings of saving and loading", section),
        form!("commands", "List the templates, and why any was skipped", section),
        form!("reload", "Read the `.env` files again", reload),
        form!("ui", "Show the settings of the original's terminal", section),
        form!("all", "Show every section", everything),
        form!("commands reload", "Read the templates again", reload_templates),
        form!("security rules|reload", "Show the permission rules as they are now", policy::rules),
        form!(
            "security allow <pattern...>",
            "Save an allow rule; a broad one needs `--yes`",
            policy::edit_rule
        ),
        form!("security deny <pattern...>", "Save a deny rule; needs `--yes`", policy::edit_rule),
        form!("security forget <pattern...>", "Remove a rule; needs `--yes`", policy::edit_rule),
        form!("ui theme [name]", "Show or set the theme of the original's terminal", theme),
        form!("<section> [more...]", "Show any other section that the overview names", any_section),
    ],
}];

/// The overview lists this many files of each kind.
const FINDINGS_IN_OVERVIEW: usize = 10;
/// The original's sections, some of which have no settings here.
const ORIGINAL_SECTIONS: &str = "general resilience integrations auth quality memory chat compression output scheduler server hub image diagram graphview update selfevolve";
const THEMES: &str = "dark light dracula nord tokyo-night solarized-dark solarized-light gruvbox catppuccin-mocha monokai one-dark grafite";

fn sections() -> Vec<&'static str> {
    let mut sections: Vec<_> = settings::ALL.iter().map(|setting| setting.section).collect();
    sections.dedup();
    sections
}

async fn overview(turn: &Turn, args: &Args) -> Answer {
    let config = turn.session.config();
    let model =
        turn.model().await.map_or_else(|error| error.to_string(), |model| text::code(model.id));
    let facts = [
        format!("Model: {model}"),
        format!("Mode: {}", turn.session.mode.get().spec().id),
        format!("Approval level: {}", approval::level(&turn.session)),
        format!("Directory: {}", text::code(turn.session.workspace().cwd.display())),
        format!("Your files: {}", text::code(config.dir().display())),
    ];
    let problems = config.problems.iter().map(|problem| format!("⚠️ {problem}"));
    let set = settings::ALL.iter().filter(|setting| config.var(setting.name).is_some());
    Ok(text::paragraphs([
        titled("Configuration", facts.into_iter().chain(problems)),
        found::report(&turn.session, args.registry, FINDINGS_IN_OVERVIEW).await,
        titled("Settings that you have set", set.map(|setting| setting_line(&config, setting))),
        format!("`/config NAME` shows one section whole: {}.", sections().join(", ")),
    ]))
}

/// A list under a heading, or nothing if it has no lines.
fn titled(title: &str, lines: impl IntoIterator<Item = String>) -> String {
    let list = text::list(lines);
    if list.is_empty() { list } else { format!("**{title}**\n\n{list}") }
}

async fn section(turn: &Turn, args: &Args) -> Answer {
    Ok(show(turn, args, args.word).await)
}

async fn setup(turn: &Turn, args: &Args) -> Answer {
    Ok(found::report(&turn.session, args.registry, usize::MAX).await)
}

async fn reload_templates(turn: &Turn, args: &Args) -> Answer {
    Ok(templates::report(&turn.session, args.registry).await)
}

async fn everything(turn: &Turn, args: &Args) -> Answer {
    Ok(futures::future::join_all(sections().into_iter().map(|name| show(turn, args, name)))
        .await
        .join("\n\n"))
}

async fn any_section(turn: &Turn, args: &Args) -> Answer {
    let name = args["section"].to_lowercase();
    if sections().contains(&name.as_str()) {
        match args["more"].split(' ').next() {
            Some("") => Ok(show(turn, args, &name).await),
            Some("catalog") if name == "agent" => {
                Ok("The tool catalog setting is not used here.".to_owned())
            }
            _ => Err(Failure::Usage),
        }
    } else if ORIGINAL_SECTIONS.split(' ').any(|section| section == name) {
        Ok(format!(
            "The `{name}` settings are not used here. Sections that are: {}.",
            sections().join(", ")
        ))
    } else {
        Err(Failure::Usage)
    }
}

async fn show(turn: &Turn, args: &Args, section: &str) -> String {
    let config = turn.session.config();
    let own = settings::ALL.iter().filter(|setting| setting.section == section);
    let own = titled(section, own.map(|setting| setting_line(&config, setting)));
    match section {
        "providers" => text::paragraphs([credentials(&config).await, own]),
        "commands" => {
            text::paragraphs([own, templates::report(&turn.session, args.registry).await])
        }
        "security" => text::paragraphs([own, withheld_keys(&config)]),
        "session" => {
            let encrypted = if config.seal.is_on() { "encrypted" } else { "not encrypted" };
            format!("{own}\n\nSaved conversations are {encrypted}.")
        }
        _ => own,
    }
}

fn withheld_keys(config: &Config) -> String {
    let names = config.withheld_names().into_iter().map(text::code);
    titled("Keys that commands do not get", names)
}

/// A key may be a stored login as well as a variable, so each provider is asked where its own is.
async fn credentials(config: &Arc<Config>) -> String {
    let logins = Logins::load(config).await;
    let mut usable = Vec::new();
    let mut others = Vec::new();
    for provider in providers::ALL {
        let name = format!("{} (`{}`)", provider.display_name, provider.name);
        match logins.origin(provider) {
            Some(origin) => usable.push(format!("{name}: {origin}")),
            None => others.push(match provider.keys.first() {
                Some(key) => format!("{} (`{}`)", provider.display_name, key.name),
                None => provider.display_name.to_owned(),
            }),
        }
        usable.extend(logins.skipped(provider).map(|reason| format!("⚠️ {reason}")));
    }
    usable.extend(logins.problems().iter().map(|problem| format!("⚠️ {problem}")));
    let mut variables = providers::variables();
    variables.retain(|name| config.var(name).is_some());
    variables.sort();
    variables.dedup();
    let variables = variables.iter().map(|name| format!("`{name}`: {}", value(config, name, "")));
    let others = match others.join(", ") {
        names if names.is_empty() => names,
        names => format!("Not set up: {names}. `chatcli auth login` in a terminal adds one."),
    };
    text::paragraphs([titled("Credentials", usable), others, titled("Their variables", variables)])
}

fn setting_line(config: &Config, setting: &settings::Row) -> String {
    let settings::Row { name, default, about, .. } = setting;
    let is_unreadable = config.var(name).is_some_and(|text| !setting.accepts(text));
    let doubt = if is_unreadable { ", which cannot be read, so the default holds" } else { "" };
    format!("`{name}`: {}{doubt}. {about}.", value(config, name, &config.default_in_force(default)))
}

fn value(config: &Config, name: &str, default: &str) -> String {
    let value = match config.shown(name) {
        Some(_) if config::is_secret(name) => "set".to_owned(),
        Some(value) => text::code(value),
        None if default.is_empty() => "unset".to_owned(),
        None => format!("`{default}` (default)"),
    };
    match config.source(name) {
        Some(source) => format!("{value} (from {source})"),
        None => value,
    }
}

async fn reload(turn: &Turn, args: &Args) -> Answer {
    let old = turn.session.config();
    let new = Arc::new(sys::blocking(move || old.reloaded()).await);
    turn.session.config.set(new);
    Ok(format!("Reloaded the `.env` files for this thread.\n\n{}", overview(turn, args).await?))
}

async fn theme(turn: &Turn, args: &Args) -> Answer {
    let name = args["name"].to_lowercase();
    let config = turn.session.config();
    let choices = THEMES.replace(' ', ", ");
    if name.is_empty() {
        return Ok(format!("The theme is `{}`. Themes: {choices}.", config.get(&settings::THEME)));
    }
    if !THEMES.split(' ').any(|theme| theme == name) {
        return Err(format!("there is no theme `{name}`. Themes: {choices}.").into());
    }
    turn.session.config.set(Arc::new(config.with(settings::THEME.name, &name)));
    Ok(format!("The theme is now `{name}` for this thread. Your editor keeps its own colours."))
}
