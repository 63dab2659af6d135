//! Reads a provider's variables, as its row in the table names them.

use super::kind::switch;
use super::snapshot::Config;
use crate::providers::{AddressVariable, KeyVariable, Provider, Routing, WithoutKey};

/// One provider as the user's variables set it up.
#[derive(Clone, Copy)]
pub struct Setup<'a> {
    pub provider: &'static Provider,
    pub config: &'a Config,
}

/// Whose name a variable has. A name of the original's shows that the user set it for ChatCLI.
#[derive(Clone, Copy, PartialEq)]
pub enum Naming {
    Original,
    Vendor,
}

impl<'a> Setup<'a> {
    pub fn new(provider: &'static Provider, config: &'a Config) -> Self {
        Self { provider, config }
    }

    /// The value of the provider's own variable with this ending, such as `MODEL`.
    pub fn own(&self, ending: &str) -> Option<&'a str> {
        self.config.var(&self.provider.variable(ending))
    }

    /// The strongest address variable that is set, and its value.
    pub fn address(&self) -> Option<(&'static AddressVariable, &'a str)> {
        let mut variables = self.provider.addresses.iter();
        variables.find_map(|variable| Some((variable, self.config.var(variable.name)?)))
    }

    /// The strongest key variable that is set. The user's own beats one that a project lent.
    pub fn key(&self) -> Option<&'static KeyVariable> {
        let is_usable = |key: &&KeyVariable| {
            let value = self.config.var(key.name);
            value.is_some_and(|value| key.is_original || !is_subscription_token(value))
        };
        self.provider.keys.iter().filter(is_usable).min_by_key(|key| self.config.is_lent(key.name))
    }

    /// Which kind of variable sets the provider up to work without a key, if any does.
    pub fn keyless(&self) -> Option<Naming> {
        if matches!(self.provider.without_key, WithoutKey::Never) {
            return None;
        }
        let by_address = self.address().map(|(variable, _)| match variable {
            AddressVariable { is_original: true, .. } => Naming::Original,
            _ => Naming::Vendor,
        });
        let has_model = || self.own("MODEL").is_some();
        match self.provider.without_key {
            WithoutKey::Never => None,
            WithoutKey::OnOwnServer { vendor_domain } => {
                let is_own = |url: &str| !url.contains(vendor_domain);
                if self.responses_address().is_some_and(is_own) {
                    return Some(Naming::Original);
                }
                by_address.filter(|_| self.address().is_some_and(|(_, url)| is_own(url)))
            }
            WithoutKey::Always { switch } => match self.switch(switch) {
                Some(false) => None,
                None if !has_model() => by_address,
                _ => Some(Naming::Original),
            },
            WithoutKey::AwsSignature => {
                let has_keys = self.config.var("AWS_ACCESS_KEY_ID").is_some();
                if has_keys || has_model() || self.own("REGION").is_some() {
                    return Some(Naming::Original);
                }
                by_address
            }
            WithoutKey::TokenCommand { variable, switch, .. } => {
                let is_on = self.switch(switch) == Some(true);
                (is_on || self.config.var(variable).is_some()).then_some(Naming::Vendor)
            }
        }
    }

    /// The address that the user gave for Responses alone.
    pub fn responses_address(&self) -> Option<&'a str> {
        match self.provider.routing {
            Routing::ResponsesAtVendor { url_variable, .. } => self.config.var(url_variable),
            _ => None,
        }
    }

    pub fn switch(&self, variable: &str) -> Option<bool> {
        self.config.var(variable).and_then(switch)
    }

    /// Whether the address that the user gave is on this machine.
    pub fn is_on_loopback(&self) -> bool {
        let url = self.address().and_then(|(_, url)| url::Url::parse(url).ok());
        url.is_some_and(|url| match url.host() {
            Some(url::Host::Domain(name)) => name == "localhost",
            Some(url::Host::Ipv4(address)) => address.is_loopback(),
            Some(url::Host::Ipv6(address)) => address.is_loopback(),
            None => false,
        })
    }
}

/// Whether this is the token of a Claude subscription, which works only for Anthropic's own apps.
pub fn is_subscription_token(secret: &str) -> bool {
    secret.starts_with("sk-ant-oat")
}
