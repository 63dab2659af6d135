//! `knowledge`: searches and reads the contexts that the user has attached.

use std::path::Path;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::Deserialize;

use super::answer::{Answer, blocking_call, or_say};
use crate::knowledge::contexts::{self, Indexed};
use crate::session::{CallKind, Session};
use crate::tools::arguments::{positive, required};
use crate::tools::{Access, BuiltIn, ToolInfo};
use crate::turn::PreparedCall;

const MAX_PASSAGES: usize = 12;
const MAX_LISTED: usize = 300;

#[derive(Deserialize, JsonSchema)]
pub struct Arguments {
    cmd: Subcommand,
    #[schemars(description = "search: keywords; toc: part of a path")]
    query: Option<String>,
    #[schemars(description = "get: a file's path")]
    source: Option<String>,
    #[schemars(description = "One context; default all")]
    kb: Option<String>,
    top_k: Option<i64>,
}

#[derive(Clone, Copy, Deserialize, JsonSchema, PartialEq)]
#[serde(rename_all = "snake_case")]
pub enum Subcommand {
    Search,
    Get,
    Toc,
    List,
}

pub struct Knowledge;

impl BuiltIn for Knowledge {
    type Args = Arguments;

    const INFO: ToolInfo = ToolInfo {
        name: "knowledge",
        description: "Search and read the contexts that the user attached.",
        aliases: &[],
        in_agent_files: &[],
        original_names: &[],
        subject: "@knowledge",
        access: Access::Reads,
        waits: false,
        for_subagents: true,
    };

    fn prepare(arguments: Arguments, session: &Arc<Session>) -> Result<PreparedCall, String> {
        let Arguments { cmd, query, source, kb, top_k } = arguments;
        let sources = contexts::sources(session, kb.as_deref().filter(|name| !name.is_empty()));
        if sources.is_empty() {
            return Err("No such context is attached. Leave out `kb`, or use cmd `list`.".into());
        }
        let (word, text) = match cmd {
            Subcommand::Search => ("search", required("query", &query)?.to_owned()),
            Subcommand::Get => ("get", required("source", &source)?.to_owned()),
            Subcommand::Toc => ("toc", query.unwrap_or_default()),
            Subcommand::List => ("list", String::new()),
        };
        let title = format!("Attached contexts: {word} {text}");
        let kind =
            if matches!(cmd, Subcommand::Search) { CallKind::Search } else { CallKind::Read };
        let action = Self::INFO.action_for(word).automatic();
        Ok(blocking_call(&title, kind, action, move |_| match cmd {
            Subcommand::Search => {
                let found = contexts::search(
                    &sources,
                    &text,
                    positive(top_k).unwrap_or(8).min(MAX_PASSAGES),
                );
                or_say(found.concat(), "No passage matches; try other words.")
            }
            Subcommand::Get => get(&sources, &text),
            Subcommand::Toc => {
                or_say(paths(&sources, |path| path.contains(&text)), "No path matches.")
            }
            Subcommand::List => Ok((sources.iter().map(|source| &source.context))
                .map(|it| format!("- {} ({} files): {}\n", it.name, it.files.len(), it.description))
                .collect()),
        }))
    }

    fn uses(arguments: &Arguments, name: &str) -> bool {
        match name {
            "query" => matches!(arguments.cmd, Subcommand::Search | Subcommand::Toc),
            "source" => arguments.cmd == Subcommand::Get,
            "top_k" => arguments.cmd == Subcommand::Search,
            _ => true,
        }
    }
}

fn paths(sources: &[Arc<Indexed>], wanted: impl Fn(&str) -> bool) -> String {
    let files = sources.iter().flat_map(|source| &source.context.files);
    let mut paths = files.map(|file| file.path.as_str()).filter(|path| wanted(path));
    let listed = paths.by_ref().take(MAX_LISTED).collect::<Vec<_>>().join("\n");
    match paths.count() {
        0 => listed,
        more => format!("{listed}\n…and {more} more; narrow it with `query`."),
    }
}

/// The file whose path is `source`, or ends with it.
fn get(sources: &[Arc<Indexed>], source: &str) -> Answer {
    let ends_so = |path: &str| Path::new(path).ends_with(source.trim_start_matches("./"));
    let files = sources.iter().flat_map(|source| &source.context.files);
    let mut found = files.filter(|file| ends_so(&file.path));
    let first = found.next().ok_or("No attached file has that path; cmd `toc` lists them.")?;
    if first.path != source && found.any(|other| other.path != first.path) {
        return Err(format!("Several files match:\n{}", paths(sources, ends_so)).into());
    }
    Ok(first.content.clone())
}
