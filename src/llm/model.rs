//! From a session's choice and the configuration to a model that can be called.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use parking_lot::Mutex;

use super::catalog::{self, Facts, Trait};
use super::credentials::{Credential, Logins, Origin};
use super::endpoint::Endpoint;
use super::listing::Live;
use super::providers::{self, Provider};
use super::rate_limits::RateLimit;
use super::wire::Wire;
use super::{Choice, Effort, Error, Usage, aws};
use crate::config::{Config, Source, settings};
use crate::sys;

const UNKNOWN_WINDOW: u64 = 128_000;
const SMALL_WINDOW: u64 = 8_192;
/// Room for the largest file that a model should write at once.
const USUAL_OUTPUT: u64 = 32_000;
const UNKNOWN_OUTPUT: u64 = 8_192;

/// What the process has learnt from its providers.
#[derive(Default)]
pub struct Models {
    /// By `Model::id`.
    pub(super) live: Mutex<BTreeMap<String, Live>>,
    pub(super) rate_limits: Mutex<BTreeMap<&'static str, Vec<RateLimit>>>,
    /// The origins that have answered, where a failure to connect is no typing mistake.
    pub(super) reached: Mutex<HashSet<url::Origin>>,
    /// Digests of signed reasoning that a provider no longer accepts.
    pub(super) stale: Mutex<HashSet<u64>>,
    /// The `Model::id`s that refused to summarise their reasoning.
    pub(super) without_summaries: Mutex<HashSet<String>>,
    /// The names that each provider listed when it was last asked.
    pub(super) listed: Mutex<HashMap<&'static str, Vec<String>>>,
}

/// A provider and one of its models.
#[derive(Clone, Hash, PartialEq)]
pub struct Selection {
    pub provider: &'static Provider,
    pub model: String,
}

impl Selection {
    /// What a choice comes to. Needs no network and no keychain.
    pub fn new(config: &Config, logins: &Logins, choice: &Choice) -> Result<Self, Error> {
        if let Some(selection) = choice.model.as_deref().and_then(Self::parse) {
            return Ok(selection);
        }
        let usual = || match config.var(settings::PROVIDER.name) {
            Some(name) => providers::find(name).map_err(|cause| {
                let source = config.source(settings::PROVIDER.name).unwrap_or(&Source::Environment);
                Error::Other(format!("LLM_PROVIDER, from {source}: {cause}"))
            }),
            None => logins.configured().first().copied().ok_or_else(|| logins.missing(None)),
        };
        let is_usual = |other: &Provider| usual().is_ok_and(|usual| usual.name == other.name);
        let provider = match &choice.provider {
            Some(name) => providers::find(name).map_err(Error::Other)?,
            None => usual()?,
        };
        let model = (choice.model.as_deref())
            .or_else(|| config.var(settings::MODEL.name).filter(|_| is_usual(provider)))
            .or_else(|| provider.var(config, "MODEL"))
            .unwrap_or(provider.models[0]);
        Ok(Self { provider, model: model.to_owned() })
    }

    /// Reads `PROVIDER:model`.
    pub fn parse(id: &str) -> Option<Self> {
        let (provider, model) = id.split_once(':').filter(|(_, model)| !model.is_empty())?;
        Some(Self { provider: providers::find(provider).ok()?, model: model.to_owned() })
    }

    /// Makes a choice come to this, whatever is configured later.
    pub fn pin(self, choice: &mut Choice) {
        (choice.provider, choice.model) = (Some(self.provider.name.into()), Some(self.model));
    }

    pub fn id(&self) -> String {
        format!("{}:{}", self.provider.name, self.model)
    }
}

impl Models {
    pub async fn resolve(
        self: &Arc<Self>,
        config: &Arc<Config>,
        choice: &Choice,
    ) -> Result<Model, Error> {
        let logins = Logins::load(config).await;
        let selection = Selection::new(config, &logins, choice)?;
        let (id, Selection { provider, model: name }) = (selection.id(), selection);
        let mut warnings = logins.problems().to_vec();
        warnings.extend(logins.skipped(provider));
        let (credential, origin) = logins.credential(provider, &mut warnings).await?;
        let region = match (provider.wire, config.clone()) {
            (Wire::Converse, config) => sys::blocking(move || aws::region(&config)).await,
            _ => String::new(),
        };
        let mut model = Model {
            endpoint: Endpoint::new(provider, config, &name, &region).map_err(Error::Other)?,
            facts: catalog::find(&id),
            id,
            window: 0,
            max_output: 0,
            takes_images: true,
            warnings,
            provider,
            name,
            origin,
            effort: choice.effort,
            limit: None,
            credential,
            region,
            config: config.clone(),
            models: self.clone(),
        };
        let live = model.live().await;
        model.fit(&live, choice);
        Ok(model)
    }

