//! Shows a turn of `chatcli -p` in the terminal. The answer goes to stdout, and thoughts, calls and
//! dialogs go to stderr.
//!
//! The types here hold only the members of the protocol's messages that a terminal can show.

use std::io::{self, IsTerminal, Write, stderr, stdin, stdout};

use agent_client_protocol_schema::v1::{PermissionOption, PermissionOptionKind, PlanEntryStatus};
use layers::schema::{ContentBlock, ToolStatus};
use serde::Deserialize;

use crate::{sys, text};

#[derive(Deserialize)]
#[serde(tag = "sessionUpdate", rename_all = "snake_case")]
pub enum SessionUpdate {
    AgentMessageChunk {
        content: ContentBlock,
    },
    AgentThoughtChunk {
        content: ContentBlock,
    },
    ToolCall(ToolCall),
    ToolCallUpdate(ToolCall),
    Plan {
        entries: Vec<PlanEntry>,
    },
    #[serde(other)]
    NotShown,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct ToolCall {
    title: String,
    status: Option<ToolStatus>,
    content: Vec<ToolContent>,
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case", rename_all_fields = "camelCase")]
enum ToolContent {
    Content {
        content: ContentBlock,
    },
    Diff {
        old_text: Option<String>,
        new_text: String,
    },
    #[serde(other)]
    NotShown,
}

#[derive(Deserialize)]
pub struct PlanEntry {
    content: String,
    status: PlanEntryStatus,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Dialog {
    tool_call: ToolCall,
    options: Vec<PermissionOption>,
}

#[derive(Default)]
pub struct Console {
    /// This is the stream whose text has left the cursor in the middle of a line, if one has.
    mid_line: Option<Stream>,
}

#[derive(Clone, Copy, PartialEq)]
enum Stream {
    Answer,
    Thought,
}

impl Console {
    pub fn show(&mut self, update: SessionUpdate) -> io::Result<()> {
        match update {
            SessionUpdate::AgentMessageChunk { content } => self.stream(Stream::Answer, &content),
            SessionUpdate::AgentThoughtChunk { content } if stderr().is_terminal() => {
                self.stream(Stream::Thought, &content)
            }
            SessionUpdate::ToolCall(call) => self.note(&format!("• {}", call.title)),
            SessionUpdate::ToolCallUpdate(call) if call.status == Some(ToolStatus::Failed) => {
                self.note(&format!("  failed: {}", text::one_line(&call.details(), 200)))
            }
            SessionUpdate::Plan { entries } => {
                for entry in entries {
                    let mark = if entry.status == PlanEntryStatus::Completed { 'x' } else { ' ' };
                    self.note(&format!("  [{mark}] {}", entry.content))?;
                }
                Ok(())
            }
            _ => Ok(()),
        }
    }

    /// Asks the user, and gives the id of the option that stands for their answer.
    pub async fn ask(&mut self, dialog: Dialog) -> io::Result<Option<String>> {
        let call = &dialog.tool_call;
        if !stdin().is_terminal() {
            self.note(&format!("  denied, with no terminal to ask in: {}", call.title))?;
            return Ok(dialog.option_id(PermissionOptionKind::RejectOnce));
        }
        self.note(&format!("{}\n{}", call.title, call.details()))?;
        let offers_always = dialog.option_id(PermissionOptionKind::AllowAlways).is_some();
        write!(stderr(), "Allow? [y]es, [N]o{} ", if offers_always { ", [a]lways" } else { "" })?;
        let typed = sys::blocking(|| stdin().lines().next().transpose()).await?;
        let kind = match typed.unwrap_or_default().trim().to_lowercase().as_str() {
            "y" | "yes" => PermissionOptionKind::AllowOnce,
            "a" | "always" if offers_always => PermissionOptionKind::AllowAlways,
            _ => PermissionOptionKind::RejectOnce,
        };
        Ok(dialog.option_id(kind))
    }

    pub fn end_line(&mut self) -> io::Result<()> {
        match self.mid_line.take() {
            Some(Stream::Answer) => writeln!(stdout()),
            Some(Stream::Thought) => writeln!(stderr()),
            None => Ok(()),
        }
    }

    fn stream(&mut self, stream: Stream, content: &ContentBlock) -> io::Result<()> {
        if self.mid_line != Some(stream) {
            self.end_line()?;
        }
        let piece = printable(text_of(content));
        match stream {
            Stream::Answer => {
                write!(stdout(), "{piece}")?;
                stdout().flush()?;
            }
            Stream::Thought => write!(stderr(), "\x1b[2m{piece}\x1b[0m")?,
        }
        self.mid_line = (!piece.ends_with('\n')).then_some(stream);
        Ok(())
    }

    fn note(&mut self, line: &str) -> io::Result<()> {
        self.end_line()?;
        writeln!(stderr(), "{}", printable(line))
    }
}

impl Dialog {
    fn option_id(&self, kind: PermissionOptionKind) -> Option<String> {
        let option = self.options.iter().find(|option| option.kind == kind)?;
        Some(option.option_id.to_string())
    }
}

impl ToolCall {
    /// Gives the call's content as text, with diffs in unified form.
    fn details(&self) -> String {
        let describe = |content: &ToolContent| match content {
            ToolContent::Content { content } => text_of(content).to_owned(),
            ToolContent::Diff { old_text, new_text } => {
                let old_text = old_text.as_deref().unwrap_or_default();
                similar::TextDiff::from_lines(old_text, new_text.as_str())
                    .unified_diff()
                    .to_string()
            }
            ToolContent::NotShown => String::new(),
        };
        self.content.iter().map(describe).collect::<Vec<_>>().join("\n")
    }
}

fn text_of(content: &ContentBlock) -> &str {
    match content {
        ContentBlock::Text { text } => text,
        _ => "",
    }
}

/// Gives a text of the agent's with nothing left in it that a terminal would obey.
pub fn printable(text: &str) -> String {
    let is_unsafe = |character: char| character.is_control() && !matches!(character, '\n' | '\t');
    text.replace("\r\n", "\n").replace(is_unsafe, "\u{fffd}")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_terminal_is_given_no_escape_to_obey() {
        assert_eq!(printable("a\x1b[2J\r\n\tb\rc"), "a\u{fffd}[2J\n\tb\u{fffd}c");
    }

    #[test]
    fn details_show_text_and_diffs_and_pass_over_other_kinds() {
        let call = ToolCall::deserialize(json!({ "content": [
            { "type": "content", "content": { "type": "text", "text": "Why" } },
            { "type": "diff", "path": "/a", "oldText": null, "newText": "new\n" },
            { "type": "terminal", "terminalId": "t" },
        ]}));
        assert_eq!(call.unwrap().details(), "Why\n@@ -0,0 +1 @@\n+new\n\n");
    }
}
