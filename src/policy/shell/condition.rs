//! Matches a call's arguments against the conditions of its program's section.

use super::analysis::Class;
use super::arguments::{Arguments, GivenOption};
use super::program::{ClassRow, Condition, Program, Wrapping};

impl Program {
    /// Whether the operands up to `position` are surely operands: an unknown option before one of
    /// them might take it as its value.
    pub fn is_sure_of(&self, arguments: &Arguments, position: usize) -> bool {
        let is_clear = |option: &GivenOption| {
            option.position >= position
                || option.cluster
                || option.value.is_some()
                || self.knows(&option.name)
                || option.name.chars().skip(1).all(|c| c.is_ascii_digit())
        };
        arguments.options.iter().all(is_clear)
    }

    /// Finds the first row that fits, and how many operands it took as subcommands.
    pub fn row(&self, arguments: &Arguments) -> Option<(&ClassRow, usize)> {
        self.rows.iter().find_map(|row| {
            let strict = row.finding.class == Class::ReadOnly;
            let taken = row.condition.test(arguments, strict)?;
            (!strict || self.is_sure_of(arguments, taken)).then_some((row, taken))
        })
    }

    /// Whether the call can read every file below a directory.
    pub fn searches(&self, arguments: &Arguments) -> bool {
        self.searches.iter().any(|condition| condition.test(arguments, false).is_some())
    }

    /// Whether the call prints from the files below a directory that are not hidden or ignored.
    pub fn shows(&self, arguments: &Arguments) -> bool {
        self.shows.iter().any(|condition| condition.test(arguments, false).is_some())
    }

    /// Whether the call reaches any file below a directory, hidden or ignored.
    pub fn reveals(&self, arguments: &Arguments) -> bool {
        self.reveals.iter().any(|condition| condition.test(arguments, false).is_some())
    }

    /// Says how it starts another command, and the position of that command's first word.
    pub fn wrapping(&self, arguments: &Arguments) -> Option<(&Wrapping, usize)> {
        self.wrappings.iter().find_map(|wrapping| {
            let taken = wrapping.condition.test(arguments, true)?;
            arguments.operand(taken).map(|_| (wrapping, taken))
        })
    }
}

impl Condition {
    /// Says how many leading operands it names, if it holds. Unless `strict`, letter case and
    /// abbreviations count too: doubt must only ever raise a class.
    fn test(&self, arguments: &Arguments, strict: bool) -> Option<usize> {
        let mut taken = 0;
        for term in self.0.split_whitespace() {
            let holds = if term == "$" {
                arguments.operand(taken).is_none()
            } else if let Some(allowed) = term.strip_prefix("only:") {
                let mut options = arguments.options.iter().filter(|option| !option.cluster);
                options.all(|option| allowed.split('|').any(|name| name == option.name))
            } else if let Some(term) = term.strip_prefix('!') {
                !is_present(term, arguments, taken, !strict)
            } else if term.starts_with(['-', '?']) {
                is_present(term, arguments, taken, strict)
            } else {
                let operand = arguments.operand(taken)?;
                taken += 1;
                term.split('|').any(|pattern| fits(pattern, &operand.text, strict))
            };
            if !holds {
                return None;
            }
        }
        Some(taken)
    }
}

/// Whether one of the options, or `?operands` after the first `taken`, of `term` is there.
fn is_present(term: &str, arguments: &Arguments, taken: usize, strict: bool) -> bool {
    term.split('|').any(|choice| {
        if !choice.starts_with('-') {
            let pattern = choice.strip_prefix('?').unwrap_or(choice);
            return arguments.operands().skip(taken).any(|arg| fits(pattern, &arg.text, strict));
        }
        let (name, pattern) = choice.split_once('=').unzip();
        let name = name.unwrap_or(choice);
        arguments.options.iter().filter(|option| !option.changes_directory).any(|option| {
            let value = option.value.as_ref().map(|value| value.text.as_str());
            (option.name == name || !strict && option.may_be(name))
                && pattern.is_none_or(|pattern| value.is_some_and(|v| fits(pattern, v, strict)))
        })
    })
}

/// Matches `text` against a word that may have the wildcard `*` at either end. `\*` is a star.
fn fits(pattern: &str, text: &str, strict: bool) -> bool {
    if !strict {
        return fits(&pattern.to_ascii_lowercase(), &text.to_ascii_lowercase(), true);
    }
    let any_start = pattern.starts_with('*');
    let pattern = pattern.strip_prefix('*').unwrap_or(pattern);
    let start = pattern.strip_suffix('*').filter(|start| !start.ends_with('\\'));
    let core = start.unwrap_or(pattern).replace("\\*", "*");
    match (any_start, start.is_some()) {
        (true, true) => text.contains(&core),
        (true, false) => text.ends_with(&core),
        (false, true) => text.starts_with(&core),
        (false, false) => text == core,
    }
}
