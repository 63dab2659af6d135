//! How a step and a run can come out.

use std::hash::{DefaultHasher, Hash};

use crate::turn::Finished;

/// Why a run ended.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Ending {
    Answered,
    OutputLimit,
    /// The run used up its steps, or went in circles.
    StepLimit,
    Refusal,
    Cancelled,
}

/// What came of the actions of one reply.
#[derive(Default)]
pub struct StepOutcome {
    /// Every action and its result went into this hash, so equal steps have equal ones.
    pub fingerprint: DefaultHasher,
    /// Whether an action handed the turn back to the user.
    pub ends_turn: bool,
    /// Whether an action let time pass on purpose.
    pub waited: bool,
}

impl StepOutcome {
    pub fn add(&mut self, action: impl Hash, finished: &Finished) {
        (action, &finished.output.text).hash(&mut self.fingerprint);
        self.ends_turn |= finished.output.ends_turn;
        self.waited |= finished.waited;
    }
}
