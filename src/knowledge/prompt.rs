//! The user's prompt, as rules, skills, memory and contexts look at it.

use std::collections::BTreeSet;
use std::io;
use std::path::Path;
use std::sync::OnceLock;

use globset::{Glob, GlobBuilder, GlobSet};
use percent_encoding::percent_decode_str;

use super::names::name_key;
use crate::session::Workspace;
use crate::text::{self, rank};

/// Of a longer prompt, only its two ends are looked at.
const MAX_EXAMINED_BYTES: usize = 32 << 10;
const MAX_QUERY_BYTES: usize = 2 << 10;
const MAX_MENTIONS: usize = 256;

pub struct Prompt<'a> {
    text: &'a str,
    /// The text in lower case and without accents, in which triggers are looked for.
    folded: String,
    /// Words that may name a file, relative to the project where they are in it, and their base names.
    mentions: BTreeSet<String>,
}

impl<'a> Prompt<'a> {
    pub fn part_to_examine(text: &str) -> String {
        two_ends(text.trim(), MAX_EXAMINED_BYTES)
    }

    pub fn new(text: &'a str, workspace: &Workspace) -> Self {
        let separates = |c: char| c.is_whitespace() || "\"'`<>()[]{},;=".contains(c);
        let mut mentions = BTreeSet::new();
        for word in text.split(separates).filter_map(file_name) {
            let path = Path::new(word.strip_prefix("./").unwrap_or(&word));
            let roots = [&workspace.project].into_iter().chain(&workspace.additional);
            let inside =
                roots.chain(&workspace.roots).find_map(|root| path.strip_prefix(root).ok());
            let names = [Some(inside.unwrap_or(path).as_os_str()), path.file_name()];
            mentions
                .extend(names.into_iter().flatten().map(|name| name_key(&name.to_string_lossy())));
            if mentions.len() >= MAX_MENTIONS {
                break;
            }
        }
        Self { text, folded: rank::fold(text), mentions }
    }

    /// What to search memory and contexts for.
    pub fn query(&self) -> String {
        two_ends(self.text, MAX_QUERY_BYTES)
    }

    /// The key of the name in `/name arguments`, and the arguments.
    pub fn command(&self) -> Option<(String, &str)> {
        let text = self.text.strip_prefix('/')?;
        let (name, arguments) = text.split_once(char::is_whitespace).unwrap_or((text, ""));
        Some((name_key(name), arguments.trim()))
    }

    /// Whether it contains each word of a folded phrase.
    pub fn contains(&self, phrase: &str) -> bool {
        phrase.split_whitespace().all(|word| self.folded.contains(word))
    }

    /// Whether it has the word `@name`, with or without an extension.
    pub fn names(&self, name: &str) -> bool {
        let named = self.text.split_whitespace().filter_map(|word| word.strip_prefix('@'));
        named
            .filter_map(|word| word.split(['.', ',', ':', '?', '!']).next())
            .any(|word| name_key(word) == name_key(name))
    }

    pub fn mentions(&self, globs: &Globs) -> bool {
        !globs.patterns.is_empty() && self.mentions.iter().any(|path| globs.matches(path))
    }
}

fn two_ends(text: &str, most: usize) -> String {
    if text.len() <= most {
        return text.to_owned();
    }
    format!("{}\n{}", text::head(text, most / 2), text::tail(text, most / 2))
}

/// Finds the path in `@src/a.rs`, `a.rs:12` or `file:///src/a.rs#L3`. A word with no dot or slash
/// counts only if it ends like `Makefile`.
fn file_name(word: &str) -> Option<String> {
    let decoded =
        word.strip_prefix("file://").map(|uri| percent_decode_str(uri).decode_utf8_lossy());
    let word = decoded.as_deref().unwrap_or(word);
    let word = word.strip_prefix("@file:").unwrap_or(word).trim_start_matches(['@', '*']);
    let word = word.split(['#', ':', '?']).next()?.trim_end_matches(['.', '!', '*']);
    let plausible = word.contains(['.', '/']) || word.len() > 4 && word.ends_with("file");
    plausible.then(|| word.to_owned())
}

/// The `paths` of a rule or skill. They are compiled when a prompt first names a file.
pub struct Globs {
    pub patterns: Vec<String>,
    parsed: Vec<Glob>,
    compiled: OnceLock<GlobSet>,
}

impl Globs {
    pub fn new(patterns: Vec<String>) -> io::Result<Self> {
        let parse = |pattern: &String| {
            let pattern = name_key(pattern.trim_start_matches("./"));
            let pattern = if pattern.ends_with('/') { pattern + "**" } else { pattern };
            GlobBuilder::new(&pattern).literal_separator(true).build().map_err(io::Error::other)
        };
        let parsed = patterns.iter().map(parse).collect::<io::Result<_>>()?;
        Ok(Self { patterns, parsed, compiled: OnceLock::new() })
    }

    /// Whether a pattern matches a path that is given as its `name_key`.
    pub fn matches(&self, path: &str) -> bool {
        let compiled = self.compiled.get_or_init(|| GlobSet::new(&self.parsed).unwrap_or_default());
        compiled.is_match(path)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_are_found_as_editors_and_users_write_them() {
        for word in ["@src/a.rs", "src/a.rs:12", "@file:src/a.rs", "src/a.rs."] {
            assert_eq!(file_name(word).as_deref(), Some("src/a.rs"), "{word}");
        }
        assert_eq!(file_name("file:///my%20dir/a.rs#L3").as_deref(), Some("/my dir/a.rs"));
        assert_eq!(file_name("Makefile").as_deref(), Some("Makefile"));
        assert_eq!(file_name("file"), None);
    }

    #[test]
    fn a_star_stays_in_one_folder_and_a_folder_covers_its_tree() {
        let globs = Globs::new(vec!["./SRC/*.rs".into(), "docs/".into()]).unwrap();
        assert!(globs.matches("src/a.rs") && globs.matches("docs/deep/a.md"));
        assert!(!globs.matches("src/deep/a.rs"));
    }
}
