//! What must hold for every frame of every test.

use std::collections::{HashMap, HashSet};

use serde_json::Value;

use super::{array, string};

#[derive(Default)]
pub struct Rules {
    pub faults: Vec<String>,
    /// The session of each prompt in flight, by request id.
    prompts: HashMap<String, String>,
    answered: HashSet<String>,
    sessions: HashMap<String, Thread>,
    /// What the client said in `initialize` that it can do.
    capabilities: Value,
}

#[derive(Default)]
struct Thread {
    /// Whether the last thing to happen was a prompt's response.
    ended: bool,
    /// Whether each call of the current turn is still open.
    calls: HashMap<String, bool>,
}

impl Rules {
    pub fn sent(&mut self, frame: &Value) {
        let (id, session) = (frame["id"].to_string(), string(&frame["params"]["sessionId"]));
        self.answered.remove(&id);
        match string(&frame["method"]) {
            "initialize" => self.capabilities = frame["params"]["clientCapabilities"].clone(),
            "session/prompt" => {
                self.prompts.insert(id, session.into());
                self.sessions.entry(session.into()).or_default().ended = false;
            }
            "session/load" | "session/resume" => {
                let thread = self.sessions.entry(session.into()).or_default();
                thread.ended = false;
                thread.calls.retain(|_, open| *open);
            }
            _ => {}
        }
    }

    pub fn received(&mut self, frame: &Value) {
        let params = &frame["params"];
        let checked = match frame["method"].as_str() {
            _ if frame["jsonrpc"] != "2.0" => Err("not a JSON-RPC frame"),
            None => self.response(frame),
            Some("session/update") => self.update(params),
            Some("session/request_permission") => self.thread(params).dialog(&params["toolCall"]),
            Some("fs/read_text_file" | "fs/write_text_file") => absolute(&params["path"]),
            Some(_) => Ok(()),
        };
        if let Err(fault) = checked {
            self.faults.push(format!("{fault}: {:.600}", frame.to_string()));
        }
    }

    fn update(&mut self, params: &Value) -> Checked {
        let update = &params["update"];
        let needed = match string(&update["sessionUpdate"]) {
            "notice" => &self.capabilities["session"]["notices"],
            "compaction_update" => &self.capabilities["session"]["compaction"],
            "plan_update" => &self.capabilities["plan"],
            "subagent_update" | "session_message" => &self.capabilities["subagents"],
            _ => &Value::Bool(true),
        };
        rule(!needed.is_null(), "an update that the client did not ask for")?;
        if update["state"]["state"] == "idle" {
            let child = self.sessions.remove(string(&update["sessionId"])).unwrap_or_default();
            rule(!child.calls.values().any(|open| *open), "a child's tool call was left open")?;
        }
        self.thread(params).update(update)
    }

    fn thread(&mut self, params: &Value) -> &mut Thread {
        self.sessions.entry(string(&params["sessionId"]).into()).or_default()
    }

    fn response(&mut self, frame: &Value) -> Checked {
        let id = frame.get("id").ok_or("a response has no id")?.to_string();
        rule(
            frame.get("result").is_some() != frame.get("error").is_some(),
            "needs one of result and error",
        )?;
        if let Some(error) = frame.get("error") {
            let message = string(&error["message"]);
            rule(
                !message.is_empty() && !message.contains('\n'),
                "an error's message must be one line",
            )?;
        }
        let session = self.prompts.remove(&id);
        rule(id == "null" || self.answered.insert(id), "a request was answered twice")?;
        // While another prompt of the session is in flight, this one was only its rejected overlap.
        let Some(session) =
            session.filter(|session| !self.prompts.values().any(|other| other == session))
        else {
            return Ok(());
        };
        // So is this one, if the running turn came from another connection.
        if frame["error"]["code"] == -32600 {
            return Ok(());
        }
        let thread = self.sessions.insert(session, Thread { ended: true, ..Thread::default() });
        rule(
            !thread.unwrap_or_default().calls.values().any(|open| *open),
            "a tool call was left open",
        )
    }
}

impl Thread {
    fn update(&mut self, update: &Value) -> Checked {
        let kind = string(&update["sessionUpdate"]);
        let of_a_turn = kind.ends_with("_chunk") || kind.starts_with("tool_call") || kind == "plan";
        rule(!(of_a_turn && self.ended), "an update followed its turn's response")?;
        rule(update["content"]["text"] != "", "a chunk is empty")?;
        let (id, status) = (string(&update["toolCallId"]), update["status"].as_str());
        let open = !matches!(status, Some("completed" | "failed"));
        match kind {
            "tool_call" => {
                rule(!string(&update["title"]).is_empty(), "a tool call has no title")?;
                self.calls.insert(id.into(), open);
            }
            "tool_call_update" => {
                let was_open =
                    self.calls.get_mut(id).ok_or("an update for a call that was not announced")?;
                rule(*was_open, "an update for a call that had ended")?;
                *was_open = open;
            }
            _ => {}
        }
        paths(update)
    }

    fn dialog(&self, call: &Value) -> Checked {
        let open = self.calls.get(string(&call["toolCallId"]));
        rule(open == Some(&true), "a dialog for a call that is not open")?;
        paths(call)
    }
}

type Checked = Result<(), &'static str>;

fn rule(holds: bool, fault: &'static str) -> Checked {
    if holds { Ok(()) } else { Err(fault) }
}

fn paths(call: &Value) -> Checked {
    let diffs = array(&call["content"]).iter().filter(|content| content["type"] == "diff");
    array(&call["locations"]).iter().chain(diffs).try_for_each(|place| absolute(&place["path"]))
}

fn absolute(path: &Value) -> Checked {
    rule(string(path).starts_with('/'), "a path is not absolute")
}
