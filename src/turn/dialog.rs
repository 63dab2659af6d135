//! A question to the user that asks no permission for a tool call, such as whether a plan may start.

/// The editor shows it as a permission dialog.
pub struct Dialog {
    pub topic: Topic,
    pub title: String,
    /// This is Markdown.
    pub text: String,
    pub buttons: Vec<Button>,
}

pub enum Topic {
    Network,
    ApprovalLevel,
    /// This is the model's question, which is shown under the running call that asks it.
    Question {
        call_id: String,
    },
}

pub struct Button {
    pub id: &'static str,
    pub label: String,
    pub effect: ButtonEffect,
}

#[derive(Clone, Copy, PartialEq)]
pub enum ButtonEffect {
    Allow,
    AllowAlways,
    Reject,
}

/// How a dialog ended.
#[derive(Clone, Copy, PartialEq)]
pub enum Pressed {
    Button(&'static str),
    /// The user closed it, or stopped the turn.
    Nothing,
    /// The user is away, or the client has no dialogs.
    NobodyThere,
}

impl Button {
    pub fn new(id: &'static str, label: impl Into<String>, effect: ButtonEffect) -> Self {
        Self { id, label: label.into(), effect }
    }
}
