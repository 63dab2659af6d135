//! Notices a run that goes in circles.

use super::run::Acted;
use crate::config::{Config, settings};

pub struct Repetition {
    limit: Option<usize>,
    last: String,
    times: usize,
}

impl Repetition {
    pub fn new(config: &Config) -> Self {
        let limit = config
            .get(&settings::EARLY_EXIT)
            .then(|| config.get(&settings::EARLY_EXIT_TURNS).clamp(2, 10));
        Self { limit, last: String::new(), times: 0 }
    }

    /// The limit, once that many steps in a row had the same actions and results.
    pub fn stuck(&mut self, step: Acted) -> Option<usize> {
        self.times = if step.record == self.last && !step.waited { self.times + 1 } else { 1 };
        self.last = step.record;
        self.limit.filter(|limit| self.times >= *limit)
    }
}
