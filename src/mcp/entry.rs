//! One server's settings, from the original's file, a pasted one or the editor.

use std::cell::{Cell, RefCell};
use std::path::{Path, PathBuf};
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use serde_json::Value;
use url::Url;

use crate::config::Config;
use crate::tools::names::safe;

/// Where an entry came from, which decides its defaults and what is expanded in it.
#[derive(Clone, Copy, PartialEq)]
pub enum Dialect {
    /// The array form: off unless `enabled`; `$VAR` and `${VAR}` in `env`, `cwd` and credentials.
    Original,
    /// The object form of Claude Desktop and Cursor: `${…}` anywhere, and a bare `$` is text.
    Pasted,
    /// From `session/new`: taken as it is.
    Editor,
}

#[derive(Clone, Default, PartialEq)]
pub struct Entry {
    pub name: String,
    pub enabled: bool,
    /// Its description, category and tags.
    pub about: String,
    pub endpoint: Endpoint,
    pub call_timeout: Duration,
    pub start_timeout: Duration,
    pub overrides: Vec<String>,
    /// It names `${workspaceFolder}`, so each session runs its own.
    pub per_session: bool,
    pub from_editor: bool,
    /// Values that must not show in its log.
    pub secrets: Vec<String>,
    enabled_tools: Vec<String>,
    disabled_tools: Vec<String>,
    approved_tools: Vec<String>,
    channels: Vec<String>,
}

#[derive(Clone, PartialEq)]
pub enum Endpoint {
    Program(Program),
    Remote(Remote),
    /// What is wrong with the entry.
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
    pub cwd: Option<PathBuf>,
}

#[derive(Clone, PartialEq)]
pub struct Remote {
    pub url: Url,
    pub headers: HeaderMap,
    /// `None` if the entry does not say: streamable HTTP is tried, then SSE.
    pub sse: Option<bool>,
}

/// A key of an entry, and what is wrong with it. Never quotes a value, which may be a secret.
pub struct Fault {
    pub key: &'static str,
    pub cause: String,
}

fn fault<T>(key: &'static str, cause: impl Into<String>) -> Result<T, Fault> {
    Err(Fault { key, cause: format!("`{key}` {}", cause.into()) })
}

impl Entry {
    pub fn invalid(name: &str, cause: String) -> Self {
        let endpoint = Endpoint::Invalid(cause);
        Self { name: name.to_owned(), enabled: true, endpoint, ..Self::default() }
    }

    pub fn transport(&self) -> &'static str {
        match &self.endpoint {
            Endpoint::Program(_) => "stdio",
            Endpoint::Remote(Remote { sse: Some(true), .. }) => "sse",
            Endpoint::Remote(_) => "http",
            Endpoint::Invalid(_) => "",
        }
    }

    /// What the user may have seen the tool called, whatever a clash has made of its name.
    pub fn aliases(&self, tool: &str) -> [String; 4] {
        let (short, long) = (format!("mcp_{tool}"), format!("mcp_{}_{tool}", self.name));
        [safe(&short), short, safe(&long), long]
    }

    pub fn shows(&self, tool: &str) -> bool {
        let aliases = self.aliases(tool);
        let is_in =
            |list: &[String]| names(list, tool) || aliases.iter().any(|alias| list.contains(alias));
        match self.enabled_tools.is_empty() {
            true => !is_in(&self.disabled_tools),
            false => is_in(&self.enabled_tools),
        }
    }

    pub fn approves(&self, tool: &str) -> bool {
        names(&self.approved_tools, tool)
    }

    pub fn listens_to(&self, channel: &str) -> bool {
        self.channels.is_empty() || names(&self.channels, channel)
    }
}

fn names(list: &[String], tool: &str) -> bool {
    list.iter().any(|name| name == "*" || name == tool || name.strip_prefix("mcp_") == Some(tool))
}

/// A key in any letter case, as the original reads them. Null counts as absent.
pub fn field<'a>(object: &'a Value, key: &str) -> Option<&'a Value> {
    let found = object.as_object()?.iter().rfind(|(name, _)| name.eq_ignore_ascii_case(key));
    found.map(|(_, value)| value).filter(|value| !value.is_null())
}

pub struct Reader<'a> {
    fields: &'a Value,
    dialect: Dialect,
    config: &'a Config,
    workspace: Option<&'a Path>,
    names_workspace: Cell<bool>,
    secrets: RefCell<Vec<String>>,
}

impl<'a> Reader<'a> {
    pub fn new(
        fields: &'a Value,
        dialect: Dialect,
        config: &'a Config,
        workspace: Option<&'a Path>,
    ) -> Self {
        let (names_workspace, secrets) = Default::default();
        Self { fields, dialect, config, workspace, names_workspace, secrets }
    }

    pub fn entry(self, name: &str) -> Result<Entry, Fault> {
        let enabled = self.flag("enabled")?.unwrap_or(self.dialect != Dialect::Original)
            && self.flag("disabled")? != Some(true);
        match self.settings(name) {
            Err(fault) if !enabled => Ok(Entry { enabled, ..Entry::invalid(name, fault.cause) }),
            entry => Ok(Entry { enabled, ..entry? }),
        }
    }

