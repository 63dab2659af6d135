//! Executables in `~/.chatcli/plugins`, as tools.

mod arguments;
mod run;
mod signature;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;

use futures::StreamExt;
use serde_json::Value;
use tokio::sync::{Mutex, OnceCell};

use super::{Tool, names};
use crate::config::Config;
use crate::session::{Process, Session};
use crate::sys::Part;
use crate::sys::{self, fs, process, watch};
use crate::text;

const MAX_PLUGINS: usize = 64;
/// For `--metadata` and `--schema`, which the first turn waits for.
const ANSWER_TIME: Duration = Duration::from_secs(5);
const MAX_ANSWER_BYTES: usize = 64 << 10;

pub struct Plugin {
    /// As it calls itself, by convention `@name`.
    pub name: String,
    pub description: String,
    pub usage: String,
    pub version: String,
    /// The file of the key that signed it.
    pub signer: Option<String>,
    pub tool: Tool,
}

/// An executable in the folder: a plugin, or why it is not one.
pub struct Found {
    pub path: PathBuf,
    pub plugin: Result<Plugin, String>,
}

#[derive(Default)]
struct Plugins {
    watch: OnceCell<watch::Watch>,
    changed: Arc<AtomicBool>,
    found: Mutex<Option<Arc<[Found]>>>,
}

impl Part for Plugins {
    type Scope = Process;
}

pub fn dir(config: &Config) -> PathBuf {
    config.dir().join("plugins")
}

/// What the folder holds. It is scanned again only after a change, or if `afresh`.
pub async fn found(process: &Process, afresh: bool) -> Arc<[Found]> {
    let (plugins, config) = (process.parts.get::<Plugins>(), &process.config);
    let follow = || {
        let (paths, changed) =
            (vec![dir(config), signature::keys_dir(config)], plugins.changed.clone());
        sys::blocking(|| watch::watch(paths, move || changed.store(true, SeqCst)))
    };
    plugins.watch.get_or_init(follow).await;
    let mut kept = plugins.found.lock().await;
    let stale = plugins.changed.swap(false, SeqCst) || afresh;
    let found = match kept.take().filter(|_| !stale) {
        Some(found) => found,
        None => scan(config).await,
    };
    kept.insert(found).clone()
}

/// The plugins' tools. The user is told of each file that is left out.
pub async fn tools(session: &Session) -> Vec<Tool> {
    let mut tools = Vec::new();
    for Found { path, plugin } in found(&session.process, false).await.iter() {
        match plugin {
            Ok(plugin) => tools.push(plugin.tool.clone()),
            Err(cause) => {
                session.notify(format!("The plugin {} is not loaded: {cause}.", path.display()))
            }
        }
    }
    tools
}

/// Deletes the file and its signature. Blocks.
pub fn uninstall(path: &Path) -> std::io::Result<()> {
    std::fs::remove_file(path)?;
    fs::optional(std::fs::remove_file(signature::file_of(path))).map(drop)
}

async fn scan(config: &Arc<Config>) -> Arc<[Found]> {
    let dir = dir(config);
    let paths = sys::blocking(move || executables(&dir)).await;
    let load = |(index, path): (usize, PathBuf)| async move {
        let plugin = match index < MAX_PLUGINS {
            true => load(config, &path).await,
            false => Err(format!("the limit is {MAX_PLUGINS} plugins")),
        };
        Found { path, plugin }
    };
    let mut found: Vec<_> =
        futures::stream::iter(paths.into_iter().enumerate()).map(load).buffered(16).collect().await;
    let mut taken = std::collections::HashSet::new();
    for Found { plugin, .. } in &mut found {
        if let Ok(Plugin { name, tool, .. }) = plugin
            && !taken.insert(tool.spec.name.clone())
        {
            *plugin = Err(format!("another plugin is already called {name}"));
        }
    }
    found.into()
}

fn executables(dir: &Path) -> Vec<PathBuf> {
    let is_plugin = |path: &PathBuf| {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let Ok(metadata) = path.metadata() else { return false };
        #[cfg(unix)]
        if std::os::unix::fs::MetadataExt::mode(&metadata) & 0o111 == 0 {
            return false;
        }
        metadata.is_file() && !name.starts_with('.') && !name.ends_with(".sig")
    };
    let entries = dir.read_dir().into_iter().flatten().flatten();
    let mut paths: Vec<_> = entries.map(|entry| entry.path()).filter(is_plugin).collect();
    paths.sort();
    paths
}

async fn verify(config: &Arc<Config>, path: &Path) -> Result<Option<String>, String> {
    let (config, path) = (config.clone(), path.to_owned());
    sys::blocking(move || signature::check(&config, &path)).await
}

async fn load(config: &Arc<Config>, path: &Path) -> Result<Plugin, String> {
    let signer = verify(config, path).await?;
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

/// One that is named after a built-in tool takes that tool's name, and so its place.
fn tool_name(name: &str) -> String {
    let replaced: Vec<_> =
        super::standard().iter().filter(|tool| names::covers(name, &tool.spec.name)).collect();
    let name = name.trim_start_matches('@');
    match replaced[..] {
        [tool] => tool.spec.name.clone(),
        _ if name.starts_with(|c: char| c.is_ascii_alphabetic()) => names::safe(name),
        _ => names::safe(&format!("plugin_{name}")),
    }
}

/// The JSON object that the plugin prints for a flag. Other lines may come before and after it.
async fn ask(config: &Arc<Config>, path: &Path, flag: &str) -> Result<Value, String> {
    let mut command = super::child::command(config, path).await;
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
