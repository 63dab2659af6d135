//! What a command is. Its parsing, usage text, help line and input hint all come from its forms.

use std::ops::Index;

use futures::future::BoxFuture;

use crate::llm::Image;
use crate::session::Mode;
use crate::turn::{Overrides, Turn};
use crate::{briefing, text};

/// A failure's cause often quotes what was typed, which can be any length.
const MAX_CAUSE_BYTES: usize = 4000;

/// The built-in commands, in groups. Commands that need to know of the others, such as `/help`, get
/// it with their arguments.
pub struct Registry(pub(super) &'static [&'static [Command]]);

impl Registry {
    pub fn commands(&self) -> impl Iterator<Item = &'static Command> + use<> {
        self.0.iter().copied().flatten()
    }

    pub fn find(&self, name: &str) -> Option<&'static Command> {
        self.commands().find(|command| command.name == name)
    }

    /// Whether a template or skill may not take this name.
    pub fn is_reserved(&self, name: &str) -> bool {
        match self.find(name) {
            Some(command) => !command.gives_task(),
            None => Mode::of_command(name).is_some(),
        }
    }
}

/// A command as an editor lists it.
#[derive(Clone, PartialEq)]
pub struct Listed {
    pub name: String,
    pub about: String,
    /// What the editor shows after the name while the user types.
    pub hint: Option<String>,
}

pub struct Command {
    pub name: &'static str,
    pub about: &'static str,
    /// The first form that matches what was typed is run.
    pub forms: &'static [Form],
}

/// One way to call a command.
pub struct Form {
    /// Words to type, as in `delete|rm <name>`. After a `|` come other spellings. `<x>` takes a
    /// word, `[x]` an optional one; `<x...>` and `[x...]` take the rest of the text as typed.
    pub syntax: &'static str,
    /// What it does. It is read alone, so it names its object.
    pub about: &'static str,
    /// Whether it may reply with [`Reply::Task`].
    pub gives_task: bool,
    pub run: for<'a> fn(&'a Turn, &'a Args) -> BoxFuture<'a, Result<Reply, Failure>>,
}

/// Makes a [`Form`], as in `form!("save <name>", "Save it", save)`, where `save` is an
/// `async fn(&Turn, &Args) -> Answer`.
macro_rules! form {
    ($syntax:expr, $about:expr, $run:expr) => {
        $crate::commands::Form {
            syntax: $syntax,
            about: $about,
            gives_task: false,
            run: |turn, args| {
                let answer = $run(turn, args);
                Box::pin(futures::TryFutureExt::map_ok(answer, $crate::commands::Reply::Said))
            },
        }
    };
}
pub(crate) use form;

/// A command answers in markdown.
pub type Answer = Result<String, Failure>;

/// What comes of running a command.
pub enum Reply {
    /// This is markdown for the user.
    Said(String),
    /// This is markdown for the user too, and the command did not do what was asked.
    Failed(String),
    /// The command has had models answer, with its attachments, and has shown their answer.
    Answered,
    /// The model is to work on this text, as it does on a prompt.
    Task { mode: Mode, text: String, overrides: Overrides },
}

pub enum Failure {
    /// The arguments were wrong, so the user gets the command's usage.
    Usage,
    /// It holds the cause and the fix.
    Failed(String),
    /// The command is never carried out here. It holds whole sentences on what to do instead.
    Refused(String),
}

impl<Cause: std::fmt::Display> From<Cause> for Failure {
    fn from(cause: Cause) -> Self {
        Self::Failed(cause.to_string())
    }
}

/// What was typed. `args["name"]` is that placeholder's value, empty if it was left out.
#[derive(Clone)]
pub struct Args {
    pub registry: &'static Registry,
    /// All that followed the command's name.
    pub typed: String,
    /// The first spelling of the form's last fixed word, so that forms can share a function.
    pub word: &'static str,
    pub attached: Attachments,
    values: Vec<(&'static str, String)>,
}

/// What came with a command, and is none of its arguments.
#[derive(Clone, Default)]
pub struct Attachments {
    /// The files, as text for a model.
    pub text: String,
    pub images: Vec<Image>,
}

impl Index<&str> for Args {
    type Output = str;

