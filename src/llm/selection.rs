//! From a session's choice and the configuration to a provider and the name of a model.

use super::catalog;
use super::choice::Choice;
use super::error::Error;
use super::learned::Models;
use super::logins::{Logins, Origin};
use crate::config::setup::Setup;
use crate::config::{Config, Source, settings};
use crate::providers::{self, Provider};

/// A provider and one of its models.
#[derive(Clone, Hash, PartialEq)]
pub struct Selection {
    pub provider: &'static Provider,
    pub model: String,
}

impl Selection {
    /// Reads `PROVIDER:model`.
    pub fn parse(id: &str) -> Option<Self> {
        let (provider, model) = id.split_once(':').filter(|(_, model)| !model.is_empty())?;
        Some(Self { provider: providers::find(provider).ok()?, model: model.to_owned() })
    }

    /// Makes a choice come to this selection, whatever is configured later.
    pub fn pin(self, choice: &mut Choice) {
        choice.provider = Some(self.provider.name.into());
        choice.model = Some(self.model);
    }

    pub fn id(&self) -> String {
        format!("{}:{}", self.provider.name, self.model)
    }

    /// Whether a server of the user's own serves it. Such a server has whatever models were put on
    /// it, which no catalog knows. It is often given a placeholder for a key.
    pub(super) fn is_local(&self, config: &Config, logins: &Logins) -> bool {
        let is_unknown_on_loopback = || {
            Setup::new(self.provider, config).is_on_loopback()
                && catalog::exact(self.provider, &self.model).is_none()
        };
        self.provider.may_be_local()
            && (logins.origin(self.provider) == Some(Origin::NoKey) || is_unknown_on_loopback())
    }
}

impl Models {
    /// What a choice comes to. This needs neither the network nor the keychain.
    pub fn select(
        &self,
        config: &Config,
        logins: &Logins,
        choice: &Choice,
    ) -> Result<Selection, Error> {
        if let Some(selection) = choice.model.as_deref().and_then(Selection::parse) {
            return Ok(selection);
        }
        let provider = match &choice.provider {
            Some(name) => providers::find(name).map_err(|error| Error::Other(error.to_string()))?,
            None => default_provider(config, logins)?,
        };
        let model = match named_model(provider, config, logins, choice) {
            Some(model) => model.to_owned(),
            None => self.default_model(provider, logins),
        };
        Ok(Selection { provider, model })
    }

    /// The row's first model, unless a server of the user's own has listed its models without it.
    fn default_model(&self, provider: &'static Provider, logins: &Logins) -> String {
        let usual = provider.models[0].to_owned();
        match self.listed.lock().get(provider.name) {
            Some(listed)
                if logins.origin(provider) == Some(Origin::NoKey) && !listed.contains(&usual) =>
            {
                listed.first().cloned().unwrap_or(usual)
            }
            _ => usual,
        }
    }

    /// The models to pick from: the provider's own list once it was asked, else a few usual ones.
    pub fn choices(&self, logins: &Logins, provider: &'static Provider) -> Vec<String> {
        if let Some(listed) = self.listed.lock().get(provider.name) {
            return listed.clone();
        }
        if logins.origin(provider) == Some(Origin::NoKey) {
            return Vec::new();
        }
        provider.models.iter().map(|name| (*name).to_owned()).collect()
    }
}

/// The model that the choice or a variable names for this provider.
pub(super) fn named_model<'a>(
    provider: &'static Provider,
    config: &'a Config,
    logins: &Logins,
    choice: &'a Choice,
) -> Option<&'a str> {
    let is_default = || {
        choice.provider.is_none()
            || default_provider(config, logins).is_ok_and(|default| default == provider)
    };
    (choice.model.as_deref())
        .or_else(|| config.var(settings::MODEL.name).filter(|_| is_default()))
        .or_else(|| Setup::new(provider, config).own("MODEL"))
}

fn default_provider(config: &Config, logins: &Logins) -> Result<&'static Provider, Error> {
    let variable = settings::PROVIDER.name;
    let Some(name) = config.var(variable) else {
        return logins.configured().first().copied().ok_or_else(|| logins.missing(None));
    };
    providers::find(name).map_err(|error| {
        let source = config.source(variable).unwrap_or(&Source::Environment);
        Error::Other(format!("{variable}, from {source}: {error}"))
    })
}
