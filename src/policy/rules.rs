//! The rules in force for a session, and what they say of a call, a path or an address.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use url::Url;

use super::decision::Decision;
use super::file::{self, RuleFile};
use super::paths::Paths;
use super::rule::{Locate, Rule, RuleSource, command_of, why_idle};
use super::shell::SimpleCommand;
use super::subject::Subject;
use super::{approval, claude};
use crate::session::Session;
use crate::sys::blocking;
use crate::trust;

/// A file full of rules that match nothing is reported by its first few.
const MAX_IDLE_NOTICES: usize = 10;

pub struct Rules {
    pub all: Vec<Rule>,
    /// Why one of the files cannot be read.
    pub fault: Option<String>,
    pub has_project_file: bool,
}

/// Saves an "always" answer among the user's rules, and says whether that worked.
pub async fn remember(session: &Arc<Session>, pattern: String, decision: Decision) -> bool {
    let session = session.clone();
    blocking(move || {
        if let Err(cause) = file::set(&session.config(), &pattern, Some(decision)) {
            session.notify(format!("Your answer counts for this call only: {cause}"));
            return false;
        }
        if decision == Decision::Allow && Rules::load(&session).has_project_file {
            // The project's rules may outrank the saved one, and the user has just overruled them.
            approval::allow_pattern(&session, pattern);
        }
        true
    })
    .await
}

/// Makes the test by which a walk of a permitted directory leaves out secrets and denied files.
/// This blocks.
pub fn readable(session: &Session) -> impl Fn(&Path) -> bool + Send + Sync + use<> {
    let rules = Rules::load(session);
    let paths = Paths::new(session);
    move |path| !paths.is_secret(path) && rules.denies_reading(path).is_none()
}

impl Rules {
    /// Reads the files afresh, and tells the user what is wrong or ignored. This blocks.
    pub fn load(session: &Session) -> Self {
        let config = session.config();
        let workspace = session.workspace();
        let user_path = file::user_path(&config);
        let project_path = workspace.cwd.join(trust::POLICY_FILE);
        let user = RuleFile::read(&user_path);
        let user_source = if user.is_some() { RuleSource::User } else { RuleSource::Default };
        let mut user = user.unwrap_or_else(RuleFile::defaults);
        let project = RuleFile::read(&project_path).filter(|_| project_path != user_path);
        let has_project_file = project.is_some();
        let is_trusted = has_project_file && trust::is_trusted(&config.dir(), &workspace.cwd);
        let project = project.unwrap_or_default();
        if is_trusted {
            let overridden: HashSet<_> = project.rules.iter().map(|rule| &rule.pattern).collect();
            user.rules.retain(|rule| {
                rule.action == Decision::Deny
                    || project.merge && !overridden.contains(&rule.pattern)
            });
        } else if project.rules.iter().any(|rule| rule.action == Decision::Allow) {
            session.notify_to_act(format!(
                "Ignored the `allow` rules in {}, as this project is not trusted. If it is yours, \
                 run `/policy trust` or `chatcli policy trust`.",
                project_path.display()
            ));
        }
        for fault in [&user.fault, &project.fault].into_iter().flatten() {
            session
                .notify_to_act(format!("{fault} Until it is fixed, every action is asked about."));
        }

        let locate = |path: &str| {
            let named = config.expand_home(path);
            let resolved = workspace.resolve(&named);
            let literal = match named.parent().zip(named.file_name()) {
                Some((parent, name)) => workspace.resolve(parent).join(name),
                None => resolved.clone(),
            };
            [literal, resolved]
        };
        let project_source = if is_trusted { RuleSource::Project } else { RuleSource::Untrusted };
        let mut all = Vec::new();
        for (filed, source) in [(user.rules, user_source), (project.rules, project_source)] {
            all.extend(
                filed.into_iter().map(|rule| Rule::new(rule.pattern, rule.action, source, locate)),
            );
        }
        for pattern in session.approval.get().allowed {
            all.push(Rule::new(pattern, Decision::Allow, RuleSource::Session, locate));
        }
        let typed = all.iter().filter(|rule| rule.source != RuleSource::Default);
        let idle = typed.filter_map(|rule| Some((rule, why_idle(&rule.pattern)?)));
        for (Rule { pattern, decision, source, .. }, why) in idle.take(MAX_IDLE_NOTICES) {
            session.notify(format!("The `{decision}` rule `{pattern}` ({source}) {why}"));
        }
        all.extend(claude::rules(session).into_iter().map(Rule::of_claude_code));
        Self { all, fault: user.fault.or(project.fault), has_project_file }
    }

    fn denials(&self) -> impl Iterator<Item = &Rule> {
        self.all.iter().filter(|rule| rule.decision == Decision::Deny)
    }

    /// Finds a `deny` rule that matches any of these spellings of a call.
    pub(super) fn denies(&self, subjects: &[Subject]) -> Option<&Rule> {
        self.denials().find(|rule| rule.matches(subjects))
    }

    /// Finds a `deny` rule for `rm -rf` that `rm x -f -r` would otherwise dodge.
    pub(super) fn denies_reordered(
        &self,
        command: &SimpleCommand,
        locate: &Locate,
    ) -> Option<&Rule> {
        self.denials().find(|rule| rule.matches_reordered(command, locate))
    }

    /// Finds a rule that denies reading `path`, with whichever tool.
    pub(super) fn denies_reading(&self, path: &Path) -> Option<&Rule> {
        self.denials().next()?;
        let subjects = [Subject::of_path("read", path)];
        self.denials().find(|rule| rule.matches(&subjects) && (rule.names_path() || path.is_file()))
    }

