//! One skill's file, and the files that come with it.

use std::io;
use std::path::{Path, PathBuf};

use crate::knowledge::choice::choice_in;
use crate::knowledge::files::Markdown;
use crate::knowledge::names::name_key;
use crate::knowledge::prompt::{Globs, Prompt};
use crate::llm::Choice;
use crate::text::{self, front_matter, rank};

/// The main file of a skill that is a directory, in any letter case.
pub const MAIN_FILE: &str = "SKILL.md";
const MAX_LISTED_FILES: usize = 50;

pub struct Skill {
    pub name: String,
    /// Its name as names are compared.
    pub(super) key: String,
    pub description: String,
    /// Its markdown file, as it was found.
    pub path: PathBuf,
    /// Where that path leads, with links resolved.
    pub(super) real: PathBuf,
    /// The registry that the original installed it from, or `local`.
    pub(super) source: String,
    /// The phrases that call it up, in lower case and without accents.
    pub triggers: Vec<String>,
    pub(super) tags: Vec<String>,
    /// A prompt that mentions a matching file calls it up too.
    paths: Globs,
    /// The tools that it says it needs. The model is told of them, and nothing is enforced.
    tools: Vec<String>,
    pub(super) choice: Choice,
    /// Whether the user can run it as `/name`.
    pub user_invocable: bool,
    pub argument_hint: Option<String>,
    /// Only the user may call it up.
    pub manual_only: bool,
    pub body: String,
    /// The size of its whole file.
    pub(super) bytes: usize,
}

impl Skill {
    pub(super) fn parse(Markdown { path, real, text }: Markdown) -> io::Result<Self> {
        let (matter, body) = front_matter::split(&text)?;
        matter.check(|key| !matches!(key, "argument-hint" | "description"))?;
        if body.is_empty() && matter.text("description").is_none() {
            return Err(io::Error::other("it has no instructions"));
        }
        let named_after = match path.parent().filter(|_| is_main_file(&path)) {
            Some(dir) => dir.file_name(),
            None => path.file_stem(),
        };
        let name = matter.text("name");
        let name = name.unwrap_or_else(|| named_after.unwrap_or_default().to_string_lossy().into());
        let name = name.split_whitespace().collect::<Vec<_>>().join("-");
        if !is_valid_name(&name) {
            return Err(io::Error::other(
                "its name must be up to 100 bytes of letters, digits and `-_.:+&`, a letter or digit first",
            ));
        }
        let manual_only = matter.flag("disable-model-invocation").unwrap_or(false);
        Ok(Self {
            key: name_key(&name),
            name,
            description: text::one_line(&matter.text("description").unwrap_or_default(), 1024),
            path,
            real,
            source: matter.text("source").unwrap_or_else(|| "local".into()),
            triggers: matter.list("triggers").iter().map(|phrase| rank::fold(phrase)).collect(),
            tags: matter.list("tags"),
            paths: Globs::new(matter.list("paths"))?,
            tools: matter.list("allowed-tools"),
            choice: choice_in(&matter),
            user_invocable: matter.flag("user-invocable").unwrap_or(true),
            argument_hint: matter.text("argument-hint").map(|hint| text::one_line(&hint, 500)),
            manual_only,
            body: body.to_owned(),
            bytes: text.len(),
        })
    }

    pub fn paths(&self) -> &[String] {
        &self.paths.patterns
    }

    pub(super) fn applies_to(&self, prompt: &Prompt) -> bool {
        self.triggers.iter().any(|phrase| prompt.contains(phrase)) || prompt.mentions(&self.paths)
    }

    /// The resolved directory of a skill that is not a lone file.
    pub fn dir(&self) -> Option<&Path> {
        self.real.parent().filter(|_| is_main_file(&self.path) && is_main_file(&self.real))
    }

    /// Finds one of its own files. Skills often name them in another letter case. This blocks.
    pub fn file(&self, named: &Path) -> Option<PathBuf> {
        let key = |path: &Path| PathBuf::from(name_key(&path.to_string_lossy()));
        let dir = self.dir()?;
        let named = dir.join(named);
        let alike =
            own_files(dir).map(|file| dir.join(file)).filter(|file| key(file) == key(&named));
        alike.min_by_key(|file| *file != named)
    }

    /// The skills inside its folder, which are among its files and have no name of their own.
    /// This blocks.
    pub(super) fn inner_skills(&self) -> Vec<PathBuf> {
        let Some(dir) = self.dir() else { return Vec::new() };
        let main_files =
            own_files(dir).filter(|file| is_main_file(file)).map(|file| dir.join(file));
        main_files.filter(|file| *file != self.real).collect()
    }

    /// Gives the text that the model is sent, with a list of the skill's files. This blocks.
    pub fn instructions(&self) -> String {
        let mut text = if self.body.is_empty() { &self.description } else { &self.body }.clone();
        if !self.tools.is_empty() {
            text +=
                &format!("\n\nTools that this skill expects to need: {}", self.tools.join(", "));
        }
        if let Some(dir) = self.dir() {
            text = text.replace("${CLAUDE_SKILL_DIR}", &dir.to_string_lossy());
            let others = own_files(dir).filter(|file| dir.join(file) != self.real);
            let others = others.take(MAX_LISTED_FILES);
            let others: Vec<_> = others.map(|file| file.display().to_string()).collect();
            if !others.is_empty() {
                text += &format!("\n\nIts files, in {}: {}", dir.display(), others.join(", "));
            }
        }
        text
    }
}

pub(super) fn is_main_file(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name.eq_ignore_ascii_case(MAIN_FILE))
}

/// A name becomes a command, and on installation a directory, so it must be fit for both.
fn is_valid_name(name: &str) -> bool {
    let key = name_key(name);
    key.len() <= 100
        && key.starts_with(char::is_alphanumeric)
        && key.chars().all(|c| c.is_alphanumeric() || "-_.:+&".contains(c))
}

/// A directory's regular files, relative to it. Links and hidden entries are passed over.
pub(super) fn own_files(dir: &Path) -> impl Iterator<Item = PathBuf> {
    let mut walk = ignore::WalkBuilder::new(dir);
    walk.standard_filters(false).hidden(true).sort_by_file_name(Ord::cmp);
    walk.filter_entry(|entry| entry.file_name() != "node_modules");
    (walk.build().flatten())
        .filter(|entry| entry.file_type().is_some_and(|kind| kind.is_file()))
        .filter_map(move |entry| Some(entry.path().strip_prefix(dir).ok()?.to_owned()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_cannot_lead_out_of_the_skills_folder() {
        assert!(is_valid_name("c++:revisão"));
        for name in ["", "..", "a/b", "-rf", &"x".repeat(101)] {
            assert!(!is_valid_name(name), "{name}");
        }
    }
}
