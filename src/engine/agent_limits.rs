//! Holds a conversation to the tools of the agent that it acts as. This only ever takes away: what
//! is left still passes the gate.

use std::path::Path;

use crate::knowledge::agents::{self, Agent, Effect, Limits};
use crate::policy::{Action, shell};
use crate::session::Session;
use crate::tools::names::{built_in, names_in_agent_files};
use crate::tools::shell::RunCommand;
use crate::tools::{self, Access, BuiltIn, Tool};
use crate::turn::{PreparedCall, Turn};
use crate::{mcp, text};

const RUN_COMMAND: &str = RunCommand::INFO.name;

/// What an agent's file says against a call, with the reason.
pub enum Restriction {
    Deny(String),
    Ask(String),
}

pub fn only_reads(tool: &Tool) -> bool {
    tool.info.is_some_and(|info| info.access == Access::Reads)
}

/// Whether any tool that a subagent would get as this agent may change something.
pub fn can_change(agent: &Agent) -> bool {
    let is_its = |tool: &&Tool| {
        tool.info.is_some_and(|info| info.for_subagents)
            && agent.limits.allow(&names_in_agent_files(&tool.spec.name), only_reads(tool))
    };
    !tools::standard().iter().filter(is_its).all(only_reads)
        || agent.limits.listed().iter().any(|name| name.starts_with("mcp"))
}

/// Leaves in `tools` those that the turn's agent has, if it acts as one.
pub async fn keep_allowed(turn: &Turn, tools: &mut Vec<Tool>) {
    let Some(acting) = agents::acting_in(&turn.conversation) else { return };
    let limits = &acting.agent.limits;
    let mut names: Vec<_> =
        tools.iter().map(|tool| names_in_agent_files(&tool.spec.name)).collect();
    let mut is_from_server = vec![false; tools.len()];
    if tools.iter().any(|tool| tool.spec.name.starts_with("mcp_")) {
        for (name, other_names) in mcp::names_in_agent_files(&turn.session).await {
            if let Some(index) = tools.iter().position(|tool| tool.spec.name == name) {
                names[index] = other_names;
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

/// Names the tools in the agent's list that we do not have. `known` names those that were offered.
fn report_missing(session: &Session, agent: &Agent, mut known: Vec<String>) {
    // Some are offered only where they have something to work on, or only to the main model.
    known.extend(built_in().flat_map(|info| names_in_agent_files(info.name)));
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
    if is_command && !limits.allow(&names_in_agent_files(RUN_COMMAND), false) {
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
    let editor =
        built_in().find(|info| info.access == Access::EditsFiles && info.subject == action.subject);
    let tool =
        if action.shell.is_some() { RUN_COMMAND } else { editor.map_or(called, |info| info.name) };
    let mut names = names_in_agent_files(tool);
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
