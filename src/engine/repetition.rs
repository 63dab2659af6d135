//! Notices a run that goes in circles.

use std::hash::Hasher;

use super::outcome::StepOutcome;

/// A circle of more steps than this is left to the step limit.
const LONGEST_CIRCLE: usize = 8;

pub struct Repetition {
    /// A run is stuck once it has gone round this many times. `None` turns the check off.
    most_rounds: Option<usize>,
    /// The fingerprints of the steps since the last one that waited, oldest first.
    steps: Vec<u64>,
}

/// The same `steps`, with the same results, have come `rounds` times in a row.
#[derive(Debug, PartialEq)]
pub struct Circle {
    pub steps: usize,
    pub rounds: usize,
}

impl Repetition {
    pub fn new(most_rounds: Option<usize>) -> Self {
        Self { most_rounds, steps: Vec::new() }
    }

    /// Takes note of a step, and gives the circle that it completes, if any.
    pub fn after(&mut self, step: &StepOutcome) -> Option<Circle> {
        let rounds = self.most_rounds?;
        // Whoever waits for something looks at it again and again, and is not stuck.
        if step.waited {
            self.steps.clear();
            return None;
        }
        self.steps.push(step.fingerprint.finish());
        let steps = (1..=LONGEST_CIRCLE).find(|steps| self.ends_in_circle(*steps, rounds))?;
        Some(Circle { steps, rounds })
    }

    fn ends_in_circle(&self, steps: usize, rounds: usize) -> bool {
        let Some(start) = self.steps.len().checked_sub(steps * rounds) else { return false };
        let last = &self.steps[start..];
        last.chunks(steps).all(|round| round == &last[..steps])
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::turn::Finished;

    /// Each letter is a step, and `z` is one that waits. Gives the place of the step that is found
    /// to close a circle, and the circle's length.
    fn first_circle(most_rounds: Option<usize>, letters: &str) -> Option<(usize, usize)> {
        let mut repetition = Repetition::new(most_rounds);
        letters.chars().enumerate().find_map(|(place, letter)| {
            let mut step = StepOutcome::default();
            step.add(letter, &Finished { waited: letter == 'z', ..Finished::default() });
            Some((place, repetition.after(&step)?.steps))
        })
    }

    #[test]
    fn a_circle_of_any_length_is_found_in_its_last_round() {
        assert_eq!(first_circle(Some(3), "xaaaa"), Some((3, 1)));
        assert_eq!(first_circle(Some(3), "xabababab"), Some((6, 2)));
        assert_eq!(first_circle(Some(2), "abcabc"), Some((5, 3)));
    }

    #[test]
    fn progress_and_waiting_are_no_circle() {
        assert_eq!(first_circle(Some(3), "atbtctdtet"), None);
        assert_eq!(first_circle(Some(3), "zzzzz"), None);
        assert_eq!(first_circle(Some(3), "zazazazaza"), None);
        assert_eq!(first_circle(None, "aaaaaaaa"), None);
    }
}
