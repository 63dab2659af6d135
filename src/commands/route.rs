//! Says what a prompt asks for, from its first word alone.

use super::registry::first_word;
use super::{Command, all};
use crate::session::Mode;

#[derive(Clone)]
pub enum Route {
    /// A built-in command and its arguments.
    Command(&'static Command, String),
    /// A mode's word, and the task after it, which may be empty.
    Switch(Mode, String),
    /// A command of the original's terminal: the answer to it.
    Unavailable(String),
    /// For the model, if it names no template.
    Text(String),
}

/// The commands of the original's terminal, by what does their job here.
const TERMINAL_ONLY: [(&str, &str); 8] = [
    ("auth", "Run `chatcli auth login` in a terminal."),
    ("connect disconnect", "`chatcli acp --connect URL` reaches a remote agent."),
    ("reload", "Use `/config reload`."),
    ("clear", "`/newsession` clears the conversation."),
    ("menu", "Use `/help`."),
    ("schedule wait jobs", "Ask for it in words: the agent has a scheduler."),
    ("parked resume cancel-park park-note", "Here a wait stays in its turn, and Stop ends it."),
    (
        "update nextchunk retry retryall skipchunk exit quit model-image graph plan worktree hub channel gateway watch hooks lsp",
        "",
    ),
];

/// The original keeps these from templates too.
const ALSO_RESERVED: &str =
    "status settings limits v reset redraw commands palette fast agents board mail";

pub fn route(text: String) -> Route {
    let Some((name, rest)) = slash_word(&text) else { return Route::Text(text) };
    if let Some(mode) = Mode::of_command(name) {
        Route::Switch(mode, rest.to_owned())
    } else if let Some(command) = all().find(|command| command.name == name) {
        Route::Command(command, rest.to_owned())
    } else if let Some((_, instead)) = TERMINAL_ONLY.iter().find(|(names, _)| has_word(names, name))
    {
        let refusal = format!(
            "`/{name}` is not available over the IDE connection. Type `/` to see what is. {instead}"
        );
        Route::Unavailable(refusal.trim_end().to_owned())
    } else {
        Route::Text(text)
    }
}

/// The name and the arguments of `/name arguments`.
pub fn slash_word(text: &str) -> Option<(&str, &str)> {
    let (word, rest) = first_word(text);
    Some((word.strip_prefix('/')?, rest.trim()))
}

/// Whether a template or skill may not take this name.
pub fn is_reserved(name: &str) -> bool {
    has_word(ALSO_RESERVED, name) || !matches!(route(format!("/{name}")), Route::Text(_))
}

fn has_word(words: &str, word: &str) -> bool {
    words.split(' ').any(|listed| listed == word)
}
