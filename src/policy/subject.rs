//! A call as the rules see it.

use std::collections::BTreeMap;
use std::path::Path;

use url::Url;

use super::action::{Action, EXEC, ShellLine};
use crate::text;

/// A pattern that names a start is matched against this much of an argument.
const MAX_ARGUMENT: usize = 4096;

pub struct Subject {
    /// The tool and subcommand, as in `@coder write`.
    pub tool: String,
    pub arguments: BTreeMap<&'static str, String>,
    /// The ways to write the call in one line, which a pattern may be the start of.
    pub spellings: Vec<String>,
}

impl Subject {
    /// The call is spelt with its arguments in order of name, and again with each of them first.
    pub fn new(tool: &str, arguments: BTreeMap<&'static str, String>) -> Self {
        let spell = |(key, value): (&&str, &String)| {
            format!(" --{key} {}", text::head(value, MAX_ARGUMENT))
        };
        let mut spelt: Vec<_> = arguments.iter().map(spell).collect();
        let mut spellings = vec![unquoted(&format!("{tool}{}", spelt.concat()))];
        for next in 1..spelt.len() {
            spelt.swap(0, next);
            spellings.push(unquoted(&format!("{tool}{}", spelt.concat())));
        }
        Self { tool: tool.to_owned(), arguments, spellings }
    }

    /// The action under its subject, and under its qualified name if it has one.
    pub fn of_action(action: &Action) -> Vec<Self> {
        let names = [&action.subject].into_iter().chain(&action.qualified_name);
        names.map(|name| Self::new(name, action.arguments.clone())).collect()
    }

    /// `line` as a command like any other, and as a call of the tool that runs it.
    pub fn of_command(action: &Action, shell: &ShellLine, line: &str) -> Vec<Self> {
        let own = [("cmd", line.to_owned()), ("dir", shell.dir.display().to_string())];
        let mut subjects = vec![Self::new(EXEC, own.clone().into())];
        if action.subject != EXEC {
            let arguments = action.arguments.clone().into_iter().chain(own).collect();
            subjects.push(Self::new(&action.subject, arguments));
        }
        subjects
    }

    /// A call of `@coder TOOL` on `path`, which may be a file or a directory.
    pub fn of_path(tool: &str, path: &Path) -> Self {
        let arguments = [("file", path.to_string_lossy().into_owned())];
        Self::new(&format!("@coder {tool}"), arguments.into()).also_as_directory()
    }

    /// A fetch of `url`, with or without TLS.
    pub fn of_address(url: &Url) -> Self {
        let place = &url[url::Position::BeforeHost..];
        let mut spellings = Vec::new();
        for tool in ["@webfetch", "@webfetch fetch"] {
            spellings.extend(
                ["https://", "http://", ""].map(|scheme| format!("{tool} --url {scheme}{place}")),
            );
        }
        Self { tool: "@webfetch".into(), arguments: [("url", url.to_string())].into(), spellings }
    }

    /// Lets a rule for `secrets/` cover that directory itself.
    pub fn also_as_directory(mut self) -> Self {
        let slashed: Vec<_> = self.spellings.iter().map(|spelt| format!("{spelt}/")).collect();
        self.spellings.extend(slashed);
        self
    }
}

/// Returns `text` without quotes and with single spaces, as both patterns and subjects are compared.
pub fn unquoted(text: &str) -> String {
    let mut plain = String::with_capacity(text.len());
    for (index, word) in text.split_whitespace().enumerate() {
        if index > 0 {
            plain.push(' ');
        }
        plain.extend(word.split(['\'', '"']));
    }
    plain
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_argument_comes_first_once() {
        let arguments = ["a", "b", "c"].map(|key| (key, key.to_uppercase()));
        assert_eq!(
            Subject::new("@t", arguments.into()).spellings,
            ["@t --a A --b B --c C", "@t --b B --a A --c C", "@t --c C --a A --b B"]
        );
    }
}