    fn settings(self, name: &str) -> Result<Entry, Fault> {
        let endpoint = self.endpoint()?;
        let mut approved_tools = [self.list("autoApprove")?, self.list("alwaysAllow")?].concat();
        approved_tools.extend((self.flag("trust")? == Some(true)).then(|| "*".to_owned()));
        let mut about = vec![self.text("description")?, self.text("category")?];
        about.push(self.list("tags")?.iter().map(|tag| format!("#{tag} ")).collect());
        about.retain(|part| !part.is_empty());
        Ok(Entry {
            name: name.to_owned(),
            enabled: true,
            about: about.join(" · ").trim().to_owned(),
            endpoint,
            call_timeout: self.seconds("timeout", 60)?,
            start_timeout: self.seconds("initTimeout", 10)?,
            overrides: self.list("overrides")?,
            enabled_tools: self.list("enabledTools")?,
            disabled_tools: self.list("disabledTools")?,
            approved_tools,
            channels: self.list("channels")?,
            per_session: self.names_workspace.get(),
            from_editor: self.dialect == Dialect::Editor,
            secrets: self.secrets.into_inner(),
        })
    }

    fn endpoint(&self) -> Result<Endpoint, Fault> {
        let key = if field(self.fields, "transport").is_some() { "transport" } else { "type" };
        match self.text(key)?.trim().to_lowercase().replace(['-', '_'], "").as_str() {
            "" if field(self.fields, "url").is_some() && self.text("command")?.is_empty() => {
                self.remote(None)
            }
            "" | "stdio" => self.program(),
            "http" | "streamablehttp" => self.remote(Some(false)),
            "sse" => self.remote(Some(true)),
            other => fault(key, format!("must be stdio, http or sse, not {other}")),
        }
    }

    fn program(&self) -> Result<Endpoint, Fault> {
        let words = self.command_words()?.into_iter().chain(self.list("args")?);
        let mut words = words.map(|word| self.expand_if_pasted(&word));
        let command = words.next().unwrap_or_default();
        if command.is_empty() {
            return fault("command", "is missing: a server needs a `command` or a `url`");
        }
        let cwd = Some(self.expand(&self.text("cwd")?)).filter(|cwd| !cwd.is_empty());
        let cwd = cwd.map(|cwd| self.config.expand_home(&cwd));
        let session_dir = self.workspace.map(Path::to_owned);
        Ok(Endpoint::Program(Program {
            command,
            args: words.collect(),
            env: self.pairs("env")?,
            cwd: cwd.or(session_dir),
        }))
    }

    /// Cursor takes a whole line, such as `npx -y server`. A path may have spaces, and stays whole.
    fn command_words(&self) -> Result<Vec<String>, Fault> {
        let command = self.text("command")?.trim().to_owned();
        let is_line = self.dialect == Dialect::Pasted
            && command.split_once(' ').is_some_and(|(first, _)| !first.contains(['/', '\\', '$']));
        Ok(shlex::split(&command).filter(|_| is_line).unwrap_or_else(|| vec![command]))
    }

    fn remote(&self, sse: Option<bool>) -> Result<Endpoint, Fault> {
        let url = Url::parse(&self.expand_if_pasted(&self.text("url")?)).ok();
        let Some(url) = url.filter(|url| matches!(url.scheme(), "http" | "https")) else {
            return fault("url", "must be an http:// or https:// address");
        };
        let parts = url.query_pairs().map(|(_, value)| value.into_owned());
        self.secrets.borrow_mut().extend(parts.chain(url.password().map(str::to_owned)));
        let mut headers = HeaderMap::new();
        for (name, value) in self.pairs("headers")?.into_iter().chain(self.credentials()?) {
            // Pasted examples often carry these, and the transport must choose them.
            if ["accept", "content-type"].iter().any(|own| own.eq_ignore_ascii_case(&name)) {
                continue;
            }
            // The token of `Bearer <token>` may be printed alone.
            self.secrets.borrow_mut().extend(value.split_whitespace().last().map(str::to_owned));
            match (HeaderName::try_from(&name), HeaderValue::try_from(value)) {
                (Ok(name), Ok(mut value)) => {
                    value.set_sensitive(true);
                    headers.insert(name, value);
                }
                _ => return fault("headers", "holds a name or value that HTTP does not allow"),
            }
        }
        Ok(Endpoint::Remote(Remote { url, headers, sse }))
    }

