//! What is known about the user: `user_profile.json`.

use std::io;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::directory::{MAX_FILE_BYTES, dir, read_json};
use crate::compat::{self, Time, Unknown};
use crate::config::Config;
use crate::sys::fs;
use crate::text;

const TEXT_FIELDS: [&str; 7] = [
    "name",
    "role",
    "expertise_level",
    "preferred_language",
    "communication_style",
    "company",
    "location",
];
const LIST_FIELDS: [&str; 5] = ["directives", "skills", "goals", "interests", "certifications"];
const MAP_FIELDS: [&str; 2] = ["preferences", "environment"];
const MAX_KEY_BYTES: usize = 100;
const MAX_VALUE_BYTES: usize = 500;

/// The file as untyped JSON, since the original adds fields of its own, which must all be kept.
#[derive(Default)]
pub struct Profile(Value);

pub(super) const FILE: &str = "user_profile.json";

fn path(config: &Config) -> PathBuf {
    dir(config).join(FILE)
}

impl Profile {
    pub(super) fn read(path: &Path) -> io::Result<Self> {
        Ok(Self(compat::read::<Unknown>(path, MAX_FILE_BYTES)?.into()))
    }

    /// Reads the profile, which is empty if it has no file. This blocks.
    pub fn load(config: &Config) -> io::Result<Self> {
        Ok(Self(read_json::<Unknown>(&path(config))?.unwrap_or_default().into()))
    }

    /// Gives each field as `key: value`, except those that are marked as sensitive.
    pub fn lines(&self) -> Vec<String> {
        let fields = TEXT_FIELDS.into_iter().chain(LIST_FIELDS).map(|key| (key, &self.0[key]));
        let maps = MAP_FIELDS.into_iter().filter_map(|key| self.0[key].as_object()).flatten();
        (fields.chain(maps.map(|(key, value)| (key.as_str(), value))))
            .filter(|(key, _)| self.0["field_meta"][key]["sensitive"] != true)
            .map(|(key, value)| (key, as_text(value)))
            .filter(|(_, value)| !value.is_empty())
            .map(|(key, value)| format!("{key}: {}", text::one_line(&value, MAX_VALUE_BYTES)))
            .collect()
    }
}

/// Writes out a text, a number, or a list of them. Anything else is empty.
pub(super) fn as_text(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Number(number) => number.to_string(),
        Value::Array(items) => items.iter().map(as_text).collect::<Vec<_>>().join(", "),
        _ => String::new(),
    }
}

/// Sets a field, or a preference if there is no such field. An empty value removes it. This blocks.
pub fn set(config: &Config, key: &str, value: &str) -> io::Result<()> {
    if key.len() > MAX_KEY_BYTES || value.len() > MAX_VALUE_BYTES {
        let limits =
            format!("a key takes at most {MAX_KEY_BYTES} bytes, and a value {MAX_VALUE_BYTES}");
        return Err(io::Error::other(limits));
    }
    let path = path(config);
    let value = config.redact(value);
    let _lock = fs::lock(&path)?;
    let mut profile = read_json::<Unknown>(&path)?.unwrap_or_default();
    let key = key.to_lowercase().replace([' ', '-'], "_");
    let key = match key.as_str() {
        "language" => "preferred_language",
        "expertise" => "expertise_level",
        "style" => "communication_style",
        other => other,
    };
    let (fields, new) = match key {
        _ if TEXT_FIELDS.contains(&key) => (&mut profile, json!(value)),
        _ if LIST_FIELDS.contains(&key) => {
            (&mut profile, value.split(',').map(str::trim).collect())
        }
        _ => (object(&mut profile, "preferences")?, json!(value)),
    };
    if value.is_empty() {
        fields.shift_remove(key);
    } else {
        fields.insert(key.into(), new);
    }
    let now = json!(Time::now());
    let meta = object(object(&mut profile, "field_meta")?, key)?;
    meta.insert("source".into(), "user".into());
    meta.extend(["updated_at", "confirmed_at"].map(|time| (time.into(), now.clone())));
    profile.insert("last_updated".into(), now);
    fs::write_private(&path, &serde_json::to_vec_pretty(&profile)?)
}

/// Gives the object under a key, and makes it if there is none.
fn object<'a>(parent: &'a mut Unknown, key: &str) -> io::Result<&'a mut Unknown> {
    let value = parent.entry(key).or_insert(Value::Null);
    if value.is_null() {
        *value = json!({});
    }
    let wrong = || io::Error::other(format!("`{key}` in user_profile.json is not an object"));
    value.as_object_mut().ok_or_else(wrong)
}
