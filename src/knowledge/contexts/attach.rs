//! The bundles attached to a session, and what of them goes with a turn.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::Mutex;

use super::Saved;
use super::bundle::{self, Bundle, File, Kind};
use super::passages::{self, Indexed};
use crate::config::settings;
use crate::knowledge::prompt::Prompt;
use crate::knowledge::{Assembled, Budget, Reader, name_key, section};
use crate::session::Session;
use crate::sys::Part;
use crate::text;

/// From this many bytes, a bundle is served by passage unless the user says otherwise.
const LARGE: usize = 32 << 10;
const PASSAGES: usize = 8;
/// The bytes of file names that stand for a bundle served by passage.
const CONTENTS: usize = 1500;

#[derive(Clone)]
pub enum Delivery {
    BySize,
    Whole,
    Chunks(Vec<usize>),
    /// This many a turn, or the usual number.
    Passages(Option<usize>),
}

#[derive(Clone)]
pub struct Attachment {
    path: PathBuf,
    pub indexed: Arc<Indexed>,
    /// Lower comes first.
    pub priority: i32,
    delivery: Delivery,
}

#[derive(Default)]
struct Attached(Mutex<Vec<Attachment>>);

impl Part for Attached {
    type Scope = Session;
}

impl Attachment {
    /// The files that go with every turn, unless it is served by passage.
    fn files(&self) -> Option<Vec<&File>> {
        let bundle = &self.indexed.bundle;
        let mut room = Budget::new(LARGE - 1);
        let mut is_small = || bundle.files.iter().all(|file| room.take(file.content.len()));
        match &self.delivery {
            Delivery::BySize if bundle.mode == Kind::Knowledge || !is_small() => None,
            Delivery::Passages(_) => None,
            Delivery::BySize | Delivery::Whole => Some(bundle.files.iter().collect()),
            Delivery::Chunks(numbers) => {
                let chunks = bundle.chunks.iter().filter(|chunk| numbers.contains(&chunk.index));
                Some(chunks.flat_map(|chunk| &chunk.files).collect())
            }
        }
    }

    fn passages(&self) -> usize {
        if let Delivery::Passages(Some(most)) = self.delivery { most } else { PASSAGES }
    }

    /// What goes with each turn, for the user.
    pub fn describe(&self) -> String {
        match self.files() {
            Some(files) => {
                let (count, tokens) = (files.len(), bundle::size(files) / 4);
                format!("{count} file(s), about {tokens} tokens")
            }
            None => format!("its index and the {} best passages", self.passages()),
        }
    }
}

/// Attaching a bundle again changes how it is attached.
pub fn attach(
    session: &Session,
    saved: &Saved,
    priority: i32,
    delivery: Delivery,
) -> io::Result<Attachment> {
    let indexed = Indexed::load(session, &saved.path)?;
    if let Delivery::Chunks(numbers) = &delivery {
        numbers.iter().try_for_each(|number| indexed.bundle.chunk(*number).map(drop))?;
    }
    let attachment = Attachment { path: saved.path.clone(), indexed, priority, delivery };
    if attachment.files().is_none() {
        attachment.indexed.prepare();
    }
    let attached = session.parts.get::<Attached>();
    let mut attached = attached.0.lock();
    attached.retain(|other| other.path != attachment.path);
    attached.push(attachment.clone());
    attached.sort_by_key(|attachment| attachment.priority);
    Ok(attachment)
}

/// False if it was not attached.
pub fn detach(session: &Session, name: &str) -> bool {
    let is_named = |it: &mut Attachment| name_key(&it.indexed.bundle.name) == name_key(name);
    session.parts.get::<Attached>().0.lock().extract_if(.., is_named).count() > 0
}

/// In order, and as they were last read. Does not block.
pub fn attached(session: &Session) -> Vec<Attachment> {
    session.parts.existing::<Attached>().map(|it| it.0.lock().clone()).unwrap_or_default()
}

/// The attached bundles, or only the one of this name. Does not block.
pub fn sources(session: &Session, name: Option<&str>) -> Vec<Arc<Indexed>> {
    let all = attached(session).into_iter().map(|attachment| attachment.indexed);
    all.filter(|it| name.is_none_or(|name| name_key(name) == name_key(&it.bundle.name))).collect()
}

/// Follows updates on disk, and detaches what can no longer be read.
fn refreshed(session: &Session) -> Vec<Attachment> {
    let mut current = attached(session);
    current.retain_mut(|attachment| match Indexed::load(session, &attachment.path) {
        Ok(indexed) => {
            attachment.indexed = indexed;
            true
        }
        Err(error) => {
            let name = &attachment.indexed.bundle.name;
            session.notify(format!("Context `{name}` was detached: {error}."));
            false
        }
    });
    if let Some(attached) = session.parts.existing::<Attached>() {
        attached.0.lock().clone_from(&current);
    }
    current
}

pub fn add(session: &Session, reader: &Reader, prompt: &Prompt, to: &mut Assembled) {
    // They get what instructions and skills have left, less a quarter for memory and for what the
    // prompt calls up.
    let quarter = reader.room / 4;
    let share = (3 * quarter).saturating_sub(to.stable.len()).max(quarter);
    let mut budget = Budget::of(&session.config(), &settings::CONTEXT_BUDGET).within(share);
    for attachment in refreshed(session) {
        let bundle = &attachment.indexed.bundle;
        let name = &bundle.name;
        let mut files = attachment.files();
        if files.take_if(|files| !budget.take(quoted_size(bundle, files))).is_some() {
            let limit = budget.limit();
            session.notify(format!(
                "Context `{name}` does not fit {limit}, so only its best passages are sent."
            ));
        }
        let body = if let Some(files) = files {
            let quote = |file: &File| {
                let content = text::fenced("", bundle.mode.excerpt(&file.content));
                format!("## {}\n{content}\n\n", file.path)
            };
            files.into_iter().map(quote).collect()
        } else {
            let source = std::slice::from_ref(&attachment.indexed);
            let mut found = passages::search(source, &prompt.query(), attachment.passages());
            found.retain(|passage| budget.take(passage.len()));
            section(&mut to.relevant, &format!("Passages from context {name}"), &found.concat());
            contents(bundle, reader)
        };
        let title = format!("Context {name}, a snapshot of files that the user attached");
        let description = text::head(&bundle.description, bundle::MAX_DESCRIPTION);
        section(&mut to.stable, &title, format!("{description}\n\n{body}").trim_start());
    }
}

fn quoted_size(bundle: &Bundle, files: &[&File]) -> usize {
    const HEADING_AND_FENCES: usize = 14;
    let size = |file: &&File| file.path.len() + bundle.mode.excerpt(&file.content).len();
    files.iter().map(size).sum::<usize>() + files.len() * HEADING_AND_FENCES
}

fn contents(bundle: &Bundle, reader: &Reader) -> String {
    let mut room = Budget::new(CONTENTS.min(reader.room / 16));
    let paths = bundle.files.iter().map(|file| file.path.as_str());
    let mut paths: Vec<_> = paths.take_while(|path| room.take(path.len() + 1)).collect();
    paths.extend((paths.len() < bundle.files.len()).then_some("…"));
    let more = if reader.has_tools { " Use the knowledge tool for more." } else { "" };
    let (count, paths) = (bundle.files.len(), paths.join("\n"));
    format!(
        "It has {count} files. Only the passages that best match a prompt are shown.{more}\n{paths}"
    )
}
