//! Finds providers by name, and tells which variables are theirs.

use super::row::Provider;
use super::table::{ALL, NOT_OFFERED};
use crate::text;

#[derive(Debug, thiserror::Error)]
pub enum UnknownProvider {
    #[error("{name} is not offered: {advice}.")]
    NotOffered { name: &'static str, advice: &'static str },
    #[error("Unknown provider `{0}`. Choose from {names}.", names = names())]
    NoSuchName(String),
}

fn names() -> String {
    ALL.iter().map(|provider| provider.name).collect::<Vec<_>>().join(", ")
}

/// Finds a provider by any of its names, in any letter case.
pub fn find(name: &str) -> Result<&'static Provider, UnknownProvider> {
    let wanted = name.trim().to_uppercase().replace('-', "_");
    if let Some(row) = NOT_OFFERED.iter().find(|row| row.name == wanted) {
        return Err(UnknownProvider::NotOffered { name: row.name, advice: row.advice });
    }
    let is_named = |provider: &&Provider| {
        provider.name == wanted || provider.prefix == wanted || provider.aliases.contains(&&*wanted)
    };
    ALL.iter().find(is_named).ok_or_else(|| UnknownProvider::NoSuchName(text::one_line(name, 60)))
}

/// The names of every provider's variables.
pub fn variables() -> Vec<String> {
    let mut names = Vec::new();
    for provider in ALL {
        let listed = (provider.keys.iter().map(|key| key.name))
            .chain(provider.addresses.iter().map(|address| address.name))
            .chain(provider.header_variables.iter().map(|(variable, _)| *variable))
            .chain(provider.switches.iter().copied())
            .chain(provider.options.iter().copied())
            .chain(provider.cloud_variables.iter().copied())
            .chain(provider.secrets.iter().copied());
        names.extend(listed.map(str::to_owned));
        names.extend(["MODEL", "BASE_MODEL", "MAX_TOKENS"].map(|ending| provider.variable(ending)));
    }
    names
}

/// The provider that has this variable as a key or address, else the one whose prefix it has.
pub fn owner_of(variable: &str) -> Option<&'static Provider> {
    let lists_it = |provider: &&Provider| {
        provider.keys.iter().any(|key| key.name == variable)
            || provider.addresses.iter().any(|address| address.name == variable)
    };
    let has_its_prefix = |provider: &&Provider| {
        variable.strip_prefix(provider.prefix).is_some_and(|rest| rest.starts_with('_'))
    };
    ALL.iter().find(lists_it).or_else(|| ALL.iter().find(has_its_prefix))
}

/// Whether the variable lets its holder spend on a provider.
pub fn is_credential(variable: &str) -> bool {
    let holds_it = |provider: &Provider| {
        provider.keys.iter().any(|key| key.name == variable) || provider.secrets.contains(&variable)
    };
    ALL.iter().any(holds_it) || NOT_OFFERED.iter().any(|row| row.secrets.contains(&variable))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_name_leads_to_its_own_row() {
        for provider in ALL {
            for name in [provider.name, provider.prefix].iter().chain(provider.aliases) {
                let found = find(&name.to_lowercase().replace('_', "-")).map(|found| found.name);
                assert_eq!(found.ok(), Some(provider.name));
            }
            assert!(!provider.display_name.is_empty());
            assert!(!provider.models.is_empty() && !provider.addresses.is_empty());
        }
    }

    #[test]
    fn a_variable_belongs_to_the_row_that_lists_it_before_the_row_of_its_prefix() {
        let owner = |variable| owner_of(variable).map(|provider| provider.name);
        assert_eq!(owner("ANTHROPIC_VERTEX_BASE_URL"), Some("VERTEX"));
        assert_eq!(owner("ANTHROPIC_MODEL"), Some("CLAUDEAI"));
        assert_eq!(owner("GEMINI_API_KEY"), Some("GOOGLEAI"));
        assert_eq!(owner("AWS_ACCESS_KEY_ID"), None);
        assert_eq!(owner("XAILOR"), None);
    }
}
