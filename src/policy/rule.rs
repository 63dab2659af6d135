//! One rule, and how its pattern matches a call.

use std::fmt;
use std::path::{Path, PathBuf};

use super::action::EXEC;
use super::claude::{ClaudeRule, PathPattern, Target};
use super::decision::Decision;
use super::shell::SimpleCommand;
use super::subject::{Subject, unquoted};

/// The arguments whose values are paths.
const PATH_KEYS: [&str; 4] = [" --file ", " --dir ", " --dest ", " --path "];

#[derive(Clone, Copy, PartialEq)]
pub enum RuleSource {
    Default,
    User,
    Project,
    /// The user has not trusted this project's file, so its rules can only tighten.
    Untrusted,
    Session,
    ClaudeCode,
}

impl fmt::Display for RuleSource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Default => "default",
            Self::User => "your file",
            Self::Project => "project",
            Self::Untrusted => "project, not trusted",
            Self::Session => "this thread",
            Self::ClaudeCode => "Claude Code's settings",
        })
    }
}

/// Says where a command's operand leads, taken as a path.
pub type Locate<'a> = dyn Fn(&str) -> PathBuf + 'a;

pub struct Rule {
    /// The pattern as the user wrote it.
    pub pattern: String,
    pub decision: Decision,
    pub source: RuleSource,
    matcher: Matcher,
}

enum Matcher {
    Start(Start),
    Claude(Target),
}

/// A pattern of the original's, which is the start of how a call is spelt.
struct Start {
    /// The pattern as canonical calls are spelt: unquoted, then with its path made absolute, then
    /// with that path's links resolved.
    forms: Vec<String>,
    /// Whether the pattern ends in a `*` within a word, so that the word may go on.
    is_open_ended: bool,
    /// The path that it names, resolved.
    path: Option<PathBuf>,
}

impl Rule {
    /// `locate` gives a path that the pattern names as it is spelt, and with its links resolved.
    pub(super) fn new(
        pattern: String,
        decision: Decision,
        source: RuleSource,
        locate: impl Fn(&str) -> [PathBuf; 2],
    ) -> Self {
        let whole = unquoted(&pattern);
        let plain = without_last_wildcard(&whole).to_owned();
        let is_open_ended =
            whole.ends_with('*') && !whole.ends_with(" *") && !whole.ends_with(":*");
        let plain = match plain.split_once(' ').unwrap_or((&plain, "")) {
            ("exec", "") => EXEC.to_owned(),
            ("exec", line) => format!("{EXEC} --cmd {line}"),
            ("@read" | "@tree" | "@search", _) if decision == Decision::Deny => {
                plain.replacen('@', "@coder ", 1)
            }
            _ => plain,
        };
        let mut forms = Vec::new();
        let mut path = None;
        // The rules are read for every call, and most name nothing but a tool.
        let has_arguments = plain.split(' ').any(|word| word.starts_with("--"));
        if has_arguments
            && let Some((key, (head, rest))) =
                PATH_KEYS.iter().find_map(|key| Some((key, plain.split_once(key)?)))
        {
            let (value, tail) = rest.split_at(rest.find(" --").unwrap_or(rest.len()));
            let [literal, resolved] = locate(value);
            for path in [&literal, &resolved] {
                let slash = if value.ends_with('/') && path.parent().is_some() { "/" } else { "" };
                forms
                    .push(format!("{head}{key}{}{slash}{tail}", unquoted(&path.to_string_lossy())));
            }
            path = Some(resolved).filter(|_| !head.contains(" --cmd "));
        }
        forms.insert(0, plain);
        let matcher = Matcher::Start(Start { forms, is_open_ended, path });
        Self { pattern, decision, source, matcher }
    }

    pub(super) fn of_claude_code(ClaudeRule { text, decision, target }: ClaudeRule) -> Self {
        let matcher = Matcher::Claude(target);
        Self { pattern: text, decision, source: RuleSource::ClaudeCode, matcher }
    }

    /// Whether it names more than a tool: a command, a path or another argument.
    pub fn is_specific(&self) -> bool {
        match &self.matcher {
            Matcher::Start(start) => start.forms.iter().any(|form| form.contains(" --")),
            Matcher::Claude(target) => target.is_specific(),
        }
    }

    /// Of several rules that match, the one of the greatest length decides.
    pub(super) fn length(&self) -> usize {
        match &self.matcher {
            Matcher::Start(start) => start.forms.first().map_or(0, String::len),
            Matcher::Claude(target) => target.length(),
        }
    }

    pub fn names_path(&self) -> bool {
        self.path().is_some() || self.path_pattern().is_some()
    }

    /// The resolved path that a pattern of the original's names.
    pub(super) fn path(&self) -> Option<&Path> {
        match &self.matcher {
            Matcher::Start(start) => start.path.as_deref(),
            Matcher::Claude(_) => None,
        }
    }

    /// The paths that a rule of Claude Code's names.
    pub(super) fn path_pattern(&self) -> Option<&PathPattern> {
        match &self.matcher {
            Matcher::Start(_) => None,
            Matcher::Claude(target) => target.paths(),
        }
    }

