//! The check that comes before a plugin's file is ever run.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use aws_lc_rs::digest::{Context, Digest, SHA256};
use aws_lc_rs::signature::{ED25519, UnparsedPublicKey};
use base64::prelude::{BASE64_STANDARD, Engine};

use crate::config::{Config, settings};
use crate::sys::fs;

const MAX_KEY_FILE: u64 = 64 << 10;
const MAX_PLUGIN_BYTES: u64 = 1 << 30;

pub fn keys_dir(config: &Config) -> PathBuf {
    config.dir().join("trusted-keys")
}

pub fn file_of(plugin: &Path) -> PathBuf {
    plugin.with_added_extension("sig")
}

/// Does `check` off the runtime's thread.
pub async fn verify(config: &Arc<Config>, path: &Path) -> Result<Option<String>, String> {
    let config = config.clone();
    let path = path.to_owned();
    crate::sys::blocking(move || check(&config, &path)).await
}

/// Gives the name of the key that signed the plugin, or `None` if it is unsigned and the user allows that.
fn check(config: &Config, plugin: &Path) -> Result<Option<String>, String> {
    let unreadable = |error| format!("its signature cannot be read: {error}");
    let Some(text) =
        fs::optional(fs::read_text(&file_of(plugin), MAX_KEY_FILE)).map_err(unreadable)?
    else {
        let setting = &settings::UNSIGNED_PLUGINS;
        if config.get(setting) {
            return Ok(None);
        }
        return Err(format!("it is not signed. Sign it, or set {}=true", setting.name));
    };
    let first_line = text.trim_start().lines().next().unwrap_or_default().trim();
    let signature = BASE64_STANDARD
        .decode(first_line)
        .map_err(|_| "the first line of its signature is not base64")?;
    let digest = sha256(plugin).map_err(|error| format!("it cannot be read: {error}"))?;
    let dir = keys_dir(config);
    let mut skipped = String::new();
    for path in dir.read_dir().into_iter().flatten().flatten().map(|entry| entry.path()) {
        if path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("pub")) {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            match read_key(&path).map(|key| UnparsedPublicKey::new(&ED25519, key)) {
                Some(key) if key.verify(digest.as_ref(), &signature).is_ok() => {
                    return Ok(Some(name.into()));
                }
                Some(_) => {}
                None => skipped += &format!("; {name} is no Ed25519 public key"),
            }
        }
    }
    Err(format!("no key in {} verifies its signature{skipped}", dir.display()))
}

/// A key file holds base64 of the 32 bytes, or PEM that ends in them.
fn read_key(path: &Path) -> Option<[u8; 32]> {
    let text = fs::read_text(path, MAX_KEY_FILE).ok()?;
    let digits: String =
        text.lines().map(str::trim).filter(|line| !line.starts_with("-----")).collect();
    let bytes = BASE64_STANDARD.decode(digits).ok()?;
    bytes.last_chunk().copied().filter(|_| bytes.len() == 32 || text.contains("PUBLIC KEY-----"))
}

fn sha256(path: &Path) -> io::Result<Digest> {
    let mut file = File::open(path)?;
    let mut context = Context::new(&SHA256);
    let mut buffer = vec![0; 64 << 10];
    if file.metadata()?.len() > MAX_PLUGIN_BYTES {
        return Err(io::Error::other("it is over the limit of 1 GiB"));
    }
    loop {
        match file.read(&mut buffer)? {
            0 => return Ok(context.finish()),
            length => context.update(&buffer[..length]),
        }
    }
}
