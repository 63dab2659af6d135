//! The servers' tools as the model is offered them: their names, their calls and their look-up.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};
use tokio::time::{Instant, timeout_at};

use super::offer::Offer;
use super::server::{Phase, Server};
use crate::config::settings;
use crate::llm::ToolSpec;
use crate::policy::Action;
use crate::session::{CallKind, Session};
use crate::sys;
use crate::sys::Part;
use crate::text::{self, rank};
use crate::tools::{Access, Tool, names};
use crate::turn::{Content, Event, Output, Permit, PreparedCall};

/// Past either, schemas are sent only for the tools that the model has looked up.
const MAX_LISTED: usize = 40;
const MAX_LISTED_BYTES: usize = 32 << 10;
const MAX_FOUND: usize = 8;
const MAX_REMEMBERED: usize = 24;
const LOOK_UP: &str = "find_mcp_tools";

/// A server, and the list that it gave.
type Source = (Arc<Server>, Arc<[Offer]>);

/// A session's MCP tools, rebuilt only when a list changes.
#[derive(Default)]
struct Toolbox {
    has_waited: AtomicBool,
    built: Mutex<(Vec<Source>, Arc<Built>)>,
    /// The names that were looked up, oldest first.
    found: Mutex<Vec<String>>,
}

impl Part for Toolbox {
    type Scope = Session;
}

#[derive(Default)]
struct Built {
    /// Each with its server's name.
    tools: Vec<(String, Tool)>,
    look_up: Option<Tool>,
}

/// Before each model call of a run: adds the servers' tools, and removes those they override.
pub async fn join(session: &Arc<Session>, tools: &mut Vec<Tool>) {
    let (servers, toolbox) = (super::servers(session).await, session.parts.get::<Toolbox>());
    if let Some(problem) = super::file_problem(&session.process) {
        session.notify(format!("The file of MCP servers was not loaded. {problem}"));
    }
    let first = (!toolbox.has_waited.swap(true, Ordering::Relaxed)).then(Instant::now);
    for server in &servers {
        let mut state = server.state();
        if state.phase == Phase::Starting && state.offers.is_empty() {
            let patience =
                session.config().get(&settings::MCP_START_WAIT).min(server.entry.start_timeout * 2);
            let _ = timeout_at(first.unwrap_or(server.born) + patience, server.settled()).await;
            state = server.state();
            if state.phase == Phase::Starting && state.notice.is_none() {
                let name = &server.entry.name;
                session.notify(format!(
                    "The MCP server `{name}` is still starting; its tools will join when it has."
                ));
            }
        }
        state.notice.into_iter().for_each(|notice| session.notify(notice));
        if state.phase == Phase::Connected {
            let overridden = |tool: &Tool| {
                server.entry.overrides.iter().any(|name| names::covers(name, &tool.spec.name))
            };
            tools.retain(|tool| !overridden(tool));
        }
    }
    let built = toolbox.built(&servers);
    let found = toolbox.found.lock();
    tools.retain(|tool| {
        !tool.spec.name.starts_with("mcp_")
            || built.tools.iter().all(|(_, own)| own.spec.name != tool.spec.name)
    });
    tools.extend(built.look_up.clone());
    tools.extend(built.tools.iter().map(|(_, tool)| {
        let mut tool = tool.clone();
        tool.listed = built.look_up.is_none() || found.contains(&tool.spec.name);
        tool
    }));
}

/// A server's tools, under the names that the model and the rules use.
pub async fn tools_of(session: &Arc<Session>, server: &str) -> Vec<Tool> {
    let servers = super::servers(session).await;
    let built = session.parts.get::<Toolbox>().built(&servers);
    built.tools.iter().filter(|(owner, _)| owner == server).map(|(_, tool)| tool.clone()).collect()
}

