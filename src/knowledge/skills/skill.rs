//! One skill's file, and the files that come with it.

use std::io;
use std::path::{Path, PathBuf};

use crate::knowledge::prompt::{Globs, Prompt};
use crate::knowledge::{choice_in, files, name_key};
use crate::llm::Choice;
use crate::text::{self, front_matter, rank};

/// The main file of a skill that is a directory, in any letter case.
pub const MAIN: &str = "SKILL.md";
const MAX_LISTED_FILES: usize = 50;

pub struct Skill {
    pub name: String,
    pub(super) key: String,
    pub description: String,
    /// Its markdown file, as it was found.
    pub path: PathBuf,
    pub(super) real: PathBuf,
    pub(super) source: String,
    /// Folded.
    pub triggers: Vec<String>,
    pub(super) tags: Vec<String>,
    paths: Globs,
    tools: Vec<String>,
    pub(super) choice: Choice,
    pub user_invocable: bool,
    pub argument_hint: Option<String>,
    /// Only the user may call it up.
    pub manual_only: bool,
    pub body: String,
    pub(super) bytes: usize,
}

impl Skill {
    pub(super) fn read(path: &Path) -> io::Result<Self> {
        let (text, real) = files::read_markdown(path)?;
        let (matter, body) = front_matter::split(&text)?;
        matter.check(|key| !matches!(key, "argument-hint" | "description"))?;
        if body.is_empty() && matter.text("description").is_none() {
            return Err(io::Error::other("it has no instructions"));
        }
        let named_after = match path.parent().filter(|_| is_main(path)) {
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
            path: path.to_owned(),
            real,
            source: matter.text("source").unwrap_or_else(|| "local".into()),
            triggers: matter.list("triggers").iter().map(|phrase| rank::fold(phrase)).collect(),
            tags: matter.list("tags"),
            paths: Globs::new(matter.list("paths"))?,
            tools: matter.list("allowed-tools"),
            choice: choice_in(&matter),
            user_invocable: matter.flag("user-invocable").unwrap_or(manual_only),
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
        self.real.parent().filter(|_| is_main(&self.path) && is_main(&self.real))
    }

    /// Where one of its own files is. Skills are often loose about case. Blocks.
    pub fn file(&self, named: &Path) -> Option<PathBuf> {
        let key = |path: &Path| PathBuf::from(name_key(&path.to_string_lossy()));
        let dir = self.dir()?;
        let named = dir.join(named);
        let alike = bundled(dir).map(|file| dir.join(file)).filter(|file| key(file) == key(&named));
        alike.min_by_key(|file| *file != named)
    }

    /// What the model is told. Blocks.
    pub fn instructions(&self) -> String {
        let mut text = if self.body.is_empty() { &self.description } else { &self.body }.clone();
        if !self.tools.is_empty() {
            text +=
                &format!("\n\nTools that this skill expects to need: {}", self.tools.join(", "));
        }
        if let Some(dir) = self.dir() {
            let others = bundled(dir).filter(|file| !is_main(file)).take(MAX_LISTED_FILES);
            let others: Vec<_> = others.map(|file| file.display().to_string()).collect();
            if !others.is_empty() {
                text += &format!("\n\nIts files, in {}: {}", dir.display(), others.join(", "));
            }
        }
        text
    }
}

pub(super) fn is_main(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name.eq_ignore_ascii_case(MAIN))
}

/// It becomes a command, and on installation a directory.
fn is_valid_name(name: &str) -> bool {
    let key = name_key(name);
    key.len() <= 100
        && key.starts_with(char::is_alphanumeric)
        && key.chars().all(|c| c.is_alphanumeric() || "-_.:+&".contains(c))
}

/// A directory's regular files, relative to it. Links and hidden entries are passed over.
pub(super) fn bundled(dir: &Path) -> impl Iterator<Item = PathBuf> {
    let mut walk = ignore::WalkBuilder::new(dir);
    walk.standard_filters(false).hidden(true).sort_by_file_name(Ord::cmp);
    walk.filter_entry(|entry| entry.file_name() != "node_modules");
    (walk.build().flatten())
        .filter(|entry| entry.file_type().is_some_and(|kind| kind.is_file()))
        .filter_map(move |entry| Some(entry.path().strip_prefix(dir).ok()?.to_owned()))
}
