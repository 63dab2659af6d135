//! MCP servers: a shell script on stdio, and a scripted one on loopback.

mod features;
mod file;
mod life;
pub mod login;
mod project;
mod remote;
mod sloppy;
mod tools;

use std::sync::{Arc, mpsc};

use parking_lot::Mutex;

use crate::support::http::{Request, Response, Server};
use crate::support::*;

const FILE: &str = "~/.chatcli/mcp_servers.json";

/// Turns wait for servers however loaded the machine is.
pub fn world() -> World {
    World::new().env("CHATCLI_MCP_START_WAIT", "60s").env("CHATCLI_MCP_OAUTH_PORT", "0")
}

/// Saves servers in the object form.
pub fn configure(world: &World, servers: Value) {
    world.write_json(FILE, &json!({"mcpServers": servers}));
}

/// An entry for `server.sh`, which keeps its notes in the project's folder `name`.
fn script(world: &World, name: &str, tools: &str) -> Value {
    let mut args = vec![fixture("mcp/server.sh").display().to_string(), world.abs(name)];
    args.extend(tools.split_whitespace().map(String::from));
    json!({"command": "sh", "args": args, "initTimeout": 60})
}

fn with(mut entry: Value, more: Value) -> Value {
    entry.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    entry
}

fn notes(world: &World, name: &str, file: &str) -> String {
    std::fs::read_to_string(world.path(name).join(file)).unwrap_or_default()
}

fn pids(world: &World, name: &str) -> Vec<u32> {
    notes(world, name, "pids").lines().map(|pid| pid.parse().unwrap()).collect()
}

/// One turn in which the model calls a tool: the turn, and the result that the model got.
#[track_caller]
pub fn use_tool(world: &World, session: &Session, tool: &str, arguments: Value) -> (Turn, String) {
    world.model.script([call(tool, arguments), say("Done.")]);
    let turn = session.prompt("Go.");
    assert_eq!(turn.stop(), "end_turn");
    (turn, world.model.last().last_result().to_owned())
}

/// The MCP tools that the model is offered in a new turn, and what the user is told in it.
#[track_caller]
fn offered(world: &World, session: &Session) -> (Vec<String>, String) {
    world.model.script([say("Hello.")]);
    let told = session.ask("Hi.");
    let names = world.model.last().tools.iter().map(|tool| tool.name.clone()).collect::<Vec<_>>();
    (names.into_iter().filter(|name| name.contains("mcp_")).collect(), told)
}

fn tool(name: &str) -> Value {
    json!({"name": name, "inputSchema": {"type": "object"}})
}

/// A remote server, on `/mcp` by streamable HTTP and on `/sse` by the legacy transport. It lists 50
/// tools to a page. A call gives its `result` argument, or else the name that it was called by.
fn remote(tools: Vec<Value>) -> impl Fn(&Request) -> Response + Send + Sync {
    let stream = Arc::new(Mutex::new(None));
    move |request| match (request.method.as_str(), request.path.as_str()) {
        ("POST", "/mcp") => answer(&tools, &request.json())
            .map_or(Response::status(202), |reply| Response::json(200, &reply)),
        ("GET", "/sse") => {
            let (sender, replies) = mpsc::channel::<Value>();
            *stream.lock() = Some(sender);
            Response::stream("text/event-stream", move |body| {
                body.send(": hello\n\nevent: endpoint\ndata: /messages?id=1\n\ndata: noise\n\n")?;
                replies
                    .iter()
                    .try_for_each(|reply| body.send(format!("event: message\ndata: {reply}\n\n")))
            })
        }
        ("POST", "/messages") => {
            if let Some(reply) = answer(&tools, &request.json()) {
                stream.lock().as_ref().unwrap().send(reply).unwrap();
            }
            Response::status(202)
        }
        _ => Response::status(405),
    }
}

pub fn serve(tools: Vec<Value>) -> Server {
    Server::start(remote(tools))
}

fn answer(tools: &[Value], message: &Value) -> Option<Value> {
    let params = &message["params"];
    let result = match message["method"].as_str()? {
        "initialize" => json!({
            "protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": {"name": "t", "version": "1"}
        }),
        "tools/list" => {
            let page: usize = string(&params["cursor"]).parse().unwrap_or(0);
            let next = (tools.len() > (page + 1) * 50).then(|| (page + 1).to_string());
            json!({"tools": tools.chunks(50).nth(page).unwrap_or_default(), "nextCursor": next})
        }
        _ => params["arguments"].get("result").cloned().unwrap_or_else(|| {
            json!({"content": [{"type": "text", "text": format!("called {}", string(&params["name"]))}]})
        }),
    };
    Some(json!({"jsonrpc": "2.0", "id": message.get("id")?, "result": result}))
}
