//! Which instructions go with a turn.

use std::collections::HashSet;

use super::file::{Applies, Instructions};
use super::{named, rules, touched};
use crate::config::settings;
use crate::knowledge::assembled::{Assembled, Recipient, add_section};
use crate::knowledge::budget::Budget;
use crate::knowledge::prompt::Prompt;
use crate::knowledge::scan::Scan;

/// Adds the files that always apply to the stable text, and the rules that the prompt calls up.
pub fn add(scan: &Scan, recipient: &Recipient, prompt: &Prompt, assembled: &mut Assembled) {
    let session = scan.session;
    let config = session.config();
    let mut found = named::standing(scan);
    found.extend(rules::all(scan));
    found.retain(|file| file.may_be_sent(scan, recipient.may_read));
    // Links and imports can lead to one file under several names.
    let mut seen = HashSet::new();
    found.retain(|file| seen.insert(file.real.clone()));

    let mut budget =
        Budget::of(&config, &settings::INSTRUCTIONS_BUDGET).within(recipient.free_bytes / 3);
    let mut pointers = Vec::new();
    let mut called_up = Vec::new();
    for file in &found {
        let when = match &file.applies {
            Applies::Always => {
                add_section(
                    &mut assembled.stable,
                    &file.title(),
                    file.text_within(session, &mut budget),
                );
                continue;
            }
            Applies::ToFiles(globs) => Some(globs.patterns.join(", ")),
            Applies::ByDescription(about) => Some(about.clone()),
            Applies::WhenNamed => None,
        };
        pointers.extend(when.map(|when| format!("{when}: {}", file.path.display())));
        if is_called_up(file, prompt) {
            called_up.push(file);
        }
    }
    let left_by_standing = budget.clone();
    for rule in called_up {
        add_section(&mut assembled.relevant, &rule.title(), rule.text_within(session, &mut budget));
    }
    if recipient.has_tools {
        let title = "Rules to read before you work on a matching file or task";
        add_section(&mut assembled.stable, title, &budget.list(pointers));
    }
    touched::begin_turn(session, found, left_by_standing);
}

/// Whether the prompt mentions a file that the rule is for, or names the rule as `@name`.
fn is_called_up(rule: &Instructions, prompt: &Prompt) -> bool {
    let file_name = rule.path.file_name().unwrap_or_default().to_string_lossy();
    let name = file_name.split('.').next().unwrap_or_default();
    prompt.names(name) || matches!(&rule.applies, Applies::ToFiles(globs) if prompt.mentions(globs))
}
