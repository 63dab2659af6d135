//! The `lsp` tool, which puts the model's questions to a language server.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;
use tokio::time::Instant;

use super::document::Document;
use super::target::Target;
use crate::session::{CallKind, Session};
use crate::tools::arguments::positive;
use crate::tools::language_servers::{
    self, Definition, Diagnostic, Hover, Location, Place, Position, Server, Source, Stamp, Symbol,
};
use crate::tools::{Access, BuiltIn, ToolInfo, diagnostics};
use crate::turn::{Output, Permit, PreparedCall, Turn};
use crate::{policy, sys, text};

/// An answer lists this many entries, unless the model asks for another number.
const USUAL_LIMIT: usize = 100;
/// The tool waits this long for diagnostics.
const DIAGNOSTICS_TIME: Duration = Duration::from_secs(10);
/// Files are searched this long for a name that the server may have missed.
const SEARCH_TIME: Duration = Duration::from_secs(1);
/// A note names this many of those that have it.
const MAX_UNREPORTED: usize = 5;
const MAX_FILE_BYTES: u64 = 4 << 20;

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Question {
    Definition,
    References,
    Symbols,
    Hover,
    Diagnostics,
}

impl Question {
    fn name(self) -> &'static str {
        match self {
            Self::Definition => "definition",
            Self::References => "references",
            Self::Symbols => "symbols",
            Self::Hover => "hover",
            Self::Diagnostics => "diagnostics",
        }
    }
}

#[derive(Clone, Deserialize, JsonSchema)]
pub struct Arguments {
    cmd: Question,
    #[serde(alias = "path", alias = "file_path")]
    file: String,
    line: Option<i64>,
    #[serde(alias = "character")]
    column: Option<i64>,
    #[schemars(description = "A name, in place of column")]
    symbol: Option<String>,
    limit: Option<i64>,
}

pub struct Lsp;

impl BuiltIn for Lsp {
    type Args = Arguments;

    const INFO: ToolInfo = ToolInfo {
        name: "lsp",
        description: "Ask a language server about a file, or a place in it. Numbers count from 1.",
        aliases: &[],
        in_agent_files: &[],
        original_names: &["lsp"],
        subject: "@lsp",
        access: Access::Reads,
        waits: false,
        for_subagents: true,
    };

    fn prepare(arguments: Arguments, session: &Arc<Session>) -> Result<PreparedCall, String> {
        let target = Target::resolve(session, &arguments.file)?;
        let path = target.path.clone();
        let question = arguments.cmd.name();
        let action = Self::INFO.action_for(question).reads("file", path.clone()).automatic();
        let title = format!("Looking up {question}: {}", target.name);
        let line = positive(arguments.line).and_then(|line| line.try_into().ok());
        let work = move |permit: Permit| answer(permit.turn, target.clone(), arguments.clone());
        Ok(PreparedCall::new(title, CallKind::Read, action, work).at(&path, line))
    }
}

async fn answer(turn: Turn, target: Target, arguments: Arguments) -> Result<Output, String> {
    let stamp = Stamp::read(&target.path).await;
    let document = Document::open(&turn, &target).await?;
    let text = document.text.ok_or_else(|| target.missing())?.into();
    let source = Source { path: target.path.clone(), text, stamp };
    let server = language_servers::server_for(&turn.session, &target.path).await?;
    let limit = positive(arguments.limit).unwrap_or(USUAL_LIMIT);
    let mut query = Query {
        turn,
        server,
        name: target.name,
        source,
        limit,
        asked_at: Instant::now(),
        notes: Vec::new(),
    };
    let mut lines = match arguments.cmd {
        Question::Diagnostics => query.diagnostics().await?,
        Question::Symbols => query.symbols().await?,
        Question::Hover => {
            let position = query.locate(&arguments).await?;
            query.hover(position).await?
        }
        Question::Definition => {
            let position = query.locate(&arguments).await?;
            query.definition(position).await?
        }
        Question::References => {
            let position = query.locate(&arguments).await?;
            query.references(position).await?
        }
    };
    for note in query.notes {
        lines += &format!("\n{note}");
    }
    Ok(lines.into())
}

