//! Contexts: named snapshots of files, in `~/.chatcli/contexts`. Here they are called bundles,
//! since the whole module above is about context.

mod attach;
mod bundle;
mod passages;
mod scan;

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub(super) use attach::add;
pub use attach::{Delivery, attach, attached, detach, sources};
pub use bundle::{Bundle, Labels};
pub use passages::{Indexed, search};
pub use scan::Scanner;
use serde::Deserialize;

use crate::compat::{self, nullable};
use crate::knowledge::{files, name_key};
use crate::session::Session;
use crate::sys::fs;

/// JSON escapes, and a chunked bundle's second copy, make a file larger than its content.
const MAX_FILE: u64 = 512 << 20;

/// What is known of a saved bundle without holding its files.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Saved {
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

impl Saved {
    fn read(path: &Path) -> io::Result<Self> {
        let saved: Self = compat::read(path, MAX_FILE)?;
        if saved.name.is_empty() {
            return Err(io::Error::other("it has no `name`, so it is not a context"));
        }
        Ok(Self { path: path.to_owned(), ..saved })
    }

    /// Blocks.
    pub fn load(&self) -> io::Result<Bundle> {
        Bundle::read(&self.path)
    }
}

fn dir(session: &Session) -> PathBuf {
    session.config().dir().join("contexts")
}

/// By name. Blocks, as does everything in this module.
pub fn list(session: &Session) -> Vec<Arc<Saved>> {
    let paths = files::entries(&dir(session)).into_iter();
    let mut saved: Vec<_> = (paths.filter(|path| files::has_extension(path, "json")))
        .filter_map(|path| files::cached(session, &path, Saved::read))
        .collect();
    saved.sort_by(|a, b| a.name.cmp(&b.name));
    saved
}

pub fn find(session: &Session, name: &str) -> io::Result<Arc<Saved>> {
    let (saved, key) = (list(session), name_key(name));
    let exact = saved.iter().find(|saved| saved.name == name);
    let found = exact.or_else(|| saved.iter().find(|saved| name_key(&saved.name) == key));
    found.cloned().ok_or_else(|| io::Error::other(format!("there is no context named `{name}`")))
}

/// Saves a bundle under a name that is free, or with `replace` in the place of its holder.
pub fn create(session: &Session, bundle: &mut Bundle, replace: bool) -> io::Result<()> {
    let _lock = fs::lock(&dir(session).join("names"))?;
    let path = match find(session, &bundle.name) {
        Ok(old) if replace => old.path.clone(),
        Ok(old) => {
            let name = &old.name;
            let ways = "choose another name, or replace it by `create --force`";
            return Err(io::Error::other(format!("context `{name}` exists; {ways}")));
        }
        Err(_) => dir(session).join(format!("{}.json", uuid::Uuid::new_v4())),
    };
    bundle.id = path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
    bundle.write(&path)
}

/// Writes a bundle's JSON to a file that is new, or is an earlier export.
pub fn export(saved: &Saved, to: &Path) -> io::Result<()> {
    if to.exists() && !Saved::read(to).is_ok_and(|old| old.name == saved.name) {
        return Err(io::Error::other(format!("`{}` exists; name a new file", to.display())));
    }
    fs::write_in_place(to, &fs::read(&saved.path, MAX_FILE)?).map_err(compat::about(to))
}

pub fn delete(saved: &Saved) -> io::Result<()> {
    std::fs::remove_file(&saved.path).map_err(compat::about(&saved.path))
}
