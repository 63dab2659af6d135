//! Makes a selected model ready to be called: finds its credentials, its address and its limits.

use std::sync::Arc;

use super::aws;
use super::catalog::{self, Facts, Trait};
use super::choice::{Choice, Effort};
use super::credential::Credential;
use super::endpoint::{Endpoint, Target};
use super::error::Error;
use super::learned::{Models, Reported};
use super::listener::SilentListener;
use super::logins::{Logins, Origin, login_credential};
use super::message::Request;
use super::model::Model;
use super::selection::{Selection, named_model};
use crate::config::Config;
use crate::config::settings::{self, DefaultThinking};
use crate::config::setup::Setup;
use crate::providers::{Extra, Provider, ThinkingStyle, Wire};
use crate::sys;

const UNKNOWN_WINDOW: u64 = 128_000;
const SMALL_WINDOW: u64 = 8_192;
/// This is room for the largest file that a model should write at once.
const USUAL_OUTPUT: u64 = 32_000;
const UNKNOWN_OUTPUT: u64 = 8_192;
const TINY_LIMIT: u64 = 64;
const HUGE_LIMIT: u64 = 1 << 20;

impl Models {
    pub async fn resolve(
        self: &Arc<Self>,
        config: &Arc<Config>,
        choice: &Choice,
    ) -> Result<Model, Error> {
        Logins::load(config).await;
        self.resolve_by_known_logins(config, choice).await
    }

    /// Like `resolve`, for a caller that has just read the logins.
    pub async fn resolve_by_known_logins(
        self: &Arc<Self>,
        config: &Arc<Config>,
        choice: &Choice,
    ) -> Result<Model, Error> {
        let logins = Logins::known(config);
        let provider = self.select(config, &logins, choice)?.provider;
        // This is asked first, since a list that arrives while the model is chosen comes too late.
        let is_listed =
            self.listed.lock().contains_key(provider.name) || self.was_listed_lately(provider);
        let mut model = self.resolve_with(config, &logins, choice).await?;
        // Our default model is seldom on a server of the user's own, so that server is asked.
        let needs_a_name = model.origin == Origin::NoKey
            && named_model(provider, config, &logins, choice).is_none();
        // A broker sells the models of makers that the catalog lacks, and lists their windows.
        let needs_a_window = model.takes(Extra::Broker) && model.facts.is_none();
        let needs_listing = (needs_a_name || needs_a_window) && !is_listed;
        if needs_listing && let Ok(Some(_)) = model.list().await {
            model = self.resolve_with(config, &logins, choice).await?;
        }
        let reported = model.reported().await;
        model.settle_limits(&reported, choice);
        model.settle_thinking(&reported);
        Ok(model)
    }

    async fn resolve_with(
        self: &Arc<Self>,
        config: &Arc<Config>,
        logins: &Logins<'_>,
        choice: &Choice,
    ) -> Result<Model, Error> {
        let selection = self.select(config, logins, choice)?;
        let mut warnings = logins.problems().to_vec();
        warnings.extend(logins.skipped(selection.provider));
        let (credential, origin) = logins.credential(selection.provider, &mut warnings).await?;
        let is_local = selection.is_local(config, logins);
        let model = self.assemble(config, selection, credential, origin).await?;
        Ok(Model { warnings, is_local, chosen_effort: choice.effort, ..model })
    }

    /// Makes a model whose limits and thinking are not settled yet.
    async fn assemble(
        self: &Arc<Self>,
        config: &Arc<Config>,
        selection: Selection,
        credential: Credential,
        origin: Origin,
    ) -> Result<Model, Error> {
        let id = selection.id();
        let Selection { provider, model: name } = selection;
        let setup = Setup::new(provider, config);
        let (base_name, facts) = look_up(setup, &name, &origin);
        let is_claude = base_name.contains("claude");
        let mut region = String::new();
        if provider.wire == Wire::Converse {
            let config = config.clone();
            region = sys::blocking(move || aws::region(Setup::new(provider, &config))).await?;
        }
        let listed = self.reported.lock().get(&id).and_then(|reported| reported.needs_responses);
        let needs_responses = listed.unwrap_or(facts.is_some_and(|f| f.has(Trait::ResponsesOnly)));
        let target = Target { model: &name, region: &region, is_claude, needs_responses };
        let endpoint =
            Endpoint::new(setup, &target).map_err(|error| Error::Other(error.to_string()))?;
        Ok(Model {
            refusals_key: format!("{id} {}", endpoint.url),
            id,
            provider,
            name,
            window: UNKNOWN_WINDOW,
            max_output: UNKNOWN_OUTPUT,
            limit: None,
            takes_images: true,
            warnings: Vec::new(),
            origin,
            chosen_effort: None,
            default_effort: None,
            reasons: None,
            is_claude,
            is_local: false,
            cache_key: None,
            facts,
            endpoint,
            credential,
            region,
            config: config.clone(),
            models: self.clone(),
        })
    }

