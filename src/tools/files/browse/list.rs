//! `list_directory`.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::Deserialize;
use tokio_util::sync::CancellationToken;

use super::globs::Globs;
use super::search::{self, SearchFiles};
use super::skipped::Reason;
use super::walk::{Entry, Tree, Walk};
use crate::session::{CallKind, Session};
use crate::tools::arguments::positive;
use crate::tools::files::{Target, still_resolved};
use crate::tools::{Access, BuiltIn, ToolInfo};
use crate::turn::{Output, Permit, PreparedCall};
use crate::{policy, sys};

const MAX_SHOWN: usize = 500;
const DEFAULT_DEPTH: usize = 6;

#[derive(Deserialize, JsonSchema)]
pub struct Arguments {
    #[serde(default, alias = "path", alias = "dir_path")]
    dir: String,
    #[serde(alias = "depth")]
    max_depth: Option<i64>,
    /// Claude Code's `Glob` finds files by a pattern, which is the work of `search_files`.
    #[serde(default, alias = "pattern")]
    #[schemars(skip)]
    glob: String,
}

pub struct ListDirectory;

impl BuiltIn for ListDirectory {
    type Args = Arguments;

    const INFO: ToolInfo = ToolInfo {
        name: "list_directory",
        description: "List a directory tree, without ignored files.",
        aliases: &["LS", "Glob", "list_dir"],
        in_agent_files: &["list"],
        original_names: &["tree", "coder"],
        subject: "@coder tree",
        access: Access::Reads,
        waits: false,
        for_subagents: true,
    };

    fn prepare(arguments: Arguments, session: &Arc<Session>) -> Result<PreparedCall, String> {
        let target = Target::resolve(session, &arguments.dir)?;
        let action = Self::INFO.action().reads("dir", target.path.clone()).automatic();
        if !arguments.glob.is_empty() {
            let query = search::Query::for_names(arguments.dir, arguments.glob);
            return Ok(PreparedCall { action, ..SearchFiles::prepare(query, session)? });
        }
        let title = format!("Listing: {}", target.name);
        let path = target.path.clone();
        let depth = positive(arguments.max_depth).unwrap_or(DEFAULT_DEPTH);
        let work = move |permit: Permit| {
            let target = target.clone();
            sys::blocking(move || list(&permit.turn.session, &target, depth).map(Output::from))
        };
        Ok(PreparedCall::new(title, CallKind::Read, action, work).at(&path, None))
    }

    fn uses(arguments: &Arguments, name: &str) -> bool {
        arguments.glob.is_empty() || !matches!(name, "max_depth" | "depth")
    }
}

/// Goes as deep as still fits, so that one big subtree does not hide its neighbours.
fn list(session: &Session, target: &Target, max_depth: usize) -> Result<String, String> {
    let workspace = session.workspace();
    still_resolved(&workspace, &target.path)?;
    target.path.read_dir().map_err(|error| target.cannot("list", error))?;
    let readable = policy::readable(session);
    let walk_to = |depth| {
        let walk = Walk {
            root: &target.path,
            globs: &Globs::none(),
            max_depth: Some(depth),
            obeys_ignore_files: true,
            stop: &CancellationToken::new(),
        };
        let mut tree = walk.run();
        for entry in tree.entries.extract_if(.., |entry| !readable(&entry.path)) {
            tree.skipped.add(Reason::NeedsPermission, entry.path, entry.kind.is_dir());
        }
        tree
    };

    let mut depth = 1;
    let mut tree = walk_to(depth);
    let note = loop {
        let total = tree.entries.len();
        if total > MAX_SHOWN {
            break format!(
                "[These are the first {MAX_SHOWN} of {total} entries. Use search_files.]\n"
            );
        }
        let deeper = walk_to(depth + 1);
        if deeper.entries.len() == total {
            tree = deeper;
            break String::new();
        }
        if depth == max_depth || deeper.entries.len() > MAX_SHOWN {
            break format!("[This is the tree to depth {depth}. List a subdirectory for more.]\n");
        }
        tree = deeper;
        depth += 1;
    };

    let Tree { entries, skipped, .. } = tree;
    let mut lines: Vec<_> = entries.iter().take(MAX_SHOWN).map(|it| line(it, target)).collect();
    // With its closing slash, a directory sorts directly before what it holds.
    lines.sort();
    let listing = lines.concat() + &note + &skipped.note(&workspace);
    Ok(if listing.is_empty() { format!("{} is empty.", target.name) } else { listing })
}

fn line(entry: &Entry, root: &Target) -> String {
    let name = entry.path.strip_prefix(&root.path).unwrap_or(&entry.path).display();
    if entry.kind.is_dir() {
        format!("{name}/\n")
    } else if entry.kind.is_symlink() {
        format!("{name} (a link)\n")
    } else {
        format!("{name}\n")
    }
}
