//! Finds the templates in their directories, and settles which file wins a name.

use std::collections::{BTreeMap, VecDeque};
use std::path::{Path, PathBuf};

use super::directories::{Directory, Format};
use super::template::Template;
use crate::commands::registry::Registry;
use crate::knowledge::{FileStamp, name_key};
use crate::sys::fs;
use crate::text;
use crate::trust::Standing;

const MAX_FILE_BYTES: u64 = 512 << 10;
/// This many entries are looked at in one directory, its namespaces included.
const MAX_ENTRIES: usize = 2_000;
const MAX_NAMESPACES: usize = 5;
/// One scan reads this many bytes at most.
const MAX_TOTAL_BYTES: u64 = 32 << 20;

/// A template without its body. With bodies, each open project would hold a copy of all the user's
/// templates.
pub struct Summary {
    pub path: PathBuf,
    format: Format,
    pub about: String,
    pub hint: Option<String>,
}

impl Summary {
    /// Reads the whole template. This blocks.
    pub fn load(&self) -> Option<Template> {
        read(&self.path, self.format, &mut { MAX_TOTAL_BYTES }).ok()
    }
}

#[derive(Default)]
pub struct Catalog {
    pub templates: BTreeMap<String, Summary>,
    /// The files that were not taken, each with the reason.
    pub skipped: Vec<(PathBuf, Standing)>,
    /// Each directory and file that was looked at, as it stood just before.
    sources: Vec<(PathBuf, Option<FileStamp>)>,
    /// A source was so new that its stamp may miss the next write.
    unsettled: bool,
}

impl Catalog {
    /// Whether a new scan would find the same. It opens no file, but it blocks.
    pub fn is_current(&self) -> bool {
        !self.unsettled && self.sources.iter().all(|(path, stamp)| FileStamp::of(path) == *stamp)
    }

    /// Notes how the path stands, and says whether anything is there.
    fn depend_on(&mut self, path: &Path) -> bool {
        let stamp = FileStamp::of(path);
        self.sources.push((path.to_owned(), stamp));
        self.unsettled |= stamp.is_some_and(|stamp| !stamp.is_settled);
        stamp.is_some()
    }

    /// Reads every template of these directories. This blocks.
    pub fn scan(directories: &[Directory], registry: &Registry) -> Self {
        let mut catalog = Self::default();
        let mut bytes_left = MAX_TOTAL_BYTES;
        for directory in directories {
            for file in catalog.files_in(directory) {
                catalog.depend_on(&file.path);
                let added = check_link(&file.path, directory)
                    .and_then(|()| read(&file.path, file.format, &mut bytes_left))
                    .map_err(Standing::Broken)
                    .and_then(|template| catalog.add(registry, &file, template));
                if let Err(why) = added {
                    catalog.skipped.push((file.path, why));
                }
            }
        }
        catalog
    }

    /// Finds the template files of a directory and its namespaces, the shallowest first.
    fn files_in(&mut self, directory: &Directory) -> Vec<TemplateFile> {
        let mut files = Vec::new();
        let mut entries_left = MAX_ENTRIES;
        let mut folders = VecDeque::from([(directory.path.clone(), Vec::new())]);
        while let Some((folder, namespaces)) = folders.pop_front() {
            if !self.depend_on(&folder) {
                continue;
            }
            for (path, name) in entries(&folder, &mut entries_left) {
                if !path.is_dir() {
                    let known =
                        Format::of(&name).filter(|(format, _)| directory.formats.contains(format));
                    if let Some((format, stem)) = known {
                        files.push(TemplateFile {
                            path,
                            format,
                            namespaces: namespaces.clone(),
                            stem: stem.to_owned(),
                        });
                    }
                } else if namespaces.len() == MAX_NAMESPACES {
                    let why = format!("it is over {MAX_NAMESPACES} folders deep");
                    self.skipped.push((path, Standing::Broken(why)));
                } else if directory.has_namespaces {
                    // A folder whose name cannot be part of a command's adds nothing to it.
                    let namespace = command_word(&name).unwrap_or_default();
                    folders.push_back((path, [&namespaces[..], &[namespace]].concat()));
                }
            }
        }
        if entries_left == 0 {
            let why = format!("entries past the first {MAX_ENTRIES} are not read");
            self.skipped.push((directory.path.clone(), Standing::Broken(why)));
        }
        files
    }

