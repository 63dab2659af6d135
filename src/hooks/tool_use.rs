//! A call under the names that a hook's author knows, and a hook's new input under ours.

use serde::Serialize;
use serde_json::{Map, Value, json};

use crate::policy::claude::ClaudeTool;
use crate::policy::{Action, EXEC, ShellLine};
use crate::turn::{Content, PreparedCall};

const CODER: &str = "@coder";

/// One thing that a call does. A patch of several files does several.
#[derive(Clone, Serialize)]
pub struct ToolUse {
    pub tool_name: String,
    /// For the original's hooks this is a string.
    pub tool_input: Value,
    tool_use_id: String,
    /// Further names by which a matcher finds it, ours among them.
    #[serde(skip)]
    other_names: Vec<String>,
    #[serde(skip)]
    pub action: Action,
}

/// How Claude Code knows one of our tools.
struct Counterpart {
    subject: &'static str,
    tool: ClaudeTool,
    /// Its name for each argument, with the names that our tool takes for it. The first of those is
    /// the tool's own.
    arguments: &'static [(&'static str, &'static [&'static str])],
}

const FILE: (&str, &[&str]) = ("file_path", &["file", "path", "file_path", "notebook_path"]);
const DIR: (&str, &[&str]) = ("path", &["dir", "path", "dir_path"]);

const COUNTERPARTS: &[Counterpart] = &[
    Counterpart {
        subject: "@coder read",
        tool: ClaudeTool::Read,
        arguments: &[FILE, ("offset", &["start", "offset", "start_line"]), ("limit", &["limit"])],
    },
    Counterpart {
        subject: "@coder write",
        tool: ClaudeTool::Write,
        arguments: &[FILE, ("content", &["content"])],
    },
    Counterpart {
        subject: "@coder patch",
        tool: ClaudeTool::Edit,
        arguments: &[
            FILE,
            ("old_string", &["search", "old_string"]),
            ("new_string", &["replace", "new_string"]),
            ("replace_all", &["all", "replace_all"]),
        ],
    },
    // Claude Code has no tools for these two, and a guard of edits must see them.
    Counterpart { subject: "@coder delete", tool: ClaudeTool::Edit, arguments: &[FILE] },
    Counterpart { subject: "@coder move", tool: ClaudeTool::Edit, arguments: &[FILE] },
    Counterpart {
        subject: "@coder search",
        tool: ClaudeTool::Grep,
        arguments: &[
            ("pattern", &["term", "query", "pattern"]),
            DIR,
            ("glob", &["glob", "include"]),
        ],
    },
    Counterpart {
        subject: "@coder tree",
        tool: ClaudeTool::Glob,
        arguments: &[("pattern", &["glob", "pattern"]), DIR],
    },
    Counterpart {
        subject: "@webfetch",
        tool: ClaudeTool::WebFetch,
        arguments: &[("url", &["url"])],
    },
    Counterpart {
        subject: "@websearch",
        tool: ClaudeTool::WebSearch,
        arguments: &[("query", &["query"])],
    },
    Counterpart {
        subject: "@coder delegate",
        tool: ClaudeTool::Agent,
        arguments: &[
            ("prompt", &["prompt"]),
            ("description", &["description"]),
            ("subagent_type", &["agent", "subagent_type"]),
        ],
    },
    Counterpart {
        subject: "@todo",
        tool: ClaudeTool::TodoWrite,
        arguments: &[("todos", &["todos"])],
    },
    Counterpart {
        subject: "@ask",
        tool: ClaudeTool::AskUserQuestion,
        arguments: &[("questions", &["questions"])],
    },
    Counterpart {
        subject: "@skill show",
        tool: ClaudeTool::Skill,
        arguments: &[("skill", &["name"])],
    },
];

fn counterpart(action: &Action) -> Option<&'static Counterpart> {
    COUNTERPARTS.iter().find(|counterpart| counterpart.subject == action.subject)
}

impl ToolUse {
    pub fn names(&self) -> Vec<&str> {
        [&self.tool_name].into_iter().chain(&self.other_names).map(String::as_str).collect()
    }

