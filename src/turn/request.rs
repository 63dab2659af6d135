//! A tool call as it enters the tool stack.

use serde_json::{Value, json};

/// A call whose name and arguments are still plain values, so a layer can read or change them.
pub struct RequestedCall {
    /// The editor may know the call by this id already, from when its arguments were arriving.
    pub id: Option<String>,
    pub name: String,
    /// This is always a JSON object.
    pub arguments: Value,
    /// Why the model's arguments could not be read, if they could not. Such a call fails.
    pub fault: Option<String>,
    pub caller: Caller,
}

/// Who asks for a call.
#[derive(Clone, Copy, PartialEq)]
pub enum Caller {
    /// The model called one of the functions that it was offered.
    Function,
    /// The model wrote a shell block in agent mode.
    Block,
    /// The user ran a template that has a shell line.
    Template,
}

impl RequestedCall {
    /// A shell line is a call of `run_command` whoever wrote it, so every layer sees one form.
    pub fn shell_line(line: &str, caller: Caller) -> Self {
        let arguments = json!({ "cmd": line });
        Self { id: None, name: "run_command".to_owned(), arguments, fault: None, caller }
    }
}
