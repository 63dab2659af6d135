//! What a session has used and cost.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::amounts;
use super::error::Error;
use super::message::Usage;
use super::model::Model;
use crate::config::{Config, settings};

/// What a session has used, by `Model::id`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Spend {
    pub models: BTreeMap<String, Account>,
    /// When the first call ended.
    pub since: Option<jiff::Timestamp>,
}

/// What a session has used of one model.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Account {
    pub requests: u64,
    pub usage: Usage,
    /// The cost of the calls whose price is known.
    pub dollars: f64,
    /// The number of calls whose price is not known.
    pub unpriced: u64,
}

impl Account {
    fn add(&mut self, usage: Usage, price: Option<f64>) {
        self.dollars += price.unwrap_or(0.0);
        self.usage.estimated |= usage.estimated;
        for (sum, more) in [
            (&mut self.requests, 1),
            (&mut self.unpriced, price.is_none().into()),
            (&mut self.usage.input, usage.input),
            (&mut self.usage.cache_read, usage.cache_read),
            (&mut self.usage.cache_write, usage.cache_write),
            (&mut self.usage.output, usage.output),
            (&mut self.usage.reasoning, usage.reasoning),
        ] {
            *sum = sum.saturating_add(more);
        }
    }
}

impl Spend {
    pub fn record(&mut self, model: &Model, usage: Usage) {
        self.since.get_or_insert_with(jiff::Timestamp::now);
        self.models.entry(model.id.clone()).or_default().add(usage, model.dollars(&usage));
    }

    /// The cost in US dollars, if every price is known.
    pub fn dollars(&self) -> Option<f64> {
        self.models.values().all(|account| account.unpriced == 0).then(|| self.known_dollars())
    }

    pub fn known_dollars(&self) -> f64 {
        self.models.values().fold(0.0, |sum, account| sum + account.dollars)
    }

    /// A notice once the cost nears the user's budget, and another once it is past it. Before that,
    /// it says if calls cannot be counted against the budget.
    pub fn budget_warning(&self, config: &Config) -> Option<String> {
        let budget = budget(config)?;
        let share = config.get(&settings::BUDGET_WARNING);
        let share = if share > 1.0 { share / 100.0 } else { share };
        let spent = self.known_dollars();
        let standing = if spent >= budget {
            "exceeded".to_owned()
        } else if spent >= budget * share {
            format!("used {:.0}% or more of", share * 100.0)
        } else {
            let (model, _) = self.models.iter().find(|(_, account)| account.unpriced > 0)?;
            return Some(format!(
                "What `{model}` costs is not known, so it does not count against this thread's \
                 budget of ${budget}."
            ));
        };
        let consequence = if config.get(&settings::BUDGET_STOP) {
            "Past it, no model is called".to_owned()
        } else {
            format!("Work goes on past it unless `{}` is on", settings::BUDGET_STOP.name)
        };
        Some(format!(
            "This thread has {standing} its budget of ${budget}. {consequence}. `/cost` has the \
             details."
        ))
    }

    /// Fails if the user wants no more calls once the budget is used up, and it is.
    pub fn check_budget(&self, config: &Config) -> Result<(), Error> {
        let spent = self.known_dollars();
        match budget(config) {
            Some(budget) if spent >= budget && config.get(&settings::BUDGET_STOP) => {
                Err(Error::Other(format!(
                    "Stopped: this thread has cost {}, and its budget is {}. Start \
                     a new thread, or raise {} in {}/.env and ask me to go on.",
                    amounts::cost(spent),
                    amounts::price(budget),
                    settings::BUDGET.name,
                    config.shown_dir()
                )))
            }
            _ => Ok(()),
        }
    }
}

fn budget(config: &Config) -> Option<f64> {
    config.get(&settings::BUDGET).filter(|dollars| *dollars > 0.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_unpriced_call_makes_the_total_unknown_and_sums_never_overflow() {
        let mut account = Account::default();
        account.add(Usage { input: u64::MAX, ..Usage::default() }, Some(0.5));
        let spend = |account: &Account| Spend {
            models: [("model".to_owned(), account.clone())].into(),
            since: None,
        };
        assert_eq!(spend(&account).dollars(), Some(0.5));
        account.add(Usage { input: 1, ..Usage::default() }, None);
        assert_eq!(spend(&account).dollars(), None);
        assert_eq!(spend(&account).known_dollars(), 0.5);
        assert_eq!(account.usage.input, u64::MAX);
    }
}
