//! Finds the set-up of other tools that we do not obey, so that nobody counts on it unawares.

use std::path::{Path, PathBuf};

use crate::policy::SetupFile;
use crate::session::Session;
use crate::trust::{Finding, Standing};

const KIND: &str = "Other tools' set-up";

const HOOKS: &str = "these hooks are not run; hooks are read from `.claude/settings.json` and `.chatcli/hooks.json`";
const SETTINGS: &str = "no hooks, permissions or MCP servers are read from it; those are read from \
                        `.claude/settings.json` and `.mcp.json`";
const INSTRUCTIONS: &str =
    "instructions are read from `AGENTS.md`, which can import a markdown file as `@path`";
const USERS_HOOKS: &str = "these hooks are not run; yours are read from `~/.chatcli/hooks.json`";
const USERS_INSTRUCTIONS: &str = "your own instructions are read from `~/.chatcli/AGENTS.md` and \
                                  `~/.chatcli/rules`, either of which can be a link";

/// Each table has a path or a key, and why it is not used.
const IN_PROJECT: &[(&str, &str)] = &[
    (".cursor/hooks.json", HOOKS),
    (".codex/hooks.json", HOOKS),
    (".github/hooks", HOOKS),
    (".codex/config.toml", SETTINGS),
    (".gemini/settings.json", SETTINGS),
    (".cursor/cli.json", SETTINGS),
    ("opencode.json", SETTINGS),
    ("opencode.jsonc", SETTINGS),
    ("AGENTS.override.md", INSTRUCTIONS),
    (".windsurfrules", INSTRUCTIONS),
    (".windsurf/rules", INSTRUCTIONS),
    (".clinerules", INSTRUCTIONS),
    (".github/agents", "agents are read from `.claude/agents` and `.agents/agents`"),
];
const IN_HOME: &[(&str, &str)] = &[
    (".cursor/hooks.json", USERS_HOOKS),
    (".codex/hooks.json", USERS_HOOKS),
    (".claude/CLAUDE.md", USERS_INSTRUCTIONS),
    (".claude/rules", USERS_INSTRUCTIONS),
    (".codex/AGENTS.md", USERS_INSTRUCTIONS),
    (".gemini/GEMINI.md", USERS_INSTRUCTIONS),
];
const IN_CLAUDES_SETTINGS: &[(&str, &str)] = &[
    ("env", "commands and hooks get the variables of your editor and login shell"),
    ("enabledPlugins", "Claude Code's plugins are not loaded"),
    ("sandbox", "`/policy mode sandbox` confines commands here"),
];

/// Where file names have case, an instruction file from a Mac may be spelt so that it is not found.
const MISSPELT: [(&str, [&str; 2]); 2] =
    [("AGENTS.md", ["agents.md", "Agents.md"]), ("CLAUDE.md", ["claude.md", "Claude.md"])];

/// This blocks.
pub fn of_project(session: &Session, claude_files: &[SetupFile]) -> Vec<Finding> {
    let root = &session.workspace().project;
    let mut findings = files_in(root, IN_PROJECT);
    for (name, spellings) in MISSPELT {
        let found = spellings.iter().map(|spelling| root.join(spelling)).find(|path| path.exists());
        if let Some(path) = found.filter(|_| !root.join(name).exists()) {
            findings.push(unused(path, String::new(), &format!("it must be named `{name}`")));
        }
    }
    findings.extend(claude_files.iter().filter(|file| file.project.is_some()).flat_map(keys_in));
    findings
}

/// This blocks.
pub fn of_user(session: &Session, claude_files: &[SetupFile]) -> Vec<Finding> {
    let mut findings = files_in(session.config().home(), IN_HOME);
    findings.extend(claude_files.iter().filter(|file| file.project.is_none()).flat_map(keys_in));
    findings
}

fn files_in(folder: &Path, table: &[(&str, &str)]) -> Vec<Finding> {
    let paths = table.iter().map(|(name, reason)| (folder.join(name), reason));
    let present = paths.filter(|(path, _)| path.exists());
    present.map(|(path, reason)| unused(path, String::new(), reason)).collect()
}

fn keys_in(file: &SetupFile) -> Vec<Finding> {
    let Ok(json) = &file.json else { return Vec::new() };
    let is_set =
        |key: &str| json.member(key).ok().flatten().is_some_and(|value| value.get() != "{}");
    let present = IN_CLAUDES_SETTINGS.iter().filter(|(key, _)| is_set(key));
    present.map(|(key, reason)| unused(file.path.clone(), format!("`{key}`"), reason)).collect()
}

fn unused(file: PathBuf, what: String, reason: &str) -> Finding {
    Finding { kind: KIND, file, what, standing: Standing::Unused(reason.to_owned()) }
}
