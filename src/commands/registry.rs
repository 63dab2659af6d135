//! What a command is. Its parsing, usage text, help line and input hint all come from its forms.

use std::ops::Index;

use futures::future::BoxFuture;

use crate::text;
use crate::turn::Turn;

/// In bytes. A cause often quotes what was typed.
const MAX_CAUSE: usize = 4000;

pub struct Command {
    pub name: &'static str,
    pub about: &'static str,
    /// The first that matches runs.
    pub forms: &'static [Form],
}

pub struct Form {
    /// Words to type, as in `delete|rm <name>`. After a `|` come other spellings. `<x>` takes a
    /// word, `[x]` an optional one; `<x...>` and `[x...]` take the rest of the text as typed.
    pub syntax: &'static str,
    pub about: &'static str,
    pub run: for<'a> fn(&'a Turn, &'a Args) -> BoxFuture<'a, Answer>,
}

/// `form!("save <name>", "Save it", save)`, for `async fn save(&Turn, &Args) -> Answer`.
macro_rules! form {
    ($syntax:expr, $about:expr, $run:expr) => {
        $crate::commands::Form {
            syntax: $syntax,
            about: $about,
            run: |turn, args| Box::pin($run(turn, args)),
        }
    };
}
pub(crate) use form;

/// Markdown for the user.
pub type Answer = Result<String, Failure>;

pub enum Failure {
    /// Wrong arguments: the user gets the command's usage.
    Usage,
    /// The cause and the fix.
    Failed(String),
}

impl<Cause: std::fmt::Display> From<Cause> for Failure {
    fn from(cause: Cause) -> Self {
        Self::Failed(cause.to_string())
    }
}

/// What was typed. `args["name"]` is that placeholder's value, empty if it was left out.
#[derive(Clone, Default)]
pub struct Args {
    /// The first spelling of the form's last fixed word, so that forms can share a function.
    pub word: &'static str,
    /// The files that came with the command, as text for a model.
    pub attached: String,
    values: Vec<(&'static str, String)>,
}

impl Index<&str> for Args {
    type Output = str;

    fn index(&self, name: &str) -> &str {
        self.values.iter().find(|(key, _)| *key == name).map_or("", |(_, value)| value)
    }
}

impl Form {
    fn parse(&self, mut typed: &str) -> Option<Args> {
        let mut args = Args::default();
        for part in self.syntax.split_whitespace() {
            let name = part.trim_matches(['<', '>', '[', ']', '.']);
            let word;
            (word, typed) =
                if part.contains("...") { (typed.trim(), "") } else { first_word(typed) };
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
    pub async fn run(&self, turn: &Turn, typed: &str, attached: String) -> String {
        let answer = match self.forms.iter().find_map(|form| Some((form, form.parse(typed)?))) {
            Some((form, args)) => (form.run)(turn, &Args { attached, ..args }).await,
            None => Err(Failure::Usage),
        };
        match answer {
            Ok(markdown) => markdown,
            Err(Failure::Usage) => self.usage(),
            Err(Failure::Failed(cause)) => {
                format!("Command failed: {}", text::ends(&cause, MAX_CAUSE))
            }
        }
    }

    pub fn usage(&self) -> String {
        let rows = self.forms.iter().map(|form| {
            let words: String = form.words().map(|word| format!(" {word}")).collect();
            [format!("`/{}{words}`", self.name), form.about.to_owned()]
        });
        format!("**/{}**: {}\n\n{}", self.name, self.about, text::table(["Usage", "Effect"], rows))
    }

    /// The subcommands, or the argument of a command that has none.
    pub fn hint(&self) -> Option<String> {
        const MOST: usize = 8;
        let mut words = Vec::new();
        for word in self.forms.iter().filter_map(|form| form.words().next()) {
            if !words.contains(&word) {
                words.push(word);
            }
        }
        if words.len() > MOST {
            words.splice(MOST.., ["…"]);
        }
        (!words.is_empty()).then(|| words.join(" | "))
    }
}

/// The first word, and the text after it.
pub fn first_word(text: &str) -> (&str, &str) {
    let text = text.trim_start();
    text.split_once(char::is_whitespace).unwrap_or((text, ""))
}

fn first_spelling(part: &'static str) -> &'static str {
    part.split('|').next().unwrap_or(part)
}
