//! The contexts attached to a session, and what of them goes with a turn.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::Mutex;

use super::content::{self, ContextFile, ContextMode};
use super::context::{Context, MAX_DESCRIPTION_BYTES};
use super::passages::{self, Indexed};
use super::saved::SavedContext;
use crate::config::settings;
use crate::knowledge::assembled::{Assembled, Recipient, add_section};
use crate::knowledge::budget::Budget;
use crate::knowledge::names::name_key;
use crate::knowledge::prompt::Prompt;
use crate::session::Session;
use crate::sys::Part;
use crate::text;

/// From this many bytes, a context is served by passage unless the user says otherwise.
const LARGE_BYTES: usize = 32 << 10;
const DEFAULT_PASSAGES: usize = 8;
/// The bytes of file names that stand for a context served by passage.
const MAX_FILE_LIST_BYTES: usize = 1500;

/// How much of an attached context goes with each turn.
#[derive(Clone)]
pub enum Delivery {
    /// A small context goes whole, and a large one by passage.
    BySize,
    Whole,
    Chunks(Vec<usize>),
    /// The passages that best match the prompt: this many of them, or the default number.
    Passages(Option<usize>),
}

#[derive(Clone)]
pub struct Attachment {
    path: PathBuf,
    pub indexed: Arc<Indexed>,
    /// A context with a lower number comes first in the prompt.
    pub priority: i32,
    delivery: Delivery,
}

#[derive(Default)]
struct Attachments(Mutex<Vec<Attachment>>);

impl Part for Attachments {
    type Scope = Session;
}

impl Attachment {
    /// The files that go with every turn, unless it is served by passage.
    fn files(&self) -> Option<Vec<&ContextFile>> {
        let context = &self.indexed.context;
        let mut room = Budget::new(LARGE_BYTES - 1);
        let mut is_small = || context.files.iter().all(|file| room.take(file.content.len()));
        match &self.delivery {
            Delivery::BySize if context.mode == ContextMode::Knowledge || !is_small() => None,
            Delivery::Passages(_) => None,
            Delivery::BySize | Delivery::Whole => Some(context.files.iter().collect()),
            Delivery::Chunks(numbers) => {
                let chunks = context.chunks.iter().filter(|chunk| numbers.contains(&chunk.index));
                Some(chunks.flat_map(|chunk| &chunk.files).collect())
            }
        }
    }

    fn passages(&self) -> usize {
        if let Delivery::Passages(Some(most)) = self.delivery { most } else { DEFAULT_PASSAGES }
    }

    /// Says what goes with each turn, in words for the user.
    pub fn describe(&self) -> String {
        match self.files() {
            Some(files) => {
                let count = text::counted(files.len(), "file", "files");
                let tokens = content::content_bytes(files) / 4;
                format!("{count}, about {tokens} tokens")
            }
            None => format!("its index and the {} best passages", self.passages()),
        }
    }
}

/// Attaching a context again changes how it is attached.
pub fn attach(
    session: &Session,
    saved: &SavedContext,
    priority: i32,
    delivery: Delivery,
) -> io::Result<Attachment> {
    let indexed = Indexed::load(session, &saved.path)?;
    if let Delivery::Chunks(numbers) = &delivery {
        numbers.iter().try_for_each(|number| indexed.context.chunk(*number).map(drop))?;
    }
    let attachment = Attachment { path: saved.path.clone(), indexed, priority, delivery };
    if attachment.files().is_none() {
        attachment.indexed.build_index();
    }
    let attached = session.parts.get::<Attachments>();
    let mut attached = attached.0.lock();
    attached.retain(|other| other.path != attachment.path);
    attached.push(attachment.clone());
    attached.sort_by_key(|attachment| attachment.priority);
    Ok(attachment)
}

/// Detaches the context of this name, and says whether it was attached.
pub fn detach(session: &Session, name: &str) -> bool {
    let is_named = |other: &mut Attachment| name_key(&other.indexed.context.name) == name_key(name);
    session.parts.get::<Attachments>().0.lock().extract_if(.., is_named).count() > 0
}