struct Query {
    turn: Turn,
    server: Arc<Server>,
    /// The file's name in messages.
    name: String,
    source: Source,
    limit: usize,
    asked_at: Instant,
    /// What the model must know to read the answer rightly.
    notes: Vec<String>,
}

impl Query {
    async fn ask<T: serde::de::DeserializeOwned>(
        &self,
        method: &str,
        params: serde_json::Value,
    ) -> Result<Option<T>, String> {
        self.server.ask(method, &self.source, params, self.asked_at).await
    }

    /// Finds the place that is asked about, and waits until the server can answer in full.
    async fn locate(&mut self, arguments: &Arguments) -> Result<Position, String> {
        let Arguments { line, column, symbol, .. } = arguments;
        let place =
            Place::find(&self.source.text, positive(*line), positive(*column), symbol.as_deref())?;
        self.notes.extend(place.note);
        let doubt = self.server.wait_for_project(&self.source, self.asked_at).await;
        self.notes.extend(doubt.map_err(|stopped| stopped.to_string())?);
        Ok(place.position)
    }

    async fn diagnostics(&mut self) -> Result<String, String> {
        let name = &self.name;
        let server = &self.server.name;
        let feed = self.server.diagnose(&self.source).await;
        let feed = feed.map_err(|stopped| stopped.to_string())?;
        let mut feed = feed.ok_or_else(|| format!("{name} has changed meanwhile. Ask again."))?;
        let settled = feed.next(Instant::now() + DIAGNOSTICS_TIME).await;
        let diagnostics = match (settled.map_err(|stopped| stopped.to_string())?, feed.latest()) {
            (Some(settled), _) => {
                diagnostics::note_shown(&self.turn, &self.source, &settled);
                settled
            }
            (None, Some(latest)) => {
                self.notes.push(format!(
                    "[{server} has not confirmed this, so it may be partial or out of date.]"
                ));
                latest
            }
            (None, None) => {
                return Ok(format!(
                    "{server} has said nothing of the current text of {name}. It may be busy, or \
                     find just what it found before. Ask again, or run the project's build."
                ));
            }
        };
        let entry = |diagnostic: &Diagnostic| {
            let severity = if diagnostic.is_error() { "error" } else { "warning" };
            let message = text::one_line(&diagnostic.message, 500);
            format!("{name}:{}: {severity}: {message}", shown(diagnostic.range.start))
        };
        let serious = diagnostics.iter().filter(|found| found.is_error() || found.is_warning());
        Ok(self.list(serious.map(entry).collect(), "error or warning"))
    }

    async fn symbols(&self) -> Result<String, String> {
        let symbols: Option<Vec<Symbol>> =
            self.ask("textDocument/documentSymbol", json!({})).await?;
        let mut entries = Vec::new();
        outline(symbols.unwrap_or_default(), 0, &mut entries);
        Ok(self.list(entries, "symbol"))
    }

    async fn hover(&self, position: Position) -> Result<String, String> {
        let hover: Option<Hover> =
            self.ask("textDocument/hover", json!({"position": position})).await?;
        let text = hover.map(Hover::into_text).filter(|text| !text.trim().is_empty());
        Ok(self.list(text.into_iter().collect(), "description of that place"))
    }

    async fn definition(&self, position: Position) -> Result<String, String> {
        let locations =
            match self.ask("textDocument/definition", json!({"position": position})).await? {
                Some(Definition::Many(locations)) => locations,
                Some(Definition::One(location)) => vec![location],
                None => Vec::new(),
            };
        Ok(self.list(self.quote(locations).await, "definition for that place"))
    }

    async fn references(&mut self, position: Position) -> Result<String, String> {
        let params = json!({"position": position, "context": {"includeDeclaration": true}});
        let locations: Vec<Location> =
            self.ask("textDocument/references", params).await?.unwrap_or_default();
        let reported = locations.iter().filter_map(Location::path).collect();
        let entries = self.quote(locations).await;
        if let Some(word) = language_servers::word_at(&self.source.text, position) {
            if entries.iter().any(|entry| entry.contains(&format!("{word} as "))) {
                self.notes.push("[Uses under a name given with `as` may be missing.]".into());
            }
            let note = self.unreported(word, reported).await;
            self.notes.extend(note);
        }
        Ok(self.list(entries, "reference for that place"))
    }

