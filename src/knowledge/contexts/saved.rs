//! The folder of saved contexts.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::Deserialize;

use super::context::{Context, MAX_JSON_BYTES};
use crate::compat::{self, nullable};
use crate::knowledge::files;
use crate::knowledge::names::name_key;
use crate::session::Session;
use crate::sys::fs;

/// What is known of a saved context without holding its files.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct SavedContext {
    #[serde(skip)]
    pub path: PathBuf,
    pub name: String,
    pub description: String,
    pub mode: String,
    pub total_size: u64,
    pub file_count: usize,
    #[serde(deserialize_with = "nullable")]
    pub tags: Vec<String>,
}

impl SavedContext {
    fn read(path: &Path) -> io::Result<Self> {
        let saved: Self = compat::read(path, MAX_JSON_BYTES)?;
        if saved.name.is_empty() {
            return Err(io::Error::other("it has no `name`, so it is not a context"));
        }
        Ok(Self { path: path.to_owned(), ..saved })
    }

    pub fn load(&self) -> io::Result<Context> {
        Context::read(&self.path)
    }
}

fn dir(session: &Session) -> PathBuf {
    session.config().dir().join("contexts")
}

/// Lists the saved contexts in order of name.
pub fn list(session: &Session) -> Vec<Arc<SavedContext>> {
    let paths = files::entries(&dir(session)).into_iter();
    let mut saved: Vec<_> = (paths.filter(|path| files::has_extension(path, "json")))
        .filter_map(|path| files::cached(session, &files::Found::at(path)?, SavedContext::read))
        .collect();
    saved.sort_by(|a, b| a.name.cmp(&b.name));
    saved
}

pub fn find(session: &Session, name: &str) -> io::Result<Arc<SavedContext>> {
    let saved = list(session);
    let key = name_key(name);
    let exact = saved.iter().find(|saved| saved.name == name);
    let found = exact.or_else(|| saved.iter().find(|saved| name_key(&saved.name) == key));
    found.cloned().ok_or_else(|| io::Error::other(format!("there is no context named `{name}`")))
}

/// Saves a new context. Its name must be free, unless `replace` lets it overwrite the old one.
pub fn create(session: &Session, context: &mut Context, replace: bool) -> io::Result<()> {
    let _lock = fs::lock(&dir(session).join("names"))?;
    let path = match find(session, &context.name) {
        Ok(old) if replace => old.path.clone(),
        Ok(old) => {
            let name = &old.name;
            let ways = "choose another name, or replace it by `create --force`";
            return Err(io::Error::other(format!("context `{name}` exists; {ways}")));
        }
        Err(_) => dir(session).join(format!("{}.json", uuid::Uuid::new_v4())),
    };
    context.id = path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
    context.write(&path)
}

/// Writes a context's JSON to a file that is new, or is an earlier export.
pub fn export(saved: &SavedContext, to: &Path) -> io::Result<()> {
    if to.exists() && !SavedContext::read(to).is_ok_and(|old| old.name == saved.name) {
        return Err(io::Error::other(format!("`{}` exists; name a new file", to.display())));
    }
    fs::write_in_place(to, &fs::read(&saved.path, MAX_JSON_BYTES)?).map_err(compat::naming_file(to))
}

pub fn delete(saved: &SavedContext) -> io::Result<()> {
    std::fs::remove_file(&saved.path).map_err(compat::naming_file(&saved.path))
}
