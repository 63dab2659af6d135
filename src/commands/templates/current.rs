//! A session's templates, which are scanned again only after a change.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;

use super::catalog::Catalog;
use super::directories::{self, Directory};
use crate::commands::registry::{Listed, Registry};
use crate::config::settings;
use crate::knowledge;
use crate::session::{Process, Session};
use crate::sys::{Part, Slot};
use crate::trust::Standing;

/// The directories that are scanned. There are none if templates are switched off.
pub fn directories(session: &Session) -> Vec<Directory> {
    let config = session.config();
    if !config.get(&settings::TEMPLATES) {
        return Vec::new();
    }
    directories::all(&config, &session.workspace().project)
}

/// The last scan of each project that has a session.
#[derive(Default)]
struct Catalogs(Mutex<HashMap<PathBuf, Weak<Catalog>>>);

impl Part for Catalogs {
    type Scope = Process;
}

/// Keeps that scan for as long as the session is open.
#[derive(Default)]
struct SessionCatalog(Slot<Arc<Catalog>>);

impl Part for SessionCatalog {
    type Scope = Session;
}

/// The templates as they are on disk now. They are read again only after a change. This blocks.
pub fn catalog(session: &Session, registry: &Registry) -> Arc<Catalog> {
    let directories = directories(session);
    let Some(key) = directories.first().map(|first| first.path.clone()) else {
        return Arc::default();
    };
    let catalogs = session.process.parts.get::<Catalogs>();
    let last = catalogs.0.lock().get(&key).and_then(Weak::upgrade);
    let catalog = last.filter(|last| last.is_current()).unwrap_or_else(|| {
        let catalog = Arc::new(Catalog::scan(&directories, registry));
        let mut catalogs = catalogs.0.lock();
        catalogs.retain(|_, old| old.strong_count() > 0);
        catalogs.insert(key, Arc::downgrade(&catalog));
        catalog
    });
    session.parts.get::<SessionCatalog>().0.set(catalog.clone());
    catalog
}

/// Like `catalog`, and tells the user of each file that has a fault.
pub fn catalog_for_use(session: &Session, registry: &Registry) -> Arc<Catalog> {
    let catalog = catalog(session, registry);
    for (path, standing) in &catalog.skipped {
        if let Standing::Broken(cause) = standing {
            knowledge::report_skipped(session, path, cause);
        }
    }
    catalog
}

/// Lists the templates in order of name. This blocks.
pub fn listed(session: &Session, registry: &Registry) -> Vec<Listed> {
    let catalog = catalog_for_use(session, registry);
    let listed = catalog.templates.iter().map(|(name, found)| Listed {
        name: name.clone(),
        about: found.about.clone(),
        hint: found.hint.clone().or(Some("arguments".into())),
    });
    listed.collect()
}