    /// The names of the providers that can be used.
    pub async fn configured(&self, config: &Arc<Config>) -> Vec<&'static str> {
        Logins::load(config).await.configured().iter().map(|provider| provider.name).collect()
    }
}

/// A provider's model, ready to be called.
#[derive(Clone)]
pub struct Model {
    /// `PROVIDER:model`.
    pub id: String,
    /// In tokens.
    pub window: u64,
    /// The tokens that a request reserves for the reply.
    pub max_output: u64,
    pub takes_images: bool,
    /// Something the user should be told once, such as a very small window.
    pub warnings: Vec<String>,
    pub provider: &'static Provider,
    pub name: String,
    pub origin: Origin,
    /// The limit on the reply that the user set.
    pub limit: Option<u64>,
    pub(super) effort: Option<Effort>,
    pub(super) facts: Option<Facts>,
    pub(super) endpoint: Endpoint,
    pub(super) credential: Credential,
    pub(super) region: String,
    pub(super) config: Arc<Config>,
    pub(super) models: Arc<Models>,
}

impl Model {
    /// Settles the limits: the user's word, else the provider's, else the catalog's.
    fn fit(&mut self, live: &Live, choice: &Choice) {
        let own_limit = self.count(&format!("{}_MAX_TOKENS", self.provider.prefix));
        self.limit = choice.max_tokens.map(u64::from).filter(|limit| *limit > 0).or(own_limit);
        self.window = (self.count(settings::CONTEXT_WINDOW.name).or(live.window))
            .or(self.facts.map(|facts| facts.window))
            .or_else(|| catalog::makers_window(&self.id))
            .unwrap_or(UNKNOWN_WINDOW);
        let most = live.output.or(self.facts.map(|facts| facts.output)).filter(|most| *most > 0);
        let most = most.unwrap_or(if self.is_claude() { USUAL_OUTPUT } else { UNKNOWN_OUTPUT });
        let wanted = USUAL_OUTPUT * if self.effort == Some(Effort::Max) { 2 } else { 1 };
        self.max_output = self.limit.unwrap_or(most.min(wanted).min(self.window / 4).max(1));
        self.takes_images = live.images.or(self.has(Trait::Images)).unwrap_or(true);
        if live.reasons.or(self.has(Trait::Reasoning)) == Some(false)
            && self.effort.take().is_some_and(|effort| effort != Effort::Off)
        {
            self.warnings.push(format!("{} does not think, so the effort is ignored.", self.name));
        }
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

    /// A variable that holds a number of tokens, where 0 means unset.
    fn count(&mut self, variable: &str) -> Option<u64> {
        let count = self.config.var(variable)?.parse::<u32>();
        if count.is_err() {
            self.warnings.push(format!("{variable} is not a whole number, and was ignored."));
        }
        count.ok().filter(|count| *count > 0).map(u64::from)
    }

    /// `None` for a model that the catalog does not know.
    pub(super) fn has(&self, wanted: Trait) -> Option<bool> {
        self.facts.map(|facts| facts.has(wanted))
    }

    pub(super) fn is_claude(&self) -> bool {
        self.name.contains("claude")
    }

    /// The limit for formats in which it is optional. A guess might exceed what a server allows.
    pub(super) fn optional_limit(&self) -> Option<u64> {
        let known =
            self.facts.is_some() && !self.endpoint.custom && self.provider.name != "COPILOT";
        self.limit.or(known.then_some(self.max_output))
    }

    /// Where its requests go.
    pub fn address(&self) -> String {
        self.endpoint.shown()
    }

    /// The price of a call, unless it would be a guess.
    pub(super) fn dollars(&self, usage: &Usage) -> Option<f64> {
        usage.charged.or_else(|| self.facts.filter(|_| !usage.estimated)?.dollars(usage))
    }
}
