//! Names that come from outside: in settings, templates and agents' files, and from MCP servers and plugins.

use aws_lc_rs::digest::{SHA256, digest};

use super::delegation;
use super::info::ToolInfo;
use super::occasional::occasional;
use super::standard::standard;
use crate::text;
use crate::turn::PreparedCall;

/// This is the shortest limit that any provider sets for a name.
const MAX_BYTES: usize = 64;

/// Whether a name from the user's settings, such as `@webfetch`, means this tool.
pub fn covers(name: &str, tool: &str) -> bool {
    let name = name.trim().trim_start_matches('@');
    let is_name = |known: &&str| known.eq_ignore_ascii_case(name);
    let info = built_in().find(|info| info.name == tool);
    is_name(&tool) || info.is_some_and(|info| info.original_names.iter().any(is_name))
}

/// Whether an entry of a template's `allowed-tools` means this call. It may give the tool's name,
/// another agent's name for it, its subject, or either word of its subject.
pub fn lists(entry: &str, call: &PreparedCall) -> bool {
    let entry = entry.split('(').next().unwrap_or_default().trim().trim_start_matches('@');
    let subject = call.action.subject.trim_start_matches('@');
    let mut names = subject.split(' ').chain([subject, &call.name]);
    // A command of agent mode has no tool's name, but it has the subject of `run_command`.
    let made_the_call =
        |info: &&ToolInfo| info.name == call.name || info.subject == call.action.subject;
    names.any(|name| name.eq_ignore_ascii_case(entry))
        || built_in().filter(made_the_call).any(|info| info.answers_to(entry))
}

/// Every name by which an agent's file may mean the tool that we call `name`.
pub fn names_in_agent_files(name: &str) -> Vec<String> {
    let mut names = vec![name];
    if let Some(info) = built_in().find(|info| info.name == name) {
        names.extend([info.aliases, info.in_agent_files, info.original_names].concat());
    }
    names.into_iter().map(String::from).collect()
}

/// Every tool of this program, whether or not a given session is offered it.
pub fn built_in() -> impl Iterator<Item = &'static ToolInfo> {
    let occasional = occasional().iter().map(|entry| &entry.tool);
    standard().iter().chain(occasional).filter_map(|tool| tool.info).chain([&delegation::INFO])
}

/// The name as every provider takes it.
pub fn safe(name: &str) -> String {
    let safe = name.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_");
    if safe.len() > MAX_BYTES { with_digest(&safe, name) } else { safe }
}

/// A safe name, told apart from its equals by `identity`.
pub fn with_digest(name: &str, identity: &str) -> String {
    let digest = hex::encode(&digest(&SHA256, identity.as_bytes()).as_ref()[..4]);
    format!("{}_{digest}", text::head(name, MAX_BYTES - 1 - digest.len()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_originals_names_take_a_tools_place() {
        assert!(covers("@WebFetch", "web_fetch") && covers("@coder", "git"));
        assert!(!covers("@grep", "search_files") && !covers("@coder", "proc"));
    }

    /// `knowledge` cannot import the tools, so it has copies of these two tools' names.
    #[test]
    fn knowledge_knows_every_name_of_the_tools_that_it_speaks_of() {
        use crate::knowledge::{agents::DELEGATE_TOOL, skills::SKILL_TOOL};
        for names in [DELEGATE_TOOL, SKILL_TOOL] {
            assert_eq!(names_in_agent_files(names[0]), names);
        }
    }

    #[test]
    fn no_two_tools_answer_to_one_name() {
        for info in built_in() {
            for name in info.aliases.iter().chain([&info.name]) {
                let namesakes = built_in().filter(|other| other.answers_to(name));
                assert_eq!(namesakes.count(), 1, "{name}");
            }
        }
    }
}
