//! AWS credentials from variables and profile files, and request signing. No metadata service is
//! ever asked.

use std::collections::HashMap;
use std::io::ErrorKind;
use std::time::SystemTime;

use aws_credential_types::Credentials;
use aws_sigv4::http_request::{SignableBody, SignableRequest, SigningSettings};
use aws_sigv4::sign::v4;
use serde::Deserialize;

use super::error::Error;
use crate::config::Config;
use crate::config::setup::Setup;
use crate::sys::fs;

const MAX_FILE: u64 = 1 << 20;
const KEY_NAMES: [&str; 3] = ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"];
/// A profile with one of these settings needs the AWS CLI to turn it into keys.
const NEEDS_THE_CLI: [&str; 4] = ["role_arn", "sso_session", "sso_start_url", "login_session"];
const EXPORT_COMMAND: &str = "aws configure export-credentials --format process";

pub enum KeySource {
    Keys(Credentials),
    /// A command line that prints keys in the format of `credential_process`.
    Command(String),
}

/// What a `credential_process` prints.
#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct PrintedKeys {
    pub access_key_id: String,
    pub secret_access_key: String,
    pub session_token: Option<String>,
    pub expiration: Option<jiff::Timestamp>,
}

/// Finds the region. This blocks, since it may read the profile.
pub fn region(setup: Setup) -> Result<String, Error> {
    let config = setup.config;
    let named = setup.own("REGION").or(config.var("AWS_REGION"));
    let named = named.or(config.var("AWS_DEFAULT_REGION")).map(str::to_owned);
    let region = if named.is_some() { named } else { Profile::read(config)?.word("region") };
    // It becomes part of a host name.
    let is_plain = |region: &String| region.chars().all(|c| c.is_ascii_alphanumeric() || c == '-');
    Ok(region.filter(is_plain).unwrap_or_else(|| "us-east-1".into()))
}

/// Finds the keys, or the program that prints them. This blocks, since it may read the profile.
pub fn key_source(config: &Config) -> Result<Option<KeySource>, Error> {
    let keys = |[id, secret, token]: [Option<String>; 3]| {
        Some(KeySource::Keys(masked_credentials(config, id?, secret?, token)))
    };
    if let Some(keys) = keys(KEY_NAMES.map(|name| config.var(name).map(str::to_owned))) {
        return Ok(Some(keys));
    }
    let profile = Profile::read(config)?;
    if NEEDS_THE_CLI.iter().any(|setting| profile.0.contains_key(*setting)) {
        return Ok(Some(KeySource::Command(EXPORT_COMMAND.into())));
    }
    let process = profile.0.get("credential_process").cloned().map(KeySource::Command);
    Ok(keys(KEY_NAMES.map(|name| profile.word(&name.to_lowercase()))).or(process))
}

/// Makes credentials whose parts are masked from now on.
pub fn masked_credentials(
    config: &Config,
    id: String,
    secret: String,
    token: Option<String>,
) -> Credentials {
    for part in [&id, &secret].into_iter().chain(&token) {
        config.redactor.remember_login(part);
    }
    Credentials::new(id, secret, token, None, "chatcli")
}

pub fn profile_name(config: &Config) -> &str {
    config.var("AWS_PROFILE").unwrap_or("default")
}

/// The settings of one profile, by their names in lower case.
#[derive(Default)]
struct Profile(HashMap<String, String>);

impl Profile {
    /// Reads the user's profile, with the credentials file over the configuration file.
    fn read(config: &Config) -> Result<Self, Error> {
        let files = [
            ("AWS_CONFIG_FILE", "~/.aws/config"),
            ("AWS_SHARED_CREDENTIALS_FILE", "~/.aws/credentials"),
        ];
        let mut profile = Self::default();
        for (variable, default) in files {
            let path = config.expand_home(config.var(variable).unwrap_or(default));
            match fs::read_text(&path, MAX_FILE) {
                Ok(text) => profile.add(&text, profile_name(config)),
                // People name `/dev/null` to have no such file.
                Err(error)
                    if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::InvalidInput) => {}
                Err(error) => {
                    return Err(Error::Other(format!(
                        "{} cannot be read: {error}. Mend it, or name another file in {variable}.",
                        path.display()
                    )));
                }
            }
        }
        Ok(profile)
    }

    fn add(&mut self, file: &str, name: &str) {
        let mut is_inside = false;
        for line in file.lines().map(str::trim) {
            if let Some((section, _)) = line.strip_prefix('[').and_then(|l| l.split_once(']')) {
                is_inside = section.trim().trim_start_matches("profile ").trim() == name;
            } else if is_inside
                && let Some((setting, value)) = line.split_once('=')
                && !value.trim().is_empty()
            {
                self.0.insert(setting.trim().to_lowercase(), value.trim().to_owned());
            }
        }
    }

    /// A setting that is one word, without the comment that may follow it.
    fn word(&self, setting: &str) -> Option<String> {
        self.0.get(setting)?.split_whitespace().next().map(str::to_owned)
    }
}

/// The headers that sign a POST to Bedrock.
pub fn sign(
    credentials: &Credentials,
    region: &str,
    url: &url::Url,
    body: &[u8],
) -> Result<Vec<(String, String)>, Box<dyn std::error::Error>> {
    let identity = credentials.clone().into();
    let parameters = v4::SigningParams::builder()
        .identity(&identity)
        .region(region)
        .name("bedrock")
        .time(SystemTime::now())
        .settings(SigningSettings::default())
        .build()?;
    let headers = [("content-type", "application/json")].into_iter();
    let request = SignableRequest::new("POST", url.as_str(), headers, SignableBody::Bytes(body))?;
    let signed = aws_sigv4::http_request::sign(request, &parameters.into())?;
    Ok(signed.output().headers().map(|(name, value)| (name.into(), value.into())).collect())
}
