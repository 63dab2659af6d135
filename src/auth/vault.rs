//! Secrets by name: in the OS keychain, or in a file of mode 0600 where there is none.
//!
//! The file also lists the names that the keychain holds. So the keychain, which may be slow or
//! ask for a password, is opened only for a secret that is known to be there.

use std::collections::BTreeMap;
use std::io;
use std::path::PathBuf;
use std::time::Duration;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::profiles::{self, Profile};
use super::redactor::Redactor;
use crate::sys::{self, fs};
use crate::text;

const SERVICE: &str = "chatcli-acp";
const MAX_FILE: u64 = 4 << 20;

/// What was read from the keychain, by the stamp of its entry.
static KEYCHAIN_CACHE: Mutex<BTreeMap<String, String>> = Mutex::new(BTreeMap::new());

#[derive(Debug, thiserror::Error)]
pub enum VaultError {
    #[error("{} cannot be read ({error}); mend or delete it", path.display())]
    Unreadable { path: PathBuf, error: io::Error },
    /// Only the line is kept, since the parser's own message could quote a secret.
    #[error("{} cannot be read (bad JSON in line {line}); mend or delete it", path.display())]
    Damaged { path: PathBuf, line: usize },
    #[error("{} cannot be written: {error}", path.display())]
    Unwritable { path: PathBuf, error: io::Error },
    #[error(transparent)]
    Keychain(#[from] KeychainError),
}

#[derive(Debug, thiserror::Error)]
pub enum KeychainError {
    #[error("no OS keychain is available")]
    Absent,
    #[error("the OS keychain failed ({0})")]
    Failed(String),
    #[error("the OS keychain did not answer in {}, and may be locked", text::spoken(*.0))]
    Silent(Duration),
}

/// Lets a caller whose errors are words for the user pass this one on with `?`.
impl From<VaultError> for String {
    fn from(error: VaultError) -> Self {
        error.to_string()
    }
}

/// What the file holds under a secret's name.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Entry {
    /// The keychain holds the secret, and this stamp changes whenever the secret does.
    Keychain(String),
    Value(String),
}

/// Where a secret was put.
pub enum SecretLocation {
    Keychain,
    File { path: PathBuf, why: KeychainError },
}

impl std::fmt::Display for SecretLocation {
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
    /// The secrets that this program stored, by name.
    pub own: BTreeMap<String, Entry>,
    /// The original ChatCLI's logins.
    pub originals: Vec<Profile>,
    /// Why either file could not be read, in words for the user.
    pub problems: Vec<String>,
}

/// The user's store of secrets, as one configuration names it.
#[derive(Clone)]
pub struct Vault {
    /// The folder that holds the files of logins.
    pub dir: PathBuf,
    pub keychain_timeout: Duration,
    /// Learns each secret as it is read or stored.
    pub redactor: Redactor,
}

impl Vault {
    /// Reads what is stored, without opening the keychain. This blocks.
    pub fn stored(&self) -> Stored {
        let mut stored = Stored::default();
        match self.entries() {
            Ok(entries) => stored.own = entries,
            Err(error) => stored.problems.push(error.to_string()),
        }
        match profiles::read(&self.dir, &self.redactor) {
            Ok(profiles) => stored.originals = profiles,
            Err(error) => stored.problems.push(error.to_string()),
        }
        stored
    }

    fn file(&self) -> PathBuf {
        self.dir.join("credentials.json")
    }

    /// Reads the file. This blocks.
    fn entries(&self) -> Result<BTreeMap<String, Entry>, VaultError> {
        let text = fs::optional(fs::read_text(&self.file(), MAX_FILE))
            .map_err(|error| VaultError::Unreadable { path: self.file(), error })?;
        let Some(text) = text.filter(|text| !text.trim().is_empty()) else {
            return Ok(BTreeMap::new());
        };
        let entries: BTreeMap<String, Entry> = serde_json::from_str(&text)
            .map_err(|error| VaultError::Damaged { path: self.file(), line: error.line() })?;
        for entry in entries.values() {
            if let Entry::Value(secret) = entry {
                self.redactor.remember_login(secret);
            }
        }
        Ok(entries)
    }

    /// The entry under this name, as the file has it now.
    pub async fn entry(&self, name: &str) -> Result<Option<Entry>, VaultError> {
        let vault = self.clone();
        Ok(sys::blocking(move || vault.entries()).await?.remove(name))
    }

    pub async fn get(&self, name: &str) -> Result<Option<String>, VaultError> {
        match self.entry(name).await? {
            Some(entry) => Ok(self.open(name, &entry).await?),
            None => Ok(None),
        }
    }

