//! The order of decision: `deny` rules, then what always asks, then other rules, then the mode.

mod command;

use std::collections::BTreeMap;
use std::path::Path;

use serde::Serialize;

use super::paths::Paths;
use super::rules::{Rule, unquoted};
use super::shell::{Class, Usage};
use super::{Action, Decision, EXEC, Mode, Rules, git};
use crate::session::Session;
use crate::{text, trust};

/// The start of an argument that rules are matched against. No pattern needs to be longer.
const MAX_ARGUMENT: usize = 4096;
const NEEDS_APPROVAL: &str = "needs your approval";

pub enum Verdict {
    Allow { sandboxed: bool },
    Ask(Question),
    Deny { reason: String },
}

pub struct Question {
    pub reason: String,
    /// Only the user can approve it: no rule, no mode, and no fallback for a client without dialogs.
    pub immune: bool,
    /// The pattern that an "always" answer saves, if the dialog offers one.
    pub always: Option<String>,
}

#[derive(Serialize)]
pub struct Explanation {
    pub class: Class,
    pub verdict: Decision,
    pub reason: String,
}

/// Why an action cannot simply run, from the least binding to the most.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Objection {
    /// Nothing allows it. The sandbox is answer enough.
    Unproven,
    /// The user would want to know, even if it ran in the sandbox.
    Doubtful,
    Immune,
    Denied,
}

pub struct Judge<'a> {
    session: &'a Session,
    rules: Rules,
    paths: Paths,
    /// The first of the most binding objections so far.
    objection: Option<(Objection, String)>,
    class: Class,
    /// Whether only a rule for all commands lets it run, which does not excuse it from the sandbox.
    loosely_allowed: bool,
    /// Why it may run, if nothing objects.
    grounds: String,
}

impl<'a> Judge<'a> {
    /// Blocks, as all its methods do.
    pub fn new(session: &'a Session) -> Self {
        Self {
            session,
            rules: Rules::load(session),
            paths: Paths::new(session),
            objection: None,
            class: Class::ReadOnly,
            loosely_allowed: false,
            grounds: "it only reads".into(),
        }
    }

    pub fn explain(mut self, line: String) -> Explanation {
        let action = Action::new(EXEC).runs(line, self.session.workspace().resolve("."));
        let (verdict, reason) = match self.verdict(&action, false) {
            Verdict::Allow { sandboxed: true } => {
                (Decision::Allow, "it runs in the sandbox".into())
            }
            Verdict::Allow { .. } if self.objection.is_some() => {
                (Decision::Allow, "auto mode is on".into())
            }
            Verdict::Allow { .. } => (Decision::Allow, self.grounds),
            Verdict::Ask(question) => (Decision::Ask, question.reason),
            Verdict::Deny { reason } => (Decision::Deny, reason),
        };
        Explanation { class: self.class, verdict, reason }
    }

    pub fn verdict(&mut self, action: &Action, demoted: bool) -> Verdict {
        self.examine(action);
        if demoted {
            self.object(
                Objection::Doubtful,
                "the command's `allowed-tools` does not list it".into(),
            );
        }
        let choices = super::choices(self.session).lock().clone();
        let line = action.shell.as_ref().map(|shell| &shell.line);
        let confines = choices.mode == Mode::Sandbox && line.is_some();
        let (objection, reason) = match self.objection.clone() {
            Some((Objection::Denied, reason)) => return Verdict::Deny { reason },
            None if !(confines && self.loosely_allowed) => {
                return Verdict::Allow { sandboxed: false };
            }
            None | Some((Objection::Unproven, _)) if confines => {
                if choices.stopped.as_ref() != line {
                    return Verdict::Allow { sandboxed: true };
                }
                (Objection::Immune, "the sandbox stopped it; this would run it outside".into())
            }
            Some((objection, reason))
                if objection == Objection::Immune || choices.mode != Mode::Auto =>
            {
                (objection, reason)
            }
            _ => return Verdict::Allow { sandboxed: false },
        };
        let always = (line.is_none() && self.rules.fault.is_none()).then(|| action.subject.clone());
        let reason = text::one_line(&reason, 300);
        Verdict::Ask(Question { reason, immune: objection == Objection::Immune, always })
    }

    fn object(&mut self, objection: Objection, reason: String) {
        if self.objection.as_ref().is_none_or(|(earlier, _)| objection > *earlier) {
            self.objection = Some((objection, reason));
        }
    }

    fn deny(&mut self, reason: Option<String>) {
        if let Some(reason) = reason {
            self.object(Objection::Denied, reason);
        }
    }

