//! Describes the shell, the git state and the top of the tree, which spares the model a few steps.

use std::path::Path;
use std::sync::Arc;

use crate::session::Session;
use crate::tools::git;
use crate::{policy, sys, text};

/// The first request is paid for in every conversation, so each list gets only this many bytes.
const LIST_BYTES: usize = 400;
/// A folder with more entries than this is not read to its end.
const MOST_ENTRIES_READ: usize = 2_000;

pub async fn describe(session: &Arc<Session>) -> String {
    let owner = session.clone();
    let on_disk = move || (shell(), top_of_tree(&owner), is_in_a_repository(&owner));
    let (shell, tree, is_in_a_repository) = sys::blocking(on_disk).await;
    let mut told = format!("# When this conversation began\n\nShell: {shell}\nFiles: {tree}\n");
    if !is_in_a_repository {
        told += "This is not a git repository.";
    } else if let Some(status) = git::summary(session).await {
        let lines: Vec<_> = status.lines().map(|line| text::head(line, 120).to_owned()).collect();
        told += &format!("Git status:\n{}", short_list(&lines, "\n"));
    }
    session.redact(&told)
}

/// Asking git itself would cost a process, also where there is nothing to tell.
fn is_in_a_repository(session: &Session) -> bool {
    sys::fs::is_in_repository(&session.workspace().resolve("."))
}

fn shell() -> &'static str {
    if Path::new("/bin/bash").exists() { "bash" } else { "sh" }
}

/// Lists the working directory, folders first, less what is hidden, ignored or not to be read.
fn top_of_tree(session: &Session) -> String {
    // This loads the rules even for an empty folder. That is how a first turn tells the user of
    // their faults, whether or not it calls a tool.
    let may_read = policy::readable(session);
    let root = session.workspace().resolve(".");
    let walk = sys::fs::project_walk(&root).max_depth(Some(1)).build();
    let mut folders = Vec::new();
    let mut files = Vec::new();
    for entry in walk.flatten().filter(|entry| entry.depth() == 1).take(MOST_ENTRIES_READ) {
        if !may_read(entry.path()) {
            continue;
        }
        let name = text::one_line(&entry.file_name().to_string_lossy(), 80);
        if entry.file_type().is_some_and(|kind| kind.is_dir()) {
            folders.push(name + "/");
        } else {
            files.push(name);
        }
    }
    folders.sort_unstable();
    files.sort_unstable();
    folders.append(&mut files);
    short_list(&folders, ", ")
}

/// As many items as fit, and word of the rest.
fn short_list(items: &[String], separator: &str) -> String {
    if items.is_empty() {
        return "none".to_owned();
    }
    let mut list = String::new();
    for item in items {
        if list.len() + item.len() > LIST_BYTES {
            return list + "and more";
        }
        list += item;
        list += separator;
    }
    list.trim_end_matches(separator).to_owned()
}
