//! Whose key a provider gets: a login, else the original's login, else a variable.

use std::fmt;
use std::sync::Arc;

use super::providers::{self, Provider};
use super::wire::Wire;
use super::{Error, aws};
use crate::auth::profiles::{self, Profile};
use crate::auth::vault::{Entry, Stored};
use crate::config::{Config, Source, settings};
use crate::sys;

/// Which providers have credentials, as far as can be told without opening the keychain.
pub struct Logins<'a> {
    config: &'a Arc<Config>,
    stored: Arc<Stored>,
}

/// Where a provider's credentials come from.
#[derive(Clone, PartialEq)]
pub enum Origin {
    Keychain,
    File,
    Original,
    Variable(&'static str, Source),
    Aws,
    NoKey,
}

impl fmt::Display for Origin {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Keychain => out.write_str("the login in the OS keychain"),
            Self::File => out.write_str("the login in the file credentials.json"),
            Self::Original => write!(out, "the original ChatCLI's login in {}", profiles::FILE),
            Self::Variable(name, source) => write!(out, "{name} from {source}"),
            Self::Aws => out.write_str("the AWS variables or profile"),
            Self::NoKey => out.write_str("no key"),
        }
    }
}

#[derive(Clone)]
pub(super) enum Credential {
    Key(String),
    Aws(aws_credential_types::Credentials),
    None,
}

impl<'a> Logins<'a> {
    /// As last read. Touches no file.
    pub fn known(config: &'a Arc<Config>) -> Self {
        Self { config, stored: config.logins() }
    }

    pub async fn load(config: &'a Arc<Config>) -> Self {
        let copy = config.clone();
        sys::blocking(move || copy.read_logins()).await;
        Self::known(config)
    }

    pub fn problems(&self) -> &[String] {
        &self.stored.problems
    }

    /// `None` if the provider cannot be used.
    pub fn origin(&self, provider: &Provider) -> Option<Origin> {
        let stored = self.stored.own.get(provider.name).map(|entry| match entry {
            Entry::Keychain(_) => Origin::Keychain,
            Entry::Value(_) => Origin::File,
        });
        stored.or_else(|| self.origin_without_login(provider))
    }

    pub fn origin_without_login(&self, provider: &Provider) -> Option<Origin> {
        let (config, variable) = (self.config, provider.key_variable);
        let named = config.get(&settings::PROVIDER).eq_ignore_ascii_case(provider.name);
        let keyless = provider.works_keyless(config);
        let signs = provider.wire == Wire::Converse && (keyless || named);
        if self.original(provider).is_some() {
            Some(Origin::Original)
        } else if let Some(source) = config.source(variable)
            && !(config.is_lent(variable) && signs && keyless)
        {
            Some(Origin::Variable(variable, source.clone()))
        } else if signs {
            Some(Origin::Aws)
        } else {
            (keyless || (named && variable.is_empty())).then_some(Origin::NoKey)
        }
    }

    /// The providers that can be used: first those with a key of the user's own.
    pub fn configured(&self) -> Vec<&'static Provider> {
        let mut usable: Vec<_> = providers::ALL
            .iter()
            .filter_map(|provider| Some((provider, self.origin(provider)?)))
            .collect();
        usable.sort_by_key(|(_, origin)| match origin {
            Origin::Variable(name, _) if self.config.is_lent(name) => 2,
            Origin::NoKey | Origin::Aws => 1,
            _ => 0,
        });
        usable.into_iter().map(|(provider, _)| provider).collect()
    }

    /// Why a login that the user may count on is not used.
    pub fn skipped(&self, provider: &Provider) -> Option<String> {
        let subscription = match provider.name {
            "CLAUDEAI" => "Claude",
            "OPENAI" => "ChatGPT",
            _ => return None,
        };
        let profile = |p: &Profile| p.provider.starts_with(provider.profile) && is_borrowed(p);
        let token =
            provider.name == "CLAUDEAI" && self.config.var("ANTHROPIC_OAUTH_TOKEN").is_some();
        (token || self.stored.originals.iter().any(profile)).then(|| {
            format!(
                "Your {subscription} subscription login was skipped, as using it would mean posing \
                 as another product; {} takes an API key.",
                provider.name
            )
        })
    }

    fn original(&self, provider: &Provider) -> Option<&Profile> {
        self.stored.originals.iter().find(|profile| {
            !provider.profile.is_empty()
                && profile.provider == provider.profile
                && !(profile.secret.is_empty() || profile.is_expired() || is_borrowed(profile))
        })
    }

    /// The one place that may open the keychain. If that fails, another key serves, with a warning.
    pub(super) async fn credential(
        &self,
        provider: &Provider,
        warnings: &mut Vec<String>,
    ) -> Result<(Credential, Origin), Error> {
        let other = self.origin_without_login(provider);
        if let (Some(entry), Some(origin)) =
            (self.stored.own.get(provider.name), self.origin(provider))
        {
            let cause = match self.config.vault().open(provider.name, entry).await {
                Ok(Some(key)) => return Ok((Credential::Key(key), origin)),
                Ok(None) => "it is no longer in the OS keychain".into(),
                Err(cause) => cause,
            };
            let lost = format!("The login for {} cannot be read: {cause}.", provider.name);
            match &other {
                Some(other) => warnings.push(format!("{lost} Using {other}.")),
                None => {
                    let fix = provider.how_to_configure();
                    return Err(Error::Credentials(format!("{lost} Unlock it, or {fix}.")));
                }
            }
        }
        let key = |key: &str| {
            // Its source may hold more secrets than are masked.
            self.config.redactor.remember_variable(key);
            Credential::Key(key.to_owned())
        };
        let origin = other.ok_or_else(|| self.missing(Some(provider)))?;
        let credential = match &origin {
            Origin::Original => self.original(provider).map(|profile| key(&profile.secret)),
            Origin::Variable(name, _) => self.config.var(name).map(key),
            Origin::Aws => {
                let config = self.config.clone();
                let found = sys::blocking(move || aws::credentials(&config)).await;
                Some(Credential::Aws(found.map_err(Error::Credentials)?))
            }
            _ => None,
        };
        Ok((credential.unwrap_or(Credential::None), origin))
    }

    /// What to do when this provider, or any, has no credentials.
    pub fn missing(&self, provider: Option<&Provider>) -> Error {
        let mut line = match provider {
            Some(provider) => {
                format!("{} is not configured: {}.", provider.name, provider.how_to_configure())
            }
            None => "No model provider is configured. Run `chatcli auth login PROVIDER`, or set a \
                     key such as OPENAI_API_KEY or ANTHROPIC_API_KEY (LLM_PROVIDER chooses among \
                     several) in the editor's `env` or in ~/.chatcli/.env."
                .into(),
        };
        let concerned = provider.map_or(providers::ALL, std::slice::from_ref);
        let skipped = concerned.iter().filter_map(|provider| self.skipped(provider));
        for note in skipped.chain(self.problems().iter().cloned()) {
            line = format!("{line} {note}");
        }
        Error::Credentials(line)
    }
}

/// The original gets its Claude and ChatGPT logins under those products' own client ids.
fn is_borrowed(profile: &Profile) -> bool {
    profile.provider != "github-copilot"
        && (profile.kind == "oauth" || profile.secret.starts_with("sk-ant-oat"))
}
