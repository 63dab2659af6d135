//! Which of the remembered facts go with a turn.

use std::ffi::OsStr;
use std::path::Path;
use std::sync::Arc;

use super::fact::Fact;
use super::known::known_in;
use super::{directory, profile};
use crate::config::settings::{self, MemoryMode};
use crate::knowledge::assembled::{Assembled, Recipient, add_section};
use crate::knowledge::budget::Budget;
use crate::knowledge::files;
use crate::knowledge::prompt::Prompt;
use crate::knowledge::scan::Scan;
use crate::session::Workspace;

/// The profile and the strongest facts go with every turn; the prompt calls up the rest.
pub fn add(scan: &Scan, recipient: &Recipient, prompt: &Prompt, assembled: &mut Assembled) {
    let session = scan.session;
    let config = session.config();
    let workspace = session.workspace();
    let mode = config.get(&settings::MEMORY_MODE);
    if !config.get(&settings::MEMORY) || mode == MemoryMode::Off {
        return;
    }
    let bytes = |setting| Budget::of(&config, setting).within(recipient.free_bytes / 6).left();
    let usual = bytes(&settings::MEMORY_BUDGET);
    let folder = scan.own.join(directory::NAME);
    if let Some(file) = folder.find(profile::FILE)
        && let Some(profile) = files::cached(session, &file, profile::Profile::read)
    {
        add_section(
            &mut assembled.stable,
            "About the user",
            &Budget::new(usual).list(profile.lines()),
        );
    }
    let known = known_in(session, &folder).unwrap_or_else(|cause| {
        session.notify(format!("Memory is not used: {cause}."));
        Arc::default()
    });

    let always =
        if mode == MemoryMode::Full { bytes(&settings::MEMORY_MAX_SIZE) } else { usual / 4 };
    let strongest = strongest(&known.facts, &workspace, Budget::new(always));
    add_section(&mut assembled.stable, "Remembered from earlier sessions", &strongest.concat());

    let mut budget = Budget::new(usual - usual / 4);
    let called_up = known.search(&prompt.query()).into_iter().map(|fact| item(fact, &workspace));
    let called_up =
        budget.keep_fitting(called_up.filter(|item| !strongest.contains(item))).concat();
    add_section(&mut assembled.relevant, "Remembered facts that may bear on this", &called_up);
}

/// Lists as many facts as fit. Those of other projects come last.
fn strongest(ranked: &[Fact], workspace: &Workspace, mut budget: Budget) -> Vec<String> {
    let (here, elsewhere): (Vec<_>, Vec<_>) =
        ranked.iter().partition(|fact| other_project(fact, workspace).is_none());
    let mut items = Vec::new();
    for fact in here.into_iter().chain(elsewhere) {
        // Once the budget is nearly spent, this spares formatting the hundreds that are left.
        if fact.content.len() < budget.left() {
            items.extend(budget.keep_fitting([item(fact, workspace)]));
        }
    }
    items
}

fn item(fact: &Fact, workspace: &Workspace) -> String {
    match other_project(fact, workspace) {
        Some(project) => format!("- {} (from project {})\n", fact.line(), project.display()),
        None => format!("- {}\n", fact.line()),
    }
}

/// The name of the project where a fact was learned, if it may not hold in this one.
fn other_project<'a>(fact: &'a Fact, workspace: &Workspace) -> Option<&'a OsStr> {
    let project = Path::new(&fact.source_project);
    let is_here = workspace.cwd.starts_with(project) || project.starts_with(&workspace.project);
    let is_general = matches!(fact.category.as_str(), "preference" | "personal");
    project.file_name().filter(|_| !is_here && !is_general)
}
