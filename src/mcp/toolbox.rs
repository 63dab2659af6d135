//! The servers' tools as the model is offered them.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::{Map, Value};
use tokio::time::{Instant, timeout_at};

use super::invoke::ReadyServer;
use super::lookup::{self, Findable};
use super::offer::OfferedTool;
use super::offering::Offering;
use super::peer::Operation;
use super::requester::Requester;
use super::server::{Phase, Server};
use super::{coerce, naming, registry, resources, result};
use crate::config::settings;
use crate::policy::Action;
use crate::session::Session;
use crate::sys::{Part, Slot};
use crate::text;
use crate::tools::{Tool, names};
use crate::turn::{Output, Permit, PreparedCall};

/// Past either of these, schemas are sent only for the tools that the model has looked up.
const MAX_LISTED: usize = 40;
const MAX_LISTED_BYTES: usize = 32 << 10;
/// The room that servers share when their instructions all go into one tool's description.
const SHARED_INSTRUCTIONS_BYTES: usize = 16 << 10;

#[derive(Default)]
struct SessionToolbox {
    /// Whether a turn of this session has already waited for the servers to start.
    has_waited: AtomicBool,
    latest: Slot<Arc<Toolbox>>,
}

impl Part for SessionToolbox {
    type Scope = Session;
}

/// A server, and what it offered at one moment.
struct Source {
    server: Arc<Server>,
    offering: Arc<Offering>,
}

/// The tools that were made from some sources. They are made again only when a source changes.
#[derive(Default)]
struct Toolbox {
    sources: Vec<Source>,
    /// The servers' own tools in the order of `sources`, each with its server's name.
    server_tools: Vec<(String, Tool)>,
    /// The tool that finds the others, if they are too many to send.
    lookup: Option<Tool>,
    /// The tools that list and read resources, if any server has those.
    resource_tools: Vec<Tool>,
}

/// Adds the servers' tools to `tools`, and removes those that they override. Call it before each
/// model call of a run.
pub async fn join(session: &Arc<Session>, tools: &mut Vec<Tool>) {
    let servers = registry::servers(session).await;
    if let Some(problem) = registry::file_problem(&session.process) {
        session.notify_to_act(format!("The file of MCP servers was not loaded. {problem}"));
    }
    let has_waited = session.parts.get::<SessionToolbox>().has_waited.swap(true, Ordering::Relaxed);
    let now = Instant::now();
    for server in &servers {
        // A session's first turn waits for every server. A later one waits only for a new server.
        await_start(session, server, if has_waited { server.created } else { now }).await;
        let status = server.status();
        match status.notice {
            Some(notice) if status.phase == Phase::NeedsLogin => session.notify_to_act(notice),
            Some(notice) => session.notify(notice),
            None => {}
        }
        if status.phase == Phase::Connected {
            let overrides = &server.spec.overrides;
            tools.retain(|tool| !overrides.iter().any(|name| names::covers(name, &tool.spec.name)));
        }
    }

    let toolbox = Toolbox::current(session, servers);
    let is_ours = |name: &str| toolbox.server_tools.iter().any(|(_, own)| own.spec.name == name);
    tools.retain(|tool| !(tool.spec.name.starts_with("mcp_") && is_ours(&tool.spec.name)));
    tools.extend(toolbox.lookup.clone());
    tools.extend(toolbox.resource_tools.iter().cloned());
    let found = lookup::found(session);
    for (_, tool) in &toolbox.server_tools {
        let mut tool = tool.clone();
        tool.listed = toolbox.lookup.is_none() || found.contains(&tool.spec.name);
        tools.push(tool);
    }
}

/// A server's tools, under the names that the model and the rules use.
pub async fn tools_of(session: &Arc<Session>, server: &str) -> Vec<Tool> {
    let toolbox = Toolbox::current(session, registry::servers(session).await);
    let own = toolbox.server_tools.iter().filter(|(owner, _)| owner == server);
    own.map(|(_, tool)| tool.clone()).collect()
}

/// The name of each server's tool, with all the names by which an agent's file may mean it.
pub async fn names_in_agent_files(session: &Arc<Session>) -> Vec<(String, Vec<String>)> {
    let toolbox = Toolbox::current(session, registry::servers(session).await);
    let offered = toolbox.sources.iter().flat_map(|Source { server, offering }| {
        offering.tools.iter().map(|tool| server.spec.names_in_agent_files(&tool.name))
    });
    let mut all = Vec::new();
    for ((_, tool), mut names) in toolbox.server_tools.iter().zip(offered) {
        names.push(tool.spec.name.clone());
        all.push((tool.spec.name.clone(), names));
    }
    all
}

/// Gives a server that has no tools yet a little time, counted from `since`, to connect.
async fn await_start(session: &Session, server: &Server, since: Instant) {
    let status = server.status();
    if status.phase != Phase::Starting || !status.offering.tools.is_empty() {
        return;
    }
    let wait = session.config().get(&settings::MCP_START_WAIT);
    let patience = wait.min(server.spec.start_timeout * 2);
    let is_late = timeout_at(since + patience, server.settled()).await.is_err();
    if is_late && server.status().notice.is_none() {
        let name = &server.spec.name;
        session.notify(format!(
            "The MCP server `{name}` is still starting; its tools will join when it has."
        ));
    }
}

