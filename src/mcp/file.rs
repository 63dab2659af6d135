//! `mcp_servers.json`, in the original's array form or the object form of other tools.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde_json::Value;
use serde_json::value::RawValue;

use super::entry::{Dialect, Entry, Reader, field};
use crate::config::{Config, settings};
use crate::sys::fs;

const MAX_BYTES: u64 = 1 << 20;
pub const MAX_SERVERS: usize = 100;

#[derive(Default)]
pub struct File {
    path: PathBuf,
    listed: Vec<Listed>,
}

struct Listed {
    name: String,
    dialect: Dialect,
    fields: Value,
    /// The entry as typed, and the line on which it starts, to point at a fault.
    text: String,
    line: usize,
}

impl File {
    /// A missing file names no servers. A blank one, as in the middle of a save, is `None`. Blocks.
    pub fn read(config: &Config) -> Result<Option<Self>, String> {
        let path = config.get(&settings::MCP_CONFIG);
        let listed = match fs::optional(fs::read_text(&path, MAX_BYTES)) {
            Ok(None) => Ok(Vec::new()),
            Ok(Some(text)) if text.trim().is_empty() => return Ok(None),
            Ok(Some(text)) => list(&text),
            Err(error) => Err(error.to_string()),
        };
        let listed = listed.map_err(|cause| format!("{}: {cause}", path.display()))?;
        Ok(Some(Self { path, listed }))
    }

    /// Its servers, with `workspace` for `${workspaceFolder}`.
    pub fn entries(&self, config: &Config, workspace: Option<&Path>) -> Vec<Entry> {
        let entry = |Listed { name, dialect, fields, text, line }: &Listed| {
            Reader::new(fields, *dialect, config, workspace).entry(name).unwrap_or_else(|fault| {
                let before = text.split_once(&format!("\"{}\"", fault.key)).unwrap_or_default().0;
                let line = line + before.matches('\n').count();
                Entry::invalid(
                    name,
                    format!("{}: line {line}: {}", self.path.display(), fault.cause),
                )
            })
        };
        self.listed.iter().map(entry).collect()
    }
}

fn list(text: &str) -> Result<Vec<Listed>, String> {
    type Object<'a> = BTreeMap<String, &'a RawValue>;
    let not_json = |error: serde_json::Error| {
        format!("not valid JSON: {error} (JSON has no comments or trailing commas)")
    };
    let line_of = |part: &RawValue| {
        let offset = part.get().as_ptr().addr() - text.as_ptr().addr();
        1 + memchr::memchr_iter(b'\n', &text.as_bytes()[..offset]).count()
    };

    let root: &RawValue = serde_json::from_str(text).map_err(not_json)?;
    let keys = serde_json::from_str::<Object>(root.get()).ok();
    if keys.as_ref().is_some_and(Object::is_empty) {
        return Ok(Vec::new());
    }
    let is_list = |key: &str| key.eq_ignore_ascii_case("mcpServers") || key == "servers";
    let (_, servers) = (keys.into_iter().flatten().find(|(key, _)| is_list(key)))
        .ok_or("line 1: it must be an object with the key `mcpServers`")?;
    let found: Vec<_> = match serde_json::from_str::<Option<Vec<&RawValue>>>(servers.get()) {
        Ok(array) => array.into_iter().flatten().map(|raw| (None, raw)).collect(),
        Err(_) => serde_json::from_str::<Object>(servers.get())
            .map_err(|_| {
                format!("line {}: `mcpServers` must be a list or an object", line_of(servers))
            })?
            .into_iter()
            .map(|(name, raw)| (Some(name), raw))
            .collect(),
    };
    if found.len() > MAX_SERVERS {
        return Err(format!("it names {} servers, and the limit is {MAX_SERVERS}", found.len()));
    }

    let mut listed = Vec::<Listed>::new();
    for (key, raw) in found {
        let (fields, line) = (serde_json::from_str(raw.get()).map_err(not_json)?, line_of(raw));
        let dialect = if key.is_some() { Dialect::Pasted } else { Dialect::Original };
        let name = key.or_else(|| name_of(&fields)).unwrap_or_else(|| format!("line-{line}"));
        listed.retain(|earlier| earlier.name != name);
        listed.push(Listed { name, dialect, fields, text: raw.get().to_owned(), line });
    }
    Ok(listed)
}

pub fn name_of(fields: &Value) -> Option<String> {
    Some(field(fields, "name")?.as_str()?.trim().to_owned()).filter(|name| !name.is_empty())
}
