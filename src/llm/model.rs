//! A provider's model, ready to be called, and what its requests may ask of it.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use super::catalog::{Facts, Trait};
use super::choice::Effort;
use super::credential::Credential;
use super::endpoint::Endpoint;
use super::learned::Models;
use super::logins::Origin;
use super::message::Usage;
use crate::config::Config;
use crate::config::setup::Setup;
use crate::providers::{Extra, Provider, Quirk, ThinkingStyle, Wire};

#[derive(Clone)]
pub struct Model {
    /// The provider and the name, as `PROVIDER:model`.
    pub id: String,
    pub provider: &'static Provider,
    pub name: String,
    /// The size of the context window, in tokens.
    pub window: u64,
    /// The tokens that a request reserves for the reply.
    pub max_output: u64,
    /// The limit on the reply that the user set.
    pub limit: Option<u64>,
    pub takes_images: bool,
    /// What the user should be told once, such as that the window is very small.
    pub warnings: Vec<String>,
    pub origin: Origin,
    /// The effort that the user chose for this session or turn.
    pub(super) chosen_effort: Option<Effort>,
    /// The effort for when none was chosen. It is given up if the server refuses it.
    pub(super) default_effort: Option<Effort>,
    /// Whether it can think, where the provider or the catalog says.
    pub(super) reasons: Option<bool>,
    /// Whether it is one of Anthropic's models, whoever serves it and under whatever name.
    pub(super) is_claude: bool,
    /// Whether a server of the user's own serves it.
    pub(super) is_local: bool,
    /// Sends all the requests of one session to the same cache.
    pub(super) cache_key: Option<String>,
    pub(super) facts: Option<Facts>,
    pub(super) endpoint: Endpoint,
    pub(super) credential: Credential,
    /// The AWS region, which is empty for other providers.
    pub(super) region: String,
    /// Its place in `Models::refusals`. It holds the address too, since two sessions may reach
    /// different servers under one model's name.
    pub(super) refusals_key: String,
    pub(super) config: Arc<Config>,
    pub(super) models: Arc<Models>,
}

impl Model {
    /// Has it think at medium effort if it can, unless the user has said how much it should.
    pub fn think_by_default(&mut self) {
        if self.reasons == Some(true) {
            self.default_effort.get_or_insert(Effort::Medium);
        }
    }

    /// Lets the provider keep this session's requests in one cache. It is not told the id itself.
    pub fn cache_for_session(&mut self, session_id: &str) {
        let mut hasher = DefaultHasher::new();
        session_id.hash(&mut hasher);
        self.cache_key = Some(format!("chatcli-{:016x}", hasher.finish()));
    }

    /// Where its requests go, in a form that may be shown.
    pub fn address(&self) -> String {
        self.endpoint.shown()
    }

    pub(super) fn setup(&self) -> Setup<'_> {
        Setup::new(self.provider, &self.config)
    }

    /// Whether the catalog says that it, or the nearest of its family, has the trait.
    pub(super) fn has(&self, wanted: Trait) -> bool {
        self.facts.is_some_and(|facts| facts.has(wanted))
    }

    /// Whether the catalog says for certain that it lacks the trait.
    pub(super) fn lacks(&self, wanted: Trait) -> bool {
        self.facts.is_some_and(|facts| facts.lacks(wanted))
    }

    /// Whether the catalog has a row for exactly this model.
    pub(super) fn is_catalogued(&self) -> bool {
        self.facts.is_some_and(|facts| facts.is_exact)
    }

    pub(super) fn takes(&self, extra: Extra) -> bool {
        self.provider.extras.contains(&extra)
    }

    /// Whether the provider's row or the server's own refusals show the quirk.
    pub(super) fn has_quirk(&self, quirk: Quirk) -> bool {
        let refusals = self.models.refusals.lock();
        let learned = refusals.get(&self.refusals_key);
        self.provider.quirks.contains(&quirk) || learned.is_some_and(|r| r.quirks.contains(&quirk))
    }

    pub(super) fn cache_key(&self) -> Option<&str> {
        self.cache_key.as_deref().filter(|_| !self.has_quirk(Quirk::NoCacheKey))
    }

    /// How much the request asks it to think. With `None` the request says nothing of effort.
    pub(super) fn effort(&self) -> Option<Effort> {
        let default = || self.default_effort.filter(|_| !self.has_quirk(Quirk::NoDefaultThinking));
        self.chosen_effort.or_else(default)
    }

    /// The model's own word for that effort, if it takes one.
    pub(super) fn level(&self) -> Option<&'static str> {
        let effort = self.effort()?;
        let Some(facts) = self.facts else { return self.guessed_level(effort) };
        let is_translated = self.provider.thinking == ThinkingStyle::NestedLevel;
        let may_take_one = !facts.is_exact && self.chosen_effort.is_some();
        match facts.level(effort) {
            None if is_translated || may_take_one => self.guessed_level(effort),
            level => level,
        }
    }

    /// The level for a model whose own levels are unknown, in the words that most servers take.
    fn guessed_level(&self, effort: Effort) -> Option<&'static str> {
        let is_only_switched = self.provider.thinking == ThinkingStyle::Switch;
        if is_only_switched || (self.endpoint.wire == Wire::Converse && !self.is_claude) {
            return None;
        }
        Some(match effort {
            Effort::Off if self.has(Trait::ThinksAlways) => "low",
            Effort::Off => "none",
            Effort::Max => "high",
            effort => effort.id(),
        })
    }

    /// The limit for formats in which it is optional. A guess might exceed what a server allows.
    pub(super) fn optional_limit(&self) -> Option<u64> {
        let is_safe = self.is_catalogued()
            && !self.endpoint.is_custom
            && !self.has_quirk(Quirk::NoDefaultLimit);
        self.limit.or(is_safe.then_some(self.max_output))
    }

    /// The price of a call, unless it would be a guess.
    pub(super) fn dollars(&self, usage: &Usage) -> Option<f64> {
        match usage.charged {
            None if !usage.estimated => self.facts?.dollars(usage),
            charged => charged,
        }
    }
}