    /// The call as the original's hooks see it.
    pub fn for_original(call: &PreparedCall) -> Self {
        let action = &call.action;
        let (tool, subcommand) = action.subject.split_once(' ').unwrap_or((&action.subject, ""));
        let arguments = if tool == CODER {
            let mut arguments = call.input.as_object().cloned().unwrap_or_default();
            // Scripts search for the original's names, which the model may not have used.
            for (_, ours) in counterpart(action).map_or(&[][..], |known| known.arguments) {
                let given = ours.iter().find_map(|name| arguments.shift_remove(*name));
                arguments.extend(given.map(|value| (ours[0].to_owned(), value)));
            }
            if let Some(shell) = &action.shell {
                arguments.shift_remove("command");
                arguments.insert("cmd".to_owned(), shell.line.clone().into());
            }
            json!({"args": arguments, "cmd": subcommand}).to_string()
        } else if tool.starts_with('@') {
            let values = call.input.as_object().into_iter().flat_map(Map::values);
            let word =
                |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
            values.map(word).collect::<Vec<_>>().join(" ")
        } else {
            call.input.to_string()
        };
        let mut tool_use = Self::new(call, action, tool, arguments.into());
        // A guard of commands must see a job's and a poll's too.
        tool_use.other_names.extend(action.shell.as_ref().map(|_| CODER.to_owned()));
        tool_use
    }

    /// The call as Claude Code's hooks see it. `changes` is the preview of a call that has parts.
    pub fn for_claude(call: &PreparedCall, changes: &[Content]) -> Vec<Self> {
        let action = &call.action;
        if let Some(shell) = &action.shell {
            return vec![Self::of_claude_tool(
                call,
                action,
                ClaudeTool::Bash,
                bash_input(call, shell),
            )];
        }
        let parts =
            if action.parts.is_empty() { std::slice::from_ref(action) } else { &action.parts };
        let mut uses = Vec::new();
        for part in parts {
            let Some(counterpart) = counterpart(part) else {
                let name = part.qualified_name.as_ref().unwrap_or(&call.name);
                uses.push(Self::new(call, part, name, call.input.clone()));
                continue;
            };
            let mut input = counterpart.input(call, part);
            if part.writes.is_empty() {
                uses.push(Self::of_claude_tool(call, part, counterpart.tool, input.clone().into()));
            }
            for path in &part.writes {
                input.insert(FILE.0.to_owned(), path.to_string_lossy().into());
                for change in changes {
                    if let Content::Diff { path: changed, old, new } = change
                        && changed == path
                    {
                        input.extend(whole_change(counterpart, old.as_deref(), new));
                    }
                }
                uses.push(Self::of_claude_tool(call, part, counterpart.tool, input.clone().into()));
            }
        }
        uses
    }

    fn of_claude_tool(
        call: &PreparedCall,
        action: &Action,
        tool: ClaudeTool,
        input: Value,
    ) -> Self {
        let mut tool_use = Self::new(call, action, &tool.name(), input);
        tool_use.other_names.extend(tool.older_name().map(str::to_owned));
        tool_use
    }

    fn new(call: &PreparedCall, action: &Action, name: &str, tool_input: Value) -> Self {
        Self {
            tool_name: name.to_owned(),
            tool_input,
            tool_use_id: call.id.clone(),
            other_names: vec![call.name.clone()],
            action: action.clone(),
        }
    }

    /// Claude Code's result for this use, as far as scripts rely on it.
    pub fn response(&self, output: &str) -> Value {
        match self.tool_input.get(FILE.0) {
            _ if self.action.shell.is_some() => {
                json!({"stdout": output, "stderr": "", "interrupted": false})
            }
            Some(path) => json!({"filePath": path, "success": true, "output": output}),
            None => output.into(),
        }
    }
}

impl Counterpart {
    /// An argument that the policy has seen is given as it was resolved.
    fn input(&self, call: &PreparedCall, action: &Action) -> Map<String, Value> {
        let mut input = Map::new();
        for (theirs, ours) in self.arguments {
            let resolved = action.arguments.get(ours[0]).map(|value| value.clone().into());
            let given = || ours.iter().find_map(|name| call.input.get(name)).cloned();
            input.extend(resolved.or_else(given).map(|value| ((*theirs).to_owned(), value)));
        }
        let line = |value: Option<&Value>| value.and_then(Value::as_i64);
        if let Some(end) = line(call.input.get("end")).filter(|_| self.tool == ClaudeTool::Read) {
            let count =
                end.saturating_sub(line(input.get("offset")).unwrap_or(1)).saturating_add(1);
            input.insert("limit".to_owned(), count.into());
        }
        input
    }
}

fn bash_input(call: &PreparedCall, shell: &ShellLine) -> Value {
    let mut input = json!({"command": shell.line});
    if let Some(description) = call.input.get("description") {
        input["description"] = description.clone();
    }
    if call.action.subject != EXEC {
        input["run_in_background"] = true.into();
    } else if let Some(limit) = call.timeout {
        input["timeout"] = (limit.as_millis() as u64).into();
    }
    input
}

