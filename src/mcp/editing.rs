//! Adds servers to the user's file and removes them, in the shape that the file already has.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::Serialize;
use serde_json::ser::PrettyFormatter;
use serde_json::{Map, Value, json};

use super::file::{self, FileError, FileProblem, MAX_BYTES};
use super::reader::{Dialect, SpecReader};
use crate::config::{Config, settings};
use crate::sys::fs;

/// A server as the user describes it on the command line.
pub struct NewServer {
    pub name: String,
    /// An address alone, or a program and its arguments.
    pub target: Vec<String>,
    /// It is `stdio`, `http` or `sse`. Without it, the target decides.
    pub transport: Option<String>,
    pub env: BTreeMap<String, String>,
    pub headers: BTreeMap<String, String>,
    /// The id of an OAuth client that the user has registered by hand.
    pub client_id: Option<String>,
}

/// Adds a server, and returns the path of the file. This blocks.
pub fn add(config: &Config, server: &NewServer) -> Result<PathBuf, FileError> {
    edit(config, |text| {
        let entry = Value::Object(server.fields()?);
        let spec = SpecReader::new(&entry, Dialect::Pasted, config, None).spec(&server.name);
        spec.map_err(|fault| FileProblem::BadEntry(fault.to_string()))?;
        with_server(text, server)
    })
}

/// Removes a server, and returns the path of the file. This blocks.
pub fn remove(config: &Config, name: &str) -> Result<PathBuf, FileError> {
    edit(config, |text| without_server(text, name))
}

impl NewServer {
    fn transport(&self) -> &str {
        let is_address = self.target.first().is_some_and(|first| first.contains("://"));
        self.transport.as_deref().unwrap_or(if is_address { "http" } else { "stdio" })
    }

    /// The keys that both shapes of the file spell alike, and the object shape's `type`.
    fn fields(&self) -> Result<Map<String, Value>, FileProblem> {
        let refuse = |cause: &str| Err(FileProblem::BadEntry(cause.to_owned()));
        let Some((first, rest)) = self.target.split_first() else {
            return refuse("give its address, or its program after `--`");
        };
        if self.name.is_empty() || self.name.trim() != self.name {
            return refuse("its name is empty, or begins or ends with a space");
        }
        let mut fields = Map::new();
        fields.insert("type".into(), json!(self.transport()));
        if self.transport() == "stdio" {
            if !self.headers.is_empty() || self.client_id.is_some() {
                return refuse("a program takes `--env`, and neither `--header` nor `--client-id`");
            }
            fields.insert("command".into(), json!(first));
            fields.insert("args".into(), json!(rest));
        } else {
            if !rest.is_empty() || !self.env.is_empty() {
                return refuse("an address takes `--header`, and neither arguments nor `--env`");
            }
            fields.insert("url".into(), json!(first));
        }
        for (key, pairs) in [("env", &self.env), ("headers", &self.headers)] {
            if !pairs.is_empty() {
                fields.insert(key.into(), json!(pairs));
            }
        }
        if let Some(client_id) = &self.client_id {
            fields.insert("oauth".into(), json!({ "clientId": client_id }));
        }
        Ok(fields)
    }
}

/// Replaces the file's text with what `change` makes of it. A missing file has an empty text.
fn edit(
    config: &Config,
    change: impl FnOnce(&str) -> Result<String, FileProblem>,
) -> Result<PathBuf, FileError> {
    let path = config.get(&settings::MCP_CONFIG);
    match rewrite(&path, change) {
        Ok(()) => Ok(path),
        Err(problem) => Err(FileError { path, problem }),
    }
}

fn rewrite(
    path: &Path,
    change: impl FnOnce(&str) -> Result<String, FileProblem>,
) -> Result<(), FileProblem> {
    let _lock = fs::lock(path)?;
    let old = fs::optional(fs::read_text(path, MAX_BYTES))?;
    let mut new = change(old.as_deref().unwrap_or_default())?;
    // Nothing is written that the agent would then refuse to read.
    file::parse(&new)?;
    if old.is_none() {
        return Ok(fs::write_private(path, new.as_bytes())?);
    }
    // The text was read without its byte order mark and its carriage returns.
    let bytes = fs::read(path, MAX_BYTES)?;
    if bytes.contains(&b'\r') {
        new = new.replace('\n', "\r\n");
    }
    if bytes.starts_with("\u{feff}".as_bytes()) {
        new.insert(0, '\u{feff}');
    }
    Ok(fs::write_in_place(path, new.as_bytes())?)
}