    fn index(&self, name: &str) -> &str {
        self.values.iter().find(|(key, _)| *key == name).map_or("", |(_, value)| value)
    }
}

impl Form {
    /// Reads what was typed after the command's name, if it has this form.
    fn parse(&self, registry: &'static Registry, mut typed: &str) -> Option<Args> {
        let mut args = Args {
            registry,
            typed: typed.to_owned(),
            word: "",
            attached: Attachments::default(),
            values: Vec::new(),
        };
        for part in self.syntax.split_whitespace() {
            let name = part.trim_matches(['<', '>', '[', ']', '.']);
            let (word, rest) =
                if part.contains("...") { (typed.trim(), "") } else { first_word(typed) };
            typed = rest;
            match part.chars().next() {
                Some('<') if word.is_empty() => return None,
                Some('<' | '[') => args.values.push((name, word.to_owned())),
                _ if part.split('|').any(|spelling| spelling.eq_ignore_ascii_case(word)) => {
                    args.word = first_spelling(part)
                }
                _ => return None,
            }
        }
        typed.trim().is_empty().then_some(args)
    }

    fn words(&self) -> impl Iterator<Item = &'static str> {
        self.syntax
            .split_whitespace()
            .map(|part| if part.starts_with(['<', '[']) { part } else { first_spelling(part) })
    }
}

impl Command {
    /// Whether it may set the model to work. Users have their own templates for such tasks, so a
    /// template or a skill may take its name.
    pub fn gives_task(&self) -> bool {
        self.forms.iter().any(|form| form.gives_task)
    }

    /// Runs the first form that matches `typed`, which is what followed the command's name.
    pub async fn reply(
        &self,
        registry: &'static Registry,
        turn: &Turn,
        typed: &str,
        attached: Attachments,
    ) -> Reply {
        if !self.gives_task() {
            // A form such as `/export [path...]` would take these for its argument.
            if asks_for_help(typed) {
                return Reply::Said(self.usage());
            }
            briefing::note_user_command(&turn.conversation);
        }
        let reply =
            match self.forms.iter().find_map(|form| Some((form, form.parse(registry, typed)?))) {
                Some((form, args)) => (form.run)(turn, &Args { attached, ..args }).await,
                None => Err(Failure::Usage),
            };
        match reply {
            Ok(reply) => reply,
            Err(Failure::Usage) if typed.is_empty() || asks_for_help(typed) => {
                Reply::Said(self.usage())
            }
            Err(Failure::Usage) => {
                let line = text::code(format!("/{} {}", self.name, text::one_line(typed, 60)));
                Reply::Failed(format!("{line} was not understood.\n\n{}", self.usage()))
            }
            Err(Failure::Failed(cause)) => {
                Reply::Failed(format!("Command failed: {}", text::ends(&cause, MAX_CAUSE_BYTES)))
            }
            Err(Failure::Refused(advice)) => Reply::Failed(advice),
        }
    }

    /// Says what the command is for, and lists its forms. Neighbours that do the same share a line.
    pub fn usage(&self) -> String {
        let spelt = |form: &Form| {
            let words: String = form.words().map(|word| format!(" {word}")).collect();
            format!("`/{}{words}`", self.name)
        };
        let lines = self.forms.chunk_by(|one, next| one.about == next.about).map(|same| {
            let spellings: Vec<_> = same.iter().map(spelt).collect();
            format!("{}: {}.", spellings.join(" or "), same[0].about)
        });
        format!("**/{}**: {}. Usage:\n\n{}", self.name, self.about, text::list(lines))
    }

    /// Lists the subcommands for the input box, or the argument of a command that has none.
    pub fn hint(&self) -> Option<String> {
        let mut words = Vec::new();
        for word in self.forms.iter().filter_map(|form| form.words().next()) {
            if !words.contains(&word) {
                words.push(word);
            }
        }
        (!words.is_empty()).then(|| words.join(" | ").replace("...", ""))
    }
}

pub fn asks_for_help(typed: &str) -> bool {
    matches!(typed, "help" | "--help" | "-h")
}

/// Splits off the first word from the text after it.
pub fn first_word(text: &str) -> (&str, &str) {
    let text = text.trim_start();
    text.split_once(char::is_whitespace).unwrap_or((text, ""))
}

fn first_spelling(part: &'static str) -> &'static str {
    part.split('|').next().unwrap_or(part)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(syntax: &'static str, typed: &str) -> Option<Args> {
        let form = form!(syntax, "", |_, _| async { Answer::Err(Failure::Usage) });
        form.parse(&Registry(&[]), typed)
    }

    #[test]
    fn any_spelling_gives_the_first() {
        let args = parse("delete|rm <name>", " RM  notes ").unwrap();
        assert_eq!((args.word, &args["name"]), ("delete", "notes"));
    }

    #[test]
    fn a_missing_or_extra_word_does_not_match() {
        assert!(parse("save <name>", "save").is_none());
        assert!(parse("save <name>", "save two words").is_none());
        assert_eq!(&parse("save [name]", "save").unwrap()["name"], "");
    }

    #[test]
    fn the_rest_is_taken_as_typed() {
        assert_eq!(&parse("note <text...>", "note a  b\nc").unwrap()["text"], "a  b\nc");
    }
}
