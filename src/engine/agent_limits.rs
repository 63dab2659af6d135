//! Holds a conversation to the tools of the agent that it acts as. This only ever takes away: what
//! is left still passes the gate.

use std::path::Path;
use std::sync::Arc;

use crate::knowledge::agents::{self, Agent, Effect, Limits};
use crate::policy::{Action, shell};
use crate::session::Session;
use crate::tools::{self, Access, Tool};
use crate::turn::{PreparedCall, Turn};
use crate::{mcp, text};

const RUN_COMMAND: &str = "run_command";

/// What agents' files call our tools, besides the names in each `ToolInfo`. One such name may stand
/// for several tools, as `Bash` does for all that runs a command.
const OTHER_NAMES: [(&[&str], &[&str]); 11] = [
    (
        &[RUN_COMMAND, "proc", "git"],
        &["Bash", "shell", "exec", "execute", "run", "terminal", "run_shell_command"],
    ),
    (&["patch_file", "apply_patch"], &["patch_file", "apply_patch", "MultiEdit", "replace"]),
    (&["patch_file", "apply_patch", "delete_file", "move_file"], &["Edit", "patch"]),
    (&["read_file"], &["read_many_files"]),
    (&["search_files"], &["grep_search", "search_file_content"]),
    (&["list_directory"], &["list"]),
    (&["web_search"], &["google_web_search"]),
    (&["todo"], &["write_todos"]),
    (&["skill"], &["activate_skill"]),
    (&["memory"], &["save_memory"]),
    (&["delegate_subagent"], &["delegate", "Agent", "Task"]),
];

/// What an agent's file says against a call, with the reason.
pub enum Restriction {
    Deny(String),
    Ask(String),
}

/// Every name by which an agent's file may mean the tool that we call `name`.
fn names_of(name: &str) -> Vec<String> {
    let mut names = vec![name];
    let standard = tools::standard().iter().filter_map(|tool| tool.info);
    for info in standard.filter(|info| info.name == name) {
        names.extend(info.aliases.iter().chain(info.original_names));
    }
    for (_, others) in OTHER_NAMES.iter().filter(|(ours, _)| ours.contains(&name)) {
        names.extend(*others);
    }
    names.into_iter().map(String::from).collect()
}

/// How Claude Code, Gemini and opencode spell an MCP server's tool that we offer as `offered`.
fn mcp_names_of(server: &str, offered: &str) -> Vec<String> {
    let name = offered.strip_prefix("mcp_").unwrap_or(offered);
    let mut names = vec![offered.to_owned(), format!("mcp__{server}")];
    // The server's name is part of ours only where two servers clash.
    for own in [Some(name), name.strip_prefix(&format!("{server}_"))].into_iter().flatten() {
        names.extend([
            format!("mcp__{server}__{own}"),
            format!("mcp_{server}_{own}"),
            format!("{server}_{own}"),
        ]);
    }
    names
}

fn only_reads(tool: &Tool) -> bool {
    tool.info.is_some_and(|info| info.access == Access::Reads)
}

/// Whether any tool that a subagent would get as this agent may change something.
pub fn can_change(agent: &Agent) -> bool {
    let is_its = |tool: &&Tool| {
        tool.info.is_some_and(|info| info.for_subagents)
            && agent.limits.allow(&names_of(&tool.spec.name), only_reads(tool))
    };
    !tools::standard().iter().filter(is_its).all(only_reads)
        || agent.limits.listed().iter().any(|name| name.starts_with("mcp"))
}

/// Leaves in `tools` those that the turn's agent has, if it acts as one.
pub async fn keep_allowed(turn: &Turn, tools: &mut Vec<Tool>) {
    let Some(acting) = agents::acting_in(&turn.conversation) else { return };
    let limits = &acting.agent.limits;
    let mut names: Vec<_> = tools.iter().map(|tool| names_of(&tool.spec.name)).collect();
    let mut is_from_server = vec![false; tools.len()];
    if tools.iter().any(|tool| tool.spec.name.starts_with("mcp_")) {
        for (server, name) in server_tools(&turn.session).await {
            if let Some(index) = tools.iter().position(|tool| tool.spec.name == name) {
                names[index] = mcp_names_of(&server, &name);
                is_from_server[index] = true;
            }
        }
    }
    if !acting.only_inherits_tools && !tools.is_empty() {
        report_missing(&turn.session, &acting.agent, names.concat());
    }
    let mut kept = Vec::new();
    for ((mut tool, names), is_from_server) in tools.drain(..).zip(names).zip(is_from_server) {
        if limits.allow(&names, only_reads(&tool)) {
            // A list of tools leaves out the one that would look this one up.
            tool.listed |= is_from_server && !limits.listed().is_empty();
            kept.push(tool);
        }
    }
    *tools = kept;
}

