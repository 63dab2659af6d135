//! Reads one server's entry, from the original's file, a pasted one or the editor.

use std::cell::{Cell, RefCell};
use std::path::{Path, PathBuf};
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use serde_json::Value;
use url::Url;

use super::spec::{
    Endpoint, HeadersHelper, OAuthClient, Program, Remote, RemoteTransport, ServerSpec,
};
use crate::config::Config;

const CALL_TIMEOUT: Duration = Duration::from_secs(60);
/// A program's first start may have to download it, as under `npx` or `docker`.
const PROGRAM_START_TIMEOUT: Duration = Duration::from_secs(300);
const REMOTE_START_TIMEOUT: Duration = Duration::from_secs(30);
/// Gemini CLI and Windsurf have keys of their own for a server's address.
pub const URL_KEYS: [&str; 3] = ["url", "httpUrl", "serverUrl"];

/// Where an entry came from, which decides its defaults and what is expanded in it.
#[derive(Clone, Copy, PartialEq)]
pub enum Dialect {
    /// An entry of the original's list is off unless it is `enabled`. `$VAR` and `${VAR}` are
    /// expanded in `env`, `cwd` and the credentials.
    Original,
    /// In the object of Claude Desktop and Cursor, `${…}` is expanded anywhere and a bare `$` is text.
    Pasted,
    /// An entry from `session/new` is taken as it is.
    Editor,
}

/// A key of an entry, and what is wrong with it. It never quotes a value, which may be a secret.
#[derive(Debug, thiserror::Error)]
#[error("`{key}` {problem}")]
pub struct KeyFault {
    pub key: &'static str,
    problem: String,
}

fn fault<T>(key: &'static str, problem: impl Into<String>) -> Result<T, KeyFault> {
    Err(KeyFault { key, problem: problem.into() })
}

/// The value of a key in any letter case, as the original reads them. Null counts as absent.
pub fn field<'a>(object: &'a Value, key: &str) -> Option<&'a Value> {
    let found = object.as_object()?.iter().rfind(|(name, _)| name.eq_ignore_ascii_case(key));
    found.map(|(_, value)| value).filter(|value| !value.is_null())
}

pub struct SpecReader<'a> {
    fields: &'a Value,
    dialect: Dialect,
    config: &'a Config,
    /// What `${workspaceFolder}` stands for.
    workspace: Option<&'a Path>,
    /// Whether a value that was read so far names the workspace.
    names_workspace: Cell<bool>,
    /// Whether a value that was read so far is one that VS Code would ask its user for.
    names_input: Cell<bool>,
    /// What one unit of `timeout` is.
    timeout_unit: Duration,
    /// The values read so far that may be secrets.
    secrets: RefCell<Vec<String>>,
}

impl<'a> SpecReader<'a> {
    pub fn new(
        fields: &'a Value,
        dialect: Dialect,
        config: &'a Config,
        workspace: Option<&'a Path>,
    ) -> Self {
        Self {
            fields,
            dialect,
            config,
            workspace,
            names_workspace: Cell::new(false),
            names_input: Cell::new(false),
            timeout_unit: Duration::from_secs(1),
            secrets: RefCell::default(),
        }
    }

    /// Claude Code's files give `timeout` in milliseconds.
    pub fn counting_milliseconds(self) -> Self {
        Self { timeout_unit: Duration::from_millis(1), ..self }
    }

    /// Reads the entry. A fault in one that is switched off shows only if the user starts it.
    pub fn spec(self, name: &str) -> Result<ServerSpec, KeyFault> {
        let enabled = self.flag("enabled")?.unwrap_or(self.dialect != Dialect::Original)
            && self.flag("disabled")? != Some(true);
        match self.read_all(name) {
            Err(fault) if !enabled => {
                Ok(ServerSpec { enabled, ..ServerSpec::invalid(name, fault.to_string()) })
            }
            spec => Ok(ServerSpec { enabled, ..spec? }),
        }
    }

