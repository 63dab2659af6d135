//! Shows a turn as it goes, and asks in the terminal if there is one.
//!
//! Thoughts, calls, notices and dialogs go to stderr. So do the agent's words along the way, unless
//! a person reads stdout.

use std::collections::HashMap;
use std::io::{self, IsTerminal, Write, stderr, stdin, stdout};
use std::mem;

use layers::schema::{
    ContentBlock, NoticeSeverity, OptionKind, PermissionOption, PlanStatus, ToolCall, ToolContent,
    ToolKind, ToolStatus, Update,
};
use serde::Deserialize;
use serde_json::value::RawValue;

use super::arguments::Arguments;
use super::summary::{SkippedAction, SkippedKind};
use crate::cli::support::printable;
use crate::{sys, text};

/// Each word, or its first letter, presses a dialog's first button of that kind. Any other rejects.
const KEYS: [(&str, OptionKind); 3] = [
    ("yes", OptionKind::AllowOnce),
    ("always", OptionKind::AllowAlways),
    ("no", OptionKind::RejectOnce),
];

/// What goes to stdout before the run ends.
#[derive(Clone, Copy, PartialEq)]
pub enum Streamed {
    Nothing,
    /// The agent's words go there as they come.
    Words,
    Updates,
}

impl Streamed {
    pub fn of(arguments: &Arguments) -> Self {
        if arguments.stream_json {
            Self::Updates
        } else if arguments.json || arguments.schema.is_some() || !stdout().is_terminal() {
            Self::Nothing
        } else {
            Self::Words
        }
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Dialog {
    tool_call: ToolCall,
    options: Vec<PermissionOption>,
}

#[derive(Deserialize)]
pub struct Form {
    message: String,
}

pub enum Choice {
    Button(String),
    Dismissed,
    NobodyThere,
}

pub struct Console {
    streamed: Streamed,
    /// These are the agent's words since its last call. They are held, as they may be the answer.
    last_words: String,
    /// The titles of the calls that have not begun, by id. Until then a title may still change.
    pending_calls: HashMap<String, String>,
    /// This is the stream whose text has left the cursor in the middle of a line, if one has.
    mid_line: Option<Stream>,
    pub skipped: Vec<SkippedAction>,
}

#[derive(Clone, Copy, PartialEq)]
enum Stream {
    Words,
    /// This is a thought or a question, on stderr.
    Aside,
}

impl Console {
    pub fn new(streamed: Streamed) -> Self {
        Self {
            streamed,
            last_words: String::new(),
            pending_calls: HashMap::new(),
            mid_line: None,
            skipped: Vec::new(),
        }
    }

    pub fn show(&mut self, update: &RawValue) -> io::Result<()> {
        if self.streamed == Streamed::Updates {
            writeln!(stdout(), "{update}")?;
        }
        match serde_json::from_str(update.get())? {
            Update::AgentMessageChunk { content } => {
                let mut piece = text_of(&content);
                if self.last_words.is_empty() {
                    // A call's line already parts these words from the earlier ones.
                    piece = piece.trim_start_matches('\n');
                }
                self.last_words += piece;
                if self.streamed == Streamed::Words {
                    self.stream(Stream::Words, piece)?;
                }
            }
            Update::AgentThoughtChunk { content } if stderr().is_terminal() => {
                self.stream(Stream::Aside, text_of(&content))?;
            }
            Update::ToolCall(call) if !offers_to_start_plan(&call) => {
                self.release_words("");
                self.pending_calls.insert(call.id.clone(), String::new());
                self.follow_call(call);
            }
            Update::ToolCallUpdate(call) => self.follow_call(call),
            Update::Plan { entries } => {
                self.release_words("");
                for entry in entries {
                    let mark = if entry.status == PlanStatus::Completed { 'x' } else { ' ' };
                    self.note(&format!("  [{mark}] {}", entry.content));
                }
            }
            Update::Notice(notice) => {
                let label =
                    if notice.severity == NoticeSeverity::Info { "note" } else { "warning" };
                let description = notice.description.unwrap_or_default();
                self.note(format!("{label}: {} {description}", notice.title).trim_end());
            }
            _ => {}
        }
        Ok(())
    }

    fn follow_call(&mut self, call: ToolCall) {
        if let (Some(known), Some(title)) = (self.pending_calls.get_mut(&call.id), &call.title) {
            known.clone_from(title);
        }
        let has_begun = call.status.is_some_and(|status| status != ToolStatus::Pending);
        if has_begun && let Some(title) = self.pending_calls.remove(&call.id) {
            self.note(&format!("• {title}"));
        }
        let details = (call.status == Some(ToolStatus::Failed)).then(|| details(&call));
        if let Some(details) = details.filter(|details| !details.is_empty()) {
            self.note(&format!("  failed: {}", text::one_line(&details, 200)));
        }
    }

    pub fn last_words(&self) -> &str {
        self.last_words.trim()
    }

    /// Takes the words of a command that failed, which say why.
    pub fn take_words(&mut self) -> String {
        let words = mem::take(&mut self.last_words);
        let is_on_screen = self.streamed == Streamed::Words;
        if is_on_screen { "the command failed".to_owned() } else { words.trim().to_owned() }
    }

    /// Shows the words that were held back, but for `answer`, which is meant for stdout.
    pub fn release_words(&mut self, answer: &str) {
        self.end_line();
        let words = mem::take(&mut self.last_words).replacen(answer.trim(), "", 1);
        if self.streamed != Streamed::Words && !words.trim().is_empty() {
            self.note(words.trim());
        }
    }

    pub async fn ask(&mut self, Dialog { tool_call: call, options }: Dialog) -> io::Result<Choice> {
        if !stdin().is_terminal() {
            // Whoever ran the turn at the `plan` level asked for the plan, and has it.
            if offers_to_start_plan(&call) {
                return Ok(Choice::Dismissed);
            }
            self.skip_call(call);
            return Ok(Choice::NobodyThere);
        }
        // The user must have read the plan before they are asked to start it.
        self.release_words("");
        self.note(&format!("{}\n{}", call.title.as_deref().unwrap_or_default(), details(&call)));
        let button = |kind| options.iter().find(|option| option.kind == kind);
        let offered = KEYS.iter().filter_map(|&(word, kind)| Some((word, button(kind)?)));
        let menu: Vec<_> = offered
            .clone()
            .map(|(word, button)| format!("[{}] {}", &word[..1], button.name))
            .collect();
        write!(stderr(), "{}: ", printable(&menu.join("  ")))?;
        self.mid_line = Some(Stream::Aside);
        let typed = sys::blocking(|| stdin().lines().next().transpose()).await?;
        self.mid_line = None;

        let typed = typed.unwrap_or_default().trim().to_lowercase();
        let chosen = offered.clone().find(|(word, _)| typed == *word || typed == word[..1]);
        let chosen = chosen.map(|(_, button)| button).or(button(OptionKind::RejectOnce));
        let is_refused = chosen.is_none_or(|button| button.kind == OptionKind::RejectOnce);
        if is_refused && !offers_to_start_plan(&call) {
            self.skip_call(call);
        }
        Ok(chosen.map_or(Choice::Dismissed, |button| Choice::Button(button.id.clone())))
    }

    fn skip_call(&mut self, call: ToolCall) {
        let title = self.pending_calls.get(&call.id).cloned().or(call.title).unwrap_or_default();
        let kind = SkippedKind::Call(call.kind.unwrap_or(ToolKind::Other));
        self.skipped.push(SkippedAction { title, kind, input: call.raw_input });
    }

    /// No form is shown. The model's question then ends the turn, and the next prompt answers it.
    pub fn skip_question(&mut self, Form { message }: Form) {
        self.skipped.push(SkippedAction {
            title: message,
            kind: SkippedKind::Question,
            input: None,
        });
    }

    pub fn has_open_question(&self) -> bool {
        self.skipped.iter().any(|skipped| skipped.kind == SkippedKind::Question)
    }

    fn end_line(&mut self) {
        _ = match self.mid_line.take() {
            Some(Stream::Words) => writeln!(stdout()),
            Some(Stream::Aside) => writeln!(stderr()),
            None => Ok(()),
        };
    }

    fn stream(&mut self, stream: Stream, piece: &str) -> io::Result<()> {
        if self.mid_line != Some(stream) {
            self.end_line();
        }
        let piece = printable(piece);
        match stream {
            Stream::Words => {
                write!(stdout(), "{piece}")?;
                stdout().flush()?;
            }
            Stream::Aside => write!(stderr(), "\x1b[2m{piece}\x1b[0m")?,
        }
        if !piece.is_empty() {
            self.mid_line = (!piece.ends_with('\n')).then_some(stream);
        }
        Ok(())
    }

    fn note(&mut self, line: &str) {
        self.end_line();
        print_note(line);
    }
}

/// Prints a line on stderr. The run goes on even if nobody reads that.
pub fn print_note(line: &str) {
    _ = writeln!(stderr(), "{}", printable(line));
}

fn offers_to_start_plan(call: &ToolCall) -> bool {
    call.kind == Some(ToolKind::SwitchMode)
}

/// Gives the call's content as text, with diffs in unified form.
fn details(call: &ToolCall) -> String {
    let describe = |content: &ToolContent| match content {
        ToolContent::Content { content } => Some(text_of(content).to_owned()),
        ToolContent::Diff { old_text, new_text, .. } => {
            let old_text = old_text.as_deref().unwrap_or_default();
            Some(text::diff::unified(old_text, new_text, text::diff::USUAL_CONTEXT))
        }
        _ => None,
    };
    call.content.iter().flatten().filter_map(describe).collect::<Vec<_>>().join("\n")
}

fn text_of(content: &ContentBlock) -> &str {
    match content {
        ContentBlock::Text { text } => text,
        _ => "",
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn details_show_text_and_diffs_and_pass_over_other_kinds() {
        let call = ToolCall::deserialize(json!({ "toolCallId": "c", "content": [
            { "type": "content", "content": { "type": "text", "text": "Why" } },
            { "type": "diff", "path": "/a", "oldText": null, "newText": "new\n" },
            { "type": "terminal", "terminalId": "t" },
        ]}));
        assert_eq!(details(&call.unwrap()), "Why\n@@ -0,0 +1 @@\n+new\n");
    }
}
