//! Long-term memory, in the files that the original keeps in `~/.chatcli/memory`.

mod fact;
pub mod journal;
pub mod profile;
mod store;

use std::ffi::OsStr;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use fact::{CATEGORIES, Fact, Provenance};
use parking_lot::Mutex;
pub use store::{Facts, edit, markdown};

use crate::config::{Config, settings};
use crate::knowledge::files::{self, Stamp};
use crate::knowledge::prompt::Prompt;
use crate::knowledge::{Assembled, Budget, Reader, section};
use crate::session::Process;
use crate::session::{Session, Workspace};
use crate::sys::Part;
use crate::text::rank;

/// The largest file of the memory directory that is read.
const MAX_FILE: u64 = 32 << 20;
const MAX_RECALLED: usize = 30;

pub fn dir(config: &Config) -> PathBuf {
    config.dir().join("memory")
}

/// The facts as they were last read, highest score first.
#[derive(Default)]
pub struct Known {
    pub facts: Vec<Fact>,
    index: rank::Index,
}

impl Known {
    /// The facts that have to do with the query, best first. A fact's score breaks near ties.
    pub fn search(&self, query: &str) -> Vec<&Fact> {
        let hits = self.index.search(query, 2 * MAX_RECALLED).into_iter();
        let weigh = |hit: rank::Hit| {
            let fact = &self.facts[hit.document];
            (f64::from(hit.score) * (1.0 + fact.score.ln_1p() / 4.0), fact)
        };
        let mut hits: Vec<_> = hits.map(weigh).collect();
        hits.sort_by(|a, b| b.0.total_cmp(&a.0));
        hits.into_iter().take(MAX_RECALLED).map(|(_, fact)| fact).collect()
    }
}

type Reading = ([Option<Stamp>; 3], Result<Arc<Known>, String>);

#[derive(Default)]
struct LastRead(Mutex<Option<Reading>>);

impl Part for LastRead {
    type Scope = Process;
}

/// The facts as they are on disk now. Blocks.
pub fn known(session: &Session) -> Result<Arc<Known>, String> {
    let dir = dir(&session.config());
    let stamps = store::FILES.map(|name| Stamp::of(&dir.join(name)));
    let last = session.process.parts.get::<LastRead>();
    let mut last = last.0.lock();
    last.take_if(|(old, _)| *old != stamps);
    let read = || {
        let facts = Facts::read(&dir).map_err(|error| error.to_string())?.into_ranked();
        let mut index = rank::Index::default();
        for fact in &facts {
            index.add(
                [&fact.content, &fact.category].into_iter().chain(&fact.tags).map(String::as_str),
            );
        }
        Ok(Arc::new(Known { facts, index }))
    };
    last.get_or_insert_with(|| (stamps, read())).1.clone()
}

/// Stores one fact, and says what became of it. Blocks.
pub fn remember(session: &Session, fact: Fact) -> io::Result<String> {
    let line = fact.line();
    let (is_new, dropped) = edit(&session.config(), |facts| facts.remember(fact))?;
    let mut said =
        format!("{}: {line}", if is_new { "Remembered" } else { "Already known, and reinforced" });
    if !dropped.is_empty() {
        let limit = settings::MEMORY_MAX_FACTS.name;
        said +=
            &format!("\n\nMemory is full (`{limit}`), so the weakest went:\n{}", list(&dropped));
    }
    Ok(said)
}

/// Deletes the facts that contain the text, and says which. Blocks.
pub fn forget(session: &Session, text: &str) -> io::Result<String> {
    let (forgotten, _) = edit(&session.config(), |facts| facts.forget(text))?;
    Ok(match forgotten.len() {
        0 => "No fact contains that text.".into(),
        count => format!("Forgot {count} fact(s):\n{}", list(&forgotten)),
    })
}

pub fn list<'a>(facts: impl IntoIterator<Item = &'a Fact>) -> String {
    facts.into_iter().map(|fact| format!("- {}\n", fact.line())).collect()
}

/// The profile and the strongest facts go with every turn; the prompt calls up the rest.
pub(super) fn add(session: &Session, reader: &Reader, prompt: &Prompt, to: &mut Assembled) {
    let (config, workspace) = (session.config(), session.workspace());
    let mode = config.get(&settings::MEMORY_MODE);
    if !config.get(&settings::MEMORY) || mode == settings::MemoryMode::Off {
        return;
    }
    let bytes = |setting| Budget::of(&config, setting).within(reader.room / 6).left();
    let usual = bytes(&settings::MEMORY_BUDGET);
    if let Some(profile) = files::cached(session, &profile::path(&config), profile::Profile::read) {
        section(&mut to.stable, "About the user", &Budget::new(usual).list(profile.lines()));
    }
    let known = known(session).unwrap_or_else(|cause| {
        session.notify(format!("Memory is not used: {cause}."));
        Arc::default()
    });

    let always = if mode == settings::MemoryMode::Full {
        bytes(&settings::MEMORY_MAX_SIZE)
    } else {
        usual / 4
    };
    let strongest = strongest(&known.facts, &workspace, Budget::new(always));
    section(&mut to.stable, "Remembered from earlier sessions", &strongest.concat());

    let mut budget = Budget::new(usual - usual / 4);
    let called_up = known.search(&prompt.query()).into_iter().map(|fact| item(fact, &workspace));
    let called_up: String =
        called_up.filter(|item| !strongest.contains(item) && budget.take(item.len())).collect();
    section(&mut to.relevant, "Remembered facts that may bear on this", &called_up);
}

/// As many list items as fit, those of other projects last.
fn strongest(ranked: &[Fact], workspace: &Workspace, mut budget: Budget) -> Vec<String> {
    let (here, elsewhere): (Vec<_>, Vec<_>) =
        ranked.iter().partition(|fact| other_project(fact, workspace).is_none());
    let fitting = |fact: &Fact| {
        let item = (fact.content.len() < budget.left()).then(|| item(fact, workspace))?;
        budget.take(item.len()).then_some(item)
    };
    here.into_iter().chain(elsewhere).filter_map(fitting).collect()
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
