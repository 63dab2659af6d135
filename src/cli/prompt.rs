//! `chatcli -p`: a small client that drives one turn through the same stack as an editor.

use std::io::{IsTerminal, Write, stderr, stdin, stdout};
use std::sync::Arc;

use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, DuplexStream, Lines};

use super::{Outcome, interrupted};
use crate::acp::Agent;
use crate::session::Process;
use crate::sys;

type Failure = Box<dyn std::error::Error + Send + Sync>;

const PIPE: usize = 64 << 10;

pub async fn run(prompt: String, process: &Arc<Process>) -> Outcome {
    if prompt.trim().is_empty() {
        return Err("the prompt is empty; try `chatcli -p \"explain this project\"`".into());
    }
    let (agent, stop) = (Agent::new(process.clone()), interrupted()?);
    let ((to_agent, agent_in), (agent_out, from_agent)) =
        (tokio::io::duplex(PIPE), tokio::io::duplex(PIPE));
    let serving = layers::serve(agent_in, agent_out, |peer| agent.stack(peer), stop.clone());
    let terminal =
        Terminal { to_agent, from_agent: BufReader::new(from_agent).lines(), mid_line: None };
    let ((), outcome) = tokio::join!(serving, stop.run_until_cancelled(terminal.drive(prompt)));
    agent.shut_down().await;
    outcome.unwrap_or_else(|| Err("stopped".into()))
}

/// The answer goes to stdout; thoughts, calls and dialogs go to stderr.
struct Terminal {
    to_agent: DuplexStream,
    from_agent: Lines<BufReader<DuplexStream>>,
    /// What left the cursor in the middle of a line.
    mid_line: Option<Stream>,
}

#[derive(PartialEq)]
enum Stream {
    Answer,
    Thought,
}

impl Terminal {
    async fn drive(mut self, prompt: String) -> Outcome {
        self.request("initialize", json!({ "protocolVersion": 1 })).await?;
        let session = self.request("session/new", json!({})).await?;
        let blocks = json!([{ "type": "text", "text": prompt }]);
        let params = json!({ "sessionId": session["sessionId"], "prompt": blocks });
        let result = self.request("session/prompt", params).await;
        self.end_line()?;
        match text(&result?["stopReason"]).as_str() {
            "end_turn" => Ok(()),
            reason => Err(format!("the turn ended early: {reason}").into()),
        }
    }

    async fn request(&mut self, method: &str, params: Value) -> Result<Value, Failure> {
        self.send(json!({ "jsonrpc": "2.0", "id": method, "method": method, "params": params }))
            .await?;
        while let Some(line) = self.from_agent.next_line().await? {
            let mut frame: Value = serde_json::from_str(&line)?;
            match frame["method"].as_str() {
                Some("session/update") => self.show(&frame["params"]["update"])?,
                Some("session/request_permission") => {
                    let option = self.ask(&frame["params"]).await?;
                    let result =
                        json!({ "outcome": { "outcome": "selected", "optionId": option } });
                    self.send(json!({ "jsonrpc": "2.0", "id": frame["id"], "result": result }))
                        .await?;
                }
                Some(_) => {}
                None if frame["error"].is_object() => {
                    return Err(text(&frame["error"]["message"]).into());
                }
                None => return Ok(frame["result"].take()),
            }
        }
        Err("the agent stopped".into())
    }

    async fn send(&mut self, frame: Value) -> Outcome {
        Ok(self.to_agent.write_all(format!("{frame}\n").as_bytes()).await?)
    }

    fn show(&mut self, update: &Value) -> Outcome {
        match update["sessionUpdate"].as_str().unwrap_or_default() {
            "agent_message_chunk" => self.stream(Stream::Answer, update)?,
            "agent_thought_chunk" if stderr().is_terminal() => {
                self.stream(Stream::Thought, update)?
            }
            "tool_call" => self.note(&format!("• {}", text(&update["title"])))?,
            "tool_call_update" if update["status"] == "failed" => {
                self.note(&format!("  failed: {}", crate::text::one_line(&details(update), 200)))?
            }
            "plan" => {
                for entry in update["entries"].as_array().into_iter().flatten() {
                    let mark = if entry["status"] == "completed" { 'x' } else { ' ' };
                    self.note(&format!("  [{mark}] {}", text(&entry["content"])))?;
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn stream(&mut self, stream: Stream, chunk: &Value) -> Outcome {
        if self.mid_line.as_ref() != Some(&stream) {
            self.end_line()?;
        }
        let piece = text(&chunk["content"]["text"]);
        match stream {
            Stream::Answer => write!(stdout(), "{piece}").and_then(|()| stdout().flush())?,
            Stream::Thought => write!(stderr(), "\x1b[2m{piece}\x1b[0m")?,
        }
        self.mid_line = (!piece.ends_with('\n')).then_some(stream);
        Ok(())
    }

    /// The id of the option that the user chose.
    async fn ask(&mut self, dialog: &Value) -> Result<&'static str, Failure> {
        let call = &dialog["toolCall"];
        if !stdin().is_terminal() {
            self.note(&format!("  denied, with no terminal to ask in: {}", text(&call["title"])))?;
            return Ok("reject-once");
        }
        let always = dialog["options"].as_array().is_some_and(|options| options.len() > 2);
        self.note(&format!("{}\n{}", text(&call["title"]), details(call)))?;
        write!(stderr(), "Allow? [y]es, [N]o{} ", if always { ", [a]lways" } else { "" })?;
        let answer = sys::blocking(|| stdin().lines().next().transpose()).await?;
        Ok(match answer.unwrap_or_default().trim().to_lowercase().as_str() {
            "y" | "yes" => "allow-once",
            "a" | "always" if always => "allow-always",
            _ => "reject-once",
        })
    }

    fn note(&mut self, line: &str) -> Outcome {
        self.end_line()?;
        Ok(writeln!(stderr(), "{line}")?)
    }

    fn end_line(&mut self) -> Outcome {
        match self.mid_line.take() {
            Some(Stream::Answer) => writeln!(stdout())?,
            Some(Stream::Thought) => writeln!(stderr())?,
            None => {}
        }
        Ok(())
    }
}

/// A call's content as text, diffs in unified form.
fn details(call: &Value) -> String {
    let describe = |content: &Value| match content["type"].as_str() {
        Some("diff") => {
            similar::TextDiff::from_lines(text(&content["oldText"]), text(&content["newText"]))
                .unified_diff()
                .to_string()
        }
        _ => text(&content["content"]["text"]),
    };
    call["content"].as_array().into_iter().flatten().map(describe).collect::<Vec<_>>().join("\n")
}

/// A string of the agent's, with nothing in it that a terminal would obey.
fn text(value: &Value) -> String {
    value
        .as_str()
        .unwrap_or_default()
        .replace("\r\n", "\n")
        .replace(|c: char| c.is_control() && !matches!(c, '\n' | '\t'), "\u{fffd}")
}
