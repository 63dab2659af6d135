//! Reads the `permissions` of Claude Code's settings.

use std::path::Path;

use serde_json::value::RawValue;

use super::path_pattern::Anchors;
use super::target::Target;
use crate::compat::typed::{Members, TypedJson};
use crate::policy::action::Action;
use crate::policy::decision::Decision;
use crate::policy::setup_file::SetupFile;
use crate::policy::shell::classify;
use crate::policy::subject::Subject;
use crate::session::Session;
use crate::text;
use crate::trust::{self, Finding, Standing};

const KIND: &str = "Claude Code's rules";

pub struct ClaudeRule {
    pub text: String,
    pub decision: Decision,
    pub target: Target,
}

/// The rules that are in force. This blocks.
pub fn rules(session: &Session) -> Vec<ClaudeRule> {
    let mut all = Vec::new();
    for file in SetupFile::of_claude_code(session) {
        let mut rules = read(session, &file, &mut Vec::new());
        if rules.iter().any(|rule| rule.decision == Decision::Allow) && !may_allow(session, &file) {
            rules.retain(|rule| rule.decision != Decision::Allow);
        }
        all.extend(rules);
    }
    all
}

/// Says how many rules each file has, whether they count, and which cannot be read. This blocks.
pub fn findings(session: &Session, files: &[SetupFile]) -> Vec<Finding> {
    let mut findings = Vec::new();
    for file in files {
        let mut faults = Vec::new();
        let rules = read(session, file, &mut faults);
        for decision in [Decision::Deny, Decision::Ask, Decision::Allow] {
            let count = rules.iter().filter(|rule| rule.decision == decision).count();
            if count > 0 {
                let waits = decision == Decision::Allow && !may_allow(session, file);
                let standing = if waits { Standing::WaitsForTrust } else { Standing::InForce };
                let rule = format!("`{decision}` rule");
                let what = text::counted(count, &rule, &format!("{rule}s"));
                findings.push(file.finding(KIND, what, standing));
            }
        }
        findings.extend(faults.into_iter().map(|fault| file.fault(KIND, fault)));
    }
    findings
}

/// Whether a hook's `if`, which is one rule, matches an action. This blocks.
pub fn condition_holds(session: &Session, rule: &str, action: &Action) -> Result<bool, String> {
    let project = &session.workspace().project;
    let Some(target) = parse(session, project, rule, Decision::Ask)? else { return Ok(false) };
    let mut subjects: Vec<_> =
        action.parts.iter().chain([action]).flat_map(Subject::of_action).collect();
    if let Some(shell) = &action.shell {
        let commands = classify(&shell.line).commands;
        let lines = commands.iter().flat_map(|command| [&command.text, &command.bare]);
        subjects.extend(
            lines.chain([&shell.line]).flat_map(|line| Subject::of_command(action, shell, line)),
        );
    }
    Ok(subjects.iter().any(|subject| target.matches(subject, Decision::Ask)))
}

/// The user's own `allow` rules were written for another product, which also asks for trust first.
fn may_allow(session: &Session, file: &SetupFile) -> bool {
    match file.project {
        Some(_) => file.is_trusted,
        None => trust::is_trusted(&session.config().dir(), &session.workspace().cwd),
    }
}

fn read(session: &Session, file: &SetupFile, faults: &mut Vec<String>) -> Vec<ClaudeRule> {
    // A file that cannot be read at all is reported once, and not by each of its readers.
    let Ok(json) = &file.json else { return Vec::new() };
    let lists = lists(json).unwrap_or_else(|fault| {
        faults.push(fault);
        Members::new()
    });
    let place = file.project.as_deref().or(file.path.parent()).unwrap_or(&file.path);
    let mut rules = Vec::new();
    for (key, list) in lists {
        let Ok(decision) = Decision::try_from(key) else { continue };
        let entries = json.read::<Option<Vec<&RawValue>>>(list).map_err(|fault| faults.push(fault));
        for entry in entries.ok().flatten().unwrap_or_default() {
            let rule = json.read::<String>(entry).and_then(|text| {
                let target = parse(session, place, &text, decision).map_err(|cause| {
                    let shown = text::code(text::one_line(&text, 80));
                    json.fault(entry, format_args!("the `{decision}` rule {shown}: {cause}"))
                })?;
                Ok(target.map(|target| ClaudeRule { text, decision, target }))
            });
            match rule {
                Ok(rule) => rules.extend(rule),
                Err(fault) => faults.push(fault),
            }
        }
    }
    rules
}

fn lists(json: &TypedJson) -> Result<Members<'_>, String> {
    json.member("permissions")?.map_or(Ok(Members::new()), |lists| json.read(lists))
}

fn parse(
    session: &Session,
    place: &Path,
    rule: &str,
    decision: Decision,
) -> Result<Option<Target>, String> {
    let config = session.config();
    let workspace = session.workspace();
    let resolve = |path: &Path| workspace.resolve(path);
    let anchors =
        Anchors { home: config.home(), settings: place, cwd: &workspace.cwd, resolve: &resolve };
    Target::parse(rule, decision, &anchors)
}
