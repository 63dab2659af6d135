//! What the client saw between a request and its response.

use serde_json::Value;

use super::{RpcError, array, string};

#[derive(Clone, Debug)]
pub struct Turn {
    pub frames: Vec<Value>,
    pub outcome: Result<Value, RpcError>,
}

/// A tool call with its updates applied, as the editor shows it.
#[derive(Clone, Debug, Default)]
pub struct ToolCall {
    pub id: String,
    pub title: String,
    pub kind: String,
    pub status: String,
    /// Every status that it went through.
    pub statuses: Vec<String>,
    /// The text blocks of its content.
    pub text: String,
    /// The paths of its locations.
    pub paths: Vec<String>,
    /// All its fields, such as `rawInput`, `locations` and `content`.
    pub json: Value,
}

impl Turn {
    /// The stop reason of a turn that must not have failed.
    #[track_caller]
    pub fn stop(&self) -> &str {
        string(&self.outcome.as_ref().expect("the turn failed")["stopReason"])
    }

    /// The error of a turn that must have failed.
    #[track_caller]
    pub fn error(&self) -> &RpcError {
        self.outcome.as_ref().expect_err("the turn did not fail")
    }

    pub fn text(&self) -> String {
        self.joined("agent_message_chunk")
    }

    /// The text without the paragraph that suggests another approval level after many dialogs.
    pub fn text_without_level_hint(&self) -> String {
        let text = self.text();
        let kept = text.split("\n\n").filter(|paragraph| !paragraph.contains("For fewer dialogs"));
        kept.collect::<Vec<_>>().join("\n\n")
    }

    pub fn thoughts(&self) -> String {
        self.joined("agent_thought_chunk")
    }

    /// The user's words in a replay.
    pub fn user_text(&self) -> String {
        self.joined("user_message_chunk")
    }

    pub fn all_updates(&self) -> impl Iterator<Item = &Value> {
        self.frames.iter().filter_map(|frame| frame["params"].get("update"))
    }

    pub fn updates(&self, kind: &str) -> Vec<&Value> {
        self.all_updates().filter(|update| update["sessionUpdate"] == kind).collect()
    }

    /// The kinds of the updates, in order.
    pub fn kinds(&self) -> Vec<&str> {
        self.all_updates().map(|update| string(&update["sessionUpdate"])).collect()
    }

    /// The params of the agent's requests for `method`.
    pub fn requests(&self, method: &str) -> Vec<&Value> {
        self.frames
            .iter()
            .filter(|frame| frame["method"] == method)
            .map(|frame| &frame["params"])
            .collect()
    }

    pub fn dialogs(&self) -> Vec<&Value> {
        self.requests("session/request_permission")
    }

    /// Why the first dialog asks. That follows its title, or for a command opens its content.
    #[track_caller]
    pub fn dialog_reason(&self) -> &str {
        let call = &self.dialogs()[0]["toolCall"];
        match string(&call["kind"]) {
            "execute" => string(&call["content"][0]["content"]["text"]),
            _ => string(&call["title"]).split_once(" — ").map_or("", |(_, reason)| reason),
        }
    }

    /// The tool calls in the order of their announcement.
    pub fn calls(&self) -> Vec<ToolCall> {
        let mut calls = Vec::<ToolCall>::new();
        for update in self.all_updates() {
            let Some(id) = update["toolCallId"].as_str() else { continue };
            match calls.iter_mut().find(|call| call.id == id) {
                Some(call) => call.apply(update),
                None => calls.push(ToolCall::announced(update)),
            }
        }
        calls
    }

    /// The turn's one tool call.
    #[track_caller]
    pub fn call(&self) -> ToolCall {
        let mut calls = self.calls();
        assert_eq!(calls.len(), 1, "expected one tool call: {calls:#?}\n{:?}", self.outcome);
        calls.remove(0)
    }

    /// The final status of each tool call.
    pub fn statuses(&self) -> Vec<String> {
        self.calls().into_iter().map(|call| call.status).collect()
    }

    fn joined(&self, kind: &str) -> String {
        self.updates(kind).iter().map(|update| string(&update["content"]["text"])).collect()
    }
}

impl ToolCall {
    /// Its diff: `path`, `oldText` and `newText`.
    pub fn diff(&self) -> Option<&Value> {
        array(&self.json["content"]).iter().find(|content| content["type"] == "diff")
    }

    fn announced(update: &Value) -> Self {
        let mut call = Self {
            json: serde_json::json!({"kind": "other", "status": "pending"}),
            ..Self::default()
        };
        call.apply(update);
        call
    }

    fn apply(&mut self, update: &Value) {
        for (name, value) in
            update.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null())
        {
            self.json[name] = value.clone();
        }
        let json = &self.json;
        [self.id, self.title, self.kind, self.status] =
            ["toolCallId", "title", "kind", "status"].map(|name| string(&json[name]).into());
        if self.statuses.last() != Some(&self.status) {
            self.statuses.push(self.status.clone());
        }
        self.text = array(&json["content"])
            .iter()
            .map(|content| string(&content["content"]["text"]))
            .collect();
        self.paths =
            array(&json["locations"]).iter().map(|place| string(&place["path"]).into()).collect();
    }
}
