//! AWS credentials from variables and profile files, and request signing. No metadata service.

use std::collections::HashMap;
use std::time::SystemTime;

use aws_credential_types::Credentials;
use aws_sigv4::http_request::{SignableBody, SignableRequest, SigningSettings};
use aws_sigv4::sign::v4;

use crate::config::Config;
use crate::sys::fs;

const MAX_FILE: u64 = 1 << 20;

/// Blocks.
pub fn region(config: &Config) -> String {
    let named = ["BEDROCK_REGION", "AWS_REGION", "AWS_DEFAULT_REGION"].map(|name| config.var(name));
    (named.into_iter().flatten().next().map(str::to_owned))
        .or_else(|| profile(config).remove("region"))
        // It becomes part of a host name.
        .filter(|region| region.chars().all(|c| c.is_ascii_alphanumeric() || c == '-'))
        .unwrap_or_else(|| "us-east-1".into())
}

/// Blocks.
pub fn credentials(config: &Config) -> Result<Credentials, String> {
    let names = ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"];
    let mut found = names.map(|name| config.var(name).map(str::to_owned));
    if found[..2].contains(&None) {
        let mut profile = profile(config);
        found = names.map(|name| profile.remove(&name.to_lowercase()));
    }
    found.iter().flatten().for_each(|secret| config.redactor.remember_login(secret));
    match found {
        [Some(id), Some(secret), token] => Ok(Credentials::new(id, secret, token, None, "chatcli")),
        _ => Err(format!(
            "BEDROCK found no keys in the AWS variables or the profile `{}`. Set \
             AWS_BEARER_TOKEN_BEDROCK, or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY; for SSO or \
             a role, `aws configure export-credentials --format env` prints them.",
            profile_name(config)
        )),
    }
}

fn profile_name(config: &Config) -> &str {
    config.var("AWS_PROFILE").unwrap_or("default")
}

/// The profile's settings, with the credentials file over the configuration file.
fn profile(config: &Config) -> HashMap<String, String> {
    let files = [
        ("AWS_CONFIG_FILE", "~/.aws/config"),
        ("AWS_SHARED_CREDENTIALS_FILE", "~/.aws/credentials"),
    ];
    let mut values = HashMap::new();
    for (variable, default) in files {
        let path = config.expand_home(config.var(variable).unwrap_or(default));
        let mut inside = false;
        for line in fs::read_text(&path, MAX_FILE).unwrap_or_default().lines().map(str::trim) {
            if let Some((section, _)) = line.strip_prefix('[').and_then(|l| l.split_once(']')) {
                inside =
                    section.trim().trim_start_matches("profile ").trim() == profile_name(config);
            } else if inside && let Some((key, value)) = line.split_once('=') {
                let value = value.split_whitespace().next().map(str::to_owned);
                values.extend(value.map(|value| (key.trim().to_lowercase(), value)));
            }
        }
    }
    values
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
