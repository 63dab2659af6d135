//! The hosts that the user always lets a project reach from the sandbox.

use std::io;
use std::path::Path;

use super::record;

/// This file of `~/.chatcli` maps each project's path to its hosts.
const FILE: &str = "allowed_hosts.json";

/// `dir` is `~/.chatcli`. This blocks.
pub fn of_project(dir: &Path, project: &Path) -> io::Result<Vec<String>> {
    Ok(record::get(&dir.join(FILE), project)?.unwrap_or_default())
}

/// Adds a host to the project's, or removes it. This blocks.
pub fn set(dir: &Path, project: &Path, host: &str, is_allowed: bool) -> io::Result<()> {
    record::update(&dir.join(FILE), project, |hosts: Option<Vec<String>>| {
        let mut hosts = hosts.unwrap_or_default();
        hosts.retain(|other| other != host);
        if is_allowed {
            hosts.push(host.to_owned());
        }
        (!hosts.is_empty()).then_some(hosts)
    })
}
