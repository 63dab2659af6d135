//! One saved context, in the original's shape.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::MAX_FILE;
use super::scan::{self, Scanner};
use crate::compat::{self, Time, Unknown, nullable};
use crate::knowledge::name_key;
use crate::sys::fs;
use crate::text;

/// About 30,000 tokens.
const CHUNK: usize = 120_000;
const MAX_CONTENT: usize = 200 << 20;
pub(super) const MAX_DESCRIPTION: usize = 500;
/// The key in `metadata` under which we note what was scanned, a path to a line.
const SOURCES: &str = "source_paths";

/// A bundle's mode.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Summary,
    Chunked,
    Smart,
    Knowledge,
    #[default]
    #[serde(other)]
    Full,
}

impl Kind {
    pub fn word(self) -> &'static str {
        ["summary", "chunked", "smart", "knowledge", "full"][self as usize]
    }

    /// The most files and bytes that a scan takes.
    pub(super) fn limits(self) -> (usize, usize) {
        let (files, mebibytes) =
            [(1000, 5), (1000, 100), (200, 20), (5000, 100), (500, 50)][self as usize];
        (files, mebibytes << 20)
    }

    /// The part of a file that this mode is about.
    pub(super) fn excerpt(self, content: &str) -> &str {
        if self != Self::Summary {
            return content;
        }
        let lines: usize = content.split_inclusive('\n').take(10).map(str::len).sum();
        text::head(content, lines.min(500))
    }
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct File {
    pub path: String,
    pub content: String,
    pub size: u64,
    #[serde(rename = "Type")]
    pub language: String,
    #[serde(flatten)]
    pub(super) unknown: Unknown,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Chunk {
    pub index: usize,
    total_chunks: usize,
    #[serde(deserialize_with = "nullable")]
    pub files: Vec<File>,
    description: String,
    total_size: usize,
    est_tokens: usize,
    #[serde(flatten)]
    unknown: Unknown,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Bundle {
    pub(super) id: String,
    pub name: String,
    pub description: String,
    #[serde(deserialize_with = "nullable")]
    pub files: Vec<File>,
    pub mode: Kind,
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

/// What a user can say about a bundle. What is not given stays.
#[derive(clap::Args)]
pub struct Labels {
    #[arg(long, short, ignore_case = true)]
    pub mode: Option<Kind>,
    #[arg(long, short, alias = "desc")]
    pub description: Option<String>,
    #[arg(long, short, value_delimiter = ',')]
    pub tags: Option<Vec<String>>,
}

impl Bundle {
    pub fn new(name: &str) -> io::Result<Self> {
        check_name(name)?;
        Ok(Self { name: name.to_owned(), created_at: Time::now(), ..Self::default() })
    }

    pub(super) fn read(path: &Path) -> io::Result<Self> {
        compat::read(path, MAX_FILE).map_err(compat::about(path))
    }

    /// An exported bundle. Someone else may have made it, so it names nothing to scan here.
    pub fn import(path: &Path) -> io::Result<Self> {
        let mut bundle = Self::read(path)?;
        check_name(&bundle.name).map_err(compat::about(path))?;
        if bundle.files.iter().all(|file| file.path.is_empty()) {
            let cause = "it has no `files` with a `Path`, so it is not an exported context";
            return Err(compat::about(path)(io::Error::other(cause)));
        }
        bundle.metadata.remove(SOURCES);
        Ok(bundle)
    }

    /// The files of all, by path; where two have the same, the newer bundle's.
    pub fn merged(name: &str, parts: impl Iterator<Item = io::Result<Self>>) -> io::Result<Self> {
        let mut merged = Self { tags: vec!["merged".into()], ..Self::new(name)? };
        let (mut names, mut by_path) = (Vec::new(), BTreeMap::new());
        for part in parts {
            let Self { name, mode, updated_at, files, .. } = part?;
            names.push(name);
            if mode == Kind::Knowledge {
                merged.mode = mode;
            }
            let updated = updated_at.instant();
            for file in files {
                if by_path.get(&file.path).is_none_or(|(other, _)| *other <= updated) {
                    by_path.insert(file.path.clone(), (updated, file));
                }
            }
            check_size(size(by_path.values().map(|(_, file)| file)), MAX_CONTENT)?;
        }
        let description = format!("Merged from {}", names.join(", "));
        merged.description = text::head(&description, MAX_DESCRIPTION).to_owned();
        merged.files = by_path.into_values().map(|(_, file)| file).collect();
        Ok(merged)
    }

    pub fn label(&mut self, labels: Labels) -> io::Result<()> {
        if labels.description.as_ref().is_some_and(|text| text.len() > MAX_DESCRIPTION) {
            let cause = format!("a description takes at most {MAX_DESCRIPTION} bytes");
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

    /// What was last scanned, if we did the scan.
    pub fn sources(&self) -> Vec<PathBuf> {
        let sources = self.metadata.get(SOURCES).and_then(Value::as_str);
        sources.unwrap_or_default().lines().map(PathBuf::from).collect()
    }

    /// Replaces the files by those found now. Returns what was left out, and why.
    pub fn scan(&mut self, scanner: &Scanner, sources: &[PathBuf]) -> io::Result<Vec<String>> {
        let left_out;
        (self.files, left_out) = scanner.scan(sources, self.mode)?;
        self.chunks.clear();
        let sources: Vec<_> = sources.iter().map(|path| path.to_string_lossy()).collect();
        self.metadata.insert(SOURCES.into(), sources.join("\n").into());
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
        (self.file_count, self.total_size) = (self.files.len(), size(&self.files));
        check_size(self.total_size, MAX_CONTENT)?;
        if self.mode == Kind::Chunked && self.chunks.is_empty() {
            (self.chunks, self.chunk_strategy) = (chunks(&self.files), "size".into());
        }
        self.is_chunked = !self.chunks.is_empty();
        if !self.is_chunked {
            self.chunk_strategy.clear();
        }
        self.updated_at = Time::now();
        let json = serde_json::to_vec(self)?;
        // Or it would be saved, and never read again.
        check_size(json.len(), MAX_FILE as usize)?;
        fs::write_private(path, &json).map_err(compat::about(path))
    }

    pub fn chunk(&self, index: usize) -> io::Result<&Chunk> {
        self.chunks.iter().find(|chunk| chunk.index == index).ok_or_else(|| {
            let (name, count) = (&self.name, self.chunks.len());
            io::Error::other(match count {
                0 => format!("`{name}` has no chunks; update it with `--mode chunked`"),
                _ => format!("`{name}` has chunks 1 to {count}, and no chunk {index}"),
            })
        })
    }
}

pub(super) fn size<'a>(files: impl IntoIterator<Item = &'a File>) -> usize {
    files.into_iter().map(|file| file.content.len()).sum()
}

fn chunks(files: &[File]) -> Vec<Chunk> {
    let mut filled = 0;
    let fits = |last: &File, next: &File| {
        filled += last.content.len();
        let fits = filled + next.content.len() <= CHUNK;
        filled = if fits { filled } else { 0 };
        fits
    };
    let groups: Vec<_> = files.chunk_by(fits).collect();
    let chunk = |(files, index): (&&[File], usize)| Chunk {
        index,
        total_chunks: groups.len(),
        files: files.to_vec(),
        description: format!("Part {index} of {}", groups.len()),
        total_size: size(*files),
        est_tokens: size(*files) / 4,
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
