//! What the rest of the program needs to know about a built-in tool, stated beside that tool.

use crate::policy::Action;

#[derive(Debug)]
pub struct ToolInfo {
    /// The name under which the model is offered the tool. Saved histories hold it.
    pub name: &'static str,
    /// What the model is told. Users pay for it with every request, so it is short. It names
    /// no other tool, since a subagent or a persona may not have that one.
    pub description: &'static str,
    /// What other agents call such a tool. A model or a template may use these, in any letter case.
    pub aliases: &'static [&'static str],
    /// Further names by which an agent's file may allow or forbid it. One such name may stand for
    /// several tools, as `Edit` does for all that change a file in place.
    pub in_agent_files: &'static [&'static str],
    /// What the original calls it, without the `@`. A plugin or an MCP server's `overrides` that
    /// uses one of these names takes the tool's place.
    pub original_names: &'static [&'static str],
    /// How permission rules name its calls. A tool with subcommands adds the subcommand.
    pub subject: &'static str,
    pub access: Access,
    /// Whether its purpose is to let time pass, so that repeating it is no sign of being stuck.
    pub waits: bool,
    /// Whether a subagent may have it. A read-only subagent gets only those that read.
    pub for_subagents: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Access {
    /// No call of the tool changes anything.
    Reads,
    /// Every call writes, moves or deletes files. After one has failed, the commands of its reply
    /// are skipped.
    EditsFiles,
    /// Some calls run programs or store something.
    Changes,
}

impl ToolInfo {
    /// What agents' files call every tool that runs a command.
    pub const RUNS_COMMANDS: &[&str] =
        &["Bash", "shell", "exec", "execute", "run", "terminal", "run_shell_command"];

    /// The start of what the policy judges for one call.
    pub fn action(&self) -> Action {
        Action::new(self.subject)
    }

    /// Like `action`, for a tool whose rules name a subcommand, as in `@proc start`.
    pub fn action_for(&self, subcommand: &str) -> Action {
        Action::new(format!("{} {subcommand}", self.subject))
    }

    /// Whether `name` is the tool's own or another agent's name for it.
    pub fn answers_to(&self, name: &str) -> bool {
        let mut names = self.aliases.iter().chain([&self.name]);
        names.any(|known| known.eq_ignore_ascii_case(name))
    }
}