impl Toolbox {
    fn current(session: &Session, servers: Vec<Arc<Server>>) -> Arc<Self> {
        let source = |server: Arc<Server>| Source { offering: server.status().offering, server };
        let sources: Vec<_> = servers.into_iter().map(source).collect();
        let cache = session.parts.get::<SessionToolbox>();
        let latest = cache.latest.get();
        let is_same = |(a, b): (&Source, &Source)| {
            Arc::ptr_eq(&a.server, &b.server) && Arc::ptr_eq(&a.offering, &b.offering)
        };
        if latest.sources.len() == sources.len() && latest.sources.iter().zip(&sources).all(is_same)
        {
            return latest;
        }
        let toolbox = Arc::new(Self::build(sources));
        cache.latest.set(toolbox.clone());
        toolbox
    }

    /// A server's instructions go into the description of one tool that is always sent: its own
    /// first tool, or else the one that leads to what it has. There they come and go with the
    /// server, reach subagents too, and do not get the authority of the system prompt.
    fn build(sources: Vec<Source>) -> Self {
        let mut offered = Vec::new();
        for source in &sources {
            offered.extend(source.offering.tools.iter().map(|tool| (source, tool)));
        }
        let bytes: usize = offered.iter().map(|(_, tool)| tool.bytes).sum();
        let needs_lookup = offered.len() > MAX_LISTED || bytes > MAX_LISTED_BYTES;

        let pairs = offered.iter().map(|(source, tool)| (&*source.server.spec.name, &*tool.name));
        let unique_names = naming::unique_names(&pairs.collect::<Vec<_>>());
        let mut server_tools = Vec::new();
        for ((source, tool), name) in offered.into_iter().zip(unique_names) {
            let mut description = tool.description.clone();
            if !needs_lookup && source.offering.tools[0].name == tool.name {
                description += &instructions(&[source]);
            }
            let tool = callable(&name, &description, &source.server, tool);
            server_tools.push((source.server.spec.name.clone(), tool));
        }

        let (with_tools, without_tools): (Vec<_>, Vec<_>) =
            sources.iter().partition(|source| !source.offering.tools.is_empty());
        let mut lookup = None;
        if needs_lookup {
            let findable = server_tools
                .iter()
                .map(|(server, tool)| Findable { server: server.clone(), spec: tool.spec.clone() });
            lookup = Some(lookup::tool(findable.collect(), &instructions(&with_tools)));
        }
        let with_resources = sources.iter().filter(|source| source.offering.has_resources);
        let with_resources: Arc<[_]> = with_resources.map(|source| source.server.clone()).collect();
        let mut resource_tools = Vec::new();
        if !with_resources.is_empty() {
            resource_tools = resources::tools(with_resources, &instructions(&without_tools)).into();
        }
        Self { sources, server_tools, lookup, resource_tools }
    }
}

/// The instructions of these servers, as paragraphs to add to a tool's description.
fn instructions(sources: &[&Source]) -> String {
    let mut sources = sources.to_vec();
    sources.retain(|source| !source.offering.instructions.is_empty());
    let mut paragraphs = String::new();
    for Source { server, offering } in &sources {
        let words = text::ends(&offering.instructions, SHARED_INSTRUCTIONS_BYTES / sources.len());
        let name = &server.spec.name;
        paragraphs += &format!("\n\nThe MCP server `{name}` says this about using it:\n{words}");
    }
    paragraphs
}

/// The tool that the model calls `name`, and that the server knows as `offered`.
fn callable(name: &str, description: &str, server: &Server, offered: &OfferedTool) -> Tool {
    let spec = &server.spec;
    let mut action = Action::new(name);
    action.aliases.extend(spec.aliases(&offered.name));
    action.qualified_name = Some(spec.qualified_name(&offered.name));
    action.approved = spec.approves(&offered.name)
        || name.strip_prefix("mcp_").is_some_and(|name| spec.approves(name));
    let server = spec.name.clone();
    let own_name = offered.name.clone();
    let kind = offered.kind;
    let schema = offered.schema.clone();
    Tool::external(name, description, &offered.schema, move |mut arguments, _| {
        coerce::arguments(&mut arguments, &schema);
        let title = text::one_line(&format!("{server}: {own_name}"), 120);
        let server = server.clone();
        let own_name = own_name.clone();
        let work = move |permit| run(permit, server.clone(), own_name.clone(), arguments.clone());
        Ok(PreparedCall::new(title, kind, action.clone(), work))
    })
}

async fn run(
    permit: Permit,
    server: String,
    name: String,
    arguments: Map<String, Value>,
) -> Result<Output, String> {
    let ready = ReadyServer::find(&permit.turn.session, &server).await?;
    if !ready.offering.tools.iter().any(|tool| tool.name == name) {
        return Err(format!("The MCP server `{server}` no longer offers this tool."));
    }
    let reply =
        ready.run(&Operation::CallTool { name, arguments }, Requester::of_call(&permit)).await?;
    Ok(result::of_tool(&reply))
}
