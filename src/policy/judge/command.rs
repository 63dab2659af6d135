//! Judges a shell line: its class, each of its simple commands, and the files that it names.

use regex::Regex;
use url::Url;

use super::objections::{Judge, NEEDS_APPROVAL, Weight, asked_by, denied_by};
use crate::config::settings;
use crate::policy::action::{Action, EXEC, ShellLine};
use crate::policy::decision::Decision;
use crate::policy::paths::MAX_ENTRIES;
use crate::policy::shell::{self, Analysis, Class, PathUse, SimpleCommand};
use crate::policy::subject::Subject;
use crate::text;

impl Judge<'_> {
    pub fn examine_line(&mut self, action: &Action, shell: &ShellLine) {
        let mut analysis = shell::classify(&shell.line);
        if let Some(pattern) = self.denylisted(shell, &analysis) {
            analysis.class = Class::Dangerous;
            analysis.reason = format!("it matches `{pattern}` in {}", settings::DENYLIST.name);
            analysis.other_danger = Some(analysis.reason.clone());
        }
        self.class = analysis.class;
        if let Some(danger) = self.danger(action, shell, &analysis) {
            self.object(Weight::Immune, danger);
        }
        let relies_on_reading = self.check_commands(action, shell, &analysis);
        if analysis.sets_environment && (relies_on_reading || analysis.commands.is_empty()) {
            self.object(Weight::Unproven, analysis.reason.clone());
        }
        self.check_files(shell, &analysis, relies_on_reading);
        self.check_project_settings(shell, &analysis, relies_on_reading);
        for address in &analysis.addresses {
            if let Ok(url) = Url::parse(&address.url) {
                self.deny(self.rules.denies_address(&url, address.is_fetched).map(denied_by));
            }
        }
    }

    /// Says why a line needs a dialog whatever the rules and the level, if its class demands one.
    fn danger(&self, action: &Action, shell: &ShellLine, analysis: &Analysis) -> Option<String> {
        if analysis.class < Class::Dangerous {
            return None;
        }
        // No checkpoint is taken right before a job, a poll or a template's line deletes.
        let is_checkpointed = action.subject == EXEC && !action.template;
        match &analysis.other_danger {
            Some(danger) => Some(danger.clone()),
            None if self.is_confined && is_checkpointed => self.loss_by_line(shell, analysis),
            None => Some(analysis.reason.clone()),
        }
    }

    /// Finds the pattern of the user's deny list that the line or one of its commands matches.
    fn denylisted(&self, shell: &ShellLine, analysis: &Analysis) -> Option<String> {
        let config = self.session.config();
        let name = settings::DENYLIST.name;
        let matches = |pattern: &&str| {
            let Ok(regex) = Regex::new(pattern) else {
                let notice =
                    format!("Ignored `{pattern}` in {name}: it is not a regular expression.");
                self.session.notify(notice);
                return false;
            };
            let mut texts =
                analysis.commands.iter().map(|command| &command.text).chain([&shell.line]);
            texts.any(|text| regex.is_match(text))
        };
        let patterns = config.get(&settings::DENYLIST);
        let patterns = patterns.split(';').map(str::trim);
        patterns.filter(|pattern| !pattern.is_empty()).find(matches).map(str::to_owned)
    }

    /// Applies the rules to each simple command. Says whether one passes only for being read-only.
    fn check_commands(&mut self, action: &Action, shell: &ShellLine, analysis: &Analysis) -> bool {
        self.deny(
            self.rules.denies(&Subject::of_command(action, shell, &shell.line)).map(denied_by),
        );
        let is_spelt_out = self.rules.allows_line(&shell.line);
        if is_spelt_out {
            self.grounds = "a rule allows this very line".into();
        }
        let may_read = action.subject == EXEC || action.automatic;
        let is_single = analysis.commands.iter().filter(|command| !command.incidental).count() == 1;
        let config = self.session.config();
        let workspace = self.session.workspace();
        let locate = |path: &str| workspace.resolve(shell.dir.join(config.expand_home(path)));
        let mut relies_on_reading = false;
        for command in &analysis.commands {
            let [exact, bare] =
                [&command.text, &command.bare].map(|line| Subject::of_command(action, shell, line));
            let denial = self.rules.denies(&exact).or_else(|| self.rules.denies(&bare));
            self.deny(
                denial.or_else(|| self.rules.denies_reordered(command, &locate)).map(denied_by),
            );
            let (weight, reason) = match self.rules.decides(&exact, &bare, action.template) {
                _ if is_spelt_out => continue,
                Some(rule) if rule.decision == Decision::Ask && rule.is_specific() => {
                    (Weight::Doubtful, asked_by(rule))
                }
                _ if command.incidental => continue,
                Some(rule) if rule.decision == Decision::Allow => {
                    self.loosely_allowed |= !rule.is_specific();
                    self.grounds = format!("the rule `{}` allows it", rule.pattern);
                    continue;
                }
                _ if command.class > Class::ReadOnly => {
                    (Weight::Unproven, changes(command, is_single))
                }
                Some(rule) => (Weight::Unproven, asked_by(rule)),
                None if !may_read => (Weight::Unproven, NEEDS_APPROVAL.into()),
                None => {
                    relies_on_reading = true;
                    continue;
                }
            };
            self.object(weight, reason);
        }
        relies_on_reading
    }

    fn check_files(&mut self, shell: &ShellLine, analysis: &Analysis, relies_on_reading: bool) {
        let outside = match analysis.class {
            _ if self.loosely_allowed && !relies_on_reading => None,
            Class::ReadOnly if !self.is_confined => Some(Weight::Doubtful),
            _ => Some(Weight::Unproven),
        };
        let if_started_outside = if self.is_confined { Weight::Unproven } else { Weight::Doubtful };
        self.check_path(&shell.dir, PathUse::Read, Some(if_started_outside));
        let mut hides_paths = analysis.hides_paths;
        let mut for_wildcards = MAX_ENTRIES;
        let mut for_secrets = MAX_ENTRIES;
        for named in &analysis.paths {
            let paths = self.paths.expand(&shell.dir, named, &mut for_wildcards);
            hides_paths |= paths.is_none();
            for path in paths.unwrap_or_default() {
                if named.usage != PathUse::Mention || named.text != "/" && path.exists() {
                    self.check_path(&path, named.usage, outside);
                }
                let secret = match named.usage {
                    _ if self.is_covered_by_sandbox(&path) => None,
                    PathUse::Reveal => {
                        self.paths.secret_below(&path, &named.only_names, &mut for_secrets)
                    }
                    PathUse::Show => {
                        self.paths.visible_secret_below(&path, &named.only_names, &mut for_secrets)
                    }
                    _ => None,
                };
                if let Some(secret) = secret {
                    let secret = self.paths.shown(&secret);
                    self.object(
                        Weight::Immune,
                        format!("it could show {secret}, which may hold secrets"),
                    );
                }
            }
        }
        if relies_on_reading && hides_paths {
            self.object(Weight::Unproven, "the files that it reads are not known yet".into());
        }
    }

    /// Looks for settings by which the project could make a read-only command run its code.
    fn check_project_settings(
        &mut self,
        shell: &ShellLine,
        analysis: &Analysis,
        relies_on_reading: bool,
    ) {
        let config = self.session.config();
        let workspace = self.session.workspace();
        let resolve = |directory| workspace.resolve(shell.dir.join(config.expand_home(directory)));
        for directory in &analysis.repositories {
            self.check_repository(&resolve(directory));
        }
        let project = workspace.resolve(&workspace.project);
        let is_taken_as_reading = relies_on_reading || self.may_only_read();
        for (directory, name) in analysis.obeyed.iter().filter(|_| is_taken_as_reading) {
            let directory = resolve(directory);
            let mut above = directory
                .ancestors()
                .filter(|dir| dir.starts_with(&project) || workspace.contains(dir));
            if *name == "*" {
                self.object_unless_trusted("it may load the project's own code".into());
            } else if above.any(|dir| dir.join(name).exists()) {
                self.object_unless_trusted(format!(
                    "the project's `{name}` could make it run a program"
                ));
            }
        }
    }
}

/// A dialog shows the whole line, so a command is named only if it is one of several.
fn changes(command: &SimpleCommand, is_single: bool) -> String {
    if is_single {
        "it may change things".into()
    } else {
        format!("`{}` may change things", text::one_line(&command.text, 80))
    }
}
