//! Every secret that the process has seen, so that it can be masked wherever it turns up.

use std::borrow::Cow;

use parking_lot::RwLock;

use super::settings;

pub const MASK: &str = "[REDACTED]";
/// Shorter keys are placeholders such as `ollama`, and masking them would garble ordinary text.
const SHORTEST: usize = 8;

/// Providers' credentials whose names do not end in `_API_KEY`.
const OTHER_CREDENTIALS: &[&str] = &[
    "ANTHROPIC_AUTH_TOKEN",
    "ANTHROPIC_OAUTH_TOKEN",
    "AWS_ACCESS_KEY_ID",
    "AWS_BEARER_TOKEN_BEDROCK",
    "AWS_SECRET_ACCESS_KEY",
    "AWS_SESSION_TOKEN",
    "CLIENT_KEY",
    "GITHUB_COPILOT_TOKEN",
    "GITHUB_MODELS_TOKEN",
];

/// Longest first, so that a secret inside another does not leave the rest of that one showing.
static KNOWN: RwLock<Vec<String>> = RwLock::new(Vec::new());

/// Whether a variable lets its holder spend on a provider or drive this agent.
pub(super) fn is_credential(name: &str) -> bool {
    name.ends_with("_API_KEY")
        || OTHER_CREDENTIALS.contains(&name)
        || name == settings::ACP_TOKEN.name
}

/// Whether a variable's value must stay out of output and logs.
pub fn is_secret(name: &str) -> bool {
    let endings = ["_KEY", "TOKEN", "SECRET", "PASSWORD", "PASSWD"];
    is_credential(name) || endings.iter().any(|ending| name.ends_with(ending))
}

/// Remembers the secrets among the variables of one source.
pub(super) fn remember_variables<'a>(variables: impl Iterator<Item = (&'a String, &'a String)>) {
    /// Every text is searched for each, so one file may not bring in any number.
    const MOST: usize = 256;
    let secrets = variables.filter_map(|(name, value)| secret_in(name, value));
    secrets.take(MOST).for_each(|secret| remember_secret(&secret));
}

fn secret_in(name: &str, value: &str) -> Option<String> {
    if is_credential(name) || (is_secret(name) && looks_generated(value)) {
        return Some(value.to_owned());
    }
    let url = url::Url::parse(Some(value).filter(|value| value.contains('@'))?).ok()?;
    let password = url.password()?;
    (looks_generated(password) || name.to_uppercase().ends_with("_PROXY")).then(|| password.into())
}

/// Tells a real secret from a path or from a development password such as `postgres`.
fn looks_generated(value: &str) -> bool {
    !value.starts_with(['/', '~', '.'])
        && !value.trim().contains(' ')
        && (value.len() >= 20 || (value.len() >= 12 && value.contains(|c: char| c.is_numeric())))
}

/// From now on, `redact` masks this value.
pub fn remember_secret(value: &str) {
    let (value, mut known) = (value.trim(), KNOWN.write());
    if value.len() >= SHORTEST && !known.iter().any(|other| other == value) {
        let place = known.partition_point(|other| other.len() > value.len());
        known.insert(place, value.to_owned());
    }
}

/// The text with every secret that we know masked.
pub fn redact(text: &str) -> Cow<'_, str> {
    KNOWN.read().iter().fold(text.into(), |text: Cow<str>, secret| {
        if text.contains(secret) { text.replace(secret, MASK).into() } else { text }
    })
}
