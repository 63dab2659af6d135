//! Tells which variables hold secrets.

use super::settings;
use crate::auth::Redactor;
use crate::providers;

/// Whether a variable lets its holder spend on a provider, drive this agent or read its sessions.
pub(super) fn is_credential(name: &str) -> bool {
    let own =
        [settings::ACP_TOKEN.name, settings::ENCRYPTION_KEY.name, settings::PREVIOUS_KEYS.name];
    name.ends_with("_API_KEY") || providers::is_credential(name) || own.contains(&name)
}

/// Whether a variable's value must stay out of output and logs.
pub fn is_secret(name: &str) -> bool {
    let endings = ["_KEY", "TOKEN", "SECRET", "PASSWORD", "PASSWD"];
    is_credential(name) || endings.iter().any(|ending| name.ends_with(ending))
}

/// Whether a variable is a secret by its name, or is a URL with a password.
pub(super) fn may_hold_secret(name: &str, value: &str) -> bool {
    is_secret(name) || secret_in(name, value).is_some()
}

/// Has the redactor mask the secrets among the variables of one source.
pub(super) fn remember<'a>(
    redactor: &Redactor,
    variables: impl Iterator<Item = (&'a String, &'a String)>,
) {
    /// Every text is searched for each secret, so one file may not bring in any number of them.
    const MAX_SECRETS: usize = 256;
    let secrets = variables.filter_map(|(name, value)| secret_in(name, value));
    for secret in secrets.take(MAX_SECRETS) {
        match secret {
            Secret::UnlessPlaceholder(value) => redactor.remember_variable(&value),
            Secret::ProxyPassword(password) => redactor.remember_password(&password),
        }
    }
}

enum Secret {
    UnlessPlaceholder(String),
    /// A proxy's password is in use, so it is real whatever it looks like.
    ProxyPassword(String),
}

fn secret_in(name: &str, value: &str) -> Option<Secret> {
    if is_credential(name) || (is_secret(name) && looks_generated(value)) {
        return Some(Secret::UnlessPlaceholder(value.to_owned()));
    }
    if !value.contains('@') {
        return None;
    }
    let password = url::Url::parse(value).ok()?.password()?.to_owned();
    if name.to_uppercase().ends_with("_PROXY") {
        return Some(Secret::ProxyPassword(password));
    }
    looks_generated(&password).then_some(Secret::UnlessPlaceholder(password))
}

/// Tells a real secret from a path or from a development password such as `postgres`.
fn looks_generated(value: &str) -> bool {
    !value.starts_with(['/', '~', '.'])
        && !value.trim().contains(' ')
        && (value.len() >= 20 || (value.len() >= 12 && value.contains(|c: char| c.is_numeric())))
}
