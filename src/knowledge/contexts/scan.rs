//! Finds the source and text files that a context is made of.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

use ignore::gitignore::{Gitignore, GitignoreBuilder};

use super::content::{ContextFile, ContextMode};
use crate::compat;
use crate::config::{Config, settings};
use crate::sys::fs;

const MAX_SCANNED_FILE: u64 = 10 << 20;

pub const SKIPPED_DIRS: [&str; 11] = [
    ".git",
    "node_modules",
    "vendor",
    "build",
    "dist",
    "target",
    "bin",
    "obj",
    ".idea",
    ".vscode",
    "__pycache__",
];

/// Each language's label, with the extensions of its files.
#[rustfmt::skip]
const LANGUAGES: &[(&str, &str)] = &[
    ("C", "c h"), ("C++", "cc cpp cxx hh hpp"), ("C#", "cs csproj"), ("CSS", "css less sass scss"),
    ("Clojure", "clj cljs"), ("Config", "cfg conf ini properties"), ("Dart", "dart"),
    ("Elixir", "ex exs"), ("Erlang", "erl"), ("Go", "go mod"), ("GraphQL", "gql graphql"),
    ("Groovy", "gradle groovy"), ("HTML", "htm html svelte vue"), ("Haskell", "hs"),
    ("JSON", "json jsonc jsonl"), ("Java", "java"), ("JavaScript", "cjs js jsx mjs"),
    ("Julia", "jl"), ("Kotlin", "kt kts"), ("Lua", "lua"), ("Make", "cmake mk"),
    ("Markdown", "markdown md mdx"), ("Nix", "nix"), ("OCaml", "ml mli"), ("Objective-C", "m mm"),
    ("PHP", "php"), ("Perl", "pl pm"), ("PowerShell", "ps1"), ("Protobuf", "proto"),
    ("Python", "py pyi"), ("R", "r"), ("Ruby", "rb"), ("Rust", "rs"), ("SQL", "sql"),
    ("Scala", "scala"), ("Shell", "bash fish sh zsh"), ("Swift", "swift"), ("TOML", "toml"),
    ("Terraform", "hcl tf"), ("Text", "adoc csv org rst tex tsv txt"), ("TypeScript", "mts ts tsx"),
    ("XML", "xml"), ("YAML", "yaml yml"), ("Zig", "zig"),
];

pub fn extensions() -> impl Iterator<Item = (&'static str, &'static str)> {
    (LANGUAGES.iter())
        .flat_map(|(label, extensions)| extensions.split(' ').map(|extension| (extension, *label)))
}

pub struct Scanner<'a> {
    pub config: &'a Config,
    /// Whether the permission rules let a resolved file be read.
    pub readable: &'a dyn Fn(&Path) -> bool,
}

