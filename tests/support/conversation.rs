//! A model request in a form common to all wires, and the rules that real providers hold it to.

use std::collections::HashSet;
use std::ops::Deref;

use serde_json::Value;

use super::http;

#[derive(Clone, Debug, PartialEq, Hash)]
pub enum Item {
    User(String),
    /// A data URL, or base64.
    Image(String),
    Assistant(String),
    Reasoning(String),
    Call {
        id: String,
        name: String,
        arguments: Value,
    },
    Result {
        id: String,
        text: String,
    },
}

#[derive(Clone, Debug)]
pub struct Tool {
    pub name: String,
    pub description: String,
    pub schema: Value,
}

#[derive(Clone, Debug, Default)]
pub struct Conversation {
    pub model: String,
    pub system: String,
    pub items: Vec<Item>,
    pub tools: Vec<Tool>,
}

/// A request as the model received it. It derefs to its conversation.
#[derive(Clone, Debug)]
pub struct ModelRequest {
    pub http: http::Request,
    pub body: Value,
    pub conversation: Conversation,
}

impl Deref for ModelRequest {
    type Target = Conversation;

    fn deref(&self) -> &Conversation {
        &self.conversation
    }
}

impl Conversation {
    pub fn user_texts(&self) -> Vec<&str> {
        self.texts(|item| matches!(item, Item::User(_)))
    }

    pub fn assistant_texts(&self) -> Vec<&str> {
        self.texts(|item| matches!(item, Item::Assistant(_)))
    }

    /// Every tool result, oldest first.
    pub fn results(&self) -> Vec<&str> {
        self.texts(|item| matches!(item, Item::Result { .. }))
    }

    #[track_caller]
    pub fn last_user(&self) -> &str {
        self.user_texts().pop().expect("the request has no user message")
    }

    #[track_caller]
    pub fn last_result(&self) -> &str {
        self.results().pop().expect("the request has no tool result")
    }

    /// Whether the model is being asked to go on after its tool calls.
    pub fn follows_tools(&self) -> bool {
        matches!(self.items.last(), Some(Item::Result { .. }))
    }

    /// The system prompt and every message's text.
    pub fn text(&self) -> String {
        format!("{}\n{}", self.system, self.texts(|_| true).join("\n"))
    }

    pub fn tool_names(&self) -> Vec<&str> {
        self.tools.iter().map(|tool| tool.name.as_str()).collect()
    }

    pub fn tool(&self, name: &str) -> Option<&Tool> {
        self.tools.iter().find(|tool| tool.name == name)
    }

    fn texts(&self, wanted: fn(&Item) -> bool) -> Vec<&str> {
        let texts = self.items.iter().filter(|item| wanted(item)).filter_map(|item| match item {
            Item::User(text)
            | Item::Assistant(text)
            | Item::Reasoning(text)
            | Item::Result { text, .. } => Some(text.as_str()),
            Item::Image(_) | Item::Call { .. } => None,
        });
        texts.collect()
    }

    /// Why a real provider would answer 400, if it would.
    pub(super) fn check(&self) -> Result<(), String> {
        require(!self.model.is_empty(), || "no model is named".into())?;
        self.check_tools()?;
        self.check_items()
    }

    fn check_tools(&self) -> Result<(), String> {
        let mut names = HashSet::new();
        for Tool { name, schema, .. } in &self.tools {
            require(is_tool_name(name), || format!("invalid tool name {name:?}"))?;
            require(names.insert(name), || format!("two tools are named {name}"))?;
            let combined = ["anyOf", "oneOf", "allOf"].iter().any(|key| schema.get(key).is_some());
            require(schema["type"] == "object" && !combined, || {
                format!("the schema of {name} is not a plain object: {schema}")
            })?;
        }
        Ok(())
    }

    fn check_items(&self) -> Result<(), String> {
        let from_model = |item: &Item| {
            matches!(item, Item::Assistant(_) | Item::Reasoning(_) | Item::Call { .. })
        };
        let ends = [self.items.first(), self.items.last()];
        require(ends.iter().all(|end| end.is_some_and(|item| !from_model(item))), || {
            "the messages must start and end with the user's side".into()
        })?;
        let (mut seen, mut open) = (HashSet::new(), HashSet::new());
        let mut answering = false;
        for item in &self.items {
            let interrupts = matches!(item, Item::User(_)) || (answering && from_model(item));
            require(open.is_empty() || !interrupts, || {
                format!("calls without a result: {open:?}")
            })?;
            answering = !from_model(item);
            match item {
                Item::User(text) | Item::Assistant(text) => {
                    require(!text.trim().is_empty(), || "a text block is empty".into())?;
                }
                Item::Call { id, name, arguments } => {
                    require(!id.is_empty() && seen.insert(id), || {
                        format!("call id {id:?} is not unique")
                    })?;
                    require(is_tool_name(name), || format!("invalid name {name:?} in a call"))?;
                    require(arguments.is_object(), || {
                        format!("the arguments of {id} are no JSON object")
                    })?;
                    open.insert(id);
                }
                Item::Result { id, .. } => {
                    require(open.remove(id), || format!("result {id:?} has no call"))?
                }
                Item::Image(_) | Item::Reasoning(_) => {}
            }
        }
        require(open.is_empty(), || format!("calls without a result: {open:?}"))
    }
}

pub fn require(holds: bool, fault: impl FnOnce() -> String) -> Result<(), String> {
    if holds { Ok(()) } else { Err(fault()) }
}

fn is_tool_name(name: &str) -> bool {
    name.len() <= 64
        && name.starts_with(|first: char| first.is_ascii_alphabetic())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_' || c == '-')
}