    /// Finds a rule that denies changing `path`, with whichever tool.
    pub(super) fn denies_writing(&self, path: &Path) -> Option<&Rule> {
        let writes = [Subject::of_path("write", path)];
        let patches = [Subject::of_path("patch", path)];
        self.denials()
            .find(|rule| rule.matches(&writes) || rule.names_path() && rule.matches(&patches))
    }

    /// Finds a rule of Claude Code's that asks before `tool` touches `path`, by whichever route.
    pub(super) fn asks_about(&self, tool: &str, path: &Path) -> Option<&Rule> {
        let asks = |rule: &&Rule| rule.decision == Decision::Ask && rule.path_pattern().is_some();
        self.all.iter().filter(asks).find(|rule| rule.matches(&[Subject::of_path(tool, path)]))
    }

    /// Lists the existing paths that rules name and deny reading. This blocks.
    pub(super) fn read_denied_paths(&self) -> Vec<PathBuf> {
        self.paths_in_denials()
            .filter(|path| self.denies_reading(path).is_some_and(Rule::names_path))
            .collect()
    }

    /// Lists the existing paths that rules name and deny changing. This blocks.
    pub(super) fn write_denied_paths(&self) -> Vec<PathBuf> {
        self.paths_in_denials()
            .filter(|path| self.denies_writing(path).is_some_and(Rule::names_path))
            .collect()
    }

    /// A pattern is a start, so one for `notes` may also match `notes.txt` beside it.
    fn paths_in_denials(&self) -> impl Iterator<Item = PathBuf> {
        let by_start = self.denials().filter_map(Rule::path).flat_map(|named| {
            let beside = named.parent().and_then(|folder| folder.read_dir().ok());
            let beside = beside.into_iter().flatten().flatten().map(|entry| entry.path());
            beside.filter(|path| {
                path.as_os_str()
                    .as_encoded_bytes()
                    .starts_with(named.as_os_str().as_encoded_bytes())
            })
        });
        let patterns = self.denied_patterns();
        let mut tops: Vec<_> = patterns.iter().map(|pattern| &pattern.start).collect();
        tops.sort();
        tops.dedup();
        let by_pattern: Vec<_> =
            tops.into_iter().flat_map(|top| claude::existing_matches(&patterns, top)).collect();
        by_start.chain(by_pattern)
    }

    fn denied_patterns(&self) -> Vec<&claude::PathPattern> {
        self.denials().filter_map(Rule::path_pattern).collect()
    }

    /// Finds a rule that denies fetching `url`, with or without TLS. Unless `is_fetch`, a rule must
    /// name the address: denying the web tool does not deny `git clone`.
    pub(super) fn denies_address(&self, url: &Url, is_fetch: bool) -> Option<&Rule> {
        let subjects = [Subject::of_address(url)];
        self.denials().find(|rule| (is_fetch || rule.is_specific()) && rule.matches(&subjects))
    }

    /// Finds a rule that denies `tool` an existing path below `directory`.
    pub(super) fn denies_below(&self, tool: &str, directory: &Path) -> Option<&Rule> {
        let is_below = |path: &&Path| path.starts_with(directory) && path.exists();
        let named = self.denials().filter_map(Rule::path).filter(is_below).map(Path::to_owned);
        let mut paths = named.chain(claude::existing_matches(&self.denied_patterns(), directory));
        paths.find_map(|path| {
            let subjects = [Subject::of_path(tool, &path)];
            self.denials().find(|rule| rule.names_path() && rule.matches(&subjects))
        })
    }

    /// Finds the `allow` or `ask` rule that decides a call: the longest that matches, with a tie going
    /// to `allow`. `ask` rules also match the call's `other` spellings. Those of a project that is not
    /// trusted, and Claude Code's, win over any `allow` but the session's own.
    pub(super) fn decides(
        &self,
        subjects: &[Subject],
        other: &[Subject],
        template: bool,
    ) -> Option<&Rule> {
        let only_tightens = |rule: &Rule| match rule.source {
            RuleSource::Untrusted => true,
            RuleSource::ClaudeCode => rule.decision == Decision::Ask,
            _ => false,
        };
        let longest = |tightening: bool| {
            let applies = |rule: &&Rule| match rule.decision {
                _ if only_tightens(rule) != tightening => false,
                Decision::Allow if tightening => false,
                _ if rule.pattern.starts_with("exec") && !template => false,
                Decision::Allow => rule.matches(subjects),
                Decision::Ask => rule.matches(subjects) || rule.matches(other),
                Decision::Deny => false,
            };
            let rank =
                |rule: &&Rule| (rule.length(), rule.decision, rule.source == RuleSource::Session);
            self.all.iter().filter(applies).max_by_key(rank)
        };
        let own = longest(false);
        let overruled = own.is_some_and(|rule| rule.source == RuleSource::Session);
        longest(true).filter(|_| !overruled).or(own)
    }

    /// Whether an `allow` rule spells out this whole command line, separators and all.
    pub(super) fn allows_line(&self, line: &str) -> bool {
        // Quotes count here: they decide what is a separator.
        let spellings = [line.to_owned(), format!("'{line}'"), format!("\"{line}\"")];
        self.all.iter().any(|rule| {
            let spelt = command_of(&rule.pattern);
            rule.decision == Decision::Allow
                && rule.source != RuleSource::Untrusted
                && spelt.is_some_and(|spelt| spellings.iter().any(|line| line == spelt))
        })
    }
}