/// A patch has no single text that is replaced, so the file's whole text stands for it.
fn whole_change(counterpart: &Counterpart, old: Option<&str>, new: &str) -> Vec<(String, Value)> {
    match counterpart.tool {
        ClaudeTool::Write => vec![("content".into(), new.into())],
        _ => vec![
            ("old_string".into(), old.unwrap_or_default().into()),
            ("new_string".into(), new.into()),
        ],
    }
}

/// Makes our arguments of a hook's `updatedInput`. Those that the hook could not see, such as a
/// command's folder, stay. Gives `None` for a call that cannot be put in Claude Code's terms and back.
pub fn rewritten(call: &PreparedCall, mut updated: Map<String, Value>) -> Option<Value> {
    let action = &call.action;
    let mut arguments = call.input.as_object()?.clone();
    let mut replace = |ours: &[&str], value: Option<Value>| {
        arguments.retain(|name, _| !ours.contains(&&**name));
        arguments.extend(value.map(|value| (ours[0].to_owned(), value)));
    };
    if let Some(shell) = &action.shell {
        let line = updated.get("command")?.as_str()?;
        if action.subject != EXEC {
            // A job's or a poll's line is the end of one argument, as in `shell: make`.
            let holds_line = |value: &&mut Value| {
                value.as_str().is_some_and(|text| text.trim_end().ends_with(&shell.line))
            };
            let holder = arguments.values_mut().rev().find(holds_line)?;
            *holder =
                format!("{}{line}", holder.as_str()?.trim_end().strip_suffix(&shell.line)?).into();
            return Some(arguments.into());
        }
        replace(&["cmd", "command"], Some(line.into()));
        let limit = call.timeout.map(|limit| (limit.as_millis() as u64).into());
        replace(&["timeout_ms", "timeout"], updated.remove("timeout").or(limit));
        return Some(arguments.into());
    }
    if !action.parts.is_empty() || action.writes.len() > 1 {
        return None;
    }
    let Some(counterpart) = counterpart(action) else { return Some(updated.into()) };
    if counterpart.tool == ClaudeTool::Read {
        replace(&["end", "end_line"], None);
    }
    for (theirs, ours) in counterpart.arguments {
        replace(ours, updated.remove(*theirs));
    }
    arguments.extend(updated);
    Some(arguments.into())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::session::CallKind;
    use crate::turn::{Output, Permit};

    fn call(action: Action, input: Value) -> PreparedCall {
        let work = |_: Permit| async { Ok(Output::default()) };
        PreparedCall { input, ..PreparedCall::new("", CallKind::Other, action, work) }
    }

    fn updated(call: &PreparedCall, input: Value) -> Option<Value> {
        rewritten(call, input.as_object().unwrap().clone())
    }

    #[test]
    fn each_format_gets_its_own_names_whatever_the_model_used() {
        let action = Action::new("@coder patch").writes("file", "/p/a".into());
        let call = call(action, json!({"path": "a", "search": "x", "new_string": "y"}));
        assert_eq!(
            ToolUse::for_claude(&call, &[])[0].tool_input,
            json!({"file_path": "/p/a", "old_string": "x", "new_string": "y"})
        );
        assert_eq!(
            ToolUse::for_original(&call).tool_input,
            r#"{"args":{"file":"a","search":"x","replace":"y"},"cmd":"patch"}"#
        );
    }

    #[test]
    fn a_rewrite_keeps_what_the_hook_could_not_see() {
        let command =
            call(Action::new(EXEC).runs("ls", "/p/a".into()), json!({"command": "ls", "dir": "a"}));
        assert_eq!(
            updated(&command, json!({"command": "pwd"})),
            Some(json!({"dir": "a", "cmd": "pwd"}))
        );
        let job = call(
            Action::new("@scheduler schedule").runs("ls", "/p".into()),
            json!({"do": "shell: ls"}),
        );
        assert_eq!(updated(&job, json!({"command": "pwd"})), Some(json!({"do": "shell: pwd"})));
        let action = Action::new("@coder write").writes("file", "/p/a".into());
        let append = call(action, json!({"file": "a", "content": "x", "append": true}));
        let new = json!({"file_path": "/p/b", "content": "y"});
        assert_eq!(
            updated(&append, new),
            Some(json!({"append": true, "file": "/p/b", "content": "y"}))
        );
    }
}