    /// The header that `auth` asks for.
    fn credentials(&self) -> Result<Option<(String, String)>, Fault> {
        let Some(auth) = field(self.fields, "auth") else { return Ok(None) };
        if !auth.is_object() {
            return fault("auth", "must be an object with a `type`");
        }
        let part = |key| self.expand(&field(auth, key).and_then(scalar).unwrap_or_default());
        let (token, password) = (part("token"), part("password"));
        self.secrets.borrow_mut().push(password.clone());
        Ok(match part("type").trim().to_lowercase().as_str() {
            "" | "none" | "oauth" => None,
            "bearer" | "header" if token.is_empty() => None,
            "bearer" => Some(("Authorization".into(), format!("Bearer {token}"))),
            "header" if part("header").is_empty() => Some(("X-API-Key".into(), token)),
            "header" => Some((part("header"), token)),
            "basic" => {
                let pair = BASE64_STANDARD.encode(format!("{}:{password}", part("username")));
                Some(("Authorization".into(), format!("Basic {pair}")))
            }
            _ => return fault("auth", "must have the `type` bearer, basic or header"),
        })
    }

    fn read<T>(
        &self,
        key: &'static str,
        wanted: &str,
        convert: impl Fn(&Value) -> Option<T>,
    ) -> Result<Option<T>, Fault> {
        match field(self.fields, key).map(convert) {
            Some(None) => fault(key, format!("must be {wanted}")),
            value => Ok(value.flatten()),
        }
    }

    fn flag(&self, key: &'static str) -> Result<Option<bool>, Fault> {
        self.read(key, "true or false", Value::as_bool)
    }

    fn text(&self, key: &'static str) -> Result<String, Fault> {
        Ok(self.read(key, "a string", scalar)?.unwrap_or_default())
    }

    fn list(&self, key: &'static str) -> Result<Vec<String>, Fault> {
        let strings = |list: &Value| list.as_array()?.iter().map(scalar).collect();
        Ok(self.read(key, "a list of strings", strings)?.unwrap_or_default())
    }

    fn seconds(&self, key: &'static str, default: u64) -> Result<Duration, Fault> {
        const DAY: f64 = 86_400.0;
        let number = |value: &Value| scalar(value)?.trim().parse::<f64>().ok();
        Ok(match self.read(key, "a number of seconds", number)? {
            Some(seconds) if seconds > 0.0 => Duration::from_secs_f64(seconds.min(DAY)),
            _ => Duration::from_secs(default),
        })
    }

    /// An object, or the editor's list of `{name, value}`. Any value may be a secret.
    fn pairs(&self, key: &'static str) -> Result<Vec<(String, String)>, Fault> {
        let pair = |name: &str, value| Some((name.to_owned(), self.expand(&scalar(value)?)));
        let pairs: Option<Vec<_>> = match field(self.fields, key) {
            None => Some(Vec::new()),
            Some(Value::Object(map)) => map.iter().map(|(name, value)| pair(name, value)).collect(),
            Some(Value::Array(list)) => {
                list.iter().map(|item| pair(item["name"].as_str()?, &item["value"])).collect()
            }
            Some(_) => None,
        };
        let Some(pairs) = pairs else { return fault(key, "must be an object of strings") };
        self.secrets.borrow_mut().extend(pairs.iter().map(|(_, value)| value.clone()));
        Ok(pairs)
    }

    fn expand_if_pasted(&self, text: &str) -> String {
        if self.dialect == Dialect::Pasted { self.expand(text) } else { text.to_owned() }
    }

    fn expand(&self, text: &str) -> String {
        let mut pieces = text.split('$');
        let mut expanded = pieces.next().unwrap_or_default().to_owned();
        for piece in pieces {
            let braced = piece.strip_prefix('{').and_then(|inside| inside.split_once('}'));
            let end = piece.find(|c: char| !c.is_ascii_alphanumeric() && c != '_');
            let bare = Some(piece.split_at(end.unwrap_or(piece.len())));
            let reference = match self.dialect {
                Dialect::Original => braced.or(bare.filter(|(name, _)| !name.is_empty())),
                Dialect::Pasted => braced,
                Dialect::Editor => None,
            };
            expanded += &match reference {
                Some((name, rest)) => self.variable(name) + rest,
                None => format!("${piece}"),
            };
        }
        expanded
    }

    fn variable(&self, reference: &str) -> String {
        let (name, default) = reference.split_once(":-").unwrap_or((reference, ""));
        match name {
            "workspaceFolder" | "workspaceFolderBasename" => {
                self.names_workspace.set(true);
                let dir = self.workspace.unwrap_or(Path::new(""));
                let part =
                    if name == "workspaceFolder" { Some(dir.as_ref()) } else { dir.file_name() };
                part.unwrap_or_default().to_string_lossy().into_owned()
            }
            "userHome" | "HOME" => self.config.home().to_string_lossy().into_owned(),
            "pathSeparator" | "/" => std::path::MAIN_SEPARATOR.into(),
            _ => {
                let value = self.config.var(name.strip_prefix("env:").unwrap_or(name));
                self.secrets.borrow_mut().extend(value.map(str::to_owned));
                value.unwrap_or(default).to_owned()
            }
        }
    }
}

/// A string, or a number or boolean typed without its quotes.
fn scalar(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Number(_) | Value::Bool(_) => Some(value.to_string()),
        _ => None,
    }
}
