//! Judges a shell line: its class, each of its simple commands, and the files that it names.

use regex::Regex;

use super::{Judge, MAX_ARGUMENT, NEEDS_APPROVAL, Objection, asked, denied, spellings};
use crate::config::settings;
use crate::policy::paths::MAX_ENTRIES;
use crate::policy::shell::{self, Analysis, Class, Step, Usage};
use crate::policy::{Action, Decision, EXEC, Shell};
use crate::text;

impl Judge<'_> {
    pub(super) fn command(&mut self, action: &Action, shell: &Shell) {
        let mut analysis = shell::classify(&shell.line);
        if let Some(pattern) = self.denylisted(shell, &analysis) {
            analysis.class = Class::Dangerous;
            analysis.reason = format!("it matches `{pattern}` in {}", settings::DENYLIST.name);
        }
        self.class = analysis.class;
        if analysis.class == Class::Dangerous {
            self.object(Objection::Immune, analysis.reason.clone());
        }
        let relies_on_reading = self.steps(action, shell, &analysis);
        if analysis.sets_environment && (relies_on_reading || analysis.steps.is_empty()) {
            self.object(Objection::Unproven, analysis.reason.clone());
        }
        self.files(shell, &analysis, relies_on_reading);
        self.project_settings(shell, &analysis, relies_on_reading);
    }

    /// The pattern of the user's deny list that the line or one of its commands matches.
    fn denylisted(&self, shell: &Shell, analysis: &Analysis) -> Option<String> {
        let (config, name) = (self.session.config(), settings::DENYLIST.name);
        let matches = |pattern: &&str| {
            let Ok(regex) = Regex::new(pattern) else {
                let notice =
                    format!("Ignored `{pattern}` in {name}: it is not a regular expression.");
                self.session.notify(notice);
                return false;
            };
            let mut texts = analysis.steps.iter().map(|step| &step.text).chain([&shell.line]);
            texts.any(|text| regex.is_match(text))
        };
        let patterns = config.get(&settings::DENYLIST);
        let patterns = patterns.split(';').map(str::trim);
        patterns.filter(|pattern| !pattern.is_empty()).find(matches).map(str::to_owned)
    }

    /// Applies the rules to each simple command. Says whether one passes only for being read-only.
    fn steps(&mut self, action: &Action, shell: &Shell, analysis: &Analysis) -> bool {
        self.deny(self.rules.denies(&subjects(action, shell, &shell.line)).map(denied));
        let is_spelt_out = self.rules.allows_line(&shell.line);
        if is_spelt_out {
            self.grounds = "a rule allows this very line".into();
        }
        let may_read = action.subject == EXEC || action.automatic;
        let is_single = analysis.steps.iter().filter(|step| !step.incidental).count() == 1;
        let (config, workspace) = (self.session.config(), self.session.workspace());
        let locate = |path: &str| workspace.resolve(shell.dir.join(config.expand_home(path)));
        let mut relies_on_reading = false;
        for step in &analysis.steps {
            let [exact, bare] = [&step.text, &step.bare].map(|line| subjects(action, shell, line));
            let denial = self.rules.denies(&exact).or_else(|| self.rules.denies(&bare));
            self.deny(denial.or_else(|| self.rules.denies_reordered(step, &locate)).map(denied));
            let (objection, reason) = match self.rules.decides(&exact, &bare, action.template) {
                _ if is_spelt_out => continue,
                Some(rule) if rule.decision == Decision::Ask && rule.is_specific() => {
                    (Objection::Doubtful, asked(rule))
                }
                _ if step.incidental => continue,
                Some(rule) if rule.decision == Decision::Allow => {
                    self.loosely_allowed |= !rule.is_specific();
                    self.grounds = format!("the rule `{}` allows it", rule.pattern);
                    continue;
                }
                _ if step.class > Class::ReadOnly => {
                    (Objection::Unproven, changes(step, is_single))
                }
                Some(rule) => (Objection::Unproven, asked(rule)),
                None if !may_read => (Objection::Unproven, NEEDS_APPROVAL.into()),
                None => {
                    relies_on_reading = true;
                    continue;
                }
            };
            self.object(objection, reason);
        }
        relies_on_reading
    }

    fn files(&mut self, shell: &Shell, analysis: &Analysis, relies_on_reading: bool) {
        let outside = match analysis.class {
            _ if self.loosely_allowed && !relies_on_reading => None,
            Class::ReadOnly => Some(Objection::Doubtful),
            _ => Some(Objection::Unproven),
        };
        self.path(&shell.dir, Usage::Read, Some(Objection::Doubtful));
        let mut hides_paths = analysis.hides_paths;
        let (mut for_wildcards, mut for_secrets) = (MAX_ENTRIES, MAX_ENTRIES);
        for named in &analysis.paths {
            let paths = self.paths.expand(&shell.dir, named, &mut for_wildcards);
            hides_paths |= paths.is_none();
            for path in paths.unwrap_or_default() {
                if named.usage != Usage::Mention || named.text != "/" && path.exists() {
                    self.path(&path, named.usage, outside);
                }
                if relies_on_reading
                    && named.usage == Usage::Reveal
                    && let Some(secret) =
                        self.paths.secret_below(&path, &named.only_names, &mut for_secrets)
                {
                    let secret = self.paths.shown(&secret);
                    let reason = format!("it could show {secret}, which may hold secrets");
                    self.object(Objection::Doubtful, reason);
                }
            }
        }
        if relies_on_reading && hides_paths {
            self.object(Objection::Unproven, "the files that it reads are not known yet".into());
        }
    }

    /// Looks for settings by which the project could make a read-only command run its code.
    fn project_settings(&mut self, shell: &Shell, analysis: &Analysis, relies_on_reading: bool) {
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
}

/// A dialog shows the whole line, so a step is named only if it is one of several.
fn changes(step: &Step, is_single: bool) -> String {
    match is_single {
        true => "it may change things".into(),
        false => format!("`{}` may change things", text::one_line(&step.text, 80)),
    }
}

/// How rules see `line`: as a command like any other, and as a call of the tool that runs it.
fn subjects(action: &Action, shell: &Shell, line: &str) -> Vec<String> {
    let own = [
        ("cmd", text::head(line, MAX_ARGUMENT).to_owned()),
        ("dir", shell.dir.display().to_string()),
    ];
    let mut subjects = spellings(EXEC, &own.clone().into());
    if action.subject != EXEC {
        let arguments = action.arguments.clone().into_iter().chain(own).collect();
        subjects.extend(spellings(&action.subject, &arguments));
    }
    subjects
}
