//! Tells the user which templates were found, and which were skipped.

use std::path::PathBuf;
use std::sync::Arc;

use super::catalog::Catalog;
use super::current::{catalog, directories};
use crate::commands::registry::Registry;
use crate::config::settings;
use crate::session::Session;
use crate::{sys, text};

async fn current(session: &Arc<Session>, registry: &'static Registry) -> Arc<Catalog> {
    let session = session.clone();
    sys::blocking(move || catalog(&session, registry)).await
}

/// The files that were skipped, and why.
pub async fn problems(session: &Arc<Session>, registry: &'static Registry) -> Vec<String> {
    let catalog = current(session, registry).await;
    let skipped = catalog.skipped.iter();
    skipped.map(|(path, why)| format!("{} was skipped: {why}", path.display())).collect()
}

/// Shows the templates with their sources, and what was skipped and why.
pub async fn report(session: &Arc<Session>, registry: &'static Registry) -> String {
    let directories = directories(session);
    if directories.is_empty() {
        return format!("Templates are off: see `{}`.", settings::TEMPLATES.name);
    }
    let catalog = current(session, registry).await;
    let Catalog { templates, skipped, .. } = &*catalog;
    let code = |path: &PathBuf| format!("`{}`", path.display());
    let mut paragraphs = Vec::new();
    if templates.is_empty() {
        paragraphs.push("No templates were found.".to_owned());
    } else {
        let rows = templates.iter().map(|(name, found)| [format!("`/{name}`"), code(&found.path)]);
        paragraphs.push(text::table(["Template", "Source"], rows));
    }
    if !skipped.is_empty() {
        let rows = skipped.iter().map(|(path, why)| [code(path), why.clone()]);
        paragraphs.push(text::table(["Skipped", "Why"], rows));
    }
    let scanned: String =
        directories.iter().map(|dir| format!("\n1. {}", code(&dir.path))).collect();
    paragraphs.push(format!("Directories, in order of precedence:\n{scanned}"));
    paragraphs.join("\n\n")
}
