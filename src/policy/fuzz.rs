//! A fuzzer's way into rules.

use std::path::{Path, PathBuf};

use super::action::EXEC;
use super::claude::{Anchors, ClaudeRule, Target};
use super::decision::Decision;
use super::rule::{Rule, RuleSource, why_idle};
use super::shell::classify;
use super::subject::Subject;

/// Takes the first line as a rule in both formats, and the rest as a command and as a path.
pub fn rule(input: &[u8]) {
    let input = String::from_utf8_lossy(input);
    let (pattern, call) = input.split_once('\n').unwrap_or((&input, ""));
    why_idle(pattern);
    let root = Path::new("/p");
    let locate = |path: &str| root.join(path);
    let anchors =
        Anchors { home: root, settings: root, cwd: root, resolve: &|path| PathBuf::from(path) };
    let decision = Decision::Deny;
    let mut rules = vec![Rule::new(pattern.into(), decision, RuleSource::User, |path| {
        [locate(path), locate(path)]
    })];
    if let Ok(Some(target)) = Target::parse(pattern, decision, &anchors) {
        rules.push(Rule::of_claude_code(ClaudeRule { text: pattern.into(), decision, target }));
    }
    let subjects = [
        Subject::new(EXEC, [("cmd", call.to_owned())].into()),
        Subject::of_path("read", &locate(call)),
    ];
    for rule in rules {
        rule.matches(&subjects);
        for command in classify(call).commands {
            rule.matches_reordered(&command, &locate);
        }
    }
}
