//! Asks one executable what it is, and makes a tool of it.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;

use super::{arguments, run, signature};
use crate::config::Config;
use crate::config::child;
use crate::sys::process;
use crate::text;
use crate::tools::standard::standard;
use crate::tools::{Tool, names};

/// The first turn waits for `--metadata` and `--schema`, so each gets only this long.
const ANSWER_TIME: Duration = Duration::from_secs(5);
const MAX_ANSWER_BYTES: usize = 64 << 10;

pub struct Plugin {
    /// The name that it gives itself, by convention `@name`.
    pub name: String,
    pub description: String,
    pub usage: String,
    pub version: String,
    /// The file of the key that signed it.
    pub signer: Option<String>,
    pub tool: Tool,
}

pub async fn load(config: &Arc<Config>, path: &Path) -> Result<Plugin, String> {
    let signer = signature::verify(config, path).await?;
    let metadata = ask(config, path, "--metadata").await?;
    let part = |key: &str| text::one_line(metadata[key].as_str().unwrap_or_default(), 1000);
    let [name, description, usage, version] = ["name", "description", "usage", "version"].map(part);
    if name.trim_start_matches('@').is_empty() {
        return Err("its --metadata gives no `name`".into());
    }
    let (subcommands, schema) =
        arguments::describe(&ask(config, path, "--schema").await.unwrap_or_default());
    let about = format!("{description}\nUsage: {usage}{subcommands}");
    let tool = run::tool(&tool_name(&name), text::head(&about, 4096), schema, &name, path);
    Ok(Plugin { name, description, usage, version, signer, tool })
}

/// A plugin that is named after a built-in tool takes that tool's name, and so its place.
fn tool_name(name: &str) -> String {
    let replaced: Vec<_> =
        standard().iter().filter(|tool| names::covers(name, &tool.spec.name)).collect();
    let name = name.trim_start_matches('@');
    match replaced[..] {
        [tool] => tool.spec.name.clone(),
        _ if name.starts_with(|c: char| c.is_ascii_alphabetic()) => names::safe(name),
        _ => names::safe(&format!("plugin_{name}")),
    }
}

/// The JSON object that the plugin prints for a flag. Other lines may come before and after it.
async fn ask(config: &Arc<Config>, path: &Path, flag: &str) -> Result<Value, String> {
    let mut command = child::command(config, path).await;
    command.arg(flag);
    let ran = tokio::time::timeout(ANSWER_TIME, process::run(command, MAX_ANSWER_BYTES)).await;
    let ran = ran.map_err(|_| format!("{flag} took over {}", text::spoken(ANSWER_TIME)))?;
    let (code, printed) = ran.map_err(|error| match error.kind() {
        std::io::ErrorKind::NotFound => "the program on its `#!` line was not found; if the file has Windows line ends, save it with LF".into(),
        _ => format!("it cannot be started: {error}"),
    })?;
    let printed = printed.trim_start_matches('\u{feff}').trim_start();
    let start = if printed.starts_with('{') { Some(0) } else { printed.find("\n{") };
    let answer = start.and_then(|start| {
        serde_json::Deserializer::from_str(&printed[start..]).into_iter().next()?.ok()
    });
    match code {
        0 => answer.ok_or_else(|| format!("{flag} did not print a JSON object of at most 64 KiB")),
        _ => Err(format!("{flag} ended with code {code}: {}", text::one_line(printed, 200))),
    }
}
