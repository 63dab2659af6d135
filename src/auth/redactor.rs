//! Masks secrets wherever they turn up in text.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::RwLock;

use super::placeholder::is_placeholder;

pub const MASK: &str = "[REDACTED]";
/// A shorter value would turn up by chance, and masking it would garble ordinary text.
const SHORTEST_SECRET: usize = 8;

/// Masks the secrets of one configuration. Clones share what they know.
///
/// A word that is a secret in one project may be ordinary text in another, so the secrets among a
/// configuration's variables stay with that configuration. The user's own logins serve every
/// session, and are masked in all of them.
#[derive(Clone, Default)]
pub struct Redactor {
    /// The secrets among this configuration's variables.
    variables: Arc<Secrets>,
    /// The keys and tokens that the process has read from the user's stores of logins.
    logins: Arc<Secrets>,
    /// The secrets among the variables of every configuration, which only the log is masked with.
    all_variables: Arc<Secrets>,
    /// `redact` sets this when it first masks something for this configuration.
    has_masked: Arc<AtomicBool>,
}

impl Redactor {
    /// A redactor for another configuration of this process. It shares the logins, and starts with
    /// no variables.
    pub fn for_another_configuration(&self) -> Self {
        Self { variables: Arc::default(), has_masked: Arc::default(), ..self.clone() }
    }

    /// A redactor whose variables are masked in every session, as the user's logins are.
    pub fn for_all_sessions(&self) -> Self {
        Self { variables: self.logins.clone(), ..self.clone() }
    }

    /// A redactor that knows every secret of the process, since all sessions write to one log.
    pub fn for_log(&self) -> Self {
        Self { variables: self.all_variables.clone(), has_masked: Arc::default(), ..self.clone() }
    }

    /// Masks the value of a variable from now on, in the sessions that use this configuration.
    /// A placeholder is no secret, and is left alone.
    pub fn remember_variable(&self, secret: &str) {
        if !is_placeholder(secret.trim()) {
            self.remember_password(secret);
        }
    }

    /// Like `remember_variable`, for a password that is in use, however plain a word it is.
    pub fn remember_password(&self, secret: &str) {
        self.variables.add(secret);
        self.all_variables.add(secret);
    }

    /// Masks a key or token of the user's from now on, in every session.
    pub fn remember_login(&self, secret: &str) {
        if !is_placeholder(secret.trim()) {
            self.logins.add(secret);
        }
    }

    /// Whether any text has been given a mask, which a model may then have seen.
    pub fn has_masked(&self) -> bool {
        self.has_masked.load(Ordering::Relaxed)
    }

    /// The text with every known secret replaced by [`MASK`].
    pub fn redact<'a>(&self, text: &'a str) -> Cow<'a, str> {
        let mut found = self.variables.find_in(text);
        found.extend(self.logins.find_in(text));
        if found.is_empty() {
            return Cow::Borrowed(text);
        }
        self.has_masked.store(true, Ordering::Relaxed);
        found.sort_unstable_by_key(|range| range.start);
        let mut masked = String::with_capacity(text.len());
        let mut done = 0;
        for range in found {
            // Secrets that overlap share one mask, so that no part of either is left showing.
            if range.start >= done {
                masked.push_str(&text[done..range.start]);
                masked.push_str(MASK);
            }
            done = done.max(range.end);
        }
        masked.push_str(&text[done..]);
        Cow::Owned(masked)
    }
}

#[derive(Default)]
struct Secrets(RwLock<Vec<String>>);

impl Secrets {
    fn add(&self, secret: &str) {
        let secret = secret.trim();
        let mut known = self.0.write();
        if secret.len() >= SHORTEST_SECRET && !known.iter().any(|other| other == secret) {
            known.push(secret.to_owned());
        }
    }

    fn find_in(&self, text: &str) -> Vec<Range<usize>> {
        let known = self.0.read();
        // `contains` is much quicker than `match_indices`, and nearly every text holds no secret.
        let present = known.iter().filter(|secret| text.contains(secret.as_str()));
        let matches = present.flat_map(|secret| text.match_indices(secret.as_str()));
        matches.map(|(start, secret)| start..start + secret.len()).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn overlapping_secrets_leave_nothing_of_either() {
        let redactor = Redactor::default();
        redactor.remember_variable("abcdefg7");
        redactor.remember_variable("xx-abcdefg7-yy");
        redactor.remember_login("7-yy-90b4e");
        assert_eq!(redactor.redact("<xx-abcdefg7-yy-90b4e> abcdefg7"), "<[REDACTED]> [REDACTED]");
    }

    #[test]
    fn a_short_value_or_a_placeholder_is_no_secret() {
        let redactor = Redactor::default();
        redactor.remember_variable("k3y");
        redactor.remember_login("lm-studio");
        assert_eq!(redactor.redact("k3y lm-studio"), "k3y lm-studio");
        assert!(!redactor.has_masked());
    }

    #[test]
    fn variables_stay_with_their_configuration_and_logins_are_shared() {
        let process = Redactor::default();
        let one = process.for_another_configuration();
        let other = process.for_another_configuration();
        one.remember_variable("dotenv-7f3a");
        one.remember_login("keychain-9c2d");
        let text = "dotenv-7f3a keychain-9c2d";
        assert_eq!(one.redact(text), "[REDACTED] [REDACTED]");
        assert_eq!(other.redact(text), "dotenv-7f3a [REDACTED]");
        assert_eq!(process.for_log().redact(text), "[REDACTED] [REDACTED]");
    }
}
