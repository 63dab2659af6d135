//! Secrets by name: in the OS keychain, or in a file of mode 0600 where there is none.
//!
//! The file also lists the names that the keychain holds. So the keychain, which may be slow or
//! ask for a password, is opened only for a secret that is known to be there.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::Redactor;
use super::profiles::{self, Profile};
use crate::sys::{self, fs};
use crate::text;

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
            Err(fault) => stored.problems.push(fault),
        }
        match profiles::read(&self.dir, &self.redactor) {
            Ok(profiles) => stored.originals = profiles,
            Err(fault) => stored.problems.push(fault),
        }
        stored
    }

    fn file(&self) -> PathBuf {
        self.dir.join("credentials.json")
    }

    /// Reads the file. This blocks.
    fn entries(&self) -> Result<BTreeMap<String, Entry>, String> {
        let file = &self.file();
        let fault =
            |cause| format!("{} cannot be read ({cause}); mend or delete it", file.display());
        let text = fs::optional(fs::read_text(file, MAX_FILE)).map_err(|e| fault(e.to_string()))?;
        let Some(text) = text.filter(|text| !text.trim().is_empty()) else {
            return Ok(BTreeMap::new());
        };
        // The parser's own message could quote a secret.
        let entries: BTreeMap<String, Entry> = serde_json::from_str(&text)
            .map_err(|e| fault(format!("bad JSON in line {}", e.line())))?;
        for entry in entries.values() {
            if let Entry::Value(secret) = entry {
                self.redactor.remember_login(secret);
            }
        }
        Ok(entries)
    }

    pub async fn get(&self, name: &str) -> Result<Option<String>, String> {
        let vault = self.clone();
        match sys::blocking(move || vault.entries()).await?.get(name) {
            Some(entry) => self.open(name, entry).await,
            None => Ok(None),
        }
    }

    /// The secret of an entry; `None` if the user has deleted it from the keychain.
    pub async fn open(&self, name: &str, entry: &Entry) -> Result<Option<String>, String> {
        let stamp = match entry {
            Entry::Value(secret) => return Ok(Some(secret.clone())),
            Entry::Keychain(stamp) => stamp,
        };
        if let Some(secret) = READ.lock().get(stamp) {
            return Ok(Some(secret.clone()));
        }
        let secret = self.keychain(name, |entry| entry.get_password()).await?;
        if let Some(secret) = &secret {
            self.redactor.remember_login(secret);
            READ.lock().insert(stamp.clone(), secret.clone());
        }
        Ok(secret)
    }

    pub async fn set(&self, name: &str, secret: &str) -> Result<Place, String> {
        self.redactor.remember_login(secret);
        let copy = secret.to_owned();
        let (entry, place) = match self.keychain(name, move |entry| entry.set_password(&copy)).await
        {
            Ok(_) => (Entry::Keychain(uuid::Uuid::new_v4().to_string()), Place::Keychain),
            Err(why) => (Entry::Value(secret.to_owned()), Place::File { path: self.file(), why }),
        };
        self.record(name, Some(entry)).await?;
        Ok(place)
    }

    /// False if there was no such secret.
    pub async fn delete(&self, name: &str) -> Result<bool, String> {
        let vault = self.clone();
        match sys::blocking(move || vault.entries()).await?.get(name) {
            None => return Ok(false),
            Some(Entry::Value(_)) => {}
            Some(Entry::Keychain(_)) => {
                self.keychain(name, |entry| entry.delete_credential()).await?;
            }
        }
        self.record(name, None).await.map(|()| true)
    }

    /// Whether the keychain answers.
    pub async fn check_keychain(&self) -> Result<(), String> {
        self.keychain("check", |entry| entry.get_password()).await.map(drop)
    }

    async fn record(&self, name: &str, entry: Option<Entry>) -> Result<(), String> {
        let vault = self.clone();
        let file = self.file();
        let name = name.to_owned();
        sys::blocking(move || {
            let fault = |error| format!("{} cannot be written: {error}", file.display());
            let _lock = fs::lock(&file).map_err(fault)?;
            let mut entries = vault.entries()?;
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
        &self,
        name: &str,
        work: impl FnOnce(keyring::Entry) -> keyring::Result<T> + Send + 'static,
    ) -> Result<Option<T>, String> {
        let (name, limit) = (name.to_owned(), self.keychain_timeout);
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
}