    fn read_all(self, name: &str) -> Result<ServerSpec, KeyFault> {
        let endpoint = self.endpoint();
        if self.names_input.get() {
            return fault("${input:…}", "is asked for only by VS Code; write `${env:NAME}` there");
        }
        let endpoint = endpoint?;
        let mut approved_tools = [self.list("autoApprove")?, self.list("alwaysAllow")?].concat();
        if self.flag("trust")? == Some(true) {
            approved_tools.push("*".to_owned());
        }
        let start_timeout = match endpoint {
            Endpoint::Program(_) => PROGRAM_START_TIMEOUT,
            Endpoint::Remote(_) | Endpoint::Invalid(_) => REMOTE_START_TIMEOUT,
        };
        let mut about = vec![self.text("description")?, self.text("category")?];
        about.push(self.list("tags")?.iter().map(|tag| format!("#{tag} ")).collect());
        about.retain(|part| !part.is_empty());
        Ok(ServerSpec {
            name: name.to_owned(),
            enabled: true,
            about: about.join(" · ").trim().to_owned(),
            endpoint,
            call_timeout: self.time("timeout", self.timeout_unit, CALL_TIMEOUT)?,
            start_timeout: self.time("initTimeout", Duration::from_secs(1), start_timeout)?,
            overrides: self.list("overrides")?,
            enabled_tools: [
                self.list("enabledTools")?,
                self.list("includeTools")?,
                self.copilots_tools(),
            ]
            .concat(),
            disabled_tools: [self.list("disabledTools")?, self.list("excludeTools")?].concat(),
            approved_tools,
            channels: self.list("channels")?,
            per_session: self.names_workspace.get(),
            from_editor: self.dialect == Dialect::Editor,
            secrets: self.secrets.into_inner(),
        })
    }

    fn endpoint(&self) -> Result<Endpoint, KeyFault> {
        let key = if field(self.fields, "transport").is_some() { "transport" } else { "type" };
        match self.text(key)?.trim().to_lowercase().replace(['-', '_'], "").as_str() {
            "" if self.url_key().is_some() && self.command_words()?.concat().is_empty() => {
                self.remote(None)
            }
            "remote" => self.remote(None),
            "" | "stdio" | "local" => self.program(),
            "http" | "streamablehttp" => self.remote(Some(RemoteTransport::Streamable)),
            "sse" => self.remote(Some(RemoteTransport::Sse)),
            other => fault(key, format!("must be stdio, http or sse, not {other}")),
        }
    }

