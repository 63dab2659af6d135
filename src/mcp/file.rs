//! Reads `mcp_servers.json`, in the original's list form or the object form of other tools.

use std::path::{Path, PathBuf};

use serde_json::Value;
use serde_json::value::RawValue;

use super::reader::{Dialect, KeyFault, SpecReader, URL_KEYS, field};
use super::spec::ServerSpec;
use crate::compat::typed::{self, Members};
use crate::config::{Config, settings};
use crate::sys::fs;

pub const MAX_BYTES: u64 = 1 << 20;
pub const MAX_SERVERS: usize = 100;

/// Why the file as a whole could not be read or changed.
#[derive(Debug, thiserror::Error)]
#[error("{}: {problem}", path.display())]
pub struct FileError {
    pub path: PathBuf,
    pub problem: FileProblem,
}

#[derive(Debug, thiserror::Error)]
pub enum FileProblem {
    #[error("{0}")]
    Io(#[from] std::io::Error),
    #[error("not valid JSON: {0} (JSON has no comments or trailing commas)")]
    NotJson(#[from] serde_json::Error),
    #[error("line 1: it must be an object with the key `mcpServers`")]
    NoServersKey,
    #[error("line {0}: `mcpServers` must be a list or an object")]
    NotAList(usize),
    #[error("it names {0} servers, and the limit is {MAX_SERVERS}")]
    TooManyServers(usize),
    #[error("it has a server `{0}` already; remove that one first, or choose another name")]
    NameTaken(String),
    #[error("it has no server `{0}`; `chatcli mcp list` shows the names")]
    NoSuchServer(String),
    #[error("the server was not added: {0}")]
    BadEntry(String),
}

#[derive(Default)]
pub struct ServersFile {
    path: PathBuf,
    entries: Vec<FileEntry>,
}

/// One server as the file has it, before any variable is expanded.
pub(super) struct FileEntry {
    pub name: String,
    dialect: Dialect,
    fields: Value,
    /// The entry as it was typed, which is searched for the line of a fault.
    text: String,
    first_line: usize,
}

impl ServersFile {
    /// Reads the user's file. A missing one names no servers. A blank one gives `None`, since an
    /// editor may be in the middle of saving it. This blocks.
    pub fn read(config: &Config) -> Result<Option<Self>, FileError> {
        let path = config.get(&settings::MCP_CONFIG);
        let entries = match fs::optional(fs::read_text(&path, MAX_BYTES)) {
            Ok(None) => Ok(Vec::new()),
            Ok(Some(text)) if text.trim().is_empty() => return Ok(None),
            Ok(Some(text)) => parse(&text),
            Err(error) => Err(error.into()),
        };
        match entries {
            Ok(entries) => Ok(Some(Self { path, entries })),
            Err(problem) => Err(FileError { path, problem }),
        }
    }

    /// Its servers, with `workspace` for `${workspaceFolder}`.
    pub fn specs(&self, config: &Config, workspace: Option<&Path>) -> Vec<ServerSpec> {
        let spec = |entry: &FileEntry| {
            entry.reader(config, workspace).spec(&entry.name).unwrap_or_else(|fault| {
                let cause = format!("{}: {}", self.path.display(), entry.located(&fault));
                ServerSpec::invalid(&entry.name, cause)
            })
        };
        self.entries.iter().map(spec).collect()
    }
}

impl FileEntry {
    pub fn reader<'a>(&'a self, config: &'a Config, workspace: Option<&'a Path>) -> SpecReader<'a> {
        SpecReader::new(&self.fields, self.dialect, config, workspace)
    }

    /// The fault with the line of its key, or with the entry's first line if it has no such key.
    pub fn located(&self, fault: &KeyFault) -> String {
        let (before, _) = self.text.split_once(&format!("\"{}\"", fault.key)).unwrap_or_default();
        format!("line {}: {fault}", self.first_line + before.matches('\n').count())
    }

    /// What it would start or reach, as it was typed. An address is cut before its query.
    pub fn target(&self) -> String {
        let keys = ["command", "args"].iter().chain(&URL_KEYS).chain(&["headersHelper"]);
        let values = keys.filter_map(|key| field(&self.fields, key));
        let words = values
            .flat_map(|value| value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice));
        let words = words.filter_map(Value::as_str).filter_map(|word| word.split('?').next());
        words.collect::<Vec<_>>().join(" ")
    }
}

/// Whether this top-level key holds the servers. VS Code calls it `servers`.
pub(super) fn is_servers_key(key: &str) -> bool {
    key.eq_ignore_ascii_case("mcpServers") || key == "servers"
}

/// The entries in the text of a file. Of two with one name, the later counts.
pub(super) fn parse(text: &str) -> Result<Vec<FileEntry>, FileProblem> {
    let line_of = |part: &RawValue| typed::line_of(text, part);
    let root: &RawValue = serde_json::from_str(text)?;
    let keys: Members = serde_json::from_str(root.get()).map_err(|_| FileProblem::NoServersKey)?;
    if keys.is_empty() {
        return Ok(Vec::new());
    }
    let servers = keys.into_iter().find(|(key, _)| is_servers_key(key));
    let (_, servers) = servers.ok_or(FileProblem::NoServersKey)?;
    let keyed: Vec<_> = match serde_json::from_str::<Option<Vec<&RawValue>>>(servers.get()) {
        Ok(list) => list.into_iter().flatten().map(|raw| (None, raw)).collect(),
        Err(_) => {
            let object: Members = serde_json::from_str(servers.get())
                .map_err(|_| FileProblem::NotAList(line_of(servers)))?;
            object.into_iter().map(|(name, raw)| (Some(name), raw)).collect()
        }
    };
    if keyed.len() > MAX_SERVERS {
        return Err(FileProblem::TooManyServers(keyed.len()));
    }

    let mut entries = Vec::<FileEntry>::new();
    for (key, raw) in keyed {
        let fields = serde_json::from_str(raw.get())?;
        let first_line = line_of(raw);
        let dialect = if key.is_some() { Dialect::Pasted } else { Dialect::Original };
        let name = key.or_else(|| name_of(&fields)).unwrap_or_else(|| format!("line-{first_line}"));
        entries.retain(|earlier| earlier.name != name);
        entries.push(FileEntry { name, dialect, fields, text: raw.get().to_owned(), first_line });
    }
    Ok(entries)
}

/// The name that an entry of a list gives itself.
pub fn name_of(fields: &Value) -> Option<String> {
    let name = field(fields, "name")?.as_str()?.trim();
    if name.is_empty() { None } else { Some(name.to_owned()) }
}
