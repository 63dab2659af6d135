//! Tells the user which templates were found, and which were skipped.

use std::sync::Arc;

use super::current::{catalog, directories};
use crate::commands::registry::Registry;
use crate::config::settings;
use crate::session::Session;
use crate::trust::{Finding, Standing};
use crate::{sys, text};

/// Each template that is in force, and each file that is not with the reason. This blocks.
pub fn findings(session: &Session, registry: &Registry) -> Vec<Finding> {
    let catalog = catalog(session, registry);
    let in_force = (catalog.templates.iter())
        .map(|(name, found)| (found.path.clone(), format!("`/{name}`"), Standing::InForce));
    let skipped =
        catalog.skipped.iter().map(|(path, why)| (path.clone(), String::new(), why.clone()));
    let finding = |(file, what, standing)| Finding { kind: "Templates", file, what, standing };
    in_force.chain(skipped).map(finding).collect()
}

/// Shows the templates with their sources, and what was skipped and why.
pub async fn report(session: &Arc<Session>, registry: &'static Registry) -> String {
    let directories = directories(session);
    if directories.is_empty() {
        return format!("Templates are off: see `{}`.", settings::TEMPLATES.name);
    }
    let mut loaded = Vec::new();
    let mut skipped = Vec::new();
    let owner = session.clone();
    let found = sys::blocking(move || findings(&owner, registry)).await;
    for Finding { file, what, standing, .. } in found {
        let file = text::code(file.display());
        match standing {
            Standing::InForce => loaded.push(format!("{what}: {file}")),
            why => skipped.push(format!("{file} is {why}")),
        }
    }
    let mut paragraphs = Vec::new();
    if loaded.is_empty() {
        paragraphs.push("No templates were found.".to_owned());
    } else {
        paragraphs.extend(["**Templates**".to_owned(), text::list(loaded)]);
    }
    if !skipped.is_empty() {
        paragraphs.extend(["**Skipped**".to_owned(), text::list(skipped)]);
    }
    let scanned: String =
        directories.iter().map(|dir| format!("\n1. {}", text::code(dir.path.display()))).collect();
    paragraphs.push(format!("Directories, in order of precedence:\n{scanned}"));
    paragraphs.join("\n\n")
}
