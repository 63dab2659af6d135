//! One agent's file, as the original, Claude Code, opencode or Gemini writes it.

use std::io;
use std::path::PathBuf;

use super::limits::{Limits, WithoutTools};
use crate::knowledge::choice::effort_in;
use crate::knowledge::files::Markdown;
use crate::knowledge::names::name_key;
use crate::llm::Effort;
use crate::text;
use crate::text::front_matter::{self, FrontMatter};

/// This stands for no agent where one is chosen, so none may have it as its name.
pub const NO_AGENT: &str = "none";
const MAX_NAME_CHARS: usize = 100;
const MAX_DESCRIPTION_CHARS: usize = 1024;
const STEP_KEYS: [&str; 4] = ["maxturns", "max_turns", "steps", "maxsteps"];

pub struct Agent {
    pub name: String,
    /// Its name as names are compared.
    key: String,
    pub description: String,
    /// Its file, as it was found.
    pub path: PathBuf,
    /// Where that path leads, with links resolved.
    pub(super) real: PathBuf,
    pub(super) prompt: String,
    pub limits: Limits,
    /// The model as its file spells it, which may be an alias or another tool's spelling.
    pub model: Option<String>,
    pub(super) effort: Option<Effort>,
    /// The names of the skills whose text goes with its prompt.
    pub skills: Vec<String>,
    /// It may call the model this many times for one task.
    pub step_limit: Option<usize>,
    pub can_be_persona: bool,
    pub(super) can_be_subagent: bool,
    pub(super) is_disabled: bool,
    /// The size of its whole file.
    pub(super) bytes: usize,
}

impl Agent {
    pub(super) fn parse(file: Markdown, without_tools: WithoutTools) -> io::Result<Self> {
        let (matter, body) = front_matter::split(&file.text)?;
        let description = matter.text("description").unwrap_or_default();
        let is_disabled = matter.flag("disable") == Some(true);
        if body.is_empty() && description.is_empty() && !is_disabled {
            return Err(io::Error::other("it has no instructions"));
        }
        matter.check(|key| matches!(key, "name" | "skills"))?;
        let stem = file.path.file_stem().unwrap_or_default().to_string_lossy();
        let name = matter.text("name").unwrap_or_else(|| stem.trim_end_matches(".agent").into());
        let name = name.split_whitespace().collect::<Vec<_>>().join("-");
        let key = name_key(&name);
        if !(1..=MAX_NAME_CHARS).contains(&name.chars().count()) || key == NO_AGENT {
            return Err(io::Error::other(format!(
                "its name must have 1 to {MAX_NAME_CHARS} characters, and not be `{NO_AGENT}`"
            )));
        }
        let mode = matter.text("mode").unwrap_or_default().to_lowercase();
        let inherits = |model: &String| matches!(&*model.to_lowercase(), "inherit" | "default");
        Ok(Self {
            name,
            key,
            description: text::one_line(&description, MAX_DESCRIPTION_CHARS),
            prompt: if body.is_empty() { description } else { body.to_owned() },
            limits: Limits::parse(&matter, without_tools)?,
            model: matter.text("model").filter(|model| !inherits(model)),
            effort: effort_in(&matter),
            skills: matter.list("skills"),
            step_limit: step_limit(&matter)?,
            can_be_persona: mode != "subagent",
            can_be_subagent: mode != "primary",
            is_disabled,
            bytes: file.text.len(),
            path: file.path,
            real: file.real,
        })
    }

    pub fn is_named(&self, name: &str) -> bool {
        self.key == name_key(name.trim())
    }

    pub(super) fn key(&self) -> &str {
        &self.key
    }
}

fn step_limit(matter: &FrontMatter) -> io::Result<Option<usize>> {
    let stated = STEP_KEYS.into_iter().find_map(|key| Some((key, matter.text(key)?)));
    let Some((key, count)) = stated else { return Ok(None) };
    let count =
        count.parse().map_err(|_| io::Error::other(format!("`{key}` is no whole number")))?;
    Ok(Some(count).filter(|count| *count > 0))
}
