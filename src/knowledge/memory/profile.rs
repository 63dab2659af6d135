//! What is known about the user: `user_profile.json`.

use std::io;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::{MAX_FILE, dir, store};
use crate::compat::{self, Time, Unknown};
use crate::config::Config;
use crate::sys::fs;
use crate::text;

const TEXTS: [&str; 7] = [
    "name",
    "role",
    "expertise_level",
    "preferred_language",
    "communication_style",
    "company",
    "location",
];
const LISTS: [&str; 5] = ["directives", "skills", "goals", "interests", "certifications"];
const MAPS: [&str; 2] = ["preferences", "environment"];
const MAX_KEY: usize = 100;
const MAX_VALUE: usize = 500;

#[derive(Default)]
pub struct Profile(Value);

pub(super) fn path(config: &Config) -> PathBuf {
    dir(config).join("user_profile.json")
}

impl Profile {
    pub(super) fn read(path: &Path) -> io::Result<Self> {
        Ok(Self(compat::read::<Unknown>(path, MAX_FILE)?.into()))
    }

    /// Blocks.
    pub fn load(config: &Config) -> io::Result<Self> {
        Ok(Self(store::read::<Unknown>(&path(config))?.unwrap_or_default().into()))
    }

    /// `key: value`, less the fields that are marked as sensitive.
    pub fn lines(&self) -> Vec<String> {
        let fields = TEXTS.into_iter().chain(LISTS).map(|key| (key, &self.0[key]));
        let maps = MAPS.into_iter().filter_map(|key| self.0[key].as_object()).flatten();
        (fields.chain(maps.map(|(key, value)| (key.as_str(), value))))
            .filter(|(key, _)| self.0["field_meta"][key]["sensitive"] != true)
            .map(|(key, value)| (key, words(value)))
            .filter(|(_, value)| !value.is_empty())
            .map(|(key, value)| format!("{key}: {}", text::one_line(&value, MAX_VALUE)))
            .collect()
    }
}

/// A text, a number, or a list of them.
pub(super) fn words(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Number(number) => number.to_string(),
        Value::Array(items) => items.iter().map(words).collect::<Vec<_>>().join(", "),
        _ => String::new(),
    }
}

/// Sets a field, or a preference if there is no such field. An empty value removes it. Blocks.
pub fn set(config: &Config, key: &str, value: &str) -> io::Result<()> {
    if key.len() > MAX_KEY || value.len() > MAX_VALUE {
        let limits = format!("a key takes at most {MAX_KEY} bytes, and a value {MAX_VALUE}");
        return Err(io::Error::other(limits));
    }
    let (path, value) = (path(config), config.redact(value));
    let _lock = fs::lock(&path)?;
    let mut profile = store::read::<Unknown>(&path)?.unwrap_or_default();
    let key = key.to_lowercase().replace([' ', '-'], "_");
    let key = match key.as_str() {
        "language" => "preferred_language",
        "expertise" => "expertise_level",
        "style" => "communication_style",
        other => other,
    };
    let (fields, new) = match key {
        _ if TEXTS.contains(&key) => (&mut profile, json!(value)),
        _ if LISTS.contains(&key) => (&mut profile, value.split(',').map(str::trim).collect()),
        _ => (object(&mut profile, "preferences")?, json!(value)),
    };
    match value.is_empty() {
        true => fields.shift_remove(key),
        false => fields.insert(key.into(), new),
    };
    let now = json!(Time::now());
    let meta = object(object(&mut profile, "field_meta")?, key)?;
    meta.insert("source".into(), "user".into());
    meta.extend(["updated_at", "confirmed_at"].map(|time| (time.into(), now.clone())));
    profile.insert("last_updated".into(), now);
    fs::write_private(&path, &serde_json::to_vec_pretty(&profile)?)
}

fn object<'a>(parent: &'a mut Unknown, key: &str) -> io::Result<&'a mut Unknown> {
    let value = parent.entry(key).or_insert(Value::Null);
    if value.is_null() {
        *value = json!({});
    }
    let wrong = || io::Error::other(format!("`{key}` in user_profile.json is not an object"));
    value.as_object_mut().ok_or_else(wrong)
}
