//! The parts of the Language Server Protocol's messages that are read here.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use url::Url;

/// Both numbers count from 0, and `character` counts UTF-16 units.
#[derive(Clone, Copy, Default, Deserialize, Serialize)]
pub struct Position {
    pub line: u32,
    pub character: u32,
}

#[derive(Clone, Copy, Deserialize)]
pub struct Range {
    pub start: Position,
}

#[derive(Clone, Deserialize)]
pub struct Diagnostic {
    pub range: Range,
    pub(super) severity: Option<u8>,
    pub message: String,
}

impl Diagnostic {
    pub fn is_error(&self) -> bool {
        matches!(self.severity, None | Some(1))
    }

    pub fn is_warning(&self) -> bool {
        self.severity == Some(2)
    }
}

/// What a server says unasked, as far as it is heeded.
pub(super) enum Notification {
    Diagnostics(PublishedDiagnostics),
    Progress(Progress),
}

impl Notification {
    pub fn parse(method: &str, params: serde_json::Value) -> Option<Self> {
        match method {
            "textDocument/publishDiagnostics" => {
                serde_json::from_value(params).ok().map(Self::Diagnostics)
            }
            "$/progress" => serde_json::from_value(params).ok().map(Self::Progress),
            _ => None,
        }
    }
}

#[derive(Deserialize)]
pub(super) struct Progress {
    /// A number or a string that names the job.
    pub token: serde_json::Value,
    pub value: ProgressValue,
}

#[derive(Deserialize)]
pub(super) struct ProgressValue {
    pub kind: Stage,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Stage {
    Begin,
    Report,
    End,
}

#[derive(Deserialize)]
pub(super) struct PublishedDiagnostics {
    pub uri: String,
    /// The version of the document that they are about. Not every server says.
    pub version: Option<u32>,
    pub diagnostics: Vec<Diagnostic>,
}

/// This is a `Location` or a `LocationLink`.
#[derive(Deserialize)]
pub struct Location {
    #[serde(alias = "targetUri")]
    pub uri: String,
    #[serde(alias = "targetSelectionRange")]
    pub range: Range,
}

impl Location {
    pub fn path(&self) -> Option<PathBuf> {
        path_of(&self.uri)
    }
}

pub(super) fn uri(path: &Path) -> String {
    Url::from_file_path(path).map(String::from).unwrap_or_default()
}

/// Servers escape different characters in a URI, so only paths can be compared.
pub(super) fn path_of(uri: &str) -> Option<PathBuf> {
    Url::parse(uri).ok()?.to_file_path().ok()
}

#[derive(Deserialize)]
#[serde(untagged)]
pub enum Definition {
    Many(Vec<Location>),
    One(Location),
}

/// This is a `DocumentSymbol` or a `SymbolInformation`.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Symbol {
    pub name: String,
    kind: u8,
    selection_range: Option<Range>,
    location: Option<Location>,
    children: Option<Vec<Symbol>>,
}

impl Symbol {
    pub fn start(&self) -> Position {
        let range = self.selection_range.or(self.location.as_ref().map(|location| location.range));
        range.map(|range| range.start).unwrap_or_default()
    }

    /// Gives the symbols within this one, without the parameters and locals of a function.
    pub fn into_members(self) -> Vec<Symbol> {
        let is_function = matches!(self.kind, 6 | 9 | 12);
        // A variable may hold a function, or an object with methods.
        let is_variable = |kind| matches!(kind, 13 | 14);
        let holds_code = is_variable(self.kind) || self.kind == 7;
        let mut members = self.children.filter(|_| !is_function).unwrap_or_default();
        members.retain(|member| !(holds_code && is_variable(member.kind)));
        members
    }

    pub fn kind(&self) -> &'static str {
        match self.kind {
            2..=4 => "module",
            5 => "class",
            6 | 9 => "method",
            7 | 8 | 22 => "field",
            10 => "enum",
            11 => "interface",
            12 => "function",
            13 => "variable",
            14 => "constant",
            23 => "struct",
            _ => "symbol",
        }
    }
}

#[derive(Deserialize)]
pub struct Hover {
    contents: Markup,
}

impl Hover {
    pub fn into_text(self) -> String {
        self.contents.into_text()
    }
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Markup {
    Plain(String),
    Several(Vec<Markup>),
    Marked { value: String },
}

impl Markup {
    fn into_text(self) -> String {
        match self {
            Self::Plain(text) | Self::Marked { value: text } => text,
            Self::Several(parts) => {
                parts.into_iter().map(Self::into_text).collect::<Vec<_>>().join("\n")
            }
        }
    }
}
