//! The commands that choose a model and how it answers.

use std::collections::BTreeSet;

use super::{Answer, Args, Command, Failure, form};
use crate::llm::{Choice, Effort, Logins, Selection, amounts};
use crate::session::store;
use crate::turn::{Event, Turn};
use crate::{providers, text};

const MAX_NAME: usize = 2048;

pub const COMMANDS: &[Command] = &[
    Command {
        name: "switch",
        about: "Change the provider, the model or the reply limit",
        forms: &[
            form!("", "List the providers", list_providers),
            form!("--model", "List the provider's models", list_models),
            form!("--max-tokens", "Show the reply limit", max_tokens),
            form!(
                "<provider...>",
                "Change to a provider, `--model NAME` or `--max-tokens N`, or to several at once",
                switch
            ),
        ],
    },
    Command {
        name: "provider",
        about: "List the providers, or change to one",
        forms: &[
            form!("", "List the providers", list_providers),
            form!("list", "List the providers", list_providers),
            form!("<name>", "Change to that provider and its usual model", set_provider),
        ],
    },
    Command {
        name: "model",
        about: "List the models, or change to one",
        forms: &[
            form!("", "List the provider's models", list_models),
            form!("list", "List the provider's models", list_models),
            form!(
                "<name>",
                "Change to that model; `PROVIDER:name` changes the provider too",
                set_model
            ),
        ],
    },
    Command {
        name: "max-tokens",
        about: "Show or set the limit on a reply",
        forms: &[form!(
            "[tokens]",
            "Limit each reply to this many tokens; 0 returns to the default",
            max_tokens
        )],
    },
    Command {
        name: "thinking",
        about: "Show or set how much the model thinks",
        forms: &[form!(
            "[effort]",
            "Set the effort to `auto`, `off`, `on`, `low`, `medium`, `high`, `max` or `budget=N`",
            thinking
        )],
    },
];

fn choice(turn: &Turn) -> Choice {
    turn.session.choice.get()
}

fn choose(turn: &Turn, choice: Choice) {
    turn.session.choice.set(choice);
    store::save_soon(&turn.session);
    turn.audience.send(Event::SessionChanged);
}

/// The session's model, for reports that are worth showing without one.
pub(super) async fn current_selection(turn: &Turn) -> Option<Selection> {
    let config = turn.session.config();
    let logins = Logins::load(&config).await;
    turn.session.process.models.select(&config, &logins, &choice(turn)).ok()
}

fn mark_current(name: &str, is_current: bool) -> String {
    if is_current { format!("**{name}** (current)") } else { name.to_owned() }
}

async fn list_providers(turn: &Turn, _: &Args) -> Answer {
    let config = turn.session.config();
    let current = current_selection(turn).await;
    let logins = Logins::known(&config);
    let rows = providers::ALL.iter().filter_map(|provider| {
        let is_current = current.as_ref().is_some_and(|current| current.provider == provider);
        let name = mark_current(provider.name, is_current);
        Some(format!("{name}: {}, with {}", provider.display_name, logins.origin(provider)?))
    });
    if logins.configured().is_empty() {
        return Ok(logins.missing(None).to_string());
    }
    let list = text::list(rows);
    Ok(format!("{list}\n\nChange with `/provider NAME`; add one with `chatcli auth login`."))
}

async fn list_models(turn: &Turn, _: &Args) -> Answer {
    let model = turn.model().await?;
    let (listed, note) = match model.list().await {
        Ok(listed) => (listed.unwrap_or_default(), String::new()),
        Err(error) => (Vec::new(), format!("\n\n⚠️ These are from the built-in catalog. {error}")),
    };
    turn.audience.send(Event::SessionChanged);
    let catalogued = model.catalogued().map(str::to_owned);
    let names: BTreeSet<_> = listed.iter().cloned().chain([model.name.clone()]).collect();
    let others: BTreeSet<_> = catalogued.filter(|name| !names.contains(name)).collect();
    let row = |name: &String| {
        let overview = model.overview_of(name);
        let window = overview.window.map(|window| format!("window {}", amounts::tokens(window)));
        let prices = overview.prices.map(|(input, output)| {
            format!("{} in, {} out", amounts::price(input), amounts::price(output))
        });
        let known: Vec<_> = window.into_iter().chain(prices).collect();
        let name = mark_current(&text::code(name), *name == model.name);
        if known.is_empty() { name } else { format!("{name}: {}", known.join("; ")) }
    };
    let mut answer = format!(
        "Models of {}, with the window in tokens and the price of a million where they are known:\n\n",
        model.provider.display_name
    );
    if listed.is_empty() {
        answer += &text::list(names.union(&others).map(row));
    } else {
        answer += &text::list(names.iter().map(row));
        let others: Vec<_> = others.iter().map(|name| format!("`{name}`")).collect();
        if !others.is_empty() {
            answer += &format!("\n\nIn the catalog, but not listed by it: {}.", others.join(", "));
        }
    }
    Ok(format!("{answer}{note}\n\nChange with `/model NAME`."))
}

async fn set_provider(turn: &Turn, args: &Args) -> Answer {
    change(turn, Some(&args["name"]), None, choice(turn)).await
}

