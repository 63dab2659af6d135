//! From the model that an agent's file names to one that this user can call.

use super::agent::Agent;
use crate::llm::{Choice, Logins, Origin, Selection};
use crate::providers::{self, Provider};
use crate::session::Session;
use crate::text;

/// Claude Code's files name a family of Anthropic's models by one of these words.
const ALIASES: [&str; 4] = ["haiku", "sonnet", "opus", "fable"];

/// The model and effort that the agent asks for. If no configured provider has that model, the
/// choice leaves it as it is, and the user is told.
pub fn choice_of(session: &Session, agent: &Agent) -> Choice {
    let find = |wanted: &String| {
        let found = find(session, wanted);
        if found.is_none() {
            session.notify(format!(
                "The agent {} asks for the model {}, which is not set up here, so it uses this \
                 thread's.",
                text::code(&agent.name),
                text::code(text::one_line(wanted, 80))
            ));
        }
        found
    };
    let model = agent.model.as_ref().and_then(find).map(|selection| selection.id());
    Choice { model, effort: agent.effort, ..Choice::default() }
}

fn find(session: &Session, wanted: &str) -> Option<Selection> {
    let config = session.config();
    let logins = Logins::known(&config);
    let models = &session.process.models;
    let current = models.select(&config, &logins, &session.choice.get()).ok()?;
    let is_configured = |provider: &'static Provider| logins.origin(provider).is_some();
    let at = |provider, model: &str| Selection { provider, model: model.to_owned() };
    // The thread's own provider comes first wherever several would do.
    let mut configured = logins.configured();
    configured.sort_by_key(|provider| *provider != current.provider);

    let alias = wanted.to_lowercase();
    if ALIASES.contains(&alias.as_str()) {
        let offered = configured.into_iter().flat_map(|provider| {
            let names = models.choices(&logins, provider).into_iter();
            names.map(move |model| Selection { provider, model })
        });
        return [current].into_iter().chain(offered).find(|found| found.model.contains(&alias));
    }
    // Copilot's files have a label, such as `Claude Sonnet 4 (copilot)`.
    if wanted.contains(char::is_whitespace) {
        return None;
    }
    let offers = |provider: &&'static Provider| {
        models.choices(&logins, provider).iter().any(|name| name == wanted)
            || models.overview(provider, wanted).window.is_some()
    };
    if let Some(provider) = configured.iter().copied().find(offers) {
        return Some(at(provider, wanted));
    }
    // Ours is `PROVIDER:id`, and opencode's `provider/id`.
    if let Some((prefix, model)) = wanted.split_once([':', '/'])
        && let Ok(provider) = providers::find(prefix)
    {
        return is_configured(provider).then(|| at(provider, model));
    }
    // No list has it. It is taken for the current provider's, unless its name shows another maker.
    let has_its_family =
        |provider: &&Provider| provider.models.iter().any(|name| family(name) == family(wanted));
    let serves_anything = logins.origin(current.provider) == Some(Origin::NoKey);
    if serves_anything || !providers::ALL.iter().any(|provider| has_its_family(&provider)) {
        return Some(at(current.provider, wanted));
    }
    configured.into_iter().find(has_its_family).map(|provider| at(provider, wanted))
}

/// The letters that a model's name starts with, such as `claude` or `gpt`.
fn family(model: &str) -> &str {
    model.split(|c: char| !c.is_ascii_alphabetic()).next().unwrap_or_default()
}
