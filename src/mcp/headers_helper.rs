//! Runs the command that an entry names for its headers, such as one that fetches a short-lived token.

use std::collections::BTreeMap;
use std::process::Stdio;
use std::time::Duration;

use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use tokio::io::AsyncReadExt;

use super::log::Log;
use super::spec::{HeadersHelper, Remote};
use crate::config::{Config, child};
use crate::sys::process::Group;

const TIMEOUT: Duration = Duration::from_secs(10);
const MAX_OUTPUT: u64 = 64 << 10;

/// The entry's headers, with the helper's over them. The error never quotes what it printed.
pub async fn headers(
    remote: &Remote,
    server: &str,
    config: &Config,
    log: &Log,
) -> Result<HeaderMap, String> {
    let mut headers = remote.headers.clone();
    let Some(helper) = &remote.headers_helper else { return Ok(headers) };
    let printed = match tokio::time::timeout(TIMEOUT, output(helper, remote, server, config)).await
    {
        Ok(printed) => printed.map_err(|error| format!("its `headersHelper` failed: {error}"))?,
        Err(_) => return Err("its `headersHelper` did not end within 10 seconds".to_owned()),
    };
    let unusable = "its `headersHelper` must print a JSON object of headers";
    let printed: BTreeMap<String, String> =
        serde_json::from_slice(&printed).map_err(|_| unusable)?;
    for (name, value) in printed {
        value.split_whitespace().last().inspect(|secret| log.hide(secret));
        let mut value = HeaderValue::try_from(value).map_err(|_| unusable)?;
        value.set_sensitive(true);
        headers.insert(HeaderName::try_from(name).map_err(|_| unusable)?, value);
    }
    Ok(headers)
}

async fn output(
    helper: &HeadersHelper,
    remote: &Remote,
    server: &str,
    config: &Config,
) -> std::io::Result<Vec<u8>> {
    let mut command = child::command(config, "/bin/sh").await;
    command
        .args(["-c", &helper.line])
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(Stdio::null());
    command
        .env("CLAUDE_CODE_MCP_SERVER_NAME", server)
        .env("CLAUDE_CODE_MCP_SERVER_URL", remote.url.as_str());
    if let Some(dir) = &helper.dir {
        command.current_dir(dir);
    }
    let mut group = Group::spawn(command).await?;
    let mut printed = Vec::new();
    if let Some(stdout) = group.child.stdout.take() {
        stdout.take(MAX_OUTPUT).read_to_end(&mut printed).await?;
    }
    let status = group.child.wait().await?;
    if status.success() { Ok(printed) } else { Err(std::io::Error::other(status.to_string())) }
}
