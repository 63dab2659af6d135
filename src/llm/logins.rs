//! Whose key a provider gets: a login, else the original's login, else a variable.

use std::fmt;
use std::sync::{Arc, OnceLock};

use super::aws::{self, KeySource};
use super::credential::{Credential, Proof};
use super::credential_program::CredentialProgram;
use super::error::Error;
use crate::auth::profiles::{self, Profile};
use crate::auth::vault::{Entry, Stored};
use crate::config::setup::{Naming, Setup, is_subscription_token};
use crate::config::{Config, Source, settings};
use crate::providers::{self, KeyHeader, Provider, WithoutKey};
use crate::sys;

/// Tells which providers have credentials, as far as can be told without opening the keychain.
pub struct Logins<'a> {
    config: &'a Arc<Config>,
    stored: Arc<Stored>,
    /// `configured` fills this, since it looks at every provider and each selection asks it.
    configured: OnceLock<Vec<&'static Provider>>,
}

/// Where a provider's credentials come from.
#[derive(Clone, PartialEq)]
pub enum Origin {
    Keychain,
    File,
    Original,
    Variable(&'static str, Source),
    Aws,
    TokenCommand,
    /// The user has just typed the key, and it is being tested.
    Typed,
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
            Self::TokenCommand => out.write_str("a token that a command prints"),
            Self::Typed => out.write_str("the one that you gave"),
            Self::NoKey => out.write_str("no key"),
        }
    }
}

/// How surely the user meant a provider to be the default, surest first. The vendors' variables are
/// often set for other programs, so they never move a user who is set up by the original's.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Precedence {
    OriginalKey,
    OriginalKeyless,
    VendorKey,
    VendorKeyless,
    LentKey,
}

impl<'a> Logins<'a> {
    /// The logins as they were last read. This touches no file.
    pub fn known(config: &'a Arc<Config>) -> Self {
        Self { config, stored: config.logins(), configured: OnceLock::new() }
    }

    /// Reads the logins again, since another process may have changed them.
    pub async fn load(config: &'a Arc<Config>) -> Self {
        let copy = config.clone();
        sys::blocking(move || copy.read_logins()).await;
        Self::known(config)
    }

    /// What is wrong with the files of logins, in words for the user.
    pub fn problems(&self) -> &[String] {
        &self.stored.problems
    }

    /// Where the provider's credentials come from, or `None` if it cannot be used.
    pub fn origin(&self, provider: &'static Provider) -> Option<Origin> {
        match self.stored.own.get(provider.name) {
            Some(Entry::Keychain(_)) => Some(Origin::Keychain),
            Some(Entry::Value(_)) => Some(Origin::File),
            None => self.origin_without_login(provider),
        }
    }

    pub fn origin_without_login(&self, provider: &'static Provider) -> Option<Origin> {
        if self.original_login(provider).is_some() {
            return Some(Origin::Original);
        }
        let setup = Setup::new(provider, self.config);
        let is_keyless = setup.keyless().is_some();
        let is_wanted = || is_keyless || self.is_named(provider);
        let without_key = match provider.without_key {
            WithoutKey::AwsSignature if is_wanted() => Some(Origin::Aws),
            WithoutKey::TokenCommand { .. } if is_wanted() => Some(Origin::TokenCommand),
            WithoutKey::Always { .. } if is_wanted() => Some(Origin::NoKey),
            _ => is_keyless.then_some(Origin::NoKey),
        };
        let Some(key) = setup.key() else { return without_key };
        // A project's key must not move a user who has a cloud account to another one.
        let has_cloud_account = is_keyless && without_key != Some(Origin::NoKey);
        if has_cloud_account && self.config.is_lent(key.name) {
            return without_key;
        }
        Some(Origin::Variable(key.name, self.config.source(key.name)?.clone()))
    }

    fn is_named(&self, provider: &Provider) -> bool {
        let name = self.config.var(settings::PROVIDER.name);
        name.is_some_and(|name| providers::find(name).is_ok_and(|named| named == provider))
    }