    /// Whether it names a command with options that `given` has too, in any order or cluster, and
    /// with paths that `given` has too, in any order or spelling.
    pub(super) fn matches_reordered(&self, given: &SimpleCommand, locate: &Locate) -> bool {
        let command = match &self.matcher {
            Matcher::Start(start) => start.forms.first().and_then(|form| command_of(form)),
            Matcher::Claude(target) => target.command_start(),
        };
        let Some(command) = command else { return false };
        let (options, operands): (Vec<_>, Vec<_>) =
            command.split(' ').partition(|word| word.starts_with('-'));
        let has = |name: &str| given.options.iter().any(|option| option == name);
        let has_letters = |cluster: &str| {
            !cluster.starts_with("--") && cluster.chars().skip(1).all(|c| has(&format!("-{c}")))
        };
        let has_operand = |(at, operand): (usize, &str)| {
            let mut words = given.bare.split(' ');
            match at {
                0 => words.next() == Some(operand),
                // A bare word may be a subcommand, which means something only in its place.
                _ if !operand.contains(['/', '.', '~']) => words
                    .nth(at)
                    .is_some_and(|word| word == operand || locate(word) == locate(operand)),
                _ => {
                    let path = locate(operand);
                    words.skip(1).any(|word| !word.is_empty() && locate(word) == path)
                }
            }
        };
        operands.into_iter().enumerate().all(has_operand)
            && options.into_iter().all(|option| has(option) || has_letters(option))
    }

    pub(super) fn matches(&self, subjects: &[Subject]) -> bool {
        subjects.iter().any(|subject| match &self.matcher {
            Matcher::Start(start) => start.begins(&subject.spellings, self.decision),
            Matcher::Claude(target) => target.matches(subject, self.decision),
        })
    }
}

impl Start {
    fn begins(&self, spellings: &[String], decision: Decision) -> bool {
        let is_word = |c: char| c.is_ascii_alphanumeric() || c == '_' || c == '-';
        // Where file names ignore case, another case must not dodge a `deny`.
        let folds = cfg!(not(target_os = "linux")) && decision == Decision::Deny;
        self.forms.iter().any(|form| {
            let mut splits =
                spellings.iter().filter_map(|spelt| spelt.split_at_checked(form.len()));
            splits.any(|(start, rest)| {
                (start == form || folds && start.eq_ignore_ascii_case(form))
                    && (self.is_open_ended
                        || !(form.ends_with(is_word) && rest.starts_with(is_word)))
            })
        })
    }
}

/// Returns the command that a pattern names, if it names one.
pub fn command_of(pattern: &str) -> Option<&str> {
    pattern.strip_prefix(EXEC)?.strip_prefix(" --cmd ")
}

/// A pattern matches by its start, so the wildcard with which other tools' rules end adds nothing.
fn without_last_wildcard(pattern: &str) -> &str {
    let start = pattern.strip_suffix(":*").unwrap_or(pattern).trim_end_matches('*');
    start.strip_suffix("**/").unwrap_or(start).trim_end()
}

/// Says why a pattern that may look right can match no call, and how to mend it.
pub fn why_idle(pattern: &str) -> Option<String> {
    let whole = unquoted(pattern);
    let plain = without_last_wildcard(&whole);
    let words: Vec<_> = plain.split(' ').collect();
    let names_place = PATH_KEYS.iter().chain(&[" --url "]).any(|key| plain.contains(key));
    if words.contains(&"*") || names_place && !plain.contains(" --cmd ") && plain.contains('*') {
        return Some(
            "has a `*` before its end, where that is no wildcard. Name a start instead.".into(),
        );
    }
    let is_sound = match words[..] {
        [""] | ["exec", ..] => true,
        ["@coder", "exec", key, ..] => matches!(key, "--cmd" | "--dir"),
        ["@coder", _, key, ..] => key.starts_with("--"),
        _ => plain.starts_with('@') || plain.starts_with("mcp_"),
    };
    (!is_sound).then(|| {
        format!(
            "matches no built-in or MCP tool. Write it with a subject and a key, as in \
             `{EXEC} --cmd git push` or `@coder read --file secrets/`."
        )
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::policy::shell::classify;

    fn denial(pattern: &str) -> Rule {
        let locate =
            |path: &str| [(); 2].map(|()| Path::new("/p").join(path.trim_end_matches('/')));
        Rule::new(pattern.into(), Decision::Deny, RuleSource::User, locate)
    }

    fn matches(pattern: &str, subject: &str) -> bool {
        denial(pattern).matches(&[Subject::new(subject, Default::default())])
    }

    #[test]
    fn a_pattern_is_a_start_that_ends_at_a_word_boundary() {
        assert!(matches("@coder exec --cmd 'git  push'", "@coder exec --cmd git push -f"));
        assert!(!matches("@coder exec --cmd git push", "@coder exec --cmd git pushy"));
        assert!(matches("@coder read --file keys/", "@coder read --file /p/keys/a"));
        assert!(!matches("@coder read --file keys/", "@coder read --file /p/keys2"));
    }

    #[test]
    fn a_last_wildcard_works_as_in_other_tools() {
        for pattern in ["exec git push *", "exec git push:*", "exec git pu*"] {
            assert!(matches(pattern, "@coder exec --cmd git push origin"), "{pattern}");
        }
        assert!(!matches("exec git push *", "@coder exec --cmd git pushy"));
        assert!(matches("@coder read --file keys/**/*", "@coder read --file /p/keys/a/b"));
        assert!(matches("mcp_drop_*", "mcp_drop_index"));
    }

    #[test]
    fn options_match_in_any_order_or_cluster() {
        let matches = |line| {
            denial("exec rm -rf")
                .matches_reordered(&classify(line).commands[0], &|path| path.into())
        };
        assert!(matches("rm a -f -vr"));
        assert!(!matches("rm -f a"));
    }

    #[test]
    fn a_pattern_that_can_match_nothing_is_told_from_one_that_can() {
        for idle in [
            "make test",
            "Bash(ls:*)",
            "@coder exec make",
            "@coder read --file *.pem",
            "exec git * -f",
        ] {
            assert!(why_idle(idle).is_some(), "{idle}");
        }
        for sound in ["", "@coder", "@memory recall", "exec rm *.db", "exec git push *", "mcp_*"] {
            assert_eq!(why_idle(sound), None, "{sound}");
        }
    }
}