    fn url_key(&self) -> Option<&'static str> {
        URL_KEYS.into_iter().find(|key| field(self.fields, key).is_some())
    }

    /// Copilot lists the tools to offer under `tools`, where other files describe them.
    fn copilots_tools(&self) -> Vec<String> {
        let mut names = self.list("tools").unwrap_or_default();
        names.retain(|name| name != "*");
        names
    }

    /// A path of the entry's. One that is relative begins in the workspace.
    fn path(&self, key: &'static str) -> Result<Option<PathBuf>, KeyFault> {
        let path = Some(self.expand(&self.text(key)?)).filter(|path| !path.is_empty());
        let base = self.workspace.unwrap_or(Path::new(""));
        Ok(path.map(|path| base.join(self.config.expand_home(&path))))
    }

    fn program(&self) -> Result<Endpoint, KeyFault> {
        let words = self.command_words()?.into_iter().chain(self.list("args")?);
        let mut words = words.map(|word| self.expand_if_pasted(&word));
        let command = words.next().unwrap_or_default();
        if command.is_empty() {
            return fault("command", "is missing: a server needs a `command` or a `url`");
        }
        let session_dir = self.workspace.map(Path::to_owned);
        Ok(Endpoint::Program(Program {
            command,
            args: words.collect(),
            env: [self.pairs("env")?, self.pairs("environment")?].concat(),
            env_file: self.path("envFile")?,
            cwd: self.path("cwd")?.or(session_dir),
        }))
    }

    /// Cursor takes a whole line, such as `npx -y server`. A path may have spaces, and stays whole.
    /// opencode takes a list.
    fn command_words(&self) -> Result<Vec<String>, KeyFault> {
        if field(self.fields, "command").is_some_and(Value::is_array) {
            return self.list("command");
        }
        let command = self.text("command")?.trim().to_owned();
        let is_line = self.dialect == Dialect::Pasted
            && command.split_once(' ').is_some_and(|(first, _)| !first.contains(['/', '\\', '$']));
        Ok(shlex::split(&command).filter(|_| is_line).unwrap_or_else(|| vec![command]))
    }

    fn remote(&self, transport: Option<RemoteTransport>) -> Result<Endpoint, KeyFault> {
        let key = self.url_key().unwrap_or("url");
        let url = Url::parse(&self.expand_if_pasted(&self.text(key)?)).ok();
        let Some(url) = url.filter(|url| matches!(url.scheme(), "http" | "https")) else {
            return fault(key, "must be an http:// or https:// address");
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
        let oauth = self.oauth_client()?;
        let line = Some(self.text("headersHelper")?).filter(|line| !line.trim().is_empty());
        let headers_helper =
            line.map(|line| HeadersHelper { line, dir: self.workspace.map(Path::to_owned) });
        Ok(Endpoint::Remote(Box::new(Remote { url, headers, headers_helper, transport, oauth })))
    }

    /// The client for a login. Claude Code has it under `oauth`, Cursor under `auth`, and crush in
    /// keys of the entry itself.
    fn oauth_client(&self) -> Result<OAuthClient, KeyFault> {
        let oauth = field(self.fields, "oauth").or(field(self.fields, "auth"));
        let oauth = oauth.filter(|oauth| !oauth.is_boolean()).unwrap_or(self.fields);
        if !oauth.is_object() {
            return fault("oauth", r#"must be an object, such as {"clientId": "…"}"#);
        }
        let text = |keys: &[&str]| {
            let value = keys.iter().find_map(|key| field(oauth, key))?;
            Some(self.expand(&scalar(value)?)).filter(|text| !text.is_empty())
        };
        let Ok(callback_port) =
            text(&["callbackPort", "oauth_callback_port"]).map(|port| port.parse()).transpose()
        else {
            return fault("callbackPort", "must be the number of a port");
        };
        let scopes = match field(oauth, "scopes") {
            Some(Value::Array(scopes)) => scopes.iter().filter_map(scalar).collect(),
            _ => {
                let scopes = text(&["scopes", "scope"]).unwrap_or_default();
                scopes.split_whitespace().map(str::to_owned).collect()
            }
        };
        let client_secret = text(&["clientSecret", "client_secret", "oauth_client_secret"]);
        self.secrets.borrow_mut().extend(client_secret.clone());
        Ok(OAuthClient {
            client_id: text(&["clientId", "client_id", "oauth_client_id"]),
            client_secret,
            metadata_url: text(&["clientMetadataUrl"]),
            callback_port,
            scopes,
        })
    }

    /// The header that `auth` asks for.
    fn credentials(&self) -> Result<Option<(String, String)>, KeyFault> {
        let Some(auth) = field(self.fields, "auth") else { return Ok(None) };
        if !auth.is_object() {
            return fault("auth", "must be an object with a `type`");
        }
        let part = |key| self.expand(&field(auth, key).and_then(scalar).unwrap_or_default());
        let token = part("token");
        let password = part("password");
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

    /// The value of a key as `convert` reads it. `wanted` tells the user what it must be.
    fn read<T>(
        &self,
        key: &'static str,
        wanted: &str,
        convert: impl Fn(&Value) -> Option<T>,
    ) -> Result<Option<T>, KeyFault> {
        match field(self.fields, key).map(convert) {
            Some(None) => fault(key, format!("must be {wanted}")),
            value => Ok(value.flatten()),
        }
    }

    fn flag(&self, key: &'static str) -> Result<Option<bool>, KeyFault> {
        self.read(key, "true or false", Value::as_bool)
    }

    fn text(&self, key: &'static str) -> Result<String, KeyFault> {
        Ok(self.read(key, "a string", scalar)?.unwrap_or_default())
    }

    fn list(&self, key: &'static str) -> Result<Vec<String>, KeyFault> {
        let strings = |list: &Value| list.as_array()?.iter().map(scalar).collect();
        Ok(self.read(key, "a list of strings", strings)?.unwrap_or_default())
    }

    fn time(
        &self,
        key: &'static str,
        unit: Duration,
        default: Duration,
    ) -> Result<Duration, KeyFault> {
        const DAY: f64 = 86_400.0;
        let wanted =
            if unit.as_secs() == 1 { "a number of seconds" } else { "a number of milliseconds" };
        let number = |value: &Value| scalar(value)?.trim().parse::<f64>().ok();
        Ok(match self.read(key, wanted, number)? {
            Some(units) if units > 0.0 => {
                Duration::from_secs_f64((units * unit.as_secs_f64()).min(DAY))
            }
            _ => default,
        })
    }

    /// Reads an object, or the editor's list of `{name, value}`. Any value may be a secret.
    fn pairs(&self, key: &'static str) -> Result<Vec<(String, String)>, KeyFault> {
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

    /// Replaces each reference to a variable, as the entry's dialect spells those.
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
            "workspaceFolder" | "workspaceFolderBasename" | "CLAUDE_PROJECT_DIR" => {
                self.names_workspace.set(true);
                let dir = self.workspace.unwrap_or(Path::new(""));
                let part =
                    if name.ends_with("Basename") { dir.file_name() } else { Some(dir.as_ref()) };
                part.unwrap_or_default().to_string_lossy().into_owned()
            }
            "userHome" | "HOME" => self.config.home().to_string_lossy().into_owned(),
            _ if name.starts_with("input:") => {
                self.names_input.set(true);
                String::new()
            }
            "pathSeparator" | "/" => std::path::MAIN_SEPARATOR.into(),
            _ => {
                let value = self.config.var(name.strip_prefix("env:").unwrap_or(name));
                self.secrets.borrow_mut().extend(value.map(str::to_owned));
                value.unwrap_or(default).to_owned()
            }
        }
    }
}

/// The text of a string, or of a number or boolean that was typed without its quotes.
fn scalar(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Number(_) | Value::Bool(_) => Some(value.to_string()),
        _ => None,
    }
}
