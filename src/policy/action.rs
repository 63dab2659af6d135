//! What a tool call is about to do, in the terms that permissions are decided in.

use std::collections::BTreeMap;
use std::path::PathBuf;

/// The subject of every shell command.
pub const EXEC: &str = "@coder exec";

#[derive(Clone, Debug, Default)]
pub struct Action {
    /// The tool and subcommand as rules name them: `@coder write`, `@proc start`, `mcp_echo`.
    pub subject: String,
    /// What follows in a rule's subject as `--key value`. Paths are resolved and absolute.
    pub arguments: BTreeMap<&'static str, String>,
    /// Resolved files or directories that it reads.
    pub reads: Vec<PathBuf>,
    /// Resolved paths that it creates, changes or removes.
    pub writes: Vec<PathBuf>,
    /// The shell line that it runs, now or later.
    pub shell: Option<ShellLine>,
    /// Whether it runs without a dialog when no rule matches.
    pub automatic: bool,
    /// Whether the user approved it in other settings, which beats an `ask` rule but never a `deny`.
    pub approved: bool,
    /// Other subjects whose `deny` rules apply too, such as a tool's name before it was renamed.
    pub aliases: Vec<String>,
    /// An MCP tool's name with its server's, as Claude Code spells it: `mcp__server__tool`.
    pub qualified_name: Option<String>,
    /// Whether its shell line is a template's, which `exec …` rules may allow.
    pub template: bool,
    /// If one call does several things, each is judged here by itself, and the strictest verdict
    /// counts. The whole then answers only to `deny` rules.
    pub parts: Vec<Action>,
}

#[derive(Clone, Debug)]
pub struct ShellLine {
    pub line: String,
    /// The directory in which the line starts, resolved.
    pub dir: PathBuf,
}

impl Action {
    pub fn new(subject: impl Into<String>) -> Self {
        Self { subject: subject.into(), ..Self::default() }
    }

    /// Whether all that it does is to change files through a file tool.
    pub fn only_edits(&self) -> bool {
        if self.parts.is_empty() {
            self.shell.is_none() && !self.writes.is_empty()
        } else {
            self.parts.iter().all(Self::only_edits)
        }
    }

    pub fn automatic(self) -> Self {
        Self { automatic: true, ..self }
    }

    pub fn argument(mut self, key: &'static str, value: impl Into<String>) -> Self {
        self.arguments.insert(key, value.into());
        self
    }

    pub fn reads(mut self, key: &'static str, path: PathBuf) -> Self {
        self.reads.push(path.clone());
        self.argument(key, path.to_string_lossy())
    }

    pub fn writes(mut self, key: &'static str, path: PathBuf) -> Self {
        self.writes.push(path.clone());
        self.argument(key, path.to_string_lossy())
    }

    /// Whatever the subject, rules for `@coder exec` apply to the line as well.
    pub fn runs(self, line: impl Into<String>, dir: PathBuf) -> Self {
        Self { shell: Some(ShellLine { line: line.into(), dir }), ..self }
    }
}
