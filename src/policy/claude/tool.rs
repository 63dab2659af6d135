//! Claude Code's tools, by which its rules and its hooks name ours.

use crate::policy::action::EXEC;

/// Claude Code's name for a subagent that acts as no named agent.
pub const UNNAMED_AGENT: &str = "general-purpose";

/// Each variant is spelt as Claude Code spells the tool.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ClaudeTool {
    Bash,
    Read,
    Write,
    Edit,
    Grep,
    Glob,
    WebFetch,
    WebSearch,
    Agent,
    TodoWrite,
    AskUserQuestion,
    Skill,
}

impl ClaudeTool {
    const ALL: [Self; 12] = [
        Self::Bash,
        Self::Read,
        Self::Write,
        Self::Edit,
        Self::Grep,
        Self::Glob,
        Self::WebFetch,
        Self::WebSearch,
        Self::Agent,
        Self::TodoWrite,
        Self::AskUserQuestion,
        Self::Skill,
    ];

    /// The tool that has or had this name, in any letter case.
    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|tool| {
            tool.name().eq_ignore_ascii_case(name)
                || tool.older_name().is_some_and(|older| older.eq_ignore_ascii_case(name))
        })
    }

    pub fn name(self) -> String {
        format!("{self:?}")
    }

    /// The name of a tool that it has replaced, which users' files still hold.
    pub fn older_name(self) -> Option<&'static str> {
        match self {
            Self::Edit => Some("MultiEdit"),
            Self::Glob => Some("LS"),
            Self::Agent => Some("Task"),
            _ => None,
        }
    }

    /// The subjects of our tools that a rule for it means. Any subcommand may follow one.
    pub(super) fn ruled_subjects(self) -> &'static [&'static str] {
        match self {
            Self::Bash => &[EXEC],
            Self::Read => &["@coder read", "@coder tree", "@coder search", "@lsp"],
            Self::Write => &["@coder write"],
            Self::Edit => &["@coder write", "@coder patch", "@coder delete", "@coder move"],
            Self::Grep => &["@coder search"],
            Self::Glob => &["@coder tree"],
            Self::WebFetch => &["@webfetch"],
            Self::WebSearch => &["@websearch"],
            Self::Agent => &["@coder delegate"],
            Self::TodoWrite => &["@todo"],
            Self::AskUserQuestion => &["@ask"],
            Self::Skill => &["@skill"],
        }
    }
}