    /// Names the other files that have the word. A server leaves out, without saying so, the files
    /// that its settings exclude and the uses that it cannot resolve.
    async fn unreported(&self, word: String, reported: HashSet<PathBuf>) -> Option<String> {
        let session = self.turn.session.clone();
        let mut files = self.server.source_files().await;
        files.retain(|path| !reported.contains(path) && *path != self.source.path);
        sys::blocking(move || {
            let end = Instant::now() + SEARCH_TIME;
            let is_readable = policy::readable(&session);
            files.sort();
            let mut names = Vec::new();
            for path in files {
                if Instant::now() > end {
                    return Some(format!("[Other files may have `{word}` too. To be sure, use search_files.]"));
                }
                let text = sys::fs::read_text(&path, MAX_FILE_BYTES).unwrap_or_default();
                if language_servers::offset_of(&word, &text).is_some() && is_readable(&path) {
                    names.push(session.workspace().short(&path).to_string());
                }
            }
            let more = names.len().saturating_sub(MAX_UNREPORTED);
            names.truncate(MAX_UNREPORTED);
            names.extend((more > 0).then(|| format!("and {more} more")));
            (!names.is_empty()).then(|| {
                format!("[These files have the word `{word}` too, and may have uses that the server missed: {}.]", names.join(", "))
            })
        })
        .await
    }

    /// Gives an entry for each location, with its line if the model may read that file unasked.
    async fn quote(&self, mut locations: Vec<Location>) -> Vec<String> {
        let session = self.turn.session.clone();
        let limit = self.limit;
        let mut texts: HashMap<PathBuf, Arc<str>> =
            [(self.source.path.clone(), self.source.text.clone())].into();
        sys::blocking(move || {
            let workspace = session.workspace();
            let is_readable = policy::readable(&session);
            let load = |path: &Path| {
                let is_open = workspace.contains(path) && is_readable(path);
                let text = is_open.then(|| sys::fs::read_text(path, MAX_FILE_BYTES).ok()).flatten();
                text.unwrap_or_default().into()
            };
            locations.sort_by_cached_key(|found| (found.uri.clone(), found.range.start.line));
            let mut entries = Vec::new();
            for location in locations {
                let start = location.range.start;
                let Some(path) = location.path().filter(|_| entries.len() < limit) else {
                    entries.push(format!("{}:{}", location.uri, shown(start)));
                    continue;
                };
                let path = workspace.resolve(path);
                let name = workspace.short(&path);
                let text = texts.entry(path).or_insert_with_key(|path| load(path));
                let line =
                    session.redact(text.lines().nth(start.line as usize).unwrap_or_default());
                entries.push(format!("{name}:{} {}", shown(start), text::one_line(&line, 200)));
            }
            entries
        })
        .await
    }

    fn list(&self, mut entries: Vec<String>, kind: &str) -> String {
        let total = entries.len();
        if total == 0 {
            return format!("{} finds no {kind}.", self.server.name);
        }
        entries.truncate(self.limit);
        if total > self.limit {
            entries.push(format!(
                "[These are the first {} of {total}. Set `limit` for more.]",
                self.limit
            ));
        }
        entries.join("\n")
    }
}

fn outline(mut symbols: Vec<Symbol>, depth: usize, entries: &mut Vec<String>) {
    symbols.sort_by_key(|symbol| symbol.start().line);
    for symbol in symbols {
        let indent = "  ".repeat(depth);
        entries.push(format!(
            "{indent}{} {} {}",
            shown(symbol.start()),
            symbol.kind(),
            symbol.name
        ));
        outline(symbol.into_members(), depth + 1, entries);
    }
}

fn shown(position: Position) -> String {
    format!("{}:{}", u64::from(position.line) + 1, u64::from(position.character) + 1)
}
