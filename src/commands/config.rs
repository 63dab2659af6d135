//! `/config`: the settings in force, and where each came from.

use std::sync::Arc;

use super::{Answer, Args, Command, Failure, form, policy, templates};
use crate::config::{self, Config, settings};
use crate::turn::Turn;
use crate::{providers, sys, text};

pub const COMMANDS: &[Command] = &[Command {
    name: "config",
    about: "Show the settings and where they come from",
    forms: &[
        form!("", "Show an overview, with the settings that are not at their default", overview),
        form!("providers", "Show the providers' settings, and which keys are set", section),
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
        form!("ui theme [name]", "Show or set the theme", theme),
        form!("<section> [more...]", "Show any other section that the overview names", any_section),
    ],
}];

/// The original's sections, some of which have no settings here.
const ORIGINAL_SECTIONS: &str = "general resilience integrations auth quality memory chat compression output scheduler server hub image diagram graphview update selfevolve";
const THEMES: &str = "dark light dracula nord tokyo-night solarized-dark solarized-light gruvbox catppuccin-mocha monokai one-dark grafite";

fn sections() -> Vec<&'static str> {
    let mut sections: Vec<_> = settings::ALL.iter().map(|setting| setting.section).collect();
    sections.dedup();
    sections
}

async fn overview(turn: &Turn, _: &Args) -> Answer {
    let config = turn.session.config();
    let workspace = turn.session.workspace();
    let mode = turn.session.mode.get();
    let model = turn
        .model()
        .await
        .map_or_else(|error| error.to_string(), |model| format!("`{}`", model.id));
    let mut overview = format!(
        "**Configuration**\n\n- Model: {model}\n- Mode: {}\n- Directory: `{}`\n- Files: `{}`\n",
        mode.spec().id,
        workspace.cwd.display(),
        config.dir().display()
    );
    for problem in &config.problems {
        overview += &format!("- ⚠️ {problem}\n");
    }
    let set = settings::ALL.iter().filter(|setting| config.var(setting.name).is_some());
    let rows: Vec<_> =
        set.map(|setting| row(&config, setting.name, setting.default, setting.about)).collect();
    if !rows.is_empty() {
        overview += &format!("\n{}\n", table(rows));
    }
    Ok(format!(
        "{overview}\nAll else is at its default. `/config <section>` shows one of: {}.",
        sections().join(", ")
    ))
}

async fn section(turn: &Turn, args: &Args) -> Answer {
    Ok(show(turn, args, args.word).await)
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
    let mut rows: Vec<_> =
        own.map(|setting| row(&config, setting.name, setting.default, setting.about)).collect();
    if section == "providers" {
        let worth_showing = providers::variables()
            .into_iter()
            .filter(|name| config::is_secret(name) || config.var(name).is_some());
        rows.extend(worth_showing.map(|name| row(&config, &name, "", "")));
    }
    let shown = format!("**{section}**\n\n{}", table(rows));
    if section == "commands" {
        format!("{shown}\n\n{}", templates::report(&turn.session, args.registry).await)
    } else {
        shown
    }
}

fn table(rows: Vec<[String; 3]>) -> String {
    text::table(["Setting", "Value", "Meaning"], rows)
}

fn row(config: &Config, name: &str, default: &str, about: &str) -> [String; 3] {
    let value = match config.shown(name) {
        Some(_) if config::is_secret(name) => "set".to_owned(),
        Some(value) => format!("`{value}`"),
        None if default.is_empty() => "unset".to_owned(),
        None => format!("`{default}` (default)"),
    };
    let source = config.source(name).map(|source| format!(" ({source})")).unwrap_or_default();
    [format!("`{name}`"), value + &source, about.to_owned()]
}

async fn reload(turn: &Turn, args: &Args) -> Answer {
    let old = turn.session.config();
    let new = Arc::new(sys::blocking(move || old.reloaded()).await);
    turn.session.config.set(new);
    Ok(format!("Reloaded the `.env` files for this session.\n\n{}", overview(turn, args).await?))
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
    Ok(format!("The theme is now `{name}` for this session. Your editor keeps its own colours."))
}
