//! Makes the editor's folder stand for the project on the server.

use std::collections::HashMap;

use serde_json::Value;
use url::Url;

use crate::schema::method;

pub(super) struct Paths {
    remote: String,
    /// The editor's folder for each session.
    local: HashMap<String, String>,
    /// The last folder that the editor named, for messages of no known session.
    latest: Option<String>,
}

impl Paths {
    pub fn new(remote: String) -> Self {
        Self { remote, local: HashMap::new(), latest: None }
    }

    pub fn opened(&mut self, session: &str, local: &str) {
        self.local.insert(session.into(), local.into());
    }

    /// Maps the params of a message from the editor, and removes its offers of what is only on the
    /// editor's machine.
    pub fn outbound(&mut self, method: &str, params: &mut Value) {
        if method == method::INITIALIZE {
            for (holder, offer) in [
                ("/clientCapabilities", "fs"),
                ("/clientCapabilities", "terminal"),
                ("/clientCapabilities/auth", "terminal"),
                ("/clientCapabilities/_meta", "terminal-auth"),
            ] {
                if let Some(Value::Object(holder)) = params.pointer_mut(holder) {
                    holder.remove(offer);
                }
            }
        }
        if let Some(Value::Array(servers)) = params.get_mut("mcpServers") {
            servers.retain(|server| server.get("command").is_none());
        }
        if let Some(cwd) = params["cwd"].as_str().map(str::to_owned) {
            if let Some(session) = params["sessionId"].as_str() {
                self.opened(session, &cwd);
            }
            if let Some(Value::Array(folders)) = params.get_mut("additionalDirectories") {
                folders
                    .retain(|folder| folder.as_str().is_some_and(|at| below(at, &cwd).is_some()));
            }
            self.latest = Some(cwd);
        }
        if let Some(local) = self.local_for(params) {
            rebase(params, "", local, &self.remote);
        }
    }

    /// Maps the params or result of a message from the server.
    pub fn inbound(&self, body: &mut Value) {
        if let Some(local) = self.local_for(body) {
            rebase(body, "", &self.remote, local);
        }
    }

    fn local_for(&self, body: &Value) -> Option<&String> {
        body["sessionId"].as_str().and_then(|id| self.local.get(id)).or(self.latest.as_ref())
    }
}

/// Moves every member that the protocol defines as a path or URI. Text and file contents stay.
fn rebase(value: &mut Value, key: &str, from: &str, to: &str) {
    match value {
        Value::Object(members) => {
            members.iter_mut().for_each(|(key, member)| rebase(member, key, from, to));
        }
        Value::Array(items) => items.iter_mut().for_each(|item| rebase(item, key, from, to)),
        Value::String(text) => {
            let moved = match key {
                "path" | "cwd" | "additionalDirectories" => move_path(text, from, to),
                "uri" => move_uri(text, from, to),
                _ => None,
            };
            if let Some(moved) = moved {
                *text = moved;
            }
        }
        _ => {}
    }
}

/// The rest of `path` after the folder `root`. Either side may be Windows.
fn below<'a>(path: &'a str, root: &str) -> Option<&'a str> {
    let rest = path.strip_prefix(root.trim_end_matches(['/', '\\']))?;
    (rest.is_empty() || rest.starts_with(['/', '\\'])).then_some(rest)
}

fn move_path(path: &str, from: &str, to: &str) -> Option<String> {
    let rest = below(path, from)?;
    if rest.len() <= 1 {
        return Some(to.into());
    }
    let separator = |root: &str| if root.starts_with('/') { "/" } else { "\\" };
    let rest = rest.replace(separator(from), separator(to));
    Some(format!("{}{rest}", to.trim_end_matches(['/', '\\'])))
}

fn move_uri(uri: &str, from: &str, to: &str) -> Option<String> {
    let mut uri = Url::parse(uri).ok().filter(|uri| uri.scheme() == "file")?;
    let path = move_path(uri.to_file_path().ok()?.to_str()?, from, to)?;
    uri.set_path(&path.replace('%', "%25"));
    Some(uri.into())
}
