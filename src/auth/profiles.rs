//! The original ChatCLI's logins in `auth-profiles.json`. Read, and never written.

use std::collections::BTreeMap;
use std::path::Path;

use aws_lc_rs::aead::{AES_256_GCM, Aad, LessSafeKey, NONCE_LEN, Nonce, UnboundKey};
use base64::prelude::*;
use serde::Deserialize;

use super::Redactor;
use crate::sys::fs;

pub const FILE: &str = "auth-profiles.json";
const ENCRYPTED: &str = "chatcli-enc:v1:";
const MAX_FILE: u64 = 4 << 20;

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct Profile {
    /// Such as `anthropic:default` or `mcp:<server>`.
    #[serde(skip)]
    pub id: String,
    /// `oauth`, `api_key` or `token`.
    #[serde(rename = "type")]
    pub kind: String,
    pub provider: String,
    /// The key, token or access token.
    #[serde(skip)]
    pub secret: String,
    pub refresh: Option<String>,
    pub client_id: Option<String>,
    /// Unix milliseconds; 0 is never.
    pub expires: Option<i64>,
    key: Option<String>,
    token: Option<String>,
    access: Option<String>,
}

impl Profile {
    pub fn is_expired(&self) -> bool {
        self.expires.is_some_and(|at| at > 0 && at <= jiff::Timestamp::now().as_millisecond())
    }
}

#[derive(Deserialize)]
struct Store {
    profiles: Option<BTreeMap<String, Option<Profile>>>,
    order: Option<BTreeMap<String, Option<Vec<String>>>>,
}

/// The profiles in `dir` (the setting `AUTH_DIR`), in the user's order of preference. Blocks.
pub fn read(dir: &Path, redactor: &Redactor) -> Result<Vec<Profile>, String> {
    let file = dir.join(FILE);
    let fault = |cause: &str| format!("{} was skipped: {cause}", file.display());
    let text = fs::optional(fs::read_text(&file, MAX_FILE)).map_err(|e| fault(&e.to_string()))?;
    let json = match text.as_deref().map(str::trim) {
        None | Some("") => return Ok(Vec::new()),
        Some(text) if let Some(sealed) = text.strip_prefix(ENCRYPTED) => decrypt(dir, sealed)
            .ok_or_else(|| fault("the `.auth-key` beside it is missing or does not open it"))?,
        Some(text) => text.into(),
    };
    // The parser's own message could quote a secret.
    let store: Store = serde_json::from_slice(&json)
        .map_err(|error| fault(&format!("it is damaged in line {}", error.line())))?;
    let order: Vec<_> = store.order.unwrap_or_default().into_values().flatten().flatten().collect();
    let mut profiles = Vec::new();
    for (id, profile) in store.profiles.unwrap_or_default() {
        let Some(mut profile) = profile else { continue };
        let secrets = [profile.key.take(), profile.token.take(), profile.access.take()];
        profile.secret = secrets.into_iter().flatten().find(|s| !s.is_empty()).unwrap_or_default();
        profile
            .refresh
            .iter()
            .chain([&profile.secret])
            .for_each(|secret| redactor.remember_login(secret));
        profiles.push(Profile { id, ..profile });
    }
    profiles
        .sort_by_key(|profile| order.iter().position(|id| *id == profile.id).unwrap_or(usize::MAX));
    Ok(profiles)
}

fn decrypt(dir: &Path, sealed: &str) -> Option<Vec<u8>> {
    let key = UnboundKey::new(&AES_256_GCM, &fs::read(&dir.join(".auth-key"), 32).ok()?).ok()?;
    let mut sealed = BASE64_STANDARD.decode(sealed).ok()?;
    let (nonce, data) = sealed.split_first_chunk_mut::<NONCE_LEN>()?;
    let nonce = Nonce::assume_unique_for_key(*nonce);
    Some(LessSafeKey::new(key).open_in_place(nonce, Aad::empty(), data).ok()?.to_vec())
}
