//! What a session has used and cost.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Model, Usage};
use crate::config::{Config, settings};

/// What a session has used, by `Model::id`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Spend {
    pub models: BTreeMap<String, Account>,
    /// When the first call ended.
    pub since: Option<jiff::Timestamp>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Account {
    pub requests: u64,
    pub usage: Usage,
    /// Of the calls whose price is known.
    pub dollars: f64,
    pub unpriced: u64,
}

impl Spend {
    pub fn record(&mut self, model: &Model, usage: Usage) {
        self.since.get_or_insert_with(jiff::Timestamp::now);
        let account = self.models.entry(model.id.clone()).or_default();
        let price = model.dollars(&usage);
        account.dollars += price.unwrap_or(0.0);
        account.usage.estimated |= usage.estimated;
        for (sum, more) in [
            (&mut account.requests, 1),
            (&mut account.unpriced, price.is_none().into()),
            (&mut account.usage.input, usage.input),
            (&mut account.usage.cache_read, usage.cache_read),
            (&mut account.usage.cache_write, usage.cache_write),
            (&mut account.usage.output, usage.output),
            (&mut account.usage.reasoning, usage.reasoning),
        ] {
            *sum = sum.saturating_add(more);
        }
    }

    /// US dollars, if every price is known.
    pub fn dollars(&self) -> Option<f64> {
        self.models.values().all(|account| account.unpriced == 0).then(|| self.known_dollars())
    }

    pub fn known_dollars(&self) -> f64 {
        self.models.values().fold(0.0, |sum, account| sum + account.dollars)
    }

    /// A notice once the cost nears the user's budget, and another once it is past it.
    pub fn budget_warning(&self, config: &Config) -> Option<String> {
        let budget = config.get(&settings::BUDGET)?;
        let share = config.get(&settings::BUDGET_WARNING);
        let share = if share > 1.0 { share / 100.0 } else { share };
        let stand = match self.known_dollars() {
            spent if budget <= 0.0 || spent < budget * share => return None,
            spent if spent < budget => format!("used {:.0}% or more of", share * 100.0),
            _ => "exceeded".to_owned(),
        };
        Some(format!("This session has {stand} its budget of ${budget}. `/cost` has the details."))
    }
}
