//! What the process has learned from its providers. Every session shares it.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::credential::ProofCache;
use super::rate_limits::RateLimit;
use crate::providers::{Provider, Quirk};

/// How long the outcome of asking a server for its models is good for.
const LISTING_LIFE: Duration = Duration::from_secs(30);

#[derive(Default)]
pub struct Models {
    /// What listings and overflow errors said of each model, by `Model::id`.
    pub(super) reported: Mutex<BTreeMap<String, Reported>>,
    /// The names that each provider listed when it was last asked.
    pub(super) listed: Mutex<HashMap<&'static str, Vec<String>>>,
    /// When the last request for each provider's list ended, whether or not it gave one.
    pub(super) listing_times: Mutex<HashMap<&'static str, Instant>>,
    /// The limits in each provider's last response that had any.
    pub(super) rate_limits: Mutex<BTreeMap<&'static str, Vec<RateLimit>>>,
    /// The origins that have answered, where a failure to connect is no typing mistake.
    pub(super) reached: Mutex<HashSet<url::Origin>>,
    /// What each model's server has refused, by `Model::refusals_key`.
    pub(super) refusals: Mutex<HashMap<String, Refusals>>,
    /// The digests of signed reasoning that a provider no longer accepts.
    pub(super) stale_reasoning: Mutex<HashSet<u64>>,
    pub(super) proofs: ProofCache,
}

/// What a provider says of one of its own models, which beats the catalog.
#[derive(Clone, Default)]
pub(super) struct Reported {
    pub window: Option<u64>,
    pub max_output: Option<u64>,
    pub takes_images: Option<bool>,
    pub reasons: Option<bool>,
    pub needs_responses: Option<bool>,
}

/// What later requests to one model leave out or change.
#[derive(Default)]
pub(super) struct Refusals {
    pub quirks: Vec<Quirk>,
    /// The names of the tools whose schemas it refused.
    pub tools: Vec<String>,
}

impl Models {
    pub(super) fn was_listed_lately(&self, provider: &Provider) -> bool {
        self.listing_times.lock().get(provider.name).is_some_and(|at| at.elapsed() < LISTING_LIFE)
    }

    /// The rate limits that each provider reported last.
    pub fn rate_limits(&self) -> Vec<(&'static str, RateLimit)> {
        let mut all = Vec::new();
        for (provider, limits) in self.rate_limits.lock().iter() {
            all.extend(limits.iter().map(|limit| (*provider, limit.clone())));
        }
        all
    }
}
