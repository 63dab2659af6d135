//! `skill`: finds skills, and loads their instructions and files.

use std::path::Path;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::Deserialize;

use super::answer::{Answer, blocking_call, or_say};
use crate::knowledge::skills::{self, Skill};
use crate::policy;
use crate::session::{CallKind, Session};
use crate::sys::fs;
use crate::tools::arguments::required;
use crate::tools::{Access, BuiltIn, ToolInfo};
use crate::turn::PreparedCall;

#[derive(Deserialize, JsonSchema)]
pub struct Arguments {
    cmd: Subcommand,
    name: Option<String>,
    #[schemars(description = "show: one of the skill's own files")]
    file: Option<String>,
    #[schemars(description = "list: words to search for")]
    query: Option<String>,
}

#[derive(Clone, Copy, Deserialize, JsonSchema, PartialEq)]
#[serde(rename_all = "snake_case")]
pub enum Subcommand {
    #[serde(alias = "load")]
    Show,
    List,
}

pub struct Skills;

impl BuiltIn for Skills {
    type Args = Arguments;

    const INFO: ToolInfo = ToolInfo {
        name: "skill",
        description: "Load a skill's instructions, or find skills.",
        aliases: &[],
        in_agent_files: &["activate_skill"],
        original_names: &[],
        subject: "@skill",
        access: Access::Reads,
        waits: false,
        for_subagents: true,
    };

    fn prepare(arguments: Arguments, _: &Arc<Session>) -> Result<PreparedCall, String> {
        let Arguments { cmd, name, file, query } = arguments;
        Ok(match cmd {
            Subcommand::Show => {
                // The lookup forgives a slash, so the rules must see the name without it too.
                let name = required("name", &name)?.trim().trim_start_matches('/').to_owned();
                let file = file.unwrap_or_default();
                let action = Self::INFO.action_for("show").argument("name", &name).automatic();
                blocking_call(
                    &format!("Load skill {name} {file}"),
                    CallKind::Read,
                    action,
                    move |session| match skills::find(skills::offered(session), &name)? {
                        skill if skill.manual_only && file.is_empty() => {
                            Err("Only the user can call up this skill.".into())
                        }
                        skill if file.is_empty() => Ok(skill.instructions()),
                        skill => skill_file(session, &skill, &file),
                    },
                )
            }
            Subcommand::List => {
                let action = Self::INFO.action_for("list").automatic();
                blocking_call("List skills", CallKind::Search, action, move |session| {
                    let mut all = skills::offered(session);
                    all.retain(|skill| !skill.manual_only);
                    if let Some(query) = query.as_deref().filter(|query| !query.is_empty()) {
                        all = skills::search(&all, query);
                    }
                    let lines = all.iter().map(|it| format!("- {}: {}\n", it.name, it.description));
                    or_say(lines.collect(), "No skill matches.")
                })
            }
        })
    }

    fn uses(arguments: &Arguments, name: &str) -> bool {
        match name {
            "name" | "file" => arguments.cmd == Subcommand::Show,
            "query" => arguments.cmd == Subcommand::List,
            _ => true,
        }
    }
}

fn skill_file(session: &Session, skill: &Skill, file: &str) -> Answer {
    let missing = || format!("`{file}` is not one of this skill's files.");
    let path = skill.file(Path::new(file)).filter(|path| policy::readable(session)(path));
    Ok(fs::read_text(&path.ok_or_else(missing)?, 1 << 20).map_err(|it| format!("{file}: {it}"))?)
}
