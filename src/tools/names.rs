//! Names that come from outside: in settings, templates and agents' files, and from MCP servers and plugins.

use aws_lc_rs::digest::{SHA256, digest};

use super::info::ToolInfo;
use super::standard::standard;
use crate::text;
use crate::turn::PreparedCall;

/// This is the shortest limit that any provider sets for a name.
const MAX_BYTES: usize = 64;

/// What agents' files call our tools, besides the names in each `ToolInfo`. One such name may stand
/// for several tools, as `Bash` does for all that runs a command.
const IN_AGENT_FILES: [(&[&str], &[&str]); 11] = [
    (
        &["run_command", "proc", "git"],
        &["Bash", "shell", "exec", "execute", "run", "terminal", "run_shell_command"],
    ),
    (&["patch_file", "apply_patch"], &["patch_file", "apply_patch", "MultiEdit", "replace"]),
    (&["patch_file", "apply_patch", "delete_file", "move_file"], &["Edit", "patch"]),
    (&["read_file"], &["read_many_files"]),
    (&["search_files"], &["grep_search", "search_file_content"]),
    (&["list_directory"], &["list"]),
    (&["web_search"], &["google_web_search"]),
    (&["todo"], &["write_todos"]),
    (&["skill"], &["activate_skill"]),
    (&["memory"], &["save_memory"]),
    (&["delegate_subagent"], &["delegate", "Agent", "Task"]),
];

/// Whether a name from the user's settings, such as `@webfetch`, means this tool.
pub fn covers(name: &str, tool: &str) -> bool {
    let name = name.trim().trim_start_matches('@');
    let is_name = |known: &&str| known.eq_ignore_ascii_case(name);
    let built_in = standard_infos().find(|info| info.name == tool);
    is_name(&tool) || built_in.is_some_and(|info| info.original_names.iter().any(is_name))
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
        || standard_infos().filter(made_the_call).any(|info| info.answers_to(entry))
}

/// Every name by which an agent's file may mean the tool that we call `name`.
pub fn names_in_agent_files(name: &str) -> Vec<String> {
    let mut names = vec![name];
    for info in standard_infos().filter(|info| info.name == name) {
        names.extend(info.aliases.iter().chain(info.original_names));
    }
    for (_, others) in IN_AGENT_FILES.iter().filter(|(ours, _)| ours.contains(&name)) {
        names.extend(*others);
    }
    names.into_iter().map(String::from).collect()
}

fn standard_infos() -> impl Iterator<Item = &'static ToolInfo> {
    standard().iter().filter_map(|tool| tool.info)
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

    #[test]
    fn no_two_tools_answer_to_one_name() {
        for info in standard_infos() {
            for name in info.aliases.iter().chain([&info.name]) {
                let namesakes = standard_infos().filter(|other| other.answers_to(name));
                assert_eq!(namesakes.count(), 1, "{name}");
            }
        }
    }
}
