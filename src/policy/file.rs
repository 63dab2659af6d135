//! Reads and edits `coder_policy.json`.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Deserializer};
use serde_json::{Value, json};

use super::decision::Decision;
use crate::config::Config;
use crate::sys::fs;
use crate::trust::POLICY_FILE;

const MAX_FILE: u64 = 4 << 20;
const MAX_PATTERN: usize = 500;

/// What is allowed when the user has no file, and what a new file starts with.
const DEFAULTS: [&str; 8] =
    ["read", "tree", "search", "git-status", "git-diff", "git-log", "git-changed", "git-branch"];

#[derive(Deserialize)]
pub struct FiledRule {
    #[serde(alias = "Pattern")]
    pub pattern: String,
    #[serde(alias = "Action")]
    pub action: Decision,
}

#[derive(Default, Deserialize)]
pub struct RuleFile {
    #[serde(default, alias = "Merge")]
    pub merge: bool,
    /// This key is required, so that a misspelt key is a fault and not an empty list.
    #[serde(alias = "Rules", deserialize_with = "list_or_null")]
    pub rules: Vec<FiledRule>,
    /// Why it cannot be read. `rules` then holds the `deny` rules that could be made out.
    #[serde(skip)]
    pub fault: Option<String>,
}

fn list_or_null<'de, D: Deserializer<'de>>(input: D) -> Result<Vec<FiledRule>, D::Error> {
    Option::deserialize(input).map(Option::unwrap_or_default)
}

pub fn user_path(config: &Config) -> PathBuf {
    config.dir().join(POLICY_FILE)
}

impl RuleFile {
    pub(super) fn defaults() -> Self {
        let allow = |tool| FiledRule { pattern: format!("@coder {tool}"), action: Decision::Allow };
        Self { rules: DEFAULTS.map(allow).into(), ..Self::default() }
    }

    /// Returns `None` if there is no such file. This blocks.
    pub(super) fn read(path: &Path) -> Option<Self> {
        let (cause, rules) = match fs::optional(fs::read_text(path, MAX_FILE)).transpose()? {
            Ok(text) => match parse(&text) {
                Ok(file) => return Some(file),
                Err(error) => (error.to_string(), salvage(&text)),
            },
            Err(error) => (error.to_string(), Vec::new()),
        };
        Some(Self { merge: true, rules, fault: Some(fault(path, cause)) })
    }
}

fn parse(text: &str) -> serde_json::Result<RuleFile> {
    serde_json::from_str(text).or_else(|error| match serde_json::from_str(text) {
        Ok(Value::Object(keys)) if keys.keys().all(|key| key == "merge") => {
            Ok(RuleFile { merge: keys.values().any(|merge| merge == true), ..RuleFile::default() })
        }
        _ => Err(error),
    })
}

/// Picks the `deny` rules that can still be made out of a file with a mistake.
fn salvage(text: &str) -> Vec<FiledRule> {
    let objects = text.split('{').filter_map(|rest| rest.split_once('}'));
    let entries =
        objects.filter_map(|(inside, _)| serde_json::from_str(&format!("{{{inside}}}")).ok());
    entries.filter(|entry: &FiledRule| entry.action == Decision::Deny).collect()
}

fn fault(path: &Path, cause: impl std::fmt::Display) -> String {
    format!("{} cannot be read: {cause}.", path.display())
}

/// Gives `pattern` this decision in the user's file, or removes its rules. The file's other
/// content stays. Says whether the pattern had a rule before. This blocks.
pub fn set(config: &Config, pattern: &str, decision: Option<Decision>) -> Result<bool, String> {
    if pattern.len() > MAX_PATTERN {
        return Err(format!("a pattern may have {MAX_PATTERN} bytes at most."));
    }
    let path = user_path(config);
    let unsaved = |error| format!("{} cannot be written: {error}.", path.display());
    let _lock = fs::lock(&path).map_err(unsaved)?;
    let mut document = document(&path).map_err(|cause| fault(&path, cause))?;
    let list = member(&mut document, "rules");
    let filed = if let Value::Array(rules) = list.take() { rules } else { Vec::new() };
    let mut existed = false;
    let mut rules = Vec::new();
    for mut rule in filed {
        let is_meant = member(&mut rule, "pattern") == pattern;
        if is_meant {
            existed = true;
            *member(&mut rule, "action") = json!(decision);
        }
        if !is_meant || decision.is_some() {
            rules.push(rule);
        }
    }
    match decision {
        Some(action) if !existed => rules.push(json!({"pattern": pattern, "action": action})),
        None if !existed => return Ok(false),
        _ => {}
    }
    *list = rules.into();
    fs::write_private(&path, format!("{document:#}\n").as_bytes()).map_err(unsaved)?;
    Ok(existed)
}

/// Reads the file as JSON objects with all their keys, if it is a valid one.
fn document(path: &Path) -> Result<Value, Box<dyn std::error::Error>> {
    let Some(text) = fs::optional(fs::read_text(path, MAX_FILE))? else {
        let rules = RuleFile::defaults().rules.into_iter();
        let rules = rules.map(|rule| json!({"pattern": rule.pattern, "action": rule.action}));
        return Ok(json!({"rules": Vec::from_iter(rules)}));
    };
    parse(&text)?;
    let mut document: Value = serde_json::from_str(&text)?;
    let is_plain = document.is_object()
        && member(&mut document, "rules")
            .as_array()
            .is_none_or(|rules| rules.iter().all(Value::is_object));
    if is_plain { Ok(document) } else { Err("it and its rules must be JSON objects".into()) }
}

/// Finds the member of an object, in whichever letter case the user spelt it.
fn member<'a>(object: &'a mut Value, key: &str) -> &'a mut Value {
    let mut keys = object.as_object().into_iter().flat_map(|object| object.keys());
    let key =
        keys.find(|spelt| spelt.eq_ignore_ascii_case(key)).map_or(key, String::as_str).to_owned();
    &mut object[key]
}
