//! Says what a prompt asks for, from its first word alone.

use super::built_in::REGISTRY;
use super::registry::{Command, first_word};
use super::reserved;
use crate::session::Mode;

#[derive(Clone)]
pub enum Route {
    /// A built-in command and its arguments.
    Command(&'static Command, String),
    /// A mode's word, and the task after it, which may be empty.
    Switch(Mode, String),
    /// The task after `/plan`, which is not empty.
    Plan(String),
    /// The answer to a command that only the original's terminal has.
    Unavailable(String),
    /// Words for the model, unless they turn out to name a template.
    Text(String),
}

pub fn route(text: String) -> Route {
    let Some((name, rest)) = slash_word(&text) else { return Route::Text(text) };
    if let Some(mode) = Mode::of_command(name) {
        Route::Switch(mode, rest.to_owned())
    } else if name.eq_ignore_ascii_case("plan") && !rest.is_empty() {
        Route::Plan(rest.to_owned())
    } else if let Some(command) = REGISTRY.find(name) {
        Route::Command(command, rest.to_owned())
    } else if let Some(refusal) = reserved::refusal(name) {
        Route::Unavailable(refusal)
    } else {
        Route::Text(text)
    }
}

/// The name and the arguments of `/name arguments`.
pub fn slash_word(text: &str) -> Option<(&str, &str)> {
    let (word, rest) = first_word(text);
    Some((word.strip_prefix('/')?, rest.trim()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_first_word_decides() {
        let routed = |text: &str| route(text.to_owned());
        assert!(
            matches!(routed("/run  the tests"), Route::Switch(Mode::Agent, task) if task == "the tests")
        );
        assert!(
            matches!(routed("/help memory"), Route::Command(command, _) if command.name == "help")
        );
        assert!(matches!(routed("/exit"), Route::Unavailable(_)));
        assert!(matches!(routed("/etc/hosts is wrong"), Route::Text(_)));
        assert!(matches!(routed("try /help"), Route::Text(_)));
    }
}
