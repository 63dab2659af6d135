//! The order of decision: `deny` rules, then what always asks, then other rules, then the mode.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use regex::Regex;
use serde::Serialize;

use super::paths::{MAX_GLOB_ENTRIES, Paths};
use super::rules::{Rule, unquoted};
use super::shell::{self, Analysis, Class, Usage};
use super::{Action, Decision, EXEC, Mode, Rules, Shell, git};
use crate::config::{settings, trust};
use crate::session::Session;
use crate::sys::text;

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

/// A command line and the files that it names, resolved.
struct Command<'a> {
    shell: &'a Shell,
    analysis: Analysis,
    files: Vec<(PathBuf, Usage)>,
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
            None => (!action.automatic).then(|| "no rule allows it".into()),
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
            let command = self.parse(shell);
            self.command(action, &command);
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
            Usage::Write => self.rules.denies_writing(path),
            _ => self.rules.denies_reading(path),
        };
        self.deny(denial.map(denied));
        let (objection, what) = if usage >= Usage::Open && self.paths.is_guarded(path) {
            (Some(Objection::Immune), "decides what may run")
        } else if self.paths.is_secret(path) {
            (Some(Objection::Immune), "may hold secrets")
        } else if usage == Usage::Search && self.rules.denies_below("read", path).is_some() {
            (Some(Objection::Immune), "holds files that a rule denies reading")
        } else if !self.paths.is_open(path) || usage == Usage::Write && !self.paths.is_inside(path)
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
            self.unless_trusted(format!("the repository's {cause} makes git run a program"));
        }
    }

    fn unless_trusted(&mut self, reason: String) {
        if !trust::is_trusted(&self.session.config().dir(), &self.session.workspace().cwd) {
            self.object(Objection::Unproven, reason);
        }
    }

    fn parse<'s>(&mut self, shell: &'s Shell) -> Command<'s> {
        let mut analysis = shell::classify(&shell.line);
        for pattern in self.session.config().text(&settings::DENYLIST).split(';').map(str::trim) {
            let name = settings::DENYLIST.name;
            let mut texts = analysis.steps.iter().map(|step| &step.text).chain([&shell.line]);
            match (!pattern.is_empty()).then(|| Regex::new(pattern)) {
                Some(Ok(regex)) if texts.any(|text| regex.is_match(text)) => {
                    analysis.class = Class::Dangerous;
                    analysis.reason = format!("it matches `{pattern}` in {name}");
                }
                Some(Err(_)) => self.session.notify(format!(
                    "Ignored `{pattern}` in {name}: it is not a regular expression."
                )),
                _ => {}
            }
        }
        let (mut files, mut budget) = (Vec::new(), MAX_GLOB_ENTRIES);
        for named in &analysis.paths {
            let Some(paths) = self.paths.expand(&shell.dir, named, &mut budget) else {
                analysis.hidden_path.get_or_insert_with(|| named.text.clone());
                continue;
            };
            let counts = |path: &PathBuf| {
                named.usage != Usage::Mention || named.text != "/" && path.exists()
            };
            files.extend(paths.into_iter().filter(counts).map(|path| (path, named.usage)));
        }
        self.class = analysis.class;
        Command { shell, analysis, files }
    }

    fn command(&mut self, action: &Action, command: &Command) {
        let Command { shell, analysis, files } = command;
        if analysis.class == Class::Dangerous {
            self.object(Objection::Immune, analysis.reason.clone());
        }
        let relies_on_reading = self.steps(action, command);
        let outside = match analysis.class {
            _ if self.loosely_allowed && !relies_on_reading => None,
            Class::ReadOnly => Some(Objection::Doubtful),
            _ => Some(Objection::Unproven),
        };
        self.path(&shell.dir, Usage::Read, Some(Objection::Doubtful));
        for (path, usage) in files {
            self.path(path, *usage, outside);
        }
        if relies_on_reading && let Some(argument) = &analysis.hidden_path {
            let reason = format!("there is no telling which files `{argument}` stands for");
            self.object(Objection::Unproven, reason);
        }
        let (config, workspace) = (self.session.config(), self.session.workspace());
        let resolve = |directory| workspace.resolve(shell.dir.join(config.expand_home(directory)));
        for directory in &analysis.repositories {
            self.repository(&resolve(directory));
        }
        let project = workspace.resolve(&workspace.project);
        for (directory, name) in analysis.obeyed.iter().filter(|_| relies_on_reading) {
            let directory = resolve(directory);
            let mut above = directory
                .ancestors()
                .filter(|dir| dir.starts_with(&project) || workspace.contains(dir));
            if above.any(|dir| dir.join(name).exists()) {
                self.unless_trusted(format!("the project's `{name}` could make it run a program"));
            }
        }
    }

    /// Applies the rules to each simple command. Says whether one passes only for being read-only.
    fn steps(&mut self, action: &Action, Command { shell, analysis, .. }: &Command) -> bool {
        let subjects = |line: &str| {
            let mut arguments = action.arguments.clone();
            let mut subjects = Vec::new();
            // Rules are short, so the start of a long command is all that one can match.
            let own = [
                ("cmd", text::head(line, 4096).to_owned()),
                ("dir", shell.dir.display().to_string()),
            ];
            subjects.extend(spellings(EXEC, &own.clone().into()));
            if action.subject != EXEC {
                arguments.extend(own);
                subjects.extend(spellings(&action.subject, &arguments));
            }
            subjects
        };
        let whole = subjects(&shell.line);
        self.deny(self.rules.denies(&whole).map(denied));
        let is_spelt_out = self.rules.allows_line(&shell.line);
        if is_spelt_out {
            self.grounds = "a rule allows this very line".into();
        }
        let may_read = action.subject == EXEC || action.automatic;
        let mut relies_on_reading = false;
        for step in &analysis.steps {
            let (exact, bare) = (subjects(&step.text), subjects(&step.bare));
            self.deny(self.rules.denies(&exact).or_else(|| self.rules.denies(&bare)).map(denied));
            let objection = match self.rules.decides(&exact, &bare, action.template) {
                _ if is_spelt_out => None,
                Some(rule) if rule.decision == Decision::Ask && rule.is_specific() => {
                    Some((Objection::Doubtful, asked(rule)))
                }
                _ if step.incidental => None,
                Some(rule) if rule.decision == Decision::Allow => {
                    self.loosely_allowed |= !rule.is_specific();
                    self.grounds = format!("the rule `{}` allows it", rule.pattern);
                    None
                }
                _ if step.class > Class::ReadOnly => {
                    let step = text::one_line(&step.text, 80);
                    Some((
                        Objection::Unproven,
                        format!("`{step}` may change things, and no rule allows it"),
                    ))
                }
                Some(rule) => Some((Objection::Unproven, asked(rule))),
                None if !may_read => Some((Objection::Unproven, "no rule allows it".into())),
                None => {
                    relies_on_reading = true;
                    None
                }
            };
            if let Some((objection, reason)) = objection {
                self.object(objection, reason);
            }
        }
        if analysis.sets_environment && (relies_on_reading || analysis.steps.is_empty()) {
            self.object(Objection::Unproven, analysis.reason.clone());
        }
        relies_on_reading
    }
}

fn denied(rule: &Rule) -> String {
    format!("the rule `{}` ({}) denies it", rule.pattern, rule.source)
}

fn asked(rule: &Rule) -> String {
    format!("the rule `{}` ({}) asks", rule.pattern, rule.source)
}

/// A call as rules see it: its arguments in order of name, and again with each of them first.
fn spellings(subject: &str, arguments: &BTreeMap<&str, String>) -> Vec<String> {
    let spell = |(key, value): (&&str, &String)| format!(" --{key} {}", text::head(value, 4096));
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
