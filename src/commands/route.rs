//! Says what a prompt asks for, from its first word alone.

use super::built_in::REGISTRY;
use super::registry::{Command, first_word};
use crate::session::Mode;

#[derive(Clone)]
pub enum Route {
    /// A built-in command and its arguments.
    Command(&'static Command, String),
    /// A mode's word, and the task after it, which may be empty.
    Switch(Mode, String),
    /// Words for the model, unless they turn out to name a template.
    Text(String),
}

const PLAN: &str = "plan";

impl Route {
    /// What was typed, if this is a command that may set the model to work.
    pub fn task_command(&self) -> Option<String> {
        let Self::Command(command, arguments) = self else { return None };
        let only_sets_the_level = is_plan(command.name) && arguments.is_empty();
        (command.gives_task() && !only_sets_the_level)
            .then(|| format!("/{} {arguments}", command.name).trim_end().to_owned())
    }
}

/// Like the modes' words, this one is taken in any letter case.
fn is_plan(name: &str) -> bool {
    name.eq_ignore_ascii_case(PLAN)
}

pub fn route(text: String) -> Route {
    let Some((name, rest)) = slash_word(&text) else { return Route::Text(text) };
    if let Some(mode) = Mode::of_command(name) {
        Route::Switch(mode, rest.to_owned())
    } else if let Some(command) = REGISTRY.find(if is_plan(name) { PLAN } else { name }) {
        Route::Command(command, rest.to_owned())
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
        assert!(matches!(routed("/etc/hosts is wrong"), Route::Text(_)));
        assert!(matches!(routed("try /help"), Route::Text(_)));
    }
}
