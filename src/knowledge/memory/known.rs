//! The facts in memory, which are read again only when their files change.

use std::sync::Arc;

use parking_lot::Mutex;

use super::directory::dir;
use super::fact::Fact;
use super::store::{self, Facts};
use crate::knowledge::files::FileStamp;
use crate::knowledge::folder::Folder;
use crate::session::{Process, Session};
use crate::sys::Part;
use crate::text::rank;

const MAX_RECALLED: usize = 30;

/// The facts as they were last read, highest score first.
#[derive(Default)]
pub struct KnownFacts {
    pub facts: Vec<Fact>,
    index: rank::Index,
}

impl KnownFacts {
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

/// What came of reading the files when they had these stamps.
struct Reading {
    stamps: [Option<FileStamp>; 3],
    outcome: Result<Arc<KnownFacts>, String>,
}

#[derive(Default)]
struct LastRead(Mutex<Option<Reading>>);

impl Part for LastRead {
    type Scope = Process;
}

/// The facts as they are on disk now. This blocks.
pub fn known(session: &Session) -> Result<Arc<KnownFacts>, String> {
    known_in(session, &Folder::of_user(session, dir(&session.config())))
}

pub(super) fn known_in(session: &Session, folder: &Folder) -> Result<Arc<KnownFacts>, String> {
    let stamps = store::FILES.map(|name| Some(folder.find(name)?.stamp));
    let last = session.process.parts.get::<LastRead>();
    let mut last = last.0.lock();
    last.take_if(|reading| reading.stamps != stamps);
    let read = || {
        let facts = Facts::read(&folder.dir).map_err(|error| error.to_string())?.into_ranked();
        let mut index = rank::Index::default();
        for fact in &facts {
            index.add(
                [&fact.content, &fact.category].into_iter().chain(&fact.tags).map(String::as_str),
            );
        }
        Ok(Arc::new(KnownFacts { facts, index }))
    };
    last.get_or_insert_with(|| Reading { stamps, outcome: read() }).outcome.clone()
}
