//! What a server demanded when it refused a request for want of a login.

use std::path::Path;

use reqwest::header::WWW_AUTHENTICATE;
use reqwest::{Response, StatusCode};
use rmcp::transport::auth::WWWAuthenticateParams;
use serde::{Deserialize, Serialize};
use url::Url;

use crate::sys::fs;

const MAX_FILE_BYTES: u64 = 64 << 10;

/// A `WWW-Authenticate` header, which names the server's metadata and the scopes that it wants.
///
/// The login often runs in another process than the request that was refused, and cannot repeat a
/// tool call. So the agent saves the challenge, and the login takes it from there.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Challenge {
    /// The origin of the server that sent it. Another server of the same name must not get it.
    origin: String,
    pub header: String,
}

impl Challenge {
    /// The challenge of a response, if it has one.
    pub fn of(response: &Response) -> Option<Self> {
        let headers = response.headers().get_all(WWW_AUTHENTICATE).iter();
        let headers: Vec<_> = headers.filter_map(|header| header.to_str().ok()).collect();
        if headers.is_empty() {
            return None;
        }
        let origin = response.url().origin().ascii_serialization();
        Some(Self { origin, header: headers.join(", ") })
    }

    /// The challenge of a response which says that the token is good, but lacks a scope.
    pub fn for_more_scope(response: &Response) -> Option<Self> {
        let challenge =
            Self::of(response).filter(|_| response.status() == StatusCode::FORBIDDEN)?;
        challenge.wants_more_scope(response.url()).then_some(challenge)
    }

    pub fn wants_more_scope(&self, server: &Url) -> bool {
        WWWAuthenticateParams::parse(&self.header, server).is_insufficient_scope()
    }

    pub fn scopes(&self, server: &Url) -> Vec<String> {
        let scope = WWWAuthenticateParams::parse(&self.header, server).scope.unwrap_or_default();
        scope.split_whitespace().map(str::to_owned).collect()
    }

    /// Saves the challenge. This blocks.
    pub fn save(&self, path: &Path) -> std::io::Result<()> {
        fs::write_private(path, &serde_json::to_vec(self)?)
    }

    /// The challenge that was saved, if this server sent it. This blocks.
    pub fn load(path: &Path, server: &Url) -> Option<Self> {
        let challenge: Self = serde_json::from_slice(&fs::read(path, MAX_FILE_BYTES).ok()?).ok()?;
        (challenge.origin == server.origin().ascii_serialization()).then_some(challenge)
    }
}