impl Scanner<'_> {
    /// The files under resolved `sources`, and notes on those that the user would miss.
    pub(super) fn scan(
        &self,
        sources: &[PathBuf],
        mode: ContextMode,
    ) -> io::Result<(Vec<ContextFile>, Vec<String>)> {
        let (most_files, most_bytes) = mode.limits();
        let mut files = BTreeMap::new();
        let mut left_out = Vec::new();
        let mut bytes = 0;
        for source in sources {
            source.metadata().map_err(compat::naming_file(source))?;
            for found in self.walk(source)? {
                match found
                    .and_then(|path| self.read(&path, mode).map_err(compat::naming_file(&path)))
                {
                    Ok(file) if files.contains_key(&file.path) => {}
                    Ok(file) => {
                        bytes += file.content.len();
                        files.insert(file.path.clone(), file);
                    }
                    Err(error) => left_out.push(error.to_string()),
                }
                if files.len() > most_files || bytes > most_bytes {
                    let word = mode.word();
                    let mebibytes = most_bytes >> 20;
                    let other = if mode == ContextMode::Knowledge {
                        ""
                    } else {
                        ", or add `--mode knowledge`"
                    };
                    return Err(io::Error::other(format!(
                        "mode `{word}` takes at most {most_files} files and {mebibytes} MiB; name fewer{other}"
                    )));
                }
            }
        }
        if files.is_empty() {
            let why = left_out.first().map(|cause| format!(": {cause}")).unwrap_or_default();
            return Err(io::Error::other(format!("no source or text file was found{why}")));
        }
        Ok((files.into_values().collect(), left_out))
    }

    /// A file that is named outright is taken whatever its extension. Links are not followed.
    fn walk(&self, source: &Path) -> io::Result<impl Iterator<Item = io::Result<PathBuf>> + use<>> {
        let ignored = self.chatignore(source)?;
        let mut walk = fs::project_walk(source);
        walk.git_global(false).sort_by_file_name(Ord::cmp);
        walk.filter_entry(move |entry| {
            let is_dir = entry.file_type().is_some_and(|kind| kind.is_dir());
            let name = entry.file_name().to_string_lossy().to_lowercase();
            let wanted = if is_dir {
                !SKIPPED_DIRS.contains(&name.as_str())
            } else {
                language(&name).is_some() && !is_generated(&name)
            };
            wanted && !entry.path_is_symlink() && !ignored.matched(entry.path(), is_dir).is_ignore()
        });
        Ok(walk.build().filter_map(|entry| match entry {
            Ok(entry) if entry.file_type()?.is_dir() => None,
            entry => Some(entry.map(ignore::DirEntry::into_path).map_err(io::Error::other)),
        }))
    }

    /// The patterns of the first ignore file there is: the one that the setting names, the nearest
    /// above `dir`, or the user's own.
    fn chatignore(&self, dir: &Path) -> io::Result<Gitignore> {
        const NAME: &str = ".chatignore";
        let nearest = dir.ancestors().find(|above| above.join(NAME).is_file()).unwrap_or(dir);
        let named = self.config.get(&settings::IGNORE_FILE);
        let candidates =
            [(named, dir), (nearest.join(NAME), nearest), (self.config.dir().join(NAME), dir)];
        let found = candidates.iter().find(|(path, _)| path.is_file());
        let mut builder = GitignoreBuilder::new(found.map_or(dir, |(_, root)| root));
        if let Some((path, _)) = found {
            for line in fs::read_text(path, 1 << 20).map_err(compat::naming_file(path))?.lines() {
                builder
                    .add_line(None, line)
                    .map_err(io::Error::other)
                    .map_err(compat::naming_file(path))?;
            }
        }
        builder.build().map_err(io::Error::other)
    }

    fn read(&self, path: &Path, mode: ContextMode) -> io::Result<ContextFile> {
        let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
        if is_secret(&name) || !(self.readable)(path) {
            return Err(io::Error::other(
                "it may hold secrets, or a rule keeps it from being read",
            ));
        }
        let text = fs::read_text(path, MAX_SCANNED_FILE)?;
        if text.contains('\0') {
            return Err(io::Error::other("not text"));
        }
        let content = self.config.redact(mode.excerpt(&text)).into_owned();
        Ok(ContextFile {
            path: path.display().to_string(),
            size: content.len() as u64,
            content,
            language: language(&name).unwrap_or("Text").into(),
            ..ContextFile::default()
        })
    }
}

fn language(name: &str) -> Option<&'static str> {
    let Some((_, extension)) = name.rsplit_once('.') else {
        return (name.ends_with("file") || name == "readme").then_some("Text");
    };
    extensions().find(|(known, _)| *known == extension).map(|(_, label)| label)
}

fn is_generated(name: &str) -> bool {
    let endings = ["-lock.json", "-lock.yaml", ".lock.json", ".lock.hcl", ".min.js", ".min.css"];
    endings.iter().any(|ending| name.ends_with(ending))
}

/// Whether this is a data file such as `secrets.yaml`. The permission rules let the model read one
/// when it must, but a scan would send it with every turn.
fn is_secret(name: &str) -> bool {
    let stem = name.rsplit_once('.').map_or(name, |(stem, _)| stem);
    let is_data =
        matches!(language(name), None | Some("Config" | "JSON" | "TOML" | "Text" | "YAML"));
    name.ends_with(".env")
        || is_data && ["secret", "secrets", "credentials"].iter().any(|word| stem.ends_with(word))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn data_files_of_secrets_are_left_out_and_code_about_secrets_is_not() {
        assert!(is_secret("secrets.yaml") && is_secret("aws_credentials") && is_secret("prod.env"));
        assert!(!is_secret("secrets.rs"));
    }
}
