//! Finds the plugins in their folder, and follows changes to it.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use futures::StreamExt;
use tokio::sync::{Mutex, OnceCell};

use super::load::{Plugin, load};
use super::signature;
use crate::config::Config;
use crate::session::{Process, Session};
use crate::sys::Part;
use crate::sys::{self, fs, watch};
use crate::tools::Tool;

const MAX_PLUGINS: usize = 64;

/// An executable in the folder: a plugin, or why it is not one.
pub struct Found {
    pub path: PathBuf,
    pub plugin: Result<Plugin, String>,
}

#[derive(Default)]
struct Plugins {
    watch: OnceCell<watch::Watch>,
    /// The watch sets it, and the next look at the folder clears it.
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
    let plugins = process.parts.get::<Plugins>();
    let config = &process.config;
    let follow = || {
        let paths = vec![dir(config), signature::keys_dir(config)];
        let changed = plugins.changed.clone();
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

/// Deletes the file and its signature. It touches the disk, so call it through `sys::blocking`.
pub fn uninstall(path: &Path) -> std::io::Result<()> {
    std::fs::remove_file(path)?;
    fs::optional(std::fs::remove_file(signature::file_of(path))).map(drop)
}

async fn scan(config: &Arc<Config>) -> Arc<[Found]> {
    let dir = dir(config);
    let paths = sys::blocking(move || executables(&dir)).await;
    let load = |(index, path): (usize, PathBuf)| async move {
        let plugin = if index < MAX_PLUGINS {
            load(config, &path).await
        } else {
            Err(format!("the limit is {MAX_PLUGINS} plugins"))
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
