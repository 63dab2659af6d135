//! Secrets by name: in the OS keychain, or in a file of mode 0600 where there is none.
//!
//! The file also lists the names that the keychain holds. So the keychain, which may be slow or
//! ask for a password, is opened only for a secret that is known to be there.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::profiles::{self, Profile};
use super::{Config, remember_secret, settings};
use crate::sys::{self, fs, text};

const SERVICE: &str = "chatcli-acp";
const MAX_FILE: u64 = 4 << 20;

/// What was read from the keychain, by the stamp of its entry.
static READ: Mutex<BTreeMap<String, String>> = Mutex::new(BTreeMap::new());

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Entry {
    /// A stamp that changes with the secret.
    Keychain(String),
    Value(String),
}

/// Where a secret was put.
pub enum Place {
    Keychain,
    File { path: PathBuf, why: String },
}

impl std::fmt::Display for Place {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Keychain => out.write_str("the OS keychain"),
            Self::File { path, why } => {
                write!(out, "the file {} (mode 0600), since {why}", path.display())
            }
        }
    }
}

/// What is stored, as far as can be told without opening the keychain.
#[derive(Default)]
pub struct Stored {
    pub own: BTreeMap<String, Entry>,
    pub originals: Vec<Profile>,
    pub problems: Vec<String>,
}

impl Config {
    /// The logins as they were last read.
    pub fn logins(&self) -> Arc<Stored> {
        self.stored.lock().clone()
    }

    /// Reads the logins again, since another process may have changed them. Blocks.
    pub fn read_logins(&self) {
        let mut problems = Vec::new();
        let own = entries(&file(self)).map_err(|fault| problems.push(fault)).unwrap_or_default();
        let originals = profiles::read(&self.path(&settings::AUTH_DIR));
        let originals = originals.map_err(|fault| problems.push(fault)).unwrap_or_default();
        *self.stored.lock() = Arc::new(Stored { own, originals, problems });
    }
}

fn file(config: &Config) -> PathBuf {
    config.path(&settings::AUTH_DIR).join("credentials.json")
}

/// Blocks.
fn entries(file: &Path) -> Result<BTreeMap<String, Entry>, String> {
    let fault = |cause| format!("{} cannot be read ({cause}); mend or delete it", file.display());
    let text = fs::optional(fs::read_text(file, MAX_FILE)).map_err(|e| fault(e.to_string()))?;
    let Some(text) = text.filter(|text| !text.trim().is_empty()) else {
        return Ok(BTreeMap::new());
    };
    // The parser's own message could quote a secret.
    let entries: BTreeMap<String, Entry> =
        serde_json::from_str(&text).map_err(|e| fault(format!("bad JSON in line {}", e.line())))?;
    for entry in entries.values() {
        if let Entry::Value(secret) = entry {
            remember_secret(secret);
        }
    }
    Ok(entries)
}

pub async fn get(config: &Config, name: &str) -> Result<Option<String>, String> {
    let file = file(config);
    match sys::blocking(move || entries(&file)).await?.get(name) {
        Some(entry) => open(config, name, entry).await,
        None => Ok(None),
    }
}

/// The secret of an entry; `None` if the user has deleted it from the keychain.
pub async fn open(config: &Config, name: &str, entry: &Entry) -> Result<Option<String>, String> {
    let stamp = match entry {
        Entry::Value(secret) => return Ok(Some(secret.clone())),
        Entry::Keychain(stamp) => stamp,
    };
    if let Some(secret) = READ.lock().get(stamp) {
        return Ok(Some(secret.clone()));
    }
    let secret = keychain(config, name, |entry| entry.get_password()).await?;
    if let Some(secret) = &secret {
        remember_secret(secret);
        READ.lock().insert(stamp.clone(), secret.clone());
    }
    Ok(secret)
}

pub async fn set(config: &Config, name: &str, secret: &str) -> Result<Place, String> {
    remember_secret(secret);
    let copy = secret.to_owned();
    let (entry, place) = match keychain(config, name, move |entry| entry.set_password(&copy)).await
    {
        Ok(_) => (Entry::Keychain(uuid::Uuid::new_v4().to_string()), Place::Keychain),
        Err(why) => (Entry::Value(secret.to_owned()), Place::File { path: file(config), why }),
    };
    record(config, name, Some(entry)).await?;
    Ok(place)
}

/// False if there was no such secret.
pub async fn delete(config: &Config, name: &str) -> Result<bool, String> {
    let file = file(config);
    match sys::blocking(move || entries(&file)).await?.get(name) {
        None => return Ok(false),
        Some(Entry::Value(_)) => {}
        Some(Entry::Keychain(_)) => {
            keychain(config, name, |entry| entry.delete_credential()).await?;
        }
    }
    record(config, name, None).await.map(|()| true)
}

/// Whether the keychain answers.
pub async fn check_keychain(config: &Config) -> Result<(), String> {
    keychain(config, "check", |entry| entry.get_password()).await.map(drop)
}

async fn record(config: &Config, name: &str, entry: Option<Entry>) -> Result<(), String> {
    let (file, name) = (file(config), name.to_owned());
    sys::blocking(move || {
        let fault = |error| format!("{} cannot be written: {error}", file.display());
        let _lock = fs::lock(&file).map_err(fault)?;
        let mut entries = entries(&file)?;
        match entry {
            Some(entry) => entries.insert(name, entry),
            None => entries.remove(&name),
        };
        let json = serde_json::to_vec_pretty(&entries).map_err(|error| error.to_string())?;
        fs::write_private(&file, &json).map_err(fault)
    })
    .await
}

/// Runs on a thread of its own, which a locked keychain may keep without delaying our exit.
async fn keychain<T: Send + 'static>(
    config: &Config,
    name: &str,
    work: impl FnOnce(keyring::Entry) -> keyring::Result<T> + Send + 'static,
) -> Result<Option<T>, String> {
    let (name, limit) = (name.to_owned(), config.duration(&settings::KEYCHAIN_TIMEOUT));
    let (sender, answer) = tokio::sync::oneshot::channel();
    std::thread::spawn(move || sender.send(keyring::Entry::new(SERVICE, &name).and_then(work)));
    match tokio::time::timeout(limit, answer).await {
        Ok(Ok(Ok(value))) => Ok(Some(value)),
        Ok(Ok(Err(keyring::Error::NoEntry))) => Ok(None),
        Ok(Ok(Err(keyring::Error::NoDefaultStore)) | Err(_)) => {
            Err("no OS keychain is available".into())
        }
        Ok(Ok(Err(error))) => Err(format!("the OS keychain failed ({error})")),
        Err(_) => Err(format!(
            "the OS keychain did not answer in {}, and may be locked",
            text::spoken(limit)
        )),
    }
}