/// The attachments in order of priority, as they were last read. This does not block.
pub fn attached(session: &Session) -> Vec<Attachment> {
    session
        .parts
        .existing::<Attachments>()
        .map(|attached| attached.0.lock().clone())
        .unwrap_or_default()
}

/// The attached contexts, or only the one of this name. This does not block.
pub fn sources(session: &Session, name: Option<&str>) -> Vec<Arc<Indexed>> {
    let all = attached(session).into_iter().map(|attachment| attachment.indexed);
    all.filter(|source| name.is_none_or(|name| name_key(name) == name_key(&source.context.name)))
        .collect()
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
            let name = &attachment.indexed.context.name;
            session.notify(format!("Context `{name}` was detached: {error}."));
            false
        }
    });
    if let Some(attached) = session.parts.existing::<Attachments>() {
        attached.0.lock().clone_from(&current);
    }
    current
}

/// Adds each attached context: whole to the stable text, or else its best passages for the prompt.
pub fn add(session: &Session, recipient: &Recipient, prompt: &Prompt, assembled: &mut Assembled) {
    // They get what instructions and skills have left, less a quarter for memory and for what the
    // prompt calls up.
    let quarter = recipient.free_bytes / 4;
    let taken = assembled.stable.iter().map(|section| section.body.len()).sum();
    let share = (3 * quarter).saturating_sub(taken).max(quarter);
    let mut budget = Budget::of(&session.config(), &settings::CONTEXT_BUDGET).within(share);
    let attached_before = attached(session).len();
    let attachments = refreshed(session);
    assembled.lost_a_context = attachments.len() < attached_before;
    for attachment in attachments {
        let context = &attachment.indexed.context;
        let name = &context.name;
        let mut files = attachment.files();
        if let Some(whole) = &files
            && !budget.take(quoted_size(context, whole))
        {
            files = None;
            let limit = budget.limit();
            session.notify(format!(
                "Context `{name}` does not fit {limit}, so only its best passages are sent."
            ));
        }
        let body = if let Some(files) = files {
            let quote = |file: &ContextFile| {
                let content = text::fenced("", context.mode.excerpt(&file.content));
                format!("## {}\n{content}\n\n", file.path)
            };
            files.into_iter().map(quote).collect()
        } else {
            let source = std::slice::from_ref(&attachment.indexed);
            let found = passages::search(source, &prompt.query(), attachment.passages());
            let found = budget.keep_fitting(found);
            add_section(
                &mut assembled.relevant,
                &format!("Passages from context {name}"),
                &found.concat(),
            );
            file_list(context, recipient)
        };
        let title = format!("Context {name}, a snapshot of files that the user attached");
        let description = text::head(&context.description, MAX_DESCRIPTION_BYTES);
        add_section(&mut assembled.stable, &title, format!("{description}\n\n{body}").trim_start());
    }
}

fn quoted_size(context: &Context, files: &[&ContextFile]) -> usize {
    const HEADING_AND_FENCES: usize = 14;
    let size = |file: &&ContextFile| file.path.len() + context.mode.excerpt(&file.content).len();
    files.iter().map(size).sum::<usize>() + files.len() * HEADING_AND_FENCES
}

/// Stands in the stable text for a context that is served by passage.
fn file_list(context: &Context, recipient: &Recipient) -> String {
    let mut room = Budget::new(MAX_FILE_LIST_BYTES.min(recipient.free_bytes / 16));
    let paths = context.files.iter().map(|file| file.path.as_str());
    let mut listed = Vec::new();
    for path in paths {
        if !room.take(path.len() + 1) {
            listed.push("…");
            break;
        }
        listed.push(path);
    }
    let can_search = recipient.has_tool(&["knowledge"], true);
    let more = if can_search { " Use the knowledge tool for more." } else { "" };
    let count = context.files.len();
    let paths = listed.join("\n");
    format!(
        "It has {count} files. Only the passages that best match a prompt are shown.{more}\n{paths}"
    )
}