    fn examine(&mut self, action: &Action) {
        let subjects = spellings(&action.subject, &action.arguments);
        let aliased = action.aliases.iter().flat_map(|alias| spellings(alias, &action.arguments));
        // A rule for `secrets/` covers that directory itself.
        let as_directory = subjects.iter().map(|subject| format!("{subject}/"));
        let all: Vec<_> = subjects.iter().cloned().chain(aliased).chain(as_directory).collect();
        self.deny(self.rules.denies(&all).map(denied));

        let rule = self.rules.decides(&subjects, &[], false);
        let path_is_allowed = action.reads.len() + action.writes.len() == 1
            && rule.is_some_and(|rule| rule.decision == Decision::Allow && rule.names_path());
        let asks = match rule {
            _ if action.approved || action.shell.is_some() => None,
            Some(rule) => (rule.decision == Decision::Ask).then(|| asked(rule)),
            None => (!action.automatic).then(|| NEEDS_APPROVAL.into()),
        };
        let moves = action.writes.len() > 1;
        let reads = action.reads.iter().chain(action.writes.iter().filter(|_| moves));
        let reads = reads.map(|path| (path, if moves { Usage::Search } else { Usage::Read }));
        for (path, usage) in reads.chain(action.writes.iter().map(|path| (path, Usage::Write))) {
            let outside = (!path_is_allowed).then_some(Objection::Immune);
            self.path(path, usage, outside);
        }
        if action.subject.starts_with("@coder git-") {
            let cwd = self.session.workspace().resolve(".");
            self.repository(action.reads.first().unwrap_or(&cwd));
        }
        if let Some(shell) = &action.shell {
            self.command(action, shell);
        }
        if let Some(reason) = asks {
            self.object(Objection::Unproven, reason);
        }
        if let Some(fault) = self.rules.fault.clone() {
            // Its `deny` rules may be lost, so nothing may run in the user's absence.
            self.object(Objection::Immune, fault);
        }
    }

    /// `outside` is the objection to a path outside the roots, if there is one.
    fn path(&mut self, path: &Path, usage: Usage, outside: Option<Objection>) {
        let denial = match usage {
            Usage::Write => {
                self.rules.denies_writing(path).or_else(|| self.rules.denies_below("write", path))
            }
            Usage::Add => self.rules.denies_writing(path),
            _ => self.rules.denies_reading(path),
        };
        self.deny(denial.map(denied));
        let (objection, what) = if self.paths.is_secret(path) {
            (Some(Objection::Immune), "may hold secrets")
        } else if usage >= Usage::Open && self.paths.is_vital(path) {
            (Some(Objection::Immune), "belongs to the system or your account")
        } else if usage >= Usage::Open && self.paths.is_guarded(path) {
            (Some(Objection::Immune), "decides what may run")
        } else if usage.descends() && self.rules.denies_below("read", path).is_some() {
            (Some(Objection::Immune), "holds files that a rule denies reading")
        } else if !self.paths.is_open(path) || usage >= Usage::Write && !self.paths.is_inside(path)
        {
            (outside, "is outside the project")
        } else {
            return;
        };
        if let Some(objection) = objection {
            self.object(objection, format!("{} {what}", self.paths.shown(path)));
        }
    }

    fn repository(&mut self, directory: &Path) {
        if let Some(cause) = git::runs_code(directory) {
            self.unless_trusted(format!("the repository's {cause}"));
        }
    }

    fn unless_trusted(&mut self, reason: String) {
        if !trust::is_trusted(&self.session.config().dir(), &self.session.workspace().cwd) {
            self.object(Objection::Unproven, reason);
        }
    }
}

fn denied(rule: &Rule) -> String {
    format!("the rule `{}` ({}) denies it", rule.pattern, rule.source)
}

fn asked(rule: &Rule) -> String {
    format!("the rule `{}` ({}) says to ask", rule.pattern, rule.source)
}

/// A call as rules see it: its arguments in order of name, and again with each of them first.
fn spellings(subject: &str, arguments: &BTreeMap<&str, String>) -> Vec<String> {
    let spell =
        |(key, value): (&&str, &String)| format!(" --{key} {}", text::head(value, MAX_ARGUMENT));
    let spelt: Vec<_> = arguments.iter().map(spell).collect();
    let with_first = |first: usize| {
        let others =
            spelt.iter().enumerate().filter(|(index, _)| *index != first).map(|(_, text)| text);
        let arguments: String =
            spelt.get(first).into_iter().chain(others).map(String::as_str).collect();
        unquoted(&format!("{subject}{arguments}"))
    };
    (0..spelt.len().max(1)).map(with_first).collect()
}