    /// The secret of an entry, or `None` if the user has deleted it from the keychain.
    pub async fn open(&self, name: &str, entry: &Entry) -> Result<Option<String>, KeychainError> {
        let stamp = match entry {
            Entry::Value(secret) => return Ok(Some(secret.clone())),
            Entry::Keychain(stamp) => stamp,
        };
        if let Some(secret) = KEYCHAIN_CACHE.lock().get(stamp) {
            return Ok(Some(secret.clone()));
        }
        let secret = self.keychain(name, |entry| entry.get_password()).await?;
        if let Some(secret) = &secret {
            self.redactor.remember_login(secret);
            KEYCHAIN_CACHE.lock().insert(stamp.clone(), secret.clone());
        }
        Ok(secret)
    }

    pub async fn set(&self, name: &str, secret: &str) -> Result<SecretLocation, VaultError> {
        self.redactor.remember_login(secret);
        let copy = secret.to_owned();
        let Err(why) = self.keychain(name, move |entry| entry.set_password(&copy)).await else {
            self.record(name, Some(Entry::Keychain(uuid::Uuid::new_v4().to_string()))).await?;
            return Ok(SecretLocation::Keychain);
        };
        self.record(name, Some(Entry::Value(secret.to_owned()))).await?;
        // A keychain that only refused this secret, as for its length, may hold the one before.
        if matches!(why, KeychainError::Failed(_)) {
            let _ = self.keychain(name, |entry| entry.delete_credential()).await;
        }
        Ok(SecretLocation::File { path: self.file(), why })
    }

    /// Removes a secret, and says whether there was one.
    pub async fn delete(&self, name: &str) -> Result<bool, VaultError> {
        let Some(entry) = self.entry(name).await? else { return Ok(false) };
        // Even if the file has the secret, the keychain may hold one from before it was locked.
        let deleted = self.keychain(name, |entry| entry.delete_credential()).await;
        if let Entry::Keychain(_) = entry {
            deleted?;
        }
        self.record(name, None).await?;
        Ok(true)
    }

    /// Fails unless the keychain answers.
    pub async fn check_keychain(&self) -> Result<(), KeychainError> {
        self.keychain("check", |entry| entry.get_password()).await.map(drop)
    }

    /// Writes an entry to the file, or removes it from there.
    async fn record(&self, name: &str, entry: Option<Entry>) -> Result<(), VaultError> {
        let vault = self.clone();
        let name = name.to_owned();
        sys::blocking(move || {
            let unwritable = |error| VaultError::Unwritable { path: vault.file(), error };
            let _lock = fs::lock(&vault.file()).map_err(unwritable)?;
            let mut entries = vault.entries()?;
            match entry {
                Some(entry) => entries.insert(name, entry),
                None => entries.remove(&name),
            };
            let json =
                serde_json::to_vec_pretty(&entries).map_err(|error| unwritable(error.into()))?;
            fs::write_private(&vault.file(), &json).map_err(unwritable)
        })
        .await
    }

    /// Runs on a thread of its own, which a locked keychain may keep without delaying our exit.
    async fn keychain<T: Send + 'static>(
        &self,
        name: &str,
        work: impl FnOnce(keyring::Entry) -> keyring::Result<T> + Send + 'static,
    ) -> Result<Option<T>, KeychainError> {
        let name = name.to_owned();
        let (sender, answer) = tokio::sync::oneshot::channel();
        std::thread::spawn(move || sender.send(keychain_entry(&name).and_then(work)));
        let answer = tokio::time::timeout(self.keychain_timeout, answer).await;
        match answer.map_err(|_| KeychainError::Silent(self.keychain_timeout))? {
            Ok(Ok(value)) => Ok(Some(value)),
            Ok(Err(keyring::Error::NoEntry)) => Ok(None),
            Ok(Err(keyring::Error::NoDefaultStore)) | Err(_) => Err(KeychainError::Absent),
            Ok(Err(error)) => Err(KeychainError::Failed(error.to_string())),
        }
    }
}

/// Connects anew each time. `keyring` would remember a failed start for the life of the process,
/// and the Secret Service may come up, or be restarted, after the editor. This blocks.
#[cfg(target_os = "linux")]
fn keychain_entry(name: &str) -> keyring::Result<keyring::Entry> {
    let store: std::sync::Arc<keyring_core::CredentialStore> =
        zbus_secret_service_keyring_store::Store::new()
            .map_err(|_| keyring::Error::NoDefaultStore)?;
    Ok(keyring::Entry { inner: keyring_core::Entry::new_in_store(&store, SERVICE, name)? })
}

/// The keychains of macOS and Windows are part of the system, and need no connection.
#[cfg(not(target_os = "linux"))]
fn keychain_entry(name: &str) -> keyring::Result<keyring::Entry> {
    keyring::Entry::new(SERVICE, name)
}
