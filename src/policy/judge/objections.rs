//! Collects what speaks against an action, and checks the paths and repositories that it names.

use std::path::Path;

use crate::policy::approval::{self, ApprovalLevel};
use crate::policy::git;
use crate::policy::paths::Paths;
use crate::policy::rule::Rule;
use crate::policy::rules::Rules;
use crate::policy::shell::{Class, PathUse};
use crate::session::Session;
use crate::trust;

pub const NEEDS_APPROVAL: &str = "needs your approval";

/// How binding an objection is, from the least to the most.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Weight {
    /// Nothing allows the action. The sandbox is answer enough.
    Unproven,
    /// The user would want to know, even if it ran in the sandbox.
    Doubtful,
    /// Only the user can approve it, in a dialog.
    Immune,
    Denied,
}

#[derive(Clone)]
pub struct Objection {
    pub weight: Weight,
    pub reason: String,
}

/// Judges one action. It reads the disk, so all of its methods block.
pub struct Judge<'a> {
    pub session: &'a Session,
    pub level: ApprovalLevel,
    pub rules: Rules,
    pub paths: Paths,
    /// The first of the most binding objections so far.
    pub objection: Option<Objection>,
    pub class: Class,
    /// Whether only a rule for all commands lets it run, which does not excuse it from the sandbox.
    pub loosely_allowed: bool,
    /// Why it may run, if nothing objects.
    pub grounds: String,
    /// The pattern for the one path that made the action safety-immune, if one did.
    pub path_pattern: Option<String>,
}

impl<'a> Judge<'a> {
    pub fn new(session: &'a Session) -> Self {
        Self {
            session,
            level: approval::level(session),
            rules: Rules::load(session),
            paths: Paths::new(session),
            objection: None,
            class: Class::ReadOnly,
            loosely_allowed: false,
            grounds: "it only reads".into(),
            path_pattern: None,
        }
    }

    pub fn weight(&self) -> Option<Weight> {
        self.objection.as_ref().map(|objection| objection.weight)
    }

    pub fn object(&mut self, weight: Weight, reason: String) {
        if Some(weight) > self.weight() {
            self.objection = Some(Objection { weight, reason });
        }
    }

    pub fn deny(&mut self, reason: Option<String>) {
        if let Some(reason) = reason {
            self.object(Weight::Denied, reason);
        }
    }

    /// `if_outside` is the weight of the objection to a path outside the roots, if there is one.
    pub fn check_path(&mut self, path: &Path, usage: PathUse, if_outside: Option<Weight>) {
        let denial = match usage {
            PathUse::Write => {
                self.rules.denies_writing(path).or_else(|| self.rules.denies_below("write", path))
            }
            PathUse::Add => self.rules.denies_writing(path),
            _ => self.rules.denies_reading(path),
        };
        self.deny(denial.map(denied_by));
        let is_outside =
            !self.paths.is_open(path) || usage >= PathUse::Write && !self.paths.is_inside(path);
        if let Some(concern) = self.immunity_of(path, usage) {
            self.object(Weight::Immune, format!("{} {concern}", self.paths.shown(path)));
        } else if is_outside && let Some(weight) = if_outside {
            self.object(weight, format!("{} is outside the project", self.paths.shown(path)));
        }
    }

    /// Says why no rule can allow this use of `path`, if none can.
    pub fn immunity_of(&self, path: &Path, usage: PathUse) -> Option<&'static str> {
        if self.paths.is_secret(path) {
            Some("may hold secrets")
        } else if usage >= PathUse::Open && self.paths.is_vital(path) {
            Some("belongs to the system or your account")
        } else if usage >= PathUse::Open && self.paths.is_guarded(path) {
            Some("decides what may run")
        } else if usage.descends() && self.rules.denies_below("read", path).is_some() {
            Some("holds files that a rule denies reading")
        } else {
            None
        }
    }

    pub fn check_repository(&mut self, directory: &Path) {
        if let Some(cause) = git::runs_code(directory) {
            self.object_unless_trusted(format!("the repository's {cause}"));
        }
    }

    pub fn object_unless_trusted(&mut self, reason: String) {
        if !trust::is_trusted(&self.session.config().dir(), &self.session.workspace().cwd) {
            self.object(Weight::Unproven, reason);
        }
    }
}

pub fn denied_by(rule: &Rule) -> String {
    format!("the rule `{}` ({}) denies it", rule.pattern, rule.source)
}

pub fn asked_by(rule: &Rule) -> String {
    format!("the rule `{}` ({}) says to ask", rule.pattern, rule.source)
}