    /// The names of the providers that can be used.
    pub async fn configured(&self, config: &Arc<Config>) -> Vec<&'static str> {
        Logins::load(config).await.configured().iter().map(|provider| provider.name).collect()
    }

    /// Asks each server of the user's own for its models, and says whether any list has changed.
    pub async fn list_local_servers(self: &Arc<Self>, config: &Arc<Config>) -> bool {
        let logins = Logins::known(config);
        let mut has_news = false;
        for provider in logins.configured().into_iter().filter(|provider| provider.may_be_local()) {
            if self.was_listed_lately(provider) {
                continue;
            }
            let choice = Choice { provider: Some(provider.name.into()), ..Choice::default() };
            let selection = self.select(config, &logins, &choice);
            let is_local = selection.is_ok_and(|selection| selection.is_local(config, &logins));
            // The keychain may ask for a password, so only a turn opens it.
            if !is_local || logins.origin(provider) == Some(Origin::Keychain) {
                continue;
            }
            let before = self.listed.lock().get(provider.name).cloned();
            if let Ok(model) = self.resolve_with(config, &logins, &choice).await
                && let Ok(Some(names)) = model.list().await
            {
                has_news |= before != Some(names);
            }
        }
        has_news
    }

    /// Tries a key that is not stored yet on a call of a few tokens. Only a call proves a key,
    /// since some providers list their models to anyone.
    pub async fn test_key(
        self: &Arc<Self>,
        config: &Config,
        provider: &'static Provider,
        key: &str,
    ) -> Result<(), Error> {
        let impatient = config.with(settings::MAX_RETRIES.name, "0");
        let config = Arc::new(impatient.with(settings::STREAM_IDLE.name, "30"));
        config.redactor.remember_login(key);
        let choice = Choice { provider: Some(provider.name.into()), ..Choice::default() };
        let selection = self.select(&config, &Logins::known(&config), &choice)?;
        let credential = login_credential(provider, key.to_owned());
        let model = self.assemble(&config, selection, credential, Origin::Typed).await?;
        let model = Model { max_output: 16, limit: Some(16), ..model };
        model.call(&Request::single("", "Say OK."), &SilentListener).await.map(drop)
    }
}

/// The name under which the catalog knows the model, and what it knows. A deployment or an ARN may
/// have any name, so the user can name the model behind it.
fn look_up<'a>(setup: Setup<'a>, name: &'a str, origin: &Origin) -> (&'a str, Option<Facts>) {
    let provider = setup.provider;
    if let Some(facts) = catalog::exact(provider, name) {
        return (name, Some(facts));
    }
    match setup.own("BASE_MODEL") {
        Some(base) => (base, catalog::nearest(provider, base)),
        // A model on the user's own machine is often a small one with the name of a large one.
        None if *origin == Origin::NoKey => (name, None),
        None => (name, catalog::nearest(provider, name)),
    }
}

