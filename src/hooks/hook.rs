//! One hook, whichever format it was written in.

use std::collections::BTreeMap;
use std::time::Duration;

use regex::Regex;
use serde::Deserialize;
use url::Url;

use crate::text;

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
pub enum Event {
    SessionStart,
    SessionEnd,
    UserPromptSubmit,
    PreToolUse,
    PermissionRequest,
    PostToolUse,
    PostToolUseFailure,
    Stop,
    SubagentStop,
    PreCompact,
    PostCompact,
    Notification,
}

impl Event {
    pub const ALL: [Self; 12] = [
        Self::SessionStart,
        Self::SessionEnd,
        Self::UserPromptSubmit,
        Self::PreToolUse,
        Self::PermissionRequest,
        Self::PostToolUse,
        Self::PostToolUseFailure,
        Self::Stop,
        Self::SubagentStop,
        Self::PreCompact,
        Self::PostCompact,
        Self::Notification,
    ];

    pub fn name(self) -> String {
        format!("{self:?}")
    }

    pub fn is_about_a_call(self) -> bool {
        matches!(
            self,
            Self::PreToolUse
                | Self::PermissionRequest
                | Self::PostToolUse
                | Self::PostToolUseFailure
        )
    }
}

/// The format decides how tools are named, what a hook is sent, and what its answer can mean.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Format {
    Original,
    Claude,
}

#[derive(Debug)]
pub struct Hook {
    pub format: Format,
    pub event: Event,
    /// The name that the user gave it, if they did.
    pub name: Option<String>,
    pub matcher: Matcher,
    /// A permission rule of Claude Code's that a call must match too.
    pub condition: Option<String>,
    pub handler: Handler,
    pub timeout: Duration,
    /// Whether nothing waits for it, so that it decides nothing.
    pub is_async: bool,
    /// Whether any failure of it counts as a block.
    pub fails_closed: bool,
    pub runs_once: bool,
    /// What the user is shown while it runs.
    pub status_message: Option<String>,
}

#[derive(Debug, PartialEq)]
pub enum Handler {
    ShellLine(String),
    Program { program: String, arguments: Vec<String> },
    Http { url: Url, headers: BTreeMap<String, String>, allowed_variables: Vec<String> },
}

/// Which tools, or which kinds of an event, a hook is for.
#[derive(Debug)]
pub enum Matcher {
    Any,
    Names(Vec<String>),
    NameInAnyCase(String),
    Prefix(String),
    Expression(Regex),
}

impl Hook {
    /// How messages refer to it, in Markdown.
    pub fn label(&self) -> String {
        let name = self.name.clone().unwrap_or_else(|| self.handler.shown());
        format!("{} hook {}", self.event.name(), text::code(text::one_line(&name, 80)))
    }
}

impl Handler {
    /// What it starts. An address is given without its path, which may hold a token.
    pub fn shown(&self) -> String {
        match self {
            Self::ShellLine(line) => line.clone(),
            Self::Program { program, arguments } => format!("{program} {}", arguments.join(" ")),
            Self::Http { url, .. } => url.origin().ascii_serialization(),
        }
    }
}

impl Matcher {
    pub fn of_original(pattern: &str) -> Self {
        match pattern.trim() {
            "" | "*" => Self::Any,
            pattern => match pattern.strip_suffix('*') {
                Some(start) => Self::Prefix(start.to_owned()),
                None => Self::NameInAnyCase(pattern.to_owned()),
            },
        }
    }

    pub fn of_claude(matcher: &str) -> Result<Self, String> {
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "_-|, ".contains(c);
        match matcher.trim() {
            "" | "*" => Ok(Self::Any),
            names if names.chars().all(is_plain) => {
                Ok(Self::Names(names.split(['|', ',']).map(|name| name.trim().into()).collect()))
            }
            expression => Regex::new(expression).map(Self::Expression).map_err(|_| {
                let shown = text::code(text::one_line(expression, 80));
                format!("the matcher {shown} is no regular expression, or one that looks around")
            }),
        }
    }

    pub fn matches(&self, name: &str) -> bool {
        match self {
            Self::Any => true,
            Self::Names(names) => names.iter().any(|listed| listed == name),
            Self::NameInAnyCase(own) => own.eq_ignore_ascii_case(name),
            Self::Prefix(start) => name.starts_with(start),
            Self::Expression(expression) => expression.is_match(name),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn plain_names_match_whole_and_anything_else_is_an_expression() {
        let matches = |matcher, name| Matcher::of_claude(matcher).unwrap().matches(name);
        assert!(matches("Edit|Write", "Write") && matches("Edit, Write", "Write"));
        assert!(!matches("Write", "TodoWrite") && !matches("bash", "Bash"));
        assert!(matches("mcp__my-db__.*", "mcp__my-db__drop"));
        assert!(Matcher::of_claude("(?!Bash)").is_err());
    }

    #[test]
    fn the_originals_pattern_is_a_prefix_or_a_name_in_any_case() {
        assert!(Matcher::of_original("mcp_*").matches("mcp_echo"));
        assert!(!Matcher::of_original("MCP_*").matches("mcp_echo"));
        assert!(Matcher::of_original("@Coder").matches("@coder"));
    }
}
