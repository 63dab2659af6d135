//! One server's settings, whether they come from the user's file or from the editor.

use std::path::PathBuf;
use std::time::Duration;

use reqwest::header::HeaderMap;
use url::Url;

use crate::tools::names::safe;

/// `reader` makes this from a server's entry. A server restarts whenever its spec changes.
#[derive(Clone, Default, PartialEq)]
pub struct ServerSpec {
    pub name: String,
    pub enabled: bool,
    /// Its description, category and tags, as `/mcp` shows them.
    pub about: String,
    pub endpoint: Endpoint,
    /// How long the server may work on a request. Waiting for the user does not count.
    pub call_timeout: Duration,
    /// How long it may take to connect and to list the tools.
    pub start_timeout: Duration,
    /// The built-in tools that are hidden while the server is connected.
    pub overrides: Vec<String>,
    /// Whether the entry names `${workspaceFolder}`, so that each session runs its own.
    pub per_session: bool,
    pub from_editor: bool,
    /// The values that must not show in its log.
    pub secrets: Vec<String>,
    pub(super) enabled_tools: Vec<String>,
    pub(super) disabled_tools: Vec<String>,
    pub(super) approved_tools: Vec<String>,
    /// The kinds of notification that are kept in its log. An empty list keeps them all.
    pub(super) channels: Vec<String>,
}

#[derive(Clone, PartialEq)]
pub enum Endpoint {
    Program(Program),
    Remote(Box<Remote>),
    /// The entry cannot be used, and this says why.
    Invalid(String),
}

impl Default for Endpoint {
    fn default() -> Self {
        Self::Invalid(String::new())
    }
}

#[derive(Clone, PartialEq)]
pub struct Program {
    pub command: String,
    pub args: Vec<String>,
    pub env: Vec<(String, String)>,
    /// A `.env` file whose variables it gets too, below those of `env`.
    pub env_file: Option<PathBuf>,
    pub cwd: Option<PathBuf>,
}

/// A shell line that prints further headers as a JSON object.
#[derive(Clone, PartialEq)]
pub struct HeadersHelper {
    pub line: String,
    pub dir: Option<PathBuf>,
}

#[derive(Clone, PartialEq)]
pub struct Remote {
    pub url: Url,
    pub headers: HeaderMap,
    pub headers_helper: Option<HeadersHelper>,
    /// It is `None` if the entry does not say. Then streamable HTTP is tried first.
    pub transport: Option<RemoteTransport>,
    pub oauth: OAuthClient,
}

#[derive(Clone, Copy, PartialEq)]
pub enum RemoteTransport {
    Streamable,
    /// The older transport, with events on one stream and messages by POST.
    Sse,
}

/// Who we say we are in a login. With none of this, we register with the authorization server.
#[derive(Clone, Default, PartialEq)]
pub struct OAuthClient {
    /// The id of a client that the user has registered by hand.
    pub client_id: Option<String>,
    pub client_secret: Option<String>,
    /// The address of a document that describes the client, which then serves as its id.
    pub metadata_url: Option<String>,
    /// The port in the redirect address that the client was registered with.
    pub callback_port: Option<u16>,
    /// The scopes to ask for in place of those that the server lists.
    pub scopes: Vec<String>,
}

impl ServerSpec {
    pub fn invalid(name: &str, cause: String) -> Self {
        let endpoint = Endpoint::Invalid(cause);
        Self { name: name.to_owned(), enabled: true, endpoint, ..Self::default() }
    }

    /// The name of its transport, as a table of servers shows it.
    pub fn transport(&self) -> &'static str {
        match &self.endpoint {
            Endpoint::Program(_) => "stdio",
            Endpoint::Remote(remote) if remote.transport == Some(RemoteTransport::Sse) => "sse",
            Endpoint::Remote(_) => "http",
            Endpoint::Invalid(_) => "",
        }
    }

    /// What the user may have seen the tool called, whatever a clash has made of its name.
    pub fn aliases(&self, tool: &str) -> [String; 4] {
        let short = format!("mcp_{tool}");
        let long = format!("mcp_{}_{tool}", self.name);
        [safe(&short), short, safe(&long), long]
    }

    /// The tool's name in Claude Code's rules and hooks.
    pub fn qualified_name(&self, tool: &str) -> String {
        as_claude_code_spells(&format!("mcp__{}__{tool}", self.name))
    }

    /// How Claude Code's, Gemini's and opencode's agents may name the tool, or all of this server's.
    pub fn names_in_agent_files(&self, tool: &str) -> Vec<String> {
        let whole_server = as_claude_code_spells(&format!("mcp__{}", self.name));
        let opencodes = safe(&format!("{}_{tool}", self.name));
        [self.qualified_name(tool), whole_server, opencodes]
            .into_iter()
            .chain(self.aliases(tool))
            .collect()
    }

    /// Whether the tool is offered to the model.
    pub fn shows(&self, tool: &str) -> bool {
        let aliases = self.aliases(tool);
        let is_in = |list: &[String]| {
            covers(list, tool) || aliases.iter().any(|alias| list.contains(alias))
        };
        if self.enabled_tools.is_empty() {
            !is_in(&self.disabled_tools)
        } else {
            is_in(&self.enabled_tools)
        }
    }

    /// Whether the tool may run without a dialog.
    pub fn approves(&self, tool: &str) -> bool {
        covers(&self.approved_tools, tool)
    }

    pub fn listens_to(&self, channel: &str) -> bool {
        self.channels.is_empty() || covers(&self.channels, channel)
    }

    /// Tells the user how to log in to this server. It is the end of a sentence.
    pub fn how_to_log_in(&self) -> String {
        let name = &self.name;
        if self.from_editor {
            return format!("type `/mcp login {name}`");
        }
        let word = shlex::try_quote(name).unwrap_or_default();
        format!("run `chatcli mcp login {word}`, or type `/mcp login {name}`")
    }
}

/// Whether a list of the user's has this name, with or without `mcp_`, or has `*`.
fn covers(list: &[String], name: &str) -> bool {
    list.iter().any(|item| item == "*" || item == name || item.strip_prefix("mcp_") == Some(name))
}

fn as_claude_code_spells(name: &str) -> String {
    name.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_")
}
