//! Examines an action: its subject, the paths and the address that it names, and its shell line.

use std::path::Path;

use url::Url;

use super::objections::{ImmunePath, Judge, NEEDS_APPROVAL, Weight, asked_by, denied_by};
use crate::config::ApprovalLevel;
use crate::policy::action::Action;
use crate::policy::decision::Decision;
use crate::policy::shell::PathUse;
use crate::policy::subject::Subject;

impl Judge<'_> {
    pub fn examine(&mut self, action: &Action) {
        self.is_confined = self.backend.is_some() && action.shell.is_some();
        self.check_denials(action);
        if !action.parts.is_empty() {
            action.parts.iter().for_each(|part| self.examine(part));
            return;
        }

        let rule = self.rules.decides(&Subject::of_action(action), &[], false);
        let path_is_allowed = action.reads.len() + action.writes.len() == 1
            && rule.is_some_and(|rule| rule.decision == Decision::Allow && rule.names_path());
        let rule_is_specific = rule.is_some_and(|rule| rule.is_specific());
        let reason_to_ask = match rule {
            _ if action.approved || action.shell.is_some() => None,
            Some(rule) => (rule.decision == Decision::Ask).then(|| asked_by(rule)),
            None => (!action.automatic).then(|| NEEDS_APPROVAL.into()),
        };
        self.check_paths(action, (!path_is_allowed).then_some(Weight::Immune));
        if action.subject.starts_with("@coder git-") {
            let cwd = self.session.workspace().resolve(".");
            self.check_repository(action.reads.first().unwrap_or(&cwd));
        }
        if let Some(shell) = &action.shell {
            self.examine_line(action, shell);
        }
        if let Some(reason) = reason_to_ask {
            // A level that lets edits through does not overrule a rule that asks about certain files.
            let weight = if rule_is_specific { Weight::Doubtful } else { Weight::Unproven };
            self.object(weight, reason);
            let lets_edits_through =
                matches!(self.level, ApprovalLevel::Edits | ApprovalLevel::Sandbox);
            if lets_edits_through
                && action.subject == "@coder delete"
                && let Some(loss) = self.loss_among(&action.writes, &[])
            {
                self.object(Weight::Doubtful, loss);
            }
        }
        if let Some(fault) = self.rules.fault.clone() {
            // Its `deny` rules may be lost, so nothing may run in the user's absence.
            self.object(Weight::Immune, fault);
        }
    }

    fn check_denials(&mut self, action: &Action) {
        let own = Subject::of_action(action).into_iter().map(Subject::also_as_directory);
        let aliased =
            action.aliases.iter().map(|alias| Subject::new(alias, action.arguments.clone()));
        let all: Vec<_> = own.chain(aliased).collect();
        self.deny(self.rules.denies(&all).map(denied_by));
        if let Some(url) = action.arguments.get("url").and_then(|url| Url::parse(url).ok()) {
            self.deny(self.rules.denies_address(&url, true).map(denied_by));
        }
    }

    fn check_paths(&mut self, action: &Action, if_outside: Option<Weight>) {
        // What is moved can be read in its new place, with all that is below it.
        let moves = action.writes.len() > 1;
        let reading = if moves { PathUse::Search } else { PathUse::Read };
        let read = action.reads.iter().chain(action.writes.iter().filter(|_| moves));
        let written = action.writes.iter().map(|path| (path, PathUse::Write));
        for (path, usage) in read.map(|path| (path, reading)).chain(written) {
            let was_immune = self.weight() >= Some(Weight::Immune);
            self.check_path(path, usage, if_outside);
            if !was_immune && self.weight() == Some(Weight::Immune) {
                let can_be_allowed = action.reads.len() + action.writes.len() == 1
                    && self.immunity_of(path, usage).is_none();
                self.immune_path =
                    pattern_for(action, path).map(|pattern| ImmunePath { pattern, can_be_allowed });
            }
        }
    }
}

/// Spells the pattern for this tool on this one path.
fn pattern_for(action: &Action, path: &Path) -> Option<String> {
    let (key, value) = action.arguments.iter().find(|(_, value)| Path::new(value) == path)?;
    Some(format!("{} --{key} {value}", action.subject))
}