impl Toolbox {
    fn built(&self, servers: &[Arc<Server>]) -> Arc<Built> {
        let sources: Vec<Source> =
            servers.iter().map(|server| (server.clone(), server.state().offers)).collect();
        let (known, built) = &mut *self.built.lock();
        let same = |(a, b): (&Source, &Source)| Arc::ptr_eq(&a.0, &b.0) && Arc::ptr_eq(&a.1, &b.1);
        if known.len() != sources.len() || !known.iter().zip(&sources).all(same) {
            *built = Arc::new(build(&sources));
            *known = sources;
        }
        built.clone()
    }
}

fn build(sources: &[Source]) -> Built {
    let offers: Vec<_> = sources
        .iter()
        .flat_map(|(server, offers)| offers.iter().map(move |offer| (server, offer)))
        .collect();
    let pairs: Vec<_> =
        offers.iter().map(|(server, offer)| (&*server.entry.name, &*offer.name)).collect();
    let named = offers.iter().zip(unique_names(&pairs));
    let tools: Vec<_> = named
        .map(|((server, offer), name)| (server.entry.name.clone(), tool(name, server, offer)))
        .collect();
    let bytes: usize = offers.iter().map(|(_, offer)| offer.bytes).sum();
    let look_up = (tools.len() > MAX_LISTED || bytes > MAX_LISTED_BYTES).then(|| look_up(&tools));
    Built { tools, look_up }
}

/// `mcp_<tool>` for each `(server, tool)`. The server's name is added where two servers clash, and
/// a digest where that is still not unique.
fn unique_names(tools: &[(&str, &str)]) -> Vec<String> {
    let plain = |tool: &str| names::safe(&format!("mcp_{tool}"));
    let mut owners = HashMap::<_, HashSet<_>>::new();
    for (server, tool) in tools {
        owners.entry(plain(tool)).or_default().insert(server);
    }
    let wishes: Vec<_> = (tools.iter())
        .map(|(server, tool)| {
            if owners[&plain(tool)].len() > 1 {
                format!("mcp_{server}_{tool}")
            } else {
                format!("mcp_{tool}")
            }
        })
        .collect();
    let mut claims = HashMap::<_, usize>::new();
    wishes.iter().for_each(|wish| *claims.entry(names::safe(wish)).or_default() += 1);
    let settle = |(wish, (server, tool)): (&String, &(&str, &str))| {
        let name = names::safe(wish);
        match claims[&name] == 1 || name == format!("mcp_{tool}") && name == *wish {
            true => name,
            false => names::with_digest(&name, &format!("{server}\n{tool}")),
        }
    };
    wishes.iter().zip(tools).map(settle).collect()
}

fn tool(name: String, server: &Server, offer: &Offer) -> Tool {
    let (entry, own_name, kind) = (&server.entry, offer.name.clone(), offer.kind);
    let (server, limit) = (entry.name.clone(), entry.call_timeout);
    let mut action = Action::new(&name);
    action.aliases.extend(entry.aliases(&own_name));
    action.approved = entry.approves(&own_name)
        || name.strip_prefix("mcp_").is_some_and(|name| entry.approves(name));
    Tool::external(
        &name,
        &offer.description,
        &offer.schema,
        move |arguments: Map<String, Value>, _| {
            let title = text::one_line(&format!("{server}: {own_name}"), 120);
            let (server, own_name) = (server.clone(), own_name.clone());
            let work =
                move |permit| run(permit, server.clone(), own_name.clone(), arguments.clone());
            Ok(PreparedCall::new(title, kind, action.clone(), work).timeout(limit))
        },
    )
}

