//! The `memory`, `skill` and `knowledge` tools.

use std::error::Error;
use std::path::Path;
use std::sync::{Arc, LazyLock};

use schemars::JsonSchema;
use serde::Deserialize;

use super::arguments::{positive, required};
use super::{Access, BuiltIn, Tool, ToolInfo};
use crate::config::settings;
use crate::knowledge::contexts::{self, Indexed};
use crate::knowledge::memory::{self, Fact, Provenance, journal};
use crate::knowledge::skills::{self, Skill};
use crate::policy::{self, Action};
use crate::session::{CallKind, Session};
use crate::sys::{self, fs};
use crate::text;
use crate::turn::{Output, Permit, PreparedCall};

type Answer = Result<String, Box<dyn Error>>;

const MAX_PASSAGES: usize = 12;
const MAX_LISTED: usize = 300;

/// Those that have something to work on in this turn.
pub fn tools(session: &Session) -> impl Iterator<Item = Tool> + use<> {
    static TOOLS: LazyLock<[Tool; 3]> = LazyLock::new(|| {
        [Tool::built_in::<Memory>(), Tool::built_in::<Skills>(), Tool::built_in::<Knowledge>()]
    });
    let offered = [
        session.config().get(&settings::MEMORY),
        skills::offered(session).iter().any(|skill| !skill.manual_only || skill.dir().is_some()),
        !contexts::attached(session).is_empty(),
    ];
    TOOLS.iter().zip(offered).filter(|(_, offered)| *offered).map(|(tool, _)| tool.clone())
}

/// A call whose work blocks.
fn call(
    title: &str,
    kind: CallKind,
    action: Action,
    work: impl Fn(&Session) -> Answer + Clone + Send + Sync + 'static,
) -> PreparedCall {
    PreparedCall::new(text::one_line(title, 200), kind, action, move |permit: Permit| {
        let work = work.clone();
        sys::blocking(move || {
            work(&permit.turn.session).map(Output::from).map_err(|it| it.to_string())
        })
    })
}

fn or_else(found: String, none: &str) -> Answer {
    Ok(if found.is_empty() { none.to_owned() } else { found })
}

#[derive(Deserialize, JsonSchema)]
pub struct MemoryArguments {
    cmd: MemoryCommand,
    #[schemars(description = "remember: one fact")]
    content: Option<String>,
    category: Option<String>,
    #[schemars(description = "recall, timeline")]
    query: Option<String>,
    #[schemars(description = "forget: text in the fact")]
    r#match: Option<String>,
}

#[derive(Clone, Copy, Deserialize, JsonSchema, PartialEq)]
#[serde(rename_all = "snake_case")]
pub enum MemoryCommand {
    Remember,
    Recall,
    Forget,
    Timeline,
}

pub struct Memory;

impl BuiltIn for Memory {
    type Args = MemoryArguments;

    const INFO: ToolInfo = ToolInfo {
        name: "memory",
        description: "Long-term memory across sessions. Keep only lasting facts and preferences.",
        aliases: &[],
        original_names: &[],
        subject: "@memory",
        access: Access::Changes,
        waits: false,
        for_subagents: false,
    };

