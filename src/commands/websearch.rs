//! `/websearch`.

use std::sync::Arc;

use super::{Answer, Args, Command, form};
use crate::config::settings::WEB_SEARCH;
use crate::text;
use crate::tools::web::Backend;
use crate::turn::Turn;

pub const COMMANDS: &[Command] = &[Command {
    name: "websearch",
    about: "Show or choose the search engine",
    forms: &[
        form!("", "Show which search engine is used", status),
        form!("status", "Show which search engine is used", status),
        form!("list", "List the engines, and what each needs", list),
        form!(
            "provider|set|use <name>",
            "Use `auto`, `duckduckgo`, `searxng` or `brave` in this thread",
            choose
        ),
        form!("reset", "Go back to `auto`", choose),
    ],
}];

async fn status(turn: &Turn, _: &Args) -> Answer {
    let config = turn.session.config();
    let order: Vec<_> = Backend::order(&config).into_iter().map(Backend::name).collect();
    let order = order.join(", then ");
    Ok(match Backend::chosen(&config).map(|backend| backend.lacks(&config)) {
        Some(Some(setting)) => format!("Web search uses **{order}**, which needs `{setting}`."),
        Some(None) => format!("Web search uses **{order}**."),
        None => format!("Web search is on **auto**: {order}."),
    })
}

async fn list(turn: &Turn, _: &Args) -> Answer {
    let config = turn.session.config();
    let row = |backend: Backend| {
        let state =
            backend.lacks(&config).map_or("ready".into(), |setting| format!("needs `{setting}`"));
        format!("`{}`: {state}", backend.name())
    };
    Ok(text::list(Backend::ALL.map(row)))
}

async fn choose(turn: &Turn, args: &Args) -> Answer {
    let name = &args["name"];
    let config = turn.session.config();
    let choice = match Backend::parse(name) {
        Some(backend) => match backend.lacks(&config) {
            Some(setting) => {
                let dir = config.shown_dir();
                return Err(format!("{name} needs `{setting}`; set it in `{dir}/.env`.").into());
            }
            None => backend.name(),
        },
        None if name.is_empty() || name.eq_ignore_ascii_case("auto") => "auto",
        None => {
            return Err(format!(
                "there is no engine `{name}`. Use auto, duckduckgo, searxng or brave."
            )
            .into());
        }
    };
    turn.session.config.set(Arc::new(config.with(WEB_SEARCH.name, choice)));
    status(turn, args).await
}
