//! The instructions that apply once a tool has touched a file: those of the folders above it, and
//! the rules that match it.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::file::{Applies, Instructions};
use super::named;
use super::rules::of_other_agents;
use crate::config::settings;
use crate::knowledge::budget::Budget;
use crate::knowledge::names::name_key;
use crate::knowledge::scan::Scan;
use crate::session::{Conversation, Section, Session};
use crate::sys::{Part, Slot};

/// What the running turn found as it began. `begin_turn` fills it.
#[derive(Default)]
struct FoundAtStart {
    files: Slot<Arc<[Arc<Instructions>]>>,
    /// What the standing instructions have left of the budget.
    budget: Slot<Option<Budget>>,
}

impl Part for FoundAtStart {
    type Scope = Session;
}

pub(super) fn begin_turn(session: &Session, files: Vec<Arc<Instructions>>, budget: Budget) {
    let found = session.parts.get::<FoundAtStart>();
    found.files.set(files.into());
    found.budget.set(Some(budget));
}

/// Whether it is worth asking `tell_of_touched_files` about a resolved path. This does not block.
pub fn may_apply_to(session: &Session, path: &Path) -> bool {
    let workspace = session.workspace();
    let is_at_the_top =
        workspace.roots.iter().any(|root| root == path || Some(&**root) == path.parent());
    let rules = session.parts.get::<FoundAtStart>().files.get();
    let has_file_rules = rules.iter().any(|rule| matches!(rule.applies, Applies::ToFiles(_)));
    has_file_rules || (workspace.contains(path) && !is_at_the_top)
}

/// Leaves the model a note with each instruction that applies to these resolved paths, unless the
/// conversation has it already. This blocks.
pub fn tell_of_touched_files(
    session: &Session,
    conversation: &Conversation,
    paths: &[PathBuf],
    may_read: &dyn Fn(&Path) -> bool,
) {
    let found = session.parts.get::<FoundAtStart>();
    let Some(budget) = found.budget.get() else { return };
    let at_start = found.files.get();
    let history = conversation.history();
    let scan = Scan::new(session);
    for file in paths.iter().flat_map(|path| applying_to(&scan, &at_start, path)) {
        let is_standing = |other: &Arc<Instructions>| {
            other.real == file.real && matches!(other.applies, Applies::Always)
        };
        if at_start.iter().any(is_standing) || !file.may_be_sent(&scan, may_read) {
            continue;
        }
        let body = file.text_within(session, &mut budget.clone()).trim_end().to_owned();
        let section = Section { title: file.title(), body };
        let heading = format!("{}\n", section.title);
        let note = format!("{heading}\n{}", section.body);
        let is_told = history.messages().any(|message| message.text == note)
            || history.has_in_a_preface(&section.to_string());
        if !is_told && !section.body.is_empty() {
            conversation.tell_model(&heading, note);
        }
    }
}

fn applying_to(scan: &Scan, rules: &[Arc<Instructions>], path: &Path) -> Vec<Arc<Instructions>> {
    let inside = scan
        .projects
        .iter()
        .find_map(|project| Some((project, path.strip_prefix(&project.dir).ok()?)));
    let Some((project, relative)) = inside else { return Vec::new() };
    let has_files_by_name = scan.session.config().get(&settings::BOOTSTRAP);
    let mut applying = Vec::new();
    // The files of the project's own folder are sent with every turn.
    let mut folder = project.clone();
    for step in relative {
        folder = folder.join(step);
        if !folder.exists() {
            break;
        }
        if has_files_by_name {
            applying.extend(named::of_directory(scan, &folder));
        }
        // A package's globs are written from its own folder, or from the project's.
        let from_package = path.strip_prefix(&folder.dir).unwrap_or(relative);
        applying.extend(of_other_agents(scan, &folder).into_iter().filter(|rule| {
            matches!(rule.applies, Applies::Always)
                || is_for(rule, from_package)
                || is_for(rule, relative)
        }));
    }
    applying.extend(rules.iter().filter(|rule| is_for(rule, relative)).cloned());
    applying
}

/// Whether a rule's globs match this path, or the name at its end.
fn is_for(rule: &Instructions, relative: &Path) -> bool {
    let Applies::ToFiles(globs) = &rule.applies else { return false };
    let names = [relative.as_os_str(), relative.file_name().unwrap_or_default()];
    names.iter().any(|name| globs.matches(&name_key(&name.to_string_lossy())))
}