/// The name of each MCP tool, after that of its server.
async fn server_tools(session: &Arc<Session>) -> Vec<(String, String)> {
    let mut all = Vec::new();
    for server in mcp::servers(session).await {
        let name = &server.spec.name;
        let tools = mcp::tools_of(session, name).await;
        all.extend(tools.iter().map(|tool| (name.clone(), tool.spec.name.clone())));
    }
    all
}

/// Names the tools in the agent's list that we do not have. `known` names those that were offered.
fn report_missing(session: &Session, agent: &Agent, mut known: Vec<String>) {
    /// These are offered only where they have something to work on, or only to the main model.
    const OCCASIONAL: [&str; 6] =
        ["skill", "memory", "knowledge", "lsp", "scheduler", "delegate_subagent"];
    let standard = tools::standard().iter().map(|tool| tool.spec.name.as_str());
    known.extend(standard.chain(OCCASIONAL).flat_map(names_of));
    let missing = agent.limits.listed_in_vain(&known);
    if !missing.is_empty() {
        session.notify(format!(
            "The agent {} names tools that are not available to it: {}.",
            text::code(&agent.name),
            text::code(text::one_line(&missing.join(", "), 200))
        ));
    }
}

/// What the turn's agent says against a call. This also binds what is asked for without a tool's
/// name, such as a shell block.
pub fn restriction(turn: &Turn, call: &PreparedCall) -> Option<Restriction> {
    let agent = agents::acting_in(&turn.conversation)?.agent;
    let limits = &agent.limits;
    let name = text::code(&agent.name);
    let is_command = call.name == RUN_COMMAND;
    if is_command && !limits.allow(&names_of(RUN_COMMAND), false) {
        return Some(Restriction::Deny(format!("the agent {name} may not run commands")));
    }
    let actions = [&call.action].into_iter().chain(&call.action.parts);
    match actions.map(|action| effect_on(limits, turn, &call.name, action)).max()? {
        Effect::Allow => None,
        Effect::Ask => Some(Restriction::Ask(format!("the agent {name} asks before this"))),
        Effect::Deny => Some(Restriction::Deny(format!("the agent {name} may not do this"))),
    }
}

/// One tool can do another's work, as a wait runs a command and a patch adds a file. So an action
/// is also judged as a use of that other tool.
fn effect_on(limits: &Limits, turn: &Turn, called: &str, action: &Action) -> Effect {
    let tool = match action.subject.as_str() {
        _ if action.shell.is_some() => RUN_COMMAND,
        "@coder write" => "write_file",
        "@coder patch" => "patch_file",
        "@coder delete" => "delete_file",
        "@coder move" => "move_file",
        _ => called,
    };
    let mut names = names_of(tool);
    // An MCP tool's aliases hold its server's name, after a prefix that opencode does not have.
    let unprefixed = action.aliases.iter().filter_map(|alias| alias.strip_prefix("mcp_"));
    names.extend(unprefixed.map(String::from).chain(action.qualified_name.clone()));
    if tool != called && limits.take_away(&names) {
        return Effect::Deny;
    }
    if !limits.has_permissions() || !action.parts.is_empty() {
        return Effect::Allow;
    }
    let effects = targets(turn, action).into_iter().map(|target| limits.effect_on(&names, &target));
    effects.max().unwrap_or(Effect::Allow)
}

/// Each command, file or other thing that the action is about, in the ways that it may be spelt.
fn targets(turn: &Turn, action: &Action) -> Vec<Vec<String>> {
    if let Some(line) = &action.shell {
        let commands = shell::classify(&line.line).commands.into_iter();
        let targets: Vec<_> = commands.map(|command| vec![command.text, command.bare]).collect();
        return if targets.is_empty() { vec![vec![line.line.clone()]] } else { targets };
    }
    let workspace = turn.session.workspace();
    let spellings = |path: &Path| vec![workspace.short(path), path.display().to_string()];
    let mut targets: Vec<_> =
        action.reads.iter().chain(&action.writes).map(|path| spellings(path)).collect();
    if targets.is_empty() {
        let named = ["url", "query", "agent", "name"].map(|key| action.arguments.get(key));
        targets.push(vec![named.into_iter().flatten().next().cloned().unwrap_or_default()]);
    }
    targets
}
