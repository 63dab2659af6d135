//! Names for tools that others define: MCP servers and plugins.

use aws_lc_rs::digest::{SHA256, digest};

use crate::text;

/// The shortest limit among providers.
const MAX_BYTES: usize = 64;

/// The original's names for built-in tools, where they are not ours with an `@`.
const ORIGINAL: &[(&str, &[&str])] = &[
    ("read", &["read_file"]),
    ("search", &["search_files"]),
    ("tree", &["list_directory"]),
    ("ask", &["ask_user"]),
    ("webfetch", &["web_fetch"]),
    ("websearch", &["web_search"]),
    (
        "coder",
        &[
            "read_file",
            "list_directory",
            "search_files",
            "write_file",
            "patch_file",
            "delete_file",
            "move_file",
            "run_command",
            "git",
        ],
    ),
];

/// Whether a name from the user's settings, such as `@webfetch`, means this tool.
pub fn covers(name: &str, tool: &str) -> bool {
    let name = name.trim().trim_start_matches('@');
    name.eq_ignore_ascii_case(tool)
        || ORIGINAL.iter().any(|(old, ours)| old.eq_ignore_ascii_case(name) && ours.contains(&tool))
}

/// The name as every provider takes it.
pub fn safe(name: &str) -> String {
    let safe = name.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_");
    if safe.len() > MAX_BYTES { with_digest(&safe, name) } else { safe }
}

/// A safe name, told apart from its equals by `identity`.
pub fn with_digest(name: &str, identity: &str) -> String {
    let digest = hex::encode(&digest(&SHA256, identity.as_bytes()).as_ref()[..4]);
    format!("{}_{digest}", text::head(name, MAX_BYTES - 1 - digest.len()))
}
