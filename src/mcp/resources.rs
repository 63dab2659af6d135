//! The tools by which the model lists and reads the servers' resources.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::failure::RequestError;
use super::invoke::ReadyServer;
use super::peer::{ListKind, Operation};
use super::requester::Requester;
use super::result;
use super::server::Server;
use crate::policy::Action;
use crate::session::CallKind;
use crate::text;
use crate::tools::{Access, Tool};
use crate::turn::{Output, Permit, PreparedCall};

/// What rules and a server's `autoApprove` call the reading of a resource, after `mcp_`.
const READ_SUBJECT: &str = "read_resource";

#[derive(Deserialize, JsonSchema)]
struct ListArguments {
    server: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
struct ReadArguments {
    server: Option<String>,
    uri: String,
}

/// A resource or a template of resources, as a server lists it.
#[derive(Deserialize)]
struct Resource {
    #[serde(alias = "uriTemplate")]
    uri: String,
    name: Option<String>,
    description: Option<String>,
}

/// The two tools for these servers, which all have resources. `advice` ends the first description.
pub fn tools(servers: Arc<[Arc<Server>]>, advice: &str) -> [Tool; 2] {
    let description = format!("List the resources of MCP servers: {}.{advice}", names(&servers));
    let all = servers.clone();
    let list =
        Tool::typed("list_mcp_resources", &description, Access::Reads, move |arguments, _| {
            prepare_list(&arguments, &all)
        });
    let description = "Read a resource of an MCP server by its URI.";
    let read = Tool::typed("read_mcp_resource", description, Access::Reads, move |arguments, _| {
        prepare_read(arguments, &servers)
    });
    [list, read]
}

fn names(servers: &[Arc<Server>]) -> String {
    servers.iter().map(|server| server.spec.name.as_str()).collect::<Vec<_>>().join(", ")
}

/// The server that the model named, or all of them if it named none.
fn chosen(servers: &[Arc<Server>], name: Option<&str>) -> Result<Vec<Arc<Server>>, String> {
    let is_chosen = |server: &&Arc<Server>| name.is_none_or(|name| server.spec.name == name);
    let chosen: Vec<_> = servers.iter().filter(is_chosen).cloned().collect();
    if chosen.is_empty() {
        return Err(format!("`server` must be one of: {}.", names(servers)));
    }
    Ok(chosen)
}

fn prepare_list(
    arguments: &ListArguments,
    servers: &[Arc<Server>],
) -> Result<PreparedCall, String> {
    let servers = chosen(servers, arguments.server.as_deref())?;
    let title = text::one_line(&format!("Listing resources: {}", names(&servers)), 120);
    let action = Action::new("mcp_list_resources").automatic();
    let work = move |permit| list_all(permit, servers.clone());
    Ok(PreparedCall::new(title, CallKind::Search, action, work))
}

async fn list_all(permit: Permit, servers: Vec<Arc<Server>>) -> Result<Output, String> {
    let listings = servers.iter().map(async |server| {
        let listing = list(&permit, server).await.unwrap_or_else(|cause| cause);
        format!("Server {}:\n{listing}", server.spec.name)
    });
    Ok(futures::future::join_all(listings).await.join("\n\n").into())
}

/// One line for each resource of the server, and for each template of resources.
async fn list(permit: &Permit, server: &Server) -> Result<String, String> {
    let ready = ReadyServer::find(&permit.turn.session, &server.spec.name).await?;
    let limit = server.spec.call_timeout;
    let mut lines = Vec::new();
    for kind in [ListKind::Resources, ListKind::ResourceTemplates] {
        let list = tokio::time::timeout(limit, ready.connected.list(kind)).await;
        let list = match list.unwrap_or(Err(RequestError::TimedOut(limit))) {
            Ok(list) => list,
            Err(error) => {
                lines.push(format!("[{}]", ready.explain(&error)));
                continue;
            }
        };
        for item in list.items {
            lines.push(match serde_json::from_value::<Resource>(item) {
                Ok(Resource { uri, name, description }) => {
                    let about: Vec<_> = name.into_iter().chain(description).collect();
                    format!("- {uri} {}", text::one_line(&about.join(": "), 300))
                }
                Err(cause) => format!("[One resource is left out: {cause}.]"),
            });
        }
        if list.is_cut {
            lines.push("[The rest of this list is left out.]".to_owned());
        }
    }
    Ok(if lines.is_empty() { "It has no resources.".to_owned() } else { lines.join("\n") })
}

fn prepare_read(arguments: ReadArguments, servers: &[Arc<Server>]) -> Result<PreparedCall, String> {
    let ReadArguments { server, uri } = arguments;
    let chosen = chosen(servers, server.as_deref())?;
    let [server] = &chosen[..] else {
        return Err(format!("Give `server`, which is one of: {}.", names(servers)));
    };
    let name = server.spec.name.clone();
    let title = text::one_line(&format!("{name}: {uri}"), 120);
    let mut action = Action::new(format!("mcp_{READ_SUBJECT}"));
    action.aliases.extend(server.spec.aliases(READ_SUBJECT));
    action.approved = server.spec.approves(READ_SUBJECT);
    let work = move |permit| read(permit, name.clone(), uri.clone());
    Ok(PreparedCall::new(title, CallKind::Read, action, work))
}

async fn read(permit: Permit, server: String, uri: String) -> Result<Output, String> {
    let ready = ReadyServer::find(&permit.turn.session, &server).await?;
    let reply = ready.run(&Operation::ReadResource { uri }, Requester::of_call(&permit)).await?;
    let contents = reply["contents"].as_array().ok_or("The server's reply holds no resource.")?;
    let blocks = contents.iter().map(|content| json!({"type": "resource", "resource": content}));
    Ok(result::of_blocks(&blocks.collect::<Vec<_>>()))
}
