//! The user's and the editor's MCP servers: their tools, prompts and resources.
//!
//! A `spec` says how to reach a server. A `Server` keeps one `Connection` to it open, and
//! `registry` knows which servers a session sees. `toolbox` offers them to the model.

mod challenge;
mod coerce;
mod connection;
mod editing;
mod elicitation;
mod failure;
mod file;
mod handler;
mod headers_helper;
mod http;
mod invoke;
mod log;
mod login;
mod lookup;
mod message;
mod naming;
mod offer;
mod offering;
mod peer;
mod pool;
mod project;
mod prompts;
mod reader;
mod registry;
mod requester;
mod resources;
mod result;
mod schema;
mod server;
mod spec;
mod sse;
mod stdio;
mod streams;
mod token;
mod toolbox;

pub use editing::{NewServer, add, remove};
pub use login::{login, login_through_editor, logout};
pub use project::ProjectServers;
pub use prompts::{expand_prompt, prompt_commands};
pub use registry::{
    allow_forms, attach, file_problem, follow_project, on_prompts_changed, problems, reload,
    servers, specs, start, stop, switch,
};
pub use server::{Phase, Server};
pub use toolbox::{join, names_in_agent_files, tools_of};