    /// The providers that can be used. The first is the default.
    pub fn configured(&self) -> Vec<&'static Provider> {
        let find = || {
            let with_precedence = |provider| Some((self.precedence(provider)?, provider));
            let mut usable: Vec<_> = providers::ALL.iter().filter_map(with_precedence).collect();
            usable.sort_by_key(|(precedence, _)| *precedence);
            usable.into_iter().map(|(_, provider)| provider).collect()
        };
        self.configured.get_or_init(find).clone()
    }

    fn precedence(&self, provider: &'static Provider) -> Option<Precedence> {
        let origin = self.origin(provider)?;
        let setup = Setup::new(provider, self.config);
        let keyless = setup.keyless().map(|naming| match naming {
            Naming::Original => Precedence::OriginalKeyless,
            Naming::Vendor => Precedence::VendorKeyless,
        });
        let has_original_name = match origin {
            Origin::Variable(name, _) if self.config.is_lent(name) => {
                return Some(keyless.unwrap_or(Precedence::LentKey));
            }
            Origin::Aws | Origin::TokenCommand | Origin::NoKey => {
                return Some(keyless.unwrap_or(Precedence::OriginalKeyless));
            }
            Origin::Variable(..) => setup.key().is_some_and(|key| key.is_original),
            Origin::Keychain | Origin::File | Origin::Original | Origin::Typed => {
                provider.is_original
            }
        };
        Some(if has_original_name { Precedence::OriginalKey } else { Precedence::VendorKey })
    }

    /// Says why a login that the user may count on is not used.
    pub fn skipped(&self, provider: &Provider) -> Option<String> {
        let subscription = provider.subscription.as_ref()?;
        let profile_name = provider.profile?;
        let in_profile = (self.stored.originals.iter())
            .any(|profile| profile.provider.starts_with(profile_name) && is_borrowed(profile));
        let in_variable = subscription.token_variable.and_then(|name| self.config.var(name));
        let in_key_variable = (provider.keys.iter().filter(|key| !key.is_original))
            .any(|key| self.config.var(key.name).is_some_and(is_subscription_token));
        (in_profile || in_variable.is_some() || in_key_variable).then(|| {
            format!(
                "Your {} subscription login was skipped, as using it would mean posing as another \
                 product; {} takes an API key.",
                subscription.product, provider.name
            )
        })
    }

    fn original_login(&self, provider: &Provider) -> Option<&Profile> {
        let name = provider.profile?;
        self.stored.originals.iter().find(|profile| {
            let is_skipped = provider.subscription.is_some() && is_borrowed(profile);
            profile.provider == name
                && !(profile.secret.is_empty() || profile.is_expired() || is_skipped)
        })
    }

    /// This is the one place that may open the keychain. If that fails and the provider has another
    /// key, that key serves and `warnings` says so.
    pub(super) async fn credential(
        &self,
        provider: &'static Provider,
        warnings: &mut Vec<String>,
    ) -> Result<(Credential, Origin), Error> {
        let fallback = self.origin_without_login(provider);
        if let Some(entry) = self.stored.own.get(provider.name)
            && let Some(origin) = self.origin(provider)
        {
            let cause = match self.config.vault().open(provider.name, entry).await {
                Ok(Some(key)) => return Ok((login_credential(provider, key), origin)),
                Ok(None) => "it is no longer in the OS keychain".into(),
                Err(error) => error.to_string(),
            };
            let lost = format!("The login for {} cannot be read: {cause}.", provider.name);
            let Some(fallback) = &fallback else {
                let fix = provider.how_to_configure();
                return Err(Error::Credentials(format!("{lost} Unlock it, or {fix}.")));
            };
            warnings.push(format!("{lost} Using {fallback}."));
        }
        let origin = fallback.ok_or_else(|| self.missing(Some(provider)))?;
        let credential = match &origin {
            Origin::Original => (self.original_login(provider))
                .map(|profile| login_credential(provider, profile.secret.clone())),
            Origin::Variable(..) => self.variable_credential(provider),
            Origin::Aws => Some(self.aws_credential(provider).await?),
            Origin::TokenCommand => self.token_credential(provider),
            Origin::Keychain | Origin::File | Origin::Typed | Origin::NoKey => None,
        };
        Ok((credential.unwrap_or(Credential::Fixed(Proof::None)), origin))
    }

    fn variable_credential(&self, provider: &'static Provider) -> Option<Credential> {
        let key = Setup::new(provider, self.config).key()?;
        let secret = self.config.var(key.name)?;
        // Its source may hold more secrets than are masked.
        self.config.redactor.remember_variable(secret);
        Some(Credential::Fixed(Proof::Key { secret: secret.to_owned(), header: key.header }))
    }

    fn token_credential(&self, provider: &Provider) -> Option<Credential> {
        let WithoutKey::TokenCommand { variable, default, .. } = provider.without_key else {
            return None;
        };
        let command_line = self.config.var(variable).unwrap_or(default);
        Some(Credential::TokenFrom(CredentialProgram::new(command_line, provider, self.config)))
    }

    async fn aws_credential(&self, provider: &Provider) -> Result<Credential, Error> {
        let config = self.config.clone();
        match sys::blocking(move || aws::key_source(&config)).await? {
            Some(KeySource::Keys(keys)) => Ok(Credential::Fixed(Proof::Aws(keys))),
            Some(KeySource::Command(line)) => {
                Ok(Credential::AwsKeysFrom(CredentialProgram::new(&line, provider, self.config)))
            }
            None => Err(Error::Credentials(format!(
                "{} found no keys in the AWS variables, and the profile `{}` has no keys, role, \
                 SSO session or `credential_process`. To mend that, {}.",
                provider.name,
                aws::profile_name(self.config),
                provider.how_to_configure()
            ))),
        }
    }

    /// Says what to do when this provider, or every provider, has no credentials.
    pub fn missing(&self, provider: Option<&Provider>) -> Error {
        let mut line = match provider {
            Some(provider) => {
                format!("{} is not configured: {}.", provider.name, provider.how_to_configure())
            }
            None => format!(
                "No model provider is configured. Run `chatcli auth login PROVIDER`, or set a key \
                 such as OPENAI_API_KEY or ANTHROPIC_API_KEY (LLM_PROVIDER chooses among several) \
                 in the editor's `env` or in {}/.env.",
                self.config.shown_dir()
            ),
        };
        let concerned = provider.map_or(providers::ALL, std::slice::from_ref);
        let skipped = concerned.iter().filter_map(|provider| self.skipped(provider));
        for note in skipped.chain(self.problems().iter().cloned()) {
            line = format!("{line} {note}");
        }
        Error::Credentials(line)
    }
}

/// A stored key is sent as the provider's first key variable would be.
pub(super) fn login_credential(provider: &Provider, secret: String) -> Credential {
    let header = provider.keys.first().map_or(KeyHeader::UsualForWire, |key| key.header);
    Credential::Fixed(Proof::Key { secret, header })
}

/// The original gets its subscription logins under those products' own client ids.
fn is_borrowed(profile: &Profile) -> bool {
    profile.kind == "oauth" || is_subscription_token(&profile.secret)
}
