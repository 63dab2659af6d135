//! Makes the editor's folder stand for the project on the server.

use std::collections::HashMap;

use serde::Deserialize;
use serde_json::{Map, Value};
use url::Url;

use super::message::{Address, Message};
use crate::schema::method;

/// These offers, each a path of members from `initialize`'s params, concern the editor's machine.
const LOCAL_OFFERS: [&[&str]; 4] = [
    &["clientCapabilities", "fs"],
    &["clientCapabilities", "terminal"],
    &["clientCapabilities", "auth", "terminal"],
    &["clientCapabilities", "_meta", "terminal-auth"],
];

pub(super) struct PathMap {
    /// This is the project's folder on the server.
    remote: String,
    /// This holds the editor's folder for each session.
    local: HashMap<String, String>,
    /// The last folder that the editor named serves for messages of no known session.
    latest: Option<String>,
}

impl PathMap {
    pub fn new(remote: String) -> Self {
        Self { remote, local: HashMap::new(), latest: None }
    }

    pub fn set_local_folder(&mut self, session_id: String, folder: String) {
        self.local.insert(session_id, folder);
    }

    /// Maps the params of a request or notification from the editor, and removes its offers of what
    /// is only on the editor's machine.
    pub fn map_for_server(&mut self, message: &mut Message) {
        let Some(method) = message.method() else { return };
        let is_initialize = method == method::INITIALIZE;
        let Address { session_id, cwd } = message.params().unwrap_or_default();
        let Some(Value::Object(params)) = message.body_mut() else { return };
        if is_initialize {
            for offer in LOCAL_OFFERS {
                remove_nested(params, offer);
            }
        }
        if let Some(Value::Array(servers)) = params.get_mut("mcpServers") {
            servers.retain(|server| server.get("command").is_none());
        }
        if let Some(cwd) = cwd {
            if let Some(Value::Array(folders)) = params.get_mut("additionalDirectories") {
                let is_inside = |folder: &str| rest_after(folder, &cwd).is_some();
                folders.retain(|folder| folder.as_str().is_some_and(is_inside));
            }
            if let Some(session_id) = &session_id {
                self.set_local_folder(session_id.clone(), cwd.clone());
            }
            self.latest = Some(cwd);
        }
        if let Some(local) = self.local_folder(session_id.as_deref()) {
            for (key, member) in params {
                rebase(member, key, local, &self.remote);
            }
        }
    }

    /// Maps the params or result of a message from the server.
    pub fn map_for_editor(&self, message: &mut Message) {
        let Some(body) = message.body_mut() else { return };
        let address = Address::deserialize(&*body).unwrap_or_default();
        if let Some(local) = self.local_folder(address.session_id.as_deref()) {
            rebase(body, "", &self.remote, local);
        }
    }

    fn local_folder(&self, session_id: Option<&str>) -> Option<&String> {
        session_id.and_then(|id| self.local.get(id)).or(self.latest.as_ref())
    }
}

fn remove_nested(holder: &mut Map<String, Value>, path: &[&str]) {
    match path {
        [] => {}
        [name] => drop(holder.remove(*name)),
        [name, rest @ ..] => {
            if let Some(Value::Object(inner)) = holder.get_mut(*name) {
                remove_nested(inner, rest);
            }
        }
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

/// Gives the rest of `path` after the folder `root`. Either side may be Windows.
fn rest_after<'a>(path: &'a str, root: &str) -> Option<&'a str> {
    let rest = path.strip_prefix(root.trim_end_matches(['/', '\\']))?;
    (rest.is_empty() || rest.starts_with(['/', '\\'])).then_some(rest)
}

fn move_path(path: &str, from: &str, to: &str) -> Option<String> {
    let rest = rest_after(path, from)?;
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_paths_inside_the_folder_move() {
        for (path, from, to, expected) in [
            ("/me/app/src/a.rs", "/me/app", "/srv", Some("/srv/src/a.rs")),
            ("/me/app/", "/me/app", "/srv", Some("/srv")),
            ("/me/application", "/me/app", "/srv", None),
            (r"C:\app\src\a.rs", r"C:\app\", "/srv/", Some("/srv/src/a.rs")),
            ("/srv/src/a.rs", "/srv", r"C:\app", Some(r"C:\app\src\a.rs")),
        ] {
            assert_eq!(move_path(path, from, to).as_deref(), expected, "{path}");
        }
    }

    #[cfg(unix)]
    #[test]
    fn a_file_uri_keeps_its_escapes_and_its_fragment() {
        let moved = move_uri("file:///my%20app/100%25.rs#L3", "/my app", "/srv");
        assert_eq!(moved.as_deref(), Some("file:///srv/100%25.rs#L3"));
        assert_eq!(move_uri("https://example.com/my%20app/a", "/my app", "/srv"), None);
    }
}
