//! Collects what speaks against an action, and checks the paths and repositories that it names.

use std::path::{Path, PathBuf};

use crate::config::ApprovalLevel;
use crate::policy::paths::Paths;
use crate::policy::rule::Rule;
use crate::policy::rules::Rules;
use crate::policy::shell::{Class, PathUse};
use crate::policy::{approval, confinement, git};
use crate::sandbox::Backend;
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

/// What the caller knows of a call beside its action.
#[derive(Clone, Copy)]
pub struct Circumstances {
    /// Whether the running template has `allowed-tools` that leave the call out.
    pub is_unlisted: bool,
    /// Whether the turn is a review, in which only what reads may run at any level.
    pub only_reads: bool,
    /// Whether its tool says that it only looks, as a search or an MCP tool's annotation does.
    pub is_shown_as_reading: bool,
    /// Lists the resolved folders of the skills in use, whose files may be read like the project's.
    pub skill_folders: fn(&Session) -> Vec<PathBuf>,
    /// Finds the topmost paths at or below those given that `/undo` could not restore.
    pub beyond_undo: fn(&Session, &[PathBuf]) -> Vec<PathBuf>,
}

impl Default for Circumstances {
    fn default() -> Self {
        Self {
            is_unlisted: false,
            only_reads: false,
            is_shown_as_reading: false,
            skill_folders: |_| Vec::new(),
            beyond_undo: |_, paths| paths.to_vec(),
        }
    }
}

/// The one path for which only the user can approve an action.
pub struct ImmunePath {
    /// This names the action's tool on that path.
    pub pattern: String,
    /// Whether an `allow` rule would end the dialogs, as it does for a path outside the roots.
    pub can_be_allowed: bool,
}

/// What a session's verdicts rest on, as the disk had it at one moment.
pub struct Basis {
    rules: Rules,
    paths: Paths,
}

impl Basis {
    /// This blocks.
    pub fn read(session: &Session) -> Self {
        Self { paths: Paths::new(session), rules: Rules::load(session) }
    }
}

/// Judges one action. It reads the disk, so all of its methods block.
pub struct Judge<'a> {
    pub session: &'a Session,
    pub circumstances: Circumstances,
    pub level: ApprovalLevel,
    /// What confines commands, if the level is `sandbox` and that works here.
    pub backend: Option<Backend>,
    /// Whether the action is a command that this back end will confine.
    pub is_confined: bool,
    pub rules: &'a Rules,
    pub paths: &'a Paths,
    /// The files in these may be read like the project's.
    skill_folders: Vec<PathBuf>,
    /// The first of the most binding objections so far.
    pub objection: Option<Objection>,
    pub class: Class,
    /// Whether a rule for all commands allows it, which also excuses paths outside the roots.
    pub loosely_allowed: bool,
    /// Why it may run, if nothing objects.
    pub grounds: String,
    pub immune_path: Option<ImmunePath>,
    /// Whether the settings of a project that is not trusted could make a reader run its code.
    pub may_run_project_code: bool,
}

impl<'a> Judge<'a> {
    pub fn new(session: &'a Session, basis: &'a Basis, circumstances: Circumstances) -> Self {
        let level = approval::level(session);
        let mut backend = None;
        if level == ApprovalLevel::Sandbox {
            let tell = |cause: &String| {
                session.notify_to_act(format!("{cause} Until then, commands are asked about."))
            };
            backend = confinement::backend(session).inspect_err(tell).ok();
        }
        Self {
            session,
            circumstances,
            level,
            backend,
            is_confined: false,
            rules: &basis.rules,
            paths: &basis.paths,
            skill_folders: (circumstances.skill_folders)(session),
            objection: None,
            class: Class::ReadOnly,
            loosely_allowed: false,
            grounds: "it only reads".into(),
            immune_path: None,
            may_run_project_code: false,
        }
    }

    pub fn may_only_read(&self) -> bool {
        self.level == ApprovalLevel::Plan || self.circumstances.only_reads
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
        let tool = if matches!(usage, PathUse::Write | PathUse::Add) { "write" } else { "read" };
        if let Some(reason) = self.rules.asks_about(tool, path).map(asked_by) {
            self.object(Weight::Doubtful, reason);
        }
        let is_open = self.paths.is_open(path)
            || self.skill_folders.iter().any(|folder| path.starts_with(folder));
        let is_outside = !is_open || usage >= PathUse::Write && !self.paths.is_inside(path);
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
        } else if usage.descends()
            && !self.is_covered_by_sandbox(path)
            && self.rules.denies_below("read", path).is_some()
        {
            Some("holds files that a rule denies reading")
        } else {
            None
        }
    }

    /// Whether the secrets and the denied files below `path` are hidden from the command being judged.
    pub fn is_covered_by_sandbox(&self, path: &Path) -> bool {
        self.is_confined
            && self.paths.is_inside(path)
            && self.backend.as_ref().is_some_and(Backend::protects_inside_roots)
    }

    pub fn check_repository(&mut self, directory: &Path) {
        let Some(cause) = git::runs_code(directory) else { return };
        let reason = format!("the repository's {cause}");
        if self.backend.is_some() && !self.is_confined {
            // The `git` tool is not confined, and a confined command may have written that program.
            self.object(Weight::Immune, reason);
        } else {
            self.object_unless_trusted(reason);
        }
    }

    pub fn object_unless_trusted(&mut self, reason: String) {
        if !trust::is_trusted(&self.session.config().dir(), &self.session.workspace().cwd) {
            self.may_run_project_code = true;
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
