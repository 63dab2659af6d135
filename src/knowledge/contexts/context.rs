//! One saved context, in the original's shape.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::content::{ContextFile, ContextMode, content_bytes};
use super::scan::{self, Scanner};
use crate::compat::{self, Time, Unknown, nullable};
use crate::knowledge::names::name_key;
use crate::sys::fs;
use crate::text;

/// JSON escapes, and the second copy that chunks hold, make a file larger than its content.
pub(super) const MAX_JSON_BYTES: u64 = 512 << 20;
/// A chunk holds about 30,000 tokens.
const CHUNK_BYTES: usize = 120_000;
const MAX_CONTENT_BYTES: usize = 200 << 20;
pub(super) const MAX_DESCRIPTION_BYTES: usize = 500;
/// The key in `metadata` under which we note what was scanned, a path to a line.
const SOURCES_KEY: &str = "source_paths";

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Chunk {
    pub index: usize,
    total_chunks: usize,
    #[serde(deserialize_with = "nullable")]
    pub files: Vec<ContextFile>,
    description: String,
    total_size: usize,
    est_tokens: usize,
    #[serde(flatten)]
    unknown: Unknown,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Context {
    pub(super) id: String,
    pub name: String,
    pub description: String,
    #[serde(deserialize_with = "nullable")]
    pub files: Vec<ContextFile>,
    pub mode: ContextMode,
    pub total_size: usize,
    file_count: usize,
    created_at: Time,
    pub updated_at: Time,
    #[serde(deserialize_with = "nullable")]
    pub tags: Vec<String>,
    #[serde(deserialize_with = "nullable")]
    metadata: Unknown,
    #[serde(deserialize_with = "nullable")]
    scan_options_metadata: Unknown,
    is_chunked: bool,
    #[serde(skip_serializing_if = "String::is_empty")]
    chunk_strategy: String,
    #[serde(deserialize_with = "nullable", skip_serializing_if = "Vec::is_empty")]
    pub chunks: Vec<Chunk>,
    #[serde(flatten)]
    unknown: Unknown,
}

/// What a user can say about a context. What is not given stays.
#[derive(clap::Args)]
pub struct Labels {
    #[arg(long, short, ignore_case = true)]
    pub mode: Option<ContextMode>,
    #[arg(long, short, alias = "desc")]
    pub description: Option<String>,
    #[arg(long, short, value_delimiter = ',')]
    pub tags: Option<Vec<String>>,
}

impl Context {
    pub fn new(name: &str) -> io::Result<Self> {
        check_name(name)?;
        Ok(Self { name: name.to_owned(), created_at: Time::now(), ..Self::default() })
    }

    pub(super) fn read(path: &Path) -> io::Result<Self> {
        compat::read(path, MAX_JSON_BYTES).map_err(compat::naming_file(path))
    }

    /// Reads an exported context. Someone else may have made it, so its source paths are dropped.
    pub fn import(path: &Path) -> io::Result<Self> {
        let mut context = Self::read(path)?;
        check_name(&context.name).map_err(compat::naming_file(path))?;
        if context.files.iter().all(|file| file.path.is_empty()) {
            let cause = "it has no `files` with a `Path`, so it is not an exported context";
            return Err(compat::naming_file(path)(io::Error::other(cause)));
        }
        context.metadata.remove(SOURCES_KEY);
        Ok(context)
    }

    /// Makes one context of the files of several. Where two have the same path, the newer one wins.
    pub fn merged(name: &str, parts: impl Iterator<Item = io::Result<Self>>) -> io::Result<Self> {
        let mut merged = Self { tags: vec!["merged".into()], ..Self::new(name)? };
        let mut names = Vec::new();
        let mut by_path = BTreeMap::new();
        for part in parts {
            let Self { name, mode, updated_at, files, .. } = part?;
            names.push(name);
            if mode == ContextMode::Knowledge {
                merged.mode = mode;
            }
            let updated = updated_at.instant();
            for file in files {
                if by_path.get(&file.path).is_none_or(|(other, _)| *other <= updated) {
                    by_path.insert(file.path.clone(), (updated, file));
                }
            }
            check_size(content_bytes(by_path.values().map(|(_, file)| file)), MAX_CONTENT_BYTES)?;
        }
        let description = format!("Merged from {}", names.join(", "));
        merged.description = text::head(&description, MAX_DESCRIPTION_BYTES).to_owned();
        merged.files = by_path.into_values().map(|(_, file)| file).collect();
        Ok(merged)
    }

    pub fn set_labels(&mut self, labels: Labels) -> io::Result<()> {
        if labels.description.as_ref().is_some_and(|text| text.len() > MAX_DESCRIPTION_BYTES) {
            let cause = format!("a description takes at most {MAX_DESCRIPTION_BYTES} bytes");
            return Err(io::Error::other(cause));
        }
        if let Some(tags) = labels.tags {
            self.tags = tags.iter().map(|tag| tag.trim().to_owned()).collect();
            if tags.len() > 10 || !self.tags.iter().all(|tag| is_label(tag, 2..=20, "-_")) {
                return Err(io::Error::other(
                    "give up to 10 tags of 2 to 20 letters, digits, `-` or `_`",
                ));
            }
        }
        if let Some(description) = labels.description {
            self.description = description;
        }
        if let Some(mode) = labels.mode.filter(|mode| *mode != self.mode) {
            self.mode = mode;
            self.chunks.clear();
        }
        Ok(())
    }

    /// The paths that were last scanned. The original does not record them.
    pub fn sources(&self) -> Vec<PathBuf> {
        let sources = self.metadata.get(SOURCES_KEY).and_then(Value::as_str);
        sources.unwrap_or_default().lines().map(PathBuf::from).collect()
    }

    /// Replaces the files by those found now. Returns what was left out, and why.
    pub fn scan(&mut self, scanner: &Scanner, sources: &[PathBuf]) -> io::Result<Vec<String>> {
        let (files, left_out) = scanner.scan(sources, self.mode)?;
        self.files = files;
        self.chunks.clear();
        let sources: Vec<_> = sources.iter().map(|path| path.to_string_lossy()).collect();
        self.metadata.insert(SOURCES_KEY.into(), sources.join("\n").into());
        let (files, bytes) = self.mode.limits();
        let options = [
            ("max_total_size", json!(bytes)),
            ("max_files_to_process", json!(files)),
            (
                "extensions",
                scan::extensions().map(|(extension, _)| format!(".{extension}")).collect(),
            ),
            ("exclude_dirs", json!(scan::SKIPPED_DIRS)),
            ("exclude_patterns", json!([])),
            ("include_hidden", json!(false)),
        ];
        self.scan_options_metadata.extend(options.map(|(key, value)| (key.into(), value)));
        Ok(left_out)
    }

    /// Brings the totals and chunks up to date, and saves.
    pub fn write(&mut self, path: &Path) -> io::Result<()> {
        self.file_count = self.files.len();
        self.total_size = content_bytes(&self.files);
        check_size(self.total_size, MAX_CONTENT_BYTES)?;
        if self.mode == ContextMode::Chunked && self.chunks.is_empty() {
            self.chunks = chunks(&self.files);
            self.chunk_strategy = "size".into();
        }
        self.is_chunked = !self.chunks.is_empty();
        if !self.is_chunked {
            self.chunk_strategy.clear();
        }
        self.updated_at = Time::now();
        let json = serde_json::to_vec(self)?;
        // A larger file could be saved, but never read again.
        check_size(json.len(), MAX_JSON_BYTES as usize)?;
        fs::write_private(path, &json).map_err(compat::naming_file(path))
    }

    pub fn chunk(&self, index: usize) -> io::Result<&Chunk> {
        self.chunks.iter().find(|chunk| chunk.index == index).ok_or_else(|| {
            let name = &self.name;
            let count = self.chunks.len();
            io::Error::other(match count {
                0 => format!("`{name}` has no chunks; update it with `--mode chunked`"),
                _ => format!("`{name}` has chunks 1 to {count}, and no chunk {index}"),
            })
        })
    }
}

/// Groups neighbouring files into chunks. A file is never split, however large it is.
fn chunks(files: &[ContextFile]) -> Vec<Chunk> {
    let mut filled = 0;
    let fits = |last: &ContextFile, next: &ContextFile| {
        filled += last.content.len();
        let fits = filled + next.content.len() <= CHUNK_BYTES;
        filled = if fits { filled } else { 0 };
        fits
    };
    let groups: Vec<_> = files.chunk_by(fits).collect();
    let chunk = |(files, index): (&&[ContextFile], usize)| Chunk {
        index,
        total_chunks: groups.len(),
        files: files.to_vec(),
        description: format!("Part {index} of {}", groups.len()),
        total_size: content_bytes(*files),
        est_tokens: content_bytes(*files) / 4,
        unknown: Unknown::new(),
    };
    groups.iter().zip(1..).map(chunk).collect()
}

fn check_size(bytes: usize, most: usize) -> io::Result<()> {
    if bytes <= most {
        return Ok(());
    }
    Err(io::Error::other(format!("the context would be over {} MiB; take fewer files", most >> 20)))
}

fn check_name(name: &str) -> io::Result<()> {
    if is_label(name, 3..=64, "-_ ") {
        return Ok(());
    }
    Err(io::Error::other("a context's name takes 3 to 64 letters, digits, spaces, `-` or `_`"))
}

fn is_label(text: &str, length: std::ops::RangeInclusive<usize>, signs: &str) -> bool {
    let key = name_key(text);
    length.contains(&key.chars().count())
        && key.contains(char::is_alphanumeric)
        && key.chars().all(|c| c.is_alphanumeric() || signs.contains(c))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn chunks_fill_up_in_order_and_never_split_a_file() {
        let file = |bytes| ContextFile { content: "x".repeat(bytes), ..ContextFile::default() };
        let chunks = chunks(&[70_000, 50_000, 1, 200_000, 1].map(file));
        let sizes: Vec<_> = chunks.iter().map(|chunk| (chunk.index, chunk.total_size)).collect();
        assert_eq!(sizes, [(1, 120_000), (2, 1), (3, 200_000), (4, 1)]);
    }
}