async fn set_model(turn: &Turn, args: &Args) -> Answer {
    change(turn, None, Some(&args["name"]), choice(turn)).await
}

async fn switch(turn: &Turn, args: &Args) -> Answer {
    let mut provider = None;
    let mut model = None;
    let mut limit = None;
    let mut words = args["provider"].split_whitespace();
    while let Some(word) = words.next() {
        let (flag, value) = word.split_once('=').map_or((word, None), |(f, v)| (f, Some(v)));
        let mut value = || value.or_else(|| words.next()).ok_or(Failure::Usage);
        match flag {
            "--model" => model = Some(value()?),
            "--max-tokens" => limit = Some(parse_token_count(value()?)?),
            _ if provider.is_none() && !word.starts_with('-') => provider = Some(word),
            _ => return Err(Failure::Usage),
        }
    }
    let mut choice = choice(turn);
    choice.max_tokens = limit.unwrap_or(choice.max_tokens);
    let changed = change(turn, provider, model, choice).await?;
    Ok(if limit.is_some() {
        format!("{changed}\n\n{}", describe_limit(turn).await)
    } else {
        changed
    })
}

/// Changes nothing unless the provider can be used.
async fn change(
    turn: &Turn,
    provider: Option<&str>,
    model: Option<&str>,
    mut choice: Choice,
) -> Answer {
    let model = model.map(|name| name.trim_matches(['"', '\'', '`']));
    if model.is_some_and(|name| name.is_empty() || name.len() > MAX_NAME) {
        return Err(format!("a model's name has 1 to {MAX_NAME} bytes").into());
    }
    if provider.is_some() || model.is_some() {
        choice.provider = provider.map(str::to_owned).or(choice.provider);
        choice.model = model.map(str::to_owned);
    }
    let config = turn.session.config();
    let logins = Logins::load(&config).await;
    let selection = turn.session.process.models.select(&config, &logins, &choice)?;
    if logins.origin(selection.provider).is_none() {
        return Err(logins.missing(Some(selection.provider)).into());
    }
    let answer = format!("Now using {} with `{}`.", selection.provider.name, selection.model);
    selection.pin(&mut choice);
    choose(turn, choice);
    let doubt = if model.is_some() { doubt_about_name(turn).await } else { None };
    Ok(text::paragraphs([answer].into_iter().chain(doubt)))
}

/// A name that nobody knows is taken all the same, since a new model is in no list at first.
async fn doubt_about_name(turn: &Turn) -> Option<String> {
    let model = turn.model().await.ok()?;
    let is_catalogued = model.catalogued().any(|name| name == model.name);
    if is_catalogued || model.overview_of(&model.name).window.is_some() {
        return None;
    }
    let listed = model.list().await.ok().flatten().unwrap_or_default();
    let provider = model.provider.display_name;
    // Ollama lists `name:latest` for `name`.
    let is_it =
        |name: &String| name.trim_end_matches(":latest") == model.name || *name == model.name;
    let finding = match listed[..] {
        [] => "is not in the catalog, and the provider gave no list of its own".to_owned(),
        _ if listed.iter().any(is_it) => return None,
        _ => format!("is not among the models that {provider} lists"),
    };
    let name = text::code(text::one_line(&model.name, 100));
    Some(format!("⚠️ {name} {finding}. Is that the right name? `/model` lists the known ones."))
}

fn parse_token_count(typed: &str) -> Result<Option<u32>, Failure> {
    let fault =
        format!("`{}` is not a whole number of tokens from 0 up", text::one_line(typed, 40));
    Ok(Some(typed.parse().map_err(|_| fault)?).filter(|tokens| *tokens > 0))
}

async fn max_tokens(turn: &Turn, args: &Args) -> Answer {
    if !args["tokens"].is_empty() {
        choose(turn, Choice { max_tokens: parse_token_count(&args["tokens"])?, ..choice(turn) });
    }
    Ok(describe_limit(turn).await)
}

async fn describe_limit(turn: &Turn) -> String {
    let own = choice(turn).max_tokens.map(u64::from);
    match own.or(turn.model().await.ok().and_then(|model| model.limit)) {
        Some(limit) => format!("A reply may take {limit} tokens."),
        None => "The reply limit is the model's default.".into(),
    }
}

async fn thinking(turn: &Turn, args: &Args) -> Answer {
    let word = args["effort"].to_lowercase();
    let effort = match (word.as_str(), word.strip_prefix("budget=")) {
        ("", _) => choice(turn).effort,
        ("auto", _) => None,
        (_, Some(budget)) => Some(match parse_token_count(budget)? {
            None => Effort::Off,
            Some(..4096) => Effort::Low,
            Some(..8192) => Effort::Medium,
            Some(..16_384) => Effort::High,
            Some(_) => Effort::Max,
        }),
        (word, None) => Some(Effort::parse(word).ok_or(Failure::Usage)?),
    };
    choose(turn, Choice { effort, ..choice(turn) });
    // Resolving the model tells the user if it cannot obey that.
    drop(turn.model().await);
    Ok(format!("Thinking effort: **{}**.", effort.map_or("auto", Effort::id)))
}