    fn add(
        &mut self,
        registry: &Registry,
        file: &TemplateFile,
        template: Template,
    ) -> Result<(), Standing> {
        // Other agents take `name` for a title, such as `OpenSpec: Apply`, and go by the file's name.
        let stated = template.name.filter(|name| !name.contains(' '));
        let own = stated.and_then(|name| command_word(&name)).or_else(|| command_word(&file.stem));
        let own = own.ok_or_else(|| {
            Standing::Broken("its name may hold only letters, digits, spaces and `-_.:+`".into())
        })?;
        let words = file.namespaces.iter().chain([&own]).filter(|word| !word.is_empty());
        let name = words.map(String::as_str).collect::<Vec<_>>().join(":");
        if registry.is_reserved(&name) {
            return Err(Standing::Broken(format!("`/{name}` is a built-in; rename it")));
        }
        if let Some(winner) = self.templates.get(&name) {
            let winner = text::code(winner.path.display());
            return Err(Standing::Unused(format!("`/{name}` is taken by {winner}")));
        }
        let Template { about, hint, .. } = template;
        self.templates
            .insert(name, Summary { path: file.path.clone(), format: file.format, about, hint });
        Ok(())
    }
}

/// A file that has not been read yet.
struct TemplateFile {
    path: PathBuf,
    format: Format,
    /// The folders between it and its directory of templates.
    namespaces: Vec<String>,
    stem: String,
}

/// Each visible entry with its name in lower case, in order.
fn entries(dir: &Path, left: &mut usize) -> Vec<(PathBuf, String)> {
    let found = dir.read_dir().into_iter().flatten().take(*left).flatten();
    let mut entries: Vec<_> = found
        .map(|entry| (entry.path(), entry.file_name().to_string_lossy().to_lowercase()))
        .collect();
    *left -= entries.len();
    entries.retain(|(_, name)| !name.starts_with('.'));
    entries.sort();
    entries
}

/// A name as it is typed after the slash, if it can be typed as one word.
fn command_word(name: &str) -> Option<String> {
    let word = name_key(&name.split_whitespace().collect::<Vec<_>>().join("-"));
    let is_allowed = |c: char| c.is_alphanumeric() || "-_.:+".contains(c);
    ((1..=255).contains(&word.len()) && word.chars().all(is_allowed)).then_some(word)
}

/// Keeps a link from sending the model a key, or a file from outside a cloned project, under a
/// template's name. The link may be the file itself or any folder above it.
fn check_link(path: &Path, directory: &Directory) -> Result<(), String> {
    let real = path.canonicalize().map_err(|error| error.to_string())?;
    let extension = |path: &Path| path.extension().map(std::ffi::OsStr::to_ascii_lowercase);
    if extension(&real) != extension(path) {
        return Err("it is a link to another kind of file".into());
    }
    let is_inside = |root: &PathBuf| root.canonicalize().is_ok_and(|root| real.starts_with(root));
    if !directory.confined_to.as_ref().is_none_or(is_inside) {
        return Err(
            "it links to a file outside this project; move it to `~/.chatcli/commands`".into()
        );
    }
    Ok(())
}

fn read(path: &Path, format: Format, bytes_left: &mut u64) -> Result<Template, String> {
    if *bytes_left == 0 {
        return Err(format!("all templates together pass {} MiB", MAX_TOTAL_BYTES >> 20));
    }
    let text = fs::read_text(path, MAX_FILE_BYTES).map_err(|error| error.to_string())?;
    *bytes_left = bytes_left.saturating_sub(text.len() as u64);
    match format {
        Format::Markdown | Format::Prompt => Template::markdown(&text),
        Format::Toml => Template::toml(&text),
    }
}