impl Model {
    /// Settles the limits by the user's word, else the provider's, else the catalog's.
    fn settle_limits(&mut self, reported: &Reported, choice: &Choice) {
        let configured_limit = self.token_count(&self.provider.variable("MAX_TOKENS"));
        let chosen_limit = choice.max_tokens.map(u64::from).filter(|limit| *limit > 0);
        self.limit = chosen_limit.or(configured_limit);
        self.window = (self.token_count(settings::CONTEXT_WINDOW.name))
            .or(reported.window)
            .or(self.facts.map(|facts| facts.window))
            .unwrap_or(UNKNOWN_WINDOW);
        let allowed = (reported.max_output)
            .or(self.facts.and_then(|facts| facts.max_output))
            .unwrap_or(if self.is_claude { USUAL_OUTPUT } else { UNKNOWN_OUTPUT });
        let effort = self.chosen_effort.or(self.configured_effort());
        let wanted = if effort == Some(Effort::Max) { 2 * USUAL_OUTPUT } else { USUAL_OUTPUT };
        self.max_output = self.limit.unwrap_or(allowed.min(wanted).min(self.window / 4).max(1));
        self.question_limit(reported);
        self.takes_images = reported.takes_images.unwrap_or(!self.lacks(Trait::Images));
        if self.window < SMALL_WINDOW {
            self.warnings.push(format!(
                "{} has a context window of only {} tokens, which is too small for most coding \
                 tasks. Choose a larger model, or raise the server's limit and {}.",
                self.name,
                self.window,
                settings::CONTEXT_WINDOW.name
            ));
        }
    }

    /// Warns of a limit on the reply that cannot be what the user meant. It is sent all the same.
    fn question_limit(&mut self, reported: &Reported) {
        let Some(limit) = self.limit else { return };
        let facts = self.facts.filter(|facts| facts.is_exact);
        let most = (reported.max_output)
            .or(facts.and_then(|facts| facts.max_output))
            .or(reported.window)
            .or(facts.map(|facts| facts.window));
        let doubt = match most {
            _ if limit < TINY_LIMIT => "will cut nearly every reply short".to_owned(),
            Some(most) if limit > most => {
                format!("is more than the {most} that {} can write, and may be refused", self.name)
            }
            None if limit > HUGE_LIMIT => {
                "is more than any model writes, and may be refused".into()
            }
            _ => return,
        };
        self.warnings
            .push(format!("The reply limit of {limit} tokens {doubt}. `/max-tokens` changes it."));
    }

    /// Settles the effort, and warns if the user chose one that cannot reach the model.
    fn settle_thinking(&mut self, reported: &Reported) {
        let is_known = self.has(Trait::Reasoning) || self.is_catalogued();
        self.reasons = reported.reasons.or(is_known.then_some(self.has(Trait::Reasoning)));
        if self.reasons == Some(false) {
            if self.chosen_effort.take().is_some_and(|effort| effort != Effort::Off) {
                let warning = format!("{} does not think, so the effort is ignored.", self.name);
                self.warnings.push(warning);
            }
            return;
        }
        self.default_effort = self.configured_effort();
        let takes_only_levels = match self.endpoint.wire {
            Wire::Chat => {
                self.provider.thinking != ThinkingStyle::Switch || self.has(Trait::ThinksAlways)
            }
            Wire::Responses => true,
            Wire::Converse => !self.is_claude,
            Wire::Messages | Wire::Gemini | Wire::Ollama => false,
        };
        if self.chosen_effort.is_some() && takes_only_levels && self.level().is_none() {
            let warning =
                format!("{} takes no effort here, so the one you chose is ignored.", self.name);
            self.warnings.push(warning);
        }
    }

    /// The effort that the provider's own switch asks for, else the general setting.
    fn configured_effort(&self) -> Option<Effort> {
        let general = match self.config.get(&settings::THINKING) {
            DefaultThinking::Auto => None,
            DefaultThinking::Off => Some(Effort::Off),
            DefaultThinking::Low => Some(Effort::Low),
            DefaultThinking::Medium => Some(Effort::Medium),
            DefaultThinking::High => Some(Effort::High),
            DefaultThinking::Max => Some(Effort::Max),
        };
        match self.setup().switch(&self.provider.variable("THINKING")) {
            Some(false) => Some(Effort::Off),
            Some(true) => general.filter(|effort| *effort != Effort::Off).or(Some(Effort::Medium)),
            None => general,
        }
    }

    /// Reads a variable that holds a number of tokens, where 0 means unset.
    fn token_count(&mut self, variable: &str) -> Option<u64> {
        let count = self.config.var(variable)?.parse::<u32>();
        if count.is_err() {
            self.warnings.push(format!("{variable} is not a whole number, and was ignored."));
        }
        count.ok().filter(|count| *count > 0).map(u64::from)
    }
}