fn with_server(text: &str, server: &NewServer) -> Result<String, FileProblem> {
    let (mut root, key) = open(text)?;
    if has_server(text, &server.name)? {
        return Err(FileProblem::NameTaken(server.name.clone()));
    }
    let mut fields = server.fields()?;
    match &mut root[&key] {
        Value::Object(servers) => {
            servers.insert(server.name.clone(), fields.into());
        }
        // A new file gets the list, since that is the only shape that the original reads.
        servers => {
            let mut entry = Map::new();
            entry.insert("name".into(), json!(server.name));
            entry.insert("transport".into(), fields.shift_remove("type").unwrap_or_default());
            entry.extend(fields);
            entry.insert("enabled".into(), json!(true));
            let mut list = servers.as_array().cloned().unwrap_or_default();
            list.push(entry.into());
            *servers = list.into();
        }
    }
    render(&root, text)
}

fn without_server(text: &str, name: &str) -> Result<String, FileProblem> {
    let (mut root, key) = open(text)?;
    let before = root.clone();
    match &mut root[&key] {
        Value::Object(servers) => {
            servers.shift_remove(name);
        }
        Value::Array(servers) => {
            servers.retain(|entry| file::name_of(entry).as_deref() != Some(name))
        }
        _ => {}
    }
    if root[&key] == before[&key] {
        return Err(FileProblem::NoSuchServer(name.to_owned()));
    }
    render(&root, text)
}

fn has_server(text: &str, name: &str) -> Result<bool, FileProblem> {
    Ok(!text.trim().is_empty() && file::parse(text)?.iter().any(|entry| entry.name == name))
}

/// The file as a JSON object, and the key that holds its servers or is to hold them.
fn open(text: &str) -> Result<(Value, String), FileProblem> {
    let text = if text.trim().is_empty() { "{}" } else { text };
    file::parse(text)?;
    let root: Map<String, Value> = serde_json::from_str(text)?;
    // If there are several such keys, the reader takes the first in alphabetical order.
    let key = root.keys().filter(|key| file::is_servers_key(key)).min().cloned();
    Ok((root.into(), key.unwrap_or_else(|| "mcpServers".to_owned())))
}

/// Writes JSON with the indentation that the old text had.
fn render(root: &Value, old: &str) -> Result<String, FileProblem> {
    let mut indents = old.lines().map(|line| &line[..line.len() - line.trim_start().len()]);
    let indent = indents.find(|indent| !indent.is_empty()).unwrap_or("  ");
    let formatter = PrettyFormatter::with_indent(indent.as_bytes());
    let mut bytes = Vec::new();
    root.serialize(&mut serde_json::Serializer::with_formatter(&mut bytes, formatter))?;
    Ok(format!("{}\n", String::from_utf8_lossy(&bytes)))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn server(name: &str, target: &[&str]) -> NewServer {
        NewServer {
            name: name.to_owned(),
            target: target.iter().map(|word| (*word).to_owned()).collect(),
            transport: None,
            env: BTreeMap::new(),
            headers: BTreeMap::new(),
            client_id: None,
        }
    }

    #[test]
    fn adding_and_removing_leaves_the_rest_as_it_was() {
        let old =
            "{\n\t\"z\": 1,\n\t\"servers\": {\n\t\t\"a\": {\n\t\t\t\"url\": \"x\"\n\t\t}\n\t}\n}\n";
        let added = with_server(old, &server("b", &["https://example.com/mcp"])).unwrap();
        let root: Value = serde_json::from_str(&added).unwrap();
        assert_eq!(root["servers"]["b"], json!({"type": "http", "url": "https://example.com/mcp"}));
        assert_eq!(without_server(&added, "b").unwrap(), old);
    }

    #[test]
    fn a_new_file_gets_the_originals_list() {
        let added: Value =
            serde_json::from_str(&with_server("", &server("a", &["npx", "-y"])).unwrap()).unwrap();
        let entry = json!({"name": "a", "transport": "stdio", "command": "npx", "args": ["-y"], "enabled": true});
        assert_eq!(added, json!({"mcpServers": [entry]}));
    }

    #[test]
    fn a_taken_or_unknown_name_is_refused() {
        let text = r#"{"mcpServers": [{"name": "a"}]}"#;
        assert!(matches!(with_server(text, &server("a", &["x"])), Err(FileProblem::NameTaken(_))));
        assert!(matches!(without_server(text, "b"), Err(FileProblem::NoSuchServer(_))));
    }
}
