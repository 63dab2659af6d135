//! Spells a call as the rules see it.

use std::collections::BTreeMap;

use crate::policy::action::{Action, EXEC, ShellLine};
use crate::policy::rule::unquoted;
use crate::text;

/// Rules are matched against this much of an argument. No pattern needs to be longer.
const MAX_ARGUMENT: usize = 4096;

/// Spells a call with its arguments in order of name, and again with each of them first.
pub fn of_call(subject: &str, arguments: &BTreeMap<&str, String>) -> Vec<String> {
    let spell =
        |(key, value): (&&str, &String)| format!(" --{key} {}", text::head(value, MAX_ARGUMENT));
    let mut spelt: Vec<_> = arguments.iter().map(spell).collect();
    let mut subjects = vec![unquoted(&format!("{subject}{}", spelt.concat()))];
    for next in 1..spelt.len() {
        spelt.swap(0, next);
        subjects.push(unquoted(&format!("{subject}{}", spelt.concat())));
    }
    subjects
}

/// Spells `line` as a command like any other, and as a call of the tool that runs it.
pub fn of_command(action: &Action, shell: &ShellLine, line: &str) -> Vec<String> {
    let own = [
        ("cmd", text::head(line, MAX_ARGUMENT).to_owned()),
        ("dir", shell.dir.display().to_string()),
    ];
    let mut subjects = of_call(EXEC, &own.clone().into());
    if action.subject != EXEC {
        let arguments = action.arguments.clone().into_iter().chain(own).collect();
        subjects.extend(of_call(&action.subject, &arguments));
    }
    subjects
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_argument_comes_first_once() {
        let arguments = ["a", "b", "c"].map(|key| (key, key.to_uppercase()));
        assert_eq!(
            of_call("@t", &arguments.into()),
            ["@t --a A --b B --c C", "@t --b B --a A --c C", "@t --c C --a A --b B"]
        );
    }
}