    fn prepare(arguments: MemoryArguments, session: &Arc<Session>) -> Result<PreparedCall, String> {
        let MemoryArguments { cmd, content, category, query, r#match } = arguments;
        let action = |subcommand| Self::INFO.action_for(subcommand);
        Ok(match cmd {
            MemoryCommand::Remember => {
                let content = required("content", &content)?;
                let category = category.unwrap_or_default();
                let fact = Fact::learned(session, content, &category, Provenance::Extraction)?;
                let title = format!("Remember: {}", fact.content);
                let action = action("remember").argument("content", &fact.content);
                call(&title, CallKind::Think, action, move |it| {
                    Ok(memory::remember(it, fact.clone())?)
                })
            }
            MemoryCommand::Forget => {
                let text = required("match", &r#match)?.to_owned();
                let title = format!("Forget every fact that contains: {text}");
                let action = action("forget").argument("match", &text);
                call(&title, CallKind::Think, action, move |it| Ok(memory::forget(it, &text)?))
            }
            MemoryCommand::Recall => {
                let query = required("query", &query)?.to_owned();
                let action = action("recall").argument("query", &query);
                call(&format!("Recall: {query}"), CallKind::Think, action, move |it| {
                    recall(it, &query)
                })
            }
            MemoryCommand::Timeline => {
                let query = query.unwrap_or_default();
                call("Recall past episodes", CallKind::Think, action("timeline"), move |session| {
                    Ok(journal::timeline(&session.config(), &query)?)
                })
            }
        })
    }
}

fn recall(session: &Session, query: &str) -> Answer {
    let known = memory::known(session)?;
    let found = known.search(query);
    if found.is_empty() {
        return Ok("No fact matches.".into());
    }
    // Memory that cannot be written can still be read.
    if let Err(error) = memory::edit(&session.config(), |facts| facts.touch(found.iter().copied()))
    {
        tracing::warn!(%error, "a use of memory was not counted");
    }
    Ok(memory::list(found))
}

#[derive(Deserialize, JsonSchema)]
pub struct SkillArguments {
    cmd: SkillCommand,
    name: Option<String>,
    #[schemars(description = "show: one of the skill's own files")]
    file: Option<String>,
    #[schemars(description = "list: words to search for")]
    query: Option<String>,
}

#[derive(Clone, Copy, Deserialize, JsonSchema, PartialEq)]
#[serde(rename_all = "snake_case")]
pub enum SkillCommand {
    #[serde(alias = "load")]
    Show,
    List,
}

pub struct Skills;

impl BuiltIn for Skills {
    type Args = SkillArguments;

    const INFO: ToolInfo = ToolInfo {
        name: "skill",
        description: "Load a skill's instructions, or find skills.",
        aliases: &[],
        original_names: &[],
        subject: "@skill",
        access: Access::Reads,
        waits: false,
        for_subagents: true,
    };

    fn prepare(arguments: SkillArguments, _: &Arc<Session>) -> Result<PreparedCall, String> {
        let SkillArguments { cmd, name, file, query } = arguments;
        Ok(match cmd {
            SkillCommand::Show => {
                let name = required("name", &name)?.to_owned();
                let file = file.unwrap_or_default();
                let action = Self::INFO.action_for("show").argument("name", &name).automatic();
                call(&format!("Load skill {name} {file}"), CallKind::Read, action, move |session| {
                    match skills::find(skills::offered(session), &name)? {
                        skill if skill.manual_only && file.is_empty() => {
                            Err("Only the user can call up this skill.".into())
                        }
                        skill if file.is_empty() => Ok(skill.instructions()),
                        skill => skill_file(session, &skill, &file),
                    }
                })
            }
            SkillCommand::List => {
                let action = Self::INFO.action_for("list").automatic();
                call("List skills", CallKind::Search, action, move |session| {
                    let mut all = skills::offered(session);
                    all.retain(|skill| !skill.manual_only);
                    if let Some(query) = query.as_deref().filter(|query| !query.is_empty()) {
                        all = skills::search(&all, query);
                    }
                    let lines = all.iter().map(|it| format!("- {}: {}\n", it.name, it.description));
                    or_else(lines.collect(), "No skill matches.")
                })
            }
        })
    }
}

fn skill_file(session: &Session, skill: &Skill, file: &str) -> Answer {
    let missing = || format!("`{file}` is not one of this skill's files.");
    let path = skill.file(Path::new(file)).filter(|path| policy::readable(session)(path));
    Ok(fs::read_text(&path.ok_or_else(missing)?, 1 << 20).map_err(|it| format!("{file}: {it}"))?)
}

#[derive(Deserialize, JsonSchema)]
pub struct KnowledgeArguments {
    cmd: KnowledgeCommand,
    #[schemars(description = "search: keywords; toc: part of a path")]
    query: Option<String>,
    #[schemars(description = "get: a file's path")]
    source: Option<String>,
    #[schemars(description = "One context; default all")]
    kb: Option<String>,
    top_k: Option<i64>,
}

#[derive(Clone, Copy, Deserialize, JsonSchema, PartialEq)]
#[serde(rename_all = "snake_case")]
pub enum KnowledgeCommand {
    Search,
    Get,
    Toc,
    List,
}

pub struct Knowledge;

impl BuiltIn for Knowledge {
    type Args = KnowledgeArguments;

    const INFO: ToolInfo = ToolInfo {
        name: "knowledge",
        description: "Search and read the contexts that the user attached.",
        aliases: &[],
        original_names: &[],
        subject: "@knowledge",
        access: Access::Reads,
        waits: false,
        for_subagents: true,
    };

    fn prepare(
        arguments: KnowledgeArguments,
        session: &Arc<Session>,
    ) -> Result<PreparedCall, String> {
        let KnowledgeArguments { cmd, query, source, kb, top_k } = arguments;
        let sources = contexts::sources(session, kb.as_deref().filter(|name| !name.is_empty()));
        if sources.is_empty() {
            return Err("No such context is attached. Leave out `kb`, or use cmd `list`.".into());
        }
        let (word, text) = match cmd {
            KnowledgeCommand::Search => ("search", required("query", &query)?.to_owned()),
            KnowledgeCommand::Get => ("get", required("source", &source)?.to_owned()),
            KnowledgeCommand::Toc => ("toc", query.unwrap_or_default()),
            KnowledgeCommand::List => ("list", String::new()),
        };
        let title = format!("Attached contexts: {word} {text}");
        let kind =
            if matches!(cmd, KnowledgeCommand::Search) { CallKind::Search } else { CallKind::Read };
        let action = Self::INFO.action_for(word).automatic();
        Ok(call(&title, kind, action, move |_| match cmd {
            KnowledgeCommand::Search => {
                let found = contexts::search(
                    &sources,
                    &text,
                    positive(top_k).unwrap_or(8).min(MAX_PASSAGES),
                );
                or_else(found.concat(), "No passage matches; try other words.")
            }
            KnowledgeCommand::Get => get(&sources, &text),
            KnowledgeCommand::Toc => {
                or_else(paths(&sources, |path| path.contains(&text)), "No path matches.")
            }
            KnowledgeCommand::List => Ok((sources.iter().map(|source| &source.context))
                .map(|it| format!("- {} ({} files): {}\n", it.name, it.files.len(), it.description))
                .collect()),
        }))
    }
}

fn paths(sources: &[Arc<Indexed>], wanted: impl Fn(&str) -> bool) -> String {
    let files = sources.iter().flat_map(|source| &source.context.files);
    let mut paths = files.map(|file| file.path.as_str()).filter(|path| wanted(path));
    let listed = paths.by_ref().take(MAX_LISTED).collect::<Vec<_>>().join("\n");
    match paths.count() {
        0 => listed,
        more => format!("{listed}\n…and {more} more; narrow it with `query`."),
    }
}

/// The file whose path is `source`, or ends with it.
fn get(sources: &[Arc<Indexed>], source: &str) -> Answer {
    let ends_so = |path: &str| Path::new(path).ends_with(source.trim_start_matches("./"));
    let files = sources.iter().flat_map(|source| &source.context.files);
    let mut found = files.filter(|file| ends_so(&file.path));
    let first = found.next().ok_or("No attached file has that path; cmd `toc` lists them.")?;
    if first.path != source && found.any(|other| other.path != first.path) {
        return Err(format!("Several files match:\n{}", paths(sources, ends_so)).into());
    }
    Ok(first.content.clone())
}
