//! Replies that mean to act, but in a form that cannot run. Small and local models write them.

use std::sync::Arc;

use serde_json::Value;

use crate::llm::ToolSpec;

/// What starts a call in the chat templates of common models, and in our own text form of a call.
const CALL_MARKS: [&str; 12] = [
    "<tool_call",
    "<function=",
    "<function_call",
    "<invoke name=",
    "<seed:tool_call",
    "<|tool_call",
    "<|python_tag|>",
    "<｜tool▁call",
    "[TOOL_CALLS]",
    "[TOOL_REQUEST]",
    "to=functions.",
    "[Called ",
];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Slip {
    /// A function call came as the text of the reply.
    CallInText,
    /// A shell block has no closing fence, so it may be only a part of its script.
    UnclosedBlock,
    /// A shell block has its tag, but not on an opening fence.
    UnfencedBlock,
}

impl Slip {
    /// What the model is told, so that it tries again.
    pub fn reminder(self) -> &'static str {
        match self {
            Self::CallInText => {
                "[Nothing ran: you wrote a tool call as text. Make it as a real function call. If \
                 it was only an example, say so without repeating it.]"
            }
            Self::UnclosedBlock => {
                "[Your last block did not run: end it with a fence on a line of its own.]"
            }
            Self::UnfencedBlock => {
                "[Nothing ran: the three backticks are missing. Write your command again in \
                 exactly this form:]\n```execute:shell\nyour command\n```"
            }
        }
    }

    /// What the user is told when the reminders have not helped.
    pub fn explanation(self, model: &str) -> String {
        match self {
            Self::CallInText => format!(
                "{model} keeps writing its tool calls as text, so they did not run. Its server \
                 does not parse them: start llama.cpp with --jinja, or vLLM with \
                 --enable-auto-tool-choice and the model's --tool-call-parser. Or use /agent, \
                 which needs no tool calls, or another /model."
            ),
            Self::UnclosedBlock | Self::UnfencedBlock => format!(
                "{model} keeps writing commands without a whole ```execute:shell fence, so they \
                 did not run. Check that its server uses the model's own chat template and no \
                 stop word with backticks, or choose a larger model with /model."
            ),
        }
    }
}

/// Finds a call of one of `tools` that the server has passed on as text.
pub fn call_in_text(reply: &str, tools: &[Arc<ToolSpec>]) -> Option<Slip> {
    let is_tool = |name: &str| tools.iter().any(|tool| tool.name == name);
    // The pieces between backticks are code that the model shows, and may be examples of calls.
    let mut prose = reply.split('`').step_by(2);
    let found =
        prose.any(|prose| has_marked_call(prose, &is_tool)) || ends_with_json_call(reply, &is_tool);
    found.then_some(Slip::CallInText)
}

fn has_marked_call(prose: &str, is_tool: &dyn Fn(&str) -> bool) -> bool {
    let Some(start) = CALL_MARKS.iter().filter_map(|mark| prose.find(mark)).min() else {
        return false;
    };
    let call = prose[start..].trim_end();
    let mut words = call.split(|c: char| !c.is_ascii_alphanumeric() && c != '_' && c != '-');
    // A model may invent a tool, and then only the markup tells its call from a mention of a tag.
    words.any(is_tool) || call.ends_with("</tool_call>") || call.ends_with("</function>")
}

/// Whether the reply ends with an object like `{"name": …, "arguments": …}`, bare or in a fence.
fn ends_with_json_call(reply: &str, is_tool: &dyn Fn(&str) -> bool) -> bool {
    /// Each try may read all the rest of the reply, so their number is bounded.
    const MOST_TRIES: usize = 16;
    let reply = reply.trim_end_matches(|c: char| c == '`' || c.is_whitespace());
    if !reply.ends_with(['}', ']']) {
        return false;
    }
    let starts_a_line = |at: &usize| *at == 0 || reply[..*at].ends_with('\n');
    let starts = reply.rmatch_indices(['{', '[']).map(|(at, _)| at).filter(starts_a_line);
    let Some(value) =
        starts.take(MOST_TRIES).find_map(|at| serde_json::from_str::<Value>(&reply[at..]).ok())
    else {
        return false;
    };
    let call = value.get(0).unwrap_or(&value);
    let call = call.get("function").filter(|inner| inner.is_object()).unwrap_or(call);
    let has_arguments = ["arguments", "parameters"].iter().any(|key| call.get(key).is_some());
    // A tool's definition has the same members, and a description as well.
    has_arguments && call.get("description").is_none() && call["name"].as_str().is_some_and(is_tool)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_call(reply: &str) -> bool {
        let tool = ToolSpec {
            name: "read_file".into(),
            description: String::new(),
            parameters: Box::default(),
        };
        call_in_text(reply, &[Arc::new(tool)]).is_some()
    }

    #[test]
    fn the_forms_of_common_templates_are_found() {
        for reply in [
            "I will look.\n<function=read_file>\n<parameter=file>\na\n</parameter>\n</function>",
            r#"<tool_call>{"name": "read_file", "arguments": {"file": "a"}}</tool_call>"#,
            r#"<tool_call>{"name": "invented", "arguments": {}}</tool_call>"#,
            r#"[TOOL_CALLS]read_file[ARGS]{"file": "a"}"#,
            r#"Reading `a`. <|channel|>commentary to=functions.read_file {"file": "a"}"#,
            r#"{"name": "read_file", "parameters": {"file": "a"}}"#,
            "First:\n```json\n{\n  \"name\": \"read_file\",\n  \"arguments\": {}\n}\n```\n",
            r#"[{"type": "function", "function": {"name": "read_file", "arguments": "{}"}}]"#,
        ] {
            assert!(is_call(reply), "{reply}");
        }
    }

    #[test]
    fn an_answer_about_calls_is_an_answer() {
        for reply in [
            "I used read_file to look.",
            "Qwen writes `<function=read_file>` for that.",
            "It looks like this:\n```\n<tool_call>read_file</tool_call>\n```\nThat is all.",
            "The parser now skips <tool_call> tags.",
            r#"{"name": "demo", "arguments": []}"#,
            r#"{"name": "read_file", "description": "Reads", "parameters": {}}"#,
        ] {
            assert!(!is_call(reply), "{reply}");
        }
    }
}
