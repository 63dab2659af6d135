//! The `lsp` tool, which puts the model's questions to a language server.

use std::collections::HashMap;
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
    self, Definition, Diagnostic, Hover, Location, Position, Server, Symbol,
};
use crate::tools::{Access, BuiltIn, ToolInfo};
use crate::turn::{Output, Permit, PreparedCall, Turn};
use crate::{policy, sys, text};

/// An answer lists this many entries, unless the model asks for another number.
const USUAL_LIMIT: usize = 100;
/// The tool waits this long for diagnostics.
const DIAGNOSTICS_TIME: Duration = Duration::from_secs(10);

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
    #[schemars(description = "A name on that line, in place of column")]
    symbol: Option<String>,
    #[schemars(skip)]
    limit: Option<i64>,
}

pub struct Lsp;

impl BuiltIn for Lsp {
    type Args = Arguments;

    const INFO: ToolInfo = ToolInfo {
        name: "lsp",
        description: "Ask a language server about a file, or a place in it. Numbers count from 1.",
        aliases: &[],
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
    let document = Document::open(&turn, &target).await?;
    let text: Arc<str> = document.text.ok_or_else(|| target.missing())?.into();
    let server = language_servers::server_for(&turn.session, &target.path).await?;
    let limit = positive(arguments.limit).unwrap_or(USUAL_LIMIT);
    let query = Query { turn, server, target, text, limit };
    let lines = match arguments.cmd {
        Question::Diagnostics => query.diagnostics().await?,
        Question::Symbols => query.symbols().await?,
        Question::Hover => query.hover(place(&query.text, &arguments)?).await?,
        Question::Definition => query.definition(place(&query.text, &arguments)?).await?,
        Question::References => query.references(place(&query.text, &arguments)?).await?,
    };
    Ok(lines.into())
}

/// Turns the model's line, with its column or name, into the protocol's position.
fn place(text: &str, arguments: &Arguments) -> Result<Position, String> {
    let number = positive(arguments.line).ok_or("This `cmd` needs `line`.")?;
    let line = text.lines().nth(number - 1).ok_or_else(|| format!("There is no line {number}."))?;
    let symbol = arguments.symbol.as_deref().filter(|symbol| !symbol.is_empty());
    let offset = match (symbol, positive(arguments.column)) {
        (Some(symbol), _) => {
            let in_name = |c: char| c.is_alphanumeric() || c == '_';
            let is_whole = |at: &usize| {
                !line[..*at].ends_with(in_name) && !line[at + symbol.len()..].starts_with(in_name)
            };
            let start = line.match_indices(symbol).map(|(at, _)| at).find(is_whole);
            let start = start.ok_or_else(|| format!("Line {number} does not have `{symbol}`."))?;
            // Of a name such as `os.path`, the last part is meant.
            start + symbol.rfind(['.', ':']).map_or(0, |separator| separator + 1)
        }
        (None, Some(column)) => {
            let character = line.char_indices().nth(column - 1);
            character.ok_or_else(|| format!("Line {number} has no column {column}."))?.0
        }
        (None, None) => return Err("This `cmd` needs `symbol` or `column`.".into()),
    };
    Ok(Position {
        line: (number - 1) as u32,
        character: line[..offset].encode_utf16().count() as u32,
    })
}

struct Query {
    turn: Turn,
    server: Arc<Server>,
    target: Target,
    text: Arc<str>,
    limit: usize,
}

impl Query {
    async fn ask<T: serde::de::DeserializeOwned>(
        &self,
        method: &str,
        params: serde_json::Value,
    ) -> Result<Option<T>, String> {
        let path = &self.target.path;
        self.server.show(path, &self.text).await.map_err(|stopped| stopped.to_string())?;
        self.server.ask(method, path, params).await
    }

    async fn diagnostics(&self) -> Result<String, String> {
        let Target { path, name } = &self.target;
        let published = async {
            let mut feed = self.server.show(path, &self.text).await?;
            self.server.catch_up(path).await?;
            let next = feed.next(Instant::now() + DIAGNOSTICS_TIME).await?;
            Ok::<_, language_servers::Stopped>(next.or_else(|| feed.latest()))
        };
        let Some(diagnostics) = published.await.map_err(|stopped| stopped.to_string())? else {
            return Ok(format!("{} has said nothing of {name} so far.", self.server.name));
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

    async fn references(&self, position: Position) -> Result<String, String> {
        let params = json!({"position": position, "context": {"includeDeclaration": true}});
        let locations = self.ask("textDocument/references", params).await?;
        Ok(self.list(self.quote(locations.unwrap_or_default()).await, "reference for that place"))
    }

    /// Gives an entry for each location, with its line if the model may read that file unasked.
    async fn quote(&self, mut locations: Vec<Location>) -> Vec<String> {
        let session = self.turn.session.clone();
        let limit = self.limit;
        let mut texts: HashMap<PathBuf, Arc<str>> =
            [(self.target.path.clone(), self.text.clone())].into();
        sys::blocking(move || {
            let workspace = session.workspace();
            let is_readable = policy::readable(&session);
            let load = |path: &Path| {
                let is_open = workspace.contains(path) && is_readable(path);
                let text = is_open.then(|| sys::fs::read_text(path, 4 << 20).ok()).flatten();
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
        outline(symbol.children.unwrap_or_default(), depth + 1, entries);
    }
}

fn shown(position: Position) -> String {
    format!("{}:{}", u64::from(position.line) + 1, u64::from(position.character) + 1)
}