/// The server is found only now, since it may have been replaced while a dialog was open.
async fn run(
    permit: Permit,
    server: String,
    tool: String,
    arguments: Map<String, Value>,
) -> Result<Output, String> {
    let Permit { turn, call_id, .. } = &permit;
    let servers = super::servers(&turn.session).await;
    let gone = || format!("The MCP server `{server}` no longer offers this tool.");
    let found = servers.iter().find(|found| found.entry.name == server).ok_or_else(gone)?;
    let state = found.settled().await;
    let link = state.link.filter(|_| state.offers.iter().any(|offer| offer.name == tool));
    let link = link.ok_or_else(|| state.notice.unwrap_or_else(gone))?;
    let show = |progress: &str| {
        let content = vec![Content::Text(text::fenced("", &found.log.masked(progress)))];
        turn.audience.send(Event::Progress { call_id, content });
    };
    let changes = link.inbox.changes();
    let result = link.call(&tool, arguments, show).await;
    // A call that unlocks tools is made so that the very next step can use them.
    if link.inbox.changes() != changes {
        found.relisted(&state.offers).await;
    }
    match result {
        Ok(result) => Ok(super::result::output(&result)),
        Err(_) if link.needs_login() => Err(found.login_advice()),
        Err(cause) => {
            Err(format!("The MCP server `{server}` failed: {}", found.log.masked(&cause)))
        }
    }
}

fn look_up(tools: &[(String, Tool)]) -> Tool {
    #[derive(Deserialize, JsonSchema)]
    struct Arguments {
        query: String,
    }
    let summary: Vec<_> = (tools.chunk_by(|a, b| a.0 == b.0))
        .map(|own| {
            let names: Vec<_> = own.iter().map(|(_, tool)| &*tool.spec.name).collect();
            format!(
                "{} ({}): {}",
                own[0].0,
                own.len(),
                text::one_line(&names.join(" "), 1500 * own.len() / tools.len())
            )
        })
        .collect();
    let description = format!(
        "Find MCP tools by keywords or name, and make them callable. Servers:\n{}",
        summary.join("\n")
    );
    let specs: Waiting =
        tools.iter().map(|(server, tool)| (server.clone(), tool.spec.clone())).collect();
    Tool::typed(LOOK_UP, &description, Access::Reads, move |Arguments { query }, _| {
        let title = format!("Finding tools: {}", text::one_line(&query, 80));
        let specs = specs.clone();
        let work = move |permit| make_callable(permit, specs.clone(), query.clone());
        Ok(PreparedCall::new(
            title,
            CallKind::Search,
            Action::new("@tools describe").automatic(),
            work,
        ))
    })
}

/// Each tool that waits to be looked up, with its server's name.
type Waiting = Arc<[(String, Arc<ToolSpec>)]>;

async fn make_callable(permit: Permit, specs: Waiting, query: String) -> Result<Output, String> {
    let hits = sys::blocking(move || find(&specs, &query)).await;
    let toolbox = permit.turn.session.parts.get::<Toolbox>();
    let mut found = toolbox.found.lock();
    found.retain(|name| hits.iter().all(|hit| hit.name != *name));
    found.extend(hits.iter().map(|hit| hit.name.clone()));
    let excess = found.len().saturating_sub(MAX_REMEMBERED);
    found.drain(..excess);
    let lines: String = hits
        .iter()
        .map(|hit| format!("\n- {}: {}", hit.name, text::one_line(&hit.description, 200)))
        .collect();
    let answer = if hits.is_empty() {
        "No tool matches. Try other words.".to_owned()
    } else {
        format!("These tools can now be called:{lines}")
    };
    Ok(answer.into())
}

/// The tools that `query` names, else those that it describes best.
fn find(specs: &Waiting, query: &str) -> Vec<Arc<ToolSpec>> {
    let words: HashSet<_> = query.split([' ', ',']).collect();
    let is_named = |spec: &&Arc<ToolSpec>| {
        words.contains(&*spec.name) || spec.name.strip_prefix("mcp_") == Some(query.trim())
    };
    let named = specs.iter().map(|(_, spec)| spec).filter(is_named);
    let named: Vec<_> = named.take(MAX_FOUND).cloned().collect();
    if !named.is_empty() {
        return named;
    }
    let index: rank::Index = (specs.iter())
        .map(|(server, spec)| format!("{0} {0} {server} {1}", spec.name, spec.description))
        .collect();
    index.search(query, MAX_FOUND).iter().map(|hit| specs[hit.document].1.clone()).collect()
}
