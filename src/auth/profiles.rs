//! The original ChatCLI's logins in `auth-profiles.json`, which we read and never write.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

use aws_lc_rs::aead::{AES_256_GCM, Aad, LessSafeKey, NONCE_LEN, Nonce, UnboundKey};
use base64::prelude::*;
use serde::Deserialize;

use super::redactor::Redactor;
use crate::sys::fs;

pub const FILE: &str = "auth-profiles.json";
const ENCRYPTED: &str = "chatcli-enc:v1:";
const MAX_FILE: u64 = 4 << 20;

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct Profile {
    /// The key under which the file has it, such as `anthropic:default` or `mcp:<server>`.
    #[serde(skip)]
    pub id: String,
    /// This is `oauth`, `api_key` or `token`.
    #[serde(rename = "type")]
    pub kind: String,
    pub provider: String,
    /// The key, token or access token.
    #[serde(skip)]
    pub secret: String,
    pub refresh: Option<String>,
    pub client_id: Option<String>,
    /// When it expires, in Unix milliseconds. With 0 it never does.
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

#[derive(Default, Deserialize)]
struct Store {
    profiles: Option<BTreeMap<String, Option<Profile>>>,
    order: Option<BTreeMap<String, Option<Vec<String>>>>,
}

#[derive(Debug, thiserror::Error)]
#[error("{} was skipped: {cause}", path.display())]
pub struct ProfilesError {
    path: PathBuf,
    cause: Cause,
}

#[derive(Debug, thiserror::Error)]
enum Cause {
    #[error(transparent)]
    Unreadable(#[from] io::Error),
    #[error("the `.auth-key` beside it is missing or does not open it")]
    WrongKey,
    /// Only the line is kept, since the parser's own message could quote a secret.
    #[error("it is damaged in line {0}")]
    Damaged(usize),
}

/// Lets a caller whose errors are words for the user pass this one on with `?`.
impl From<ProfilesError> for String {
    fn from(error: ProfilesError) -> Self {
        error.to_string()
    }
}

/// Reads the profiles in `dir` (the setting `AUTH_DIR`), in the user's order of preference. This
/// blocks.
pub fn read(dir: &Path, redactor: &Redactor) -> Result<Vec<Profile>, ProfilesError> {
    let store = read_store(dir).map_err(|cause| ProfilesError { path: dir.join(FILE), cause })?;
    let order: Vec<_> = store.order.unwrap_or_default().into_values().flatten().flatten().collect();
    let mut profiles = Vec::new();
    for (id, profile) in store.profiles.unwrap_or_default() {
        let Some(mut profile) = profile else { continue };
        let secrets = [profile.key.take(), profile.token.take(), profile.access.take()];
        profile.secret = secrets.into_iter().flatten().find(|s| !s.is_empty()).unwrap_or_default();
        for secret in profile.refresh.iter().chain([&profile.secret]) {
            redactor.remember_login(secret);
        }
        profiles.push(Profile { id, ..profile });
    }
    profiles
        .sort_by_key(|profile| order.iter().position(|id| *id == profile.id).unwrap_or(usize::MAX));
    Ok(profiles)
}

fn read_store(dir: &Path) -> Result<Store, Cause> {
    let text = fs::optional(fs::read_text(&dir.join(FILE), MAX_FILE))?;
    let json = match text.as_deref().map(str::trim) {
        None | Some("") => return Ok(Store::default()),
        Some(text) if let Some(sealed) = text.strip_prefix(ENCRYPTED) => {
            decrypt(dir, sealed).ok_or(Cause::WrongKey)?
        }
        Some(text) => text.into(),
    };
    serde_json::from_slice(&json).map_err(|error| Cause::Damaged(error.line()))
}

fn decrypt(dir: &Path, sealed: &str) -> Option<Vec<u8>> {
    let key = UnboundKey::new(&AES_256_GCM, &fs::read(&dir.join(".auth-key"), 32).ok()?).ok()?;
    let mut sealed = BASE64_STANDARD.decode(sealed).ok()?;
    let (nonce, data) = sealed.split_first_chunk_mut::<NONCE_LEN>()?;
    let nonce = Nonce::assume_unique_for_key(*nonce);
    Some(LessSafeKey::new(key).open_in_place(nonce, Aad::empty(), data).ok()?.to_vec())
}
