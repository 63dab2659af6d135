//! What hooks have said, by their exit code and their output.

use serde::Deserialize;
use serde_json::{Map, Value};

use super::hook::{Event, Format};
use crate::text;

pub const BLOCKING_CODE: i32 = 2;
/// The model and the user get this much of any one text of a hook's.
const MAX_WORDS_BYTES: usize = 10_000;
/// These count only inside `hookSpecificOutput`, and are often printed beside it.
const OFTEN_MISPLACED: [&str; 3] = ["permissionDecision", "additionalContext", "updatedInput"];

/// How a hook ended by itself.
pub struct Exit {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
    /// Whether its output was too long to be kept whole.
    pub is_cut: bool,
}

/// What a hook wants done with a call, a prompt or a stop. A later variant beats an earlier one.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Ruling {
    Allow,
    Ask(String),
    Block(String),
}

#[derive(Debug, Default, PartialEq)]
pub struct Outcome {
    pub ruling: Option<Ruling>,
    pub for_model: Vec<String>,
    pub for_user: Vec<String>,
    /// This is the reason, if the whole turn is to end.
    pub end_of_turn: Option<String>,
    pub new_input: Option<Map<String, Value>>,
    pub new_output: Option<String>,
    /// What one hook printed in vain, in words that complete "The hook …". It is no failure.
    pub remark: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Printed {
    #[serde(rename = "continue")]
    goes_on: Option<bool>,
    stop_reason: Option<String>,
    system_message: Option<String>,
    decision: Option<Word>,
    reason: Option<String>,
    hook_specific_output: Option<Specific>,
    #[serde(flatten)]
    others: Map<String, Value>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Specific {
    additional_context: Option<String>,
    permission_decision: Option<Word>,
    permission_decision_reason: Option<String>,
    updated_input: Option<Map<String, Value>>,
    #[serde(alias = "updatedMCPToolOutput")]
    updated_tool_output: Option<Value>,
    decision: Option<DialogDecision>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct DialogDecision {
    behavior: Word,
    message: Option<String>,
    updated_input: Option<Value>,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Word {
    #[serde(alias = "approve")]
    Allow,
    Ask,
    #[serde(alias = "deny")]
    Block,
    #[serde(alias = "continue")]
    Defer,
}

impl Word {
    fn ruling(self, reason: Option<String>) -> Option<Ruling> {
        let reason = words(&reason.unwrap_or_default());
        match self {
            Self::Allow => Some(Ruling::Allow),
            Self::Ask => Some(Ruling::Ask(reason)),
            Self::Block => Some(Ruling::Block(reason)),
            Self::Defer => None,
        }
    }
}

impl Outcome {
    pub fn blocked(reason: String) -> Self {
        Self { ruling: Some(Ruling::Block(reason)), ..Self::default() }
    }

    /// An error says how the hook failed, and completes "The hook …".
    pub fn of(exit: &Exit, format: Format, event: Event) -> Result<Self, String> {
        let can_block = format == Format::Claude || event == Event::PreToolUse;
        let stdout = exit.stdout.trim_start_matches('\u{feff}').trim();
        match exit.code {
            BLOCKING_CODE if can_block => Ok(Self::blocked(words(&exit.stderr))),
            0 if format == Format::Original => Ok(Self::default()),
            0 if exit.is_cut => Err("printed more than 1 MiB, which was not read".to_owned()),
            0 if stdout.is_empty() => Ok(Self::default()),
            0 if stdout.starts_with('{') => match serde_json::from_str(stdout) {
                Ok(printed) => Ok(Self::of_json(printed)),
                Err(error) => Err(format!(
                    "printed JSON that cannot be used: {}",
                    text::one_line(&error.to_string(), 200)
                )),
            },
            0 => Self::of_plain_text(stdout, event),
            code => {
                let said = text::one_line(text::tail(exit.stderr.trim(), 300), 300);
                let said = if said.is_empty() { said } else { format!(": {}", text::code(&said)) };
                Err(format!("ended with exit code {code}{said}"))
            }
        }
    }

    /// Formatters and tests say what they have done, but a guard's output is taken as its answer.
    fn of_plain_text(stdout: &str, event: Event) -> Result<Self, String> {
        let has_key = |key: &str| stdout.contains(&format!("\"{key}\":"));
        let ends_in_answer =
            stdout.ends_with('}') && (has_key("hookSpecificOutput") || has_key("decision"));
        let mut outcome = Self::default();
        match event {
            Event::SessionStart | Event::UserPromptSubmit => outcome.for_model.push(words(stdout)),
            _ if ends_in_answer => {
                return Err(
                    "printed other text before its JSON, which was therefore not read".into()
                );
            }
            Event::PreToolUse | Event::PermissionRequest => {
                outcome.remark =
                    Some("printed text that is no JSON object, which decides nothing".into());
            }
            _ => {}
        }
        Ok(outcome)
    }

    fn of_json(printed: Printed) -> Self {
        let misplaced = OFTEN_MISPLACED.into_iter().find(|key| printed.others.contains_key(*key));
        let specific = printed.hook_specific_output.unwrap_or_default();
        // A dialog is about the call as it is, so an approval of another one is none.
        let for_dialog = specific.decision.filter(|decision| {
            decision.updated_input.is_none() || !matches!(decision.behavior, Word::Allow)
        });
        let rulings = [
            printed.decision.and_then(|word| word.ruling(printed.reason)),
            specific
                .permission_decision
                .and_then(|word| word.ruling(specific.permission_decision_reason)),
            for_dialog.and_then(|decision| decision.behavior.ruling(decision.message)),
        ];
        let stop_reason = printed.stop_reason.unwrap_or_default();
        Self {
            ruling: rulings.into_iter().max().flatten(),
            for_model: specific.additional_context.iter().map(|text| words(text)).collect(),
            for_user: printed.system_message.iter().map(|text| words(text)).collect(),
            end_of_turn: (printed.goes_on == Some(false)).then(|| words(&stop_reason)),
            new_input: specific.updated_input,
            remark: misplaced.map(|key| {
                format!("printed `{key}`, which counts only inside `hookSpecificOutput`")
            }),
            new_output: specific.updated_tool_output.map(|output| match output {
                Value::String(text) => text,
                other => other["stdout"].as_str().map_or_else(|| other.to_string(), str::to_owned),
            }),
        }
    }

    /// Adds what a later hook has said. Of two that block, both reasons are kept.
    pub fn add(&mut self, other: Self) {
        self.ruling = match (self.ruling.take(), other.ruling) {
            (Some(Ruling::Block(first)), Some(Ruling::Block(second))) if first != second => {
                Some(Ruling::Block(format!("{first}\n{second}")))
            }
            (first, second) => first.max(second),
        };
        self.for_model.extend(other.for_model);
        self.for_user.extend(other.for_user);
        self.end_of_turn = self.end_of_turn.take().or(other.end_of_turn);
        self.new_input = other.new_input.or(self.new_input.take());
        self.new_output = other.new_output.or(self.new_output.take());
    }

    pub fn block_reason(&self) -> Option<&str> {
        match &self.ruling {
            Some(Ruling::Block(reason)) => Some(reason),
            _ => None,
        }
    }
}

fn words(text: &str) -> String {
    text::ends(text.trim(), MAX_WORDS_BYTES).into_owned()
}

/// Reads any text as a file of hooks, and as what a hook has printed.
#[cfg(fuzzing)]
pub fn fuzz(input: &[u8]) {
    let text = &*String::from_utf8_lossy(input);
    if let Ok(json) = crate::compat::typed::TypedJson::new(text.to_owned()) {
        super::reader::hooks_of(&json);
    }
    for code in [0, 1, BLOCKING_CODE] {
        let exit = Exit { code, stdout: text.to_owned(), stderr: text.to_owned(), is_cut: false };
        let _ = Outcome::of(&exit, Format::Claude, Event::PreToolUse);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn printed(stdout: &str) -> Result<Outcome, String> {
        let exit = Exit { code: 0, stdout: stdout.into(), stderr: String::new(), is_cut: false };
        Outcome::of(&exit, Format::Claude, Event::PreToolUse)
    }

    #[test]
    fn deny_beats_ask_and_ask_beats_allow() {
        let decides = |word| {
            printed(&format!(r#"{{"hookSpecificOutput": {{"permissionDecision": "{word}"}}}}"#))
                .unwrap()
        };
        let mut all = decides("ask");
        all.add(decides("allow"));
        all.add(decides("defer"));
        assert_eq!(all.ruling, Some(Ruling::Ask(String::new())));
        all.add(printed(r#"{"decision": "block", "reason": " no "}"#).unwrap());
        assert_eq!(all.block_reason(), Some("no"));
    }

    #[test]
    fn json_that_cannot_be_used_is_a_failure_and_plain_text_is_none() {
        assert!(printed("{oops").is_err() && printed(r#"{"decision": "blok"}"#).is_err());
        assert_eq!(printed("checked 3 files").unwrap().ruling, None);
    }

    #[test]
    fn the_originals_hooks_block_only_before_a_call() {
        let exit = Exit { code: 2, stdout: String::new(), stderr: "no".into(), is_cut: false };
        assert_eq!(
            Outcome::of(&exit, Format::Original, Event::PreToolUse),
            Ok(Outcome::blocked("no".into()))
        );
        assert!(Outcome::of(&exit, Format::Original, Event::UserPromptSubmit).is_err());
    }
}
