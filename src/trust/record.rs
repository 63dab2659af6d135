//! A JSON file of the user's that holds one value for each project or other path. Both functions block.

use std::collections::BTreeMap;
use std::io;
use std::path::Path;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::sys::fs;

const MAX_FILE: u64 = 4 << 20;

pub fn get<T: DeserializeOwned>(file: &Path, project: &Path) -> io::Result<Option<T>> {
    let mut all = read(file)?;
    Ok(if all.is_empty() { None } else { all.remove(&key(project)?) })
}

/// Replaces the project's value with what `change` makes of it. `None` stands for no value.
pub fn update<T: Serialize + DeserializeOwned>(
    file: &Path,
    project: &Path,
    change: impl FnOnce(Option<T>) -> Option<T>,
) -> io::Result<()> {
    let _lock = fs::lock(file)?;
    let mut all = read(file)?;
    let key = key(project)?;
    let earlier = all.remove(&key);
    if let Some(value) = change(earlier) {
        all.insert(key, value);
    }
    fs::write_private(file, &serde_json::to_vec_pretty(&all)?)
}

fn read<T: DeserializeOwned>(file: &Path) -> io::Result<BTreeMap<String, T>> {
    let parsed = fs::optional(fs::read_text(file, MAX_FILE))
        .and_then(|text| Ok(serde_json::from_str(text.as_deref().unwrap_or("{}"))?));
    parsed.map_err(|error| {
        io::Error::other(format!("{} cannot be read: {error}. Fix or delete it", file.display()))
    })
}

fn key(project: &Path) -> io::Result<String> {
    Ok(project.canonicalize()?.display().to_string())
}
