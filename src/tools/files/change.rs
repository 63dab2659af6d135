//! What a tool wants done to one file's text, and the checks that the result must pass.

use super::document::{self, Document};
use super::matching::{self, Hunk, Patched};
use super::seen::{SeenExtent, SeenFiles};
use super::target::Target;
use super::{elision, excerpt, masks};
use crate::auth::MASK;
use crate::tools::notebook;
use crate::turn::Turn;
use crate::{policy, text};

const EMPTY_NOTEBOOK: &str =
    "{\n \"cells\": [],\n \"metadata\": {},\n \"nbformat\": 4,\n \"nbformat_minor\": 5\n}\n";

pub(super) enum Change {
    /// Creates the file, or replaces all of a text that the model has seen.
    Write(String),
    /// Deletes the file and makes it again. The model says that the old text is to go.
    Recreate(String),
    Append(String),
    Replace {
        search: String,
        replacement: String,
        all: bool,
    },
    /// Each list of hunks applies to the result of the list before it.
    Hunks(Vec<Vec<Hunk>>),
}

/// A file's new text, which is not written yet.
pub(super) struct Revision {
    pub text: String,
    /// What the model is told once it is written.
    pub summary: String,
}

impl Change {
    /// Whether the model wrote all of the new text, and so knows it.
    pub fn is_whole(&self) -> bool {
        matches!(self, Self::Write(_) | Self::Recreate(_))
    }

    /// Works out the new text, and checks that it may be written. This blocks.
    pub fn revise(&self, turn: &Turn, document: &Document) -> Result<Revision, String> {
        let Target { name, .. } = &document.target;
        document.check_writable()?;
        let revision = match &document.text {
            Some(old) => self.revise_existing(turn, document, old)?,
            None => self.create(&document.target)?,
        };
        if revision.text.len() as u64 > document::MAX_BYTES {
            return Err(format!("{name} would be over the limit of 32 MiB."));
        }
        let old = document.text.as_deref().unwrap_or_default();
        if masks::would_write_mask(turn, old, &revision.text) {
            return Err(masks::refusal(name));
        }
        document.encode(&revision.text)?;
        Ok(revision)
    }

    fn create(&self, target: &Target) -> Result<Revision, String> {
        let (Self::Write(content) | Self::Recreate(content) | Self::Append(content)) = self else {
            return Err(target.missing());
        };
        let text = if is_cells_for_notebook(target, content) {
            notebook::from_text(EMPTY_NOTEBOOK, content)?
        } else {
            content.clone()
        };
        Ok(Revision { text, summary: format!("Created {}.", target.name) })
    }

    fn revise_existing(
        &self,
        turn: &Turn,
        document: &Document,
        old: &str,
    ) -> Result<Revision, String> {
        let target = &document.target;
        let cells = notebook::is_notebook(&target.path).then(|| notebook::as_text(old).ok());
        let as_cells = match self {
            Self::Write(content) | Self::Recreate(content) => {
                is_cells_for_notebook(target, content)
            }
            Self::Append(_) | Self::Replace { .. } | Self::Hunks(_) => true,
        };
        // The model reads a notebook as cells, so that is the text which it changes.
        let Some(cells) = cells.flatten().filter(|_| as_cells) else {
            return self.revise_text(turn, document, old);
        };
        let revision = self.revise_text(turn, document, &cells)?;
        let text = notebook::from_text(old, &revision.text)?;
        if notebook::as_text(&text).as_ref() == Ok(&cells) && !self.is_whole() {
            return Err(format!("The patch leaves the cells of {} as they are.", target.name));
        }
        Ok(Revision { text, ..revision })
    }

    /// `old` is the document's text in the form in which the model knows it.
    fn revise_text(&self, turn: &Turn, document: &Document, old: &str) -> Result<Revision, String> {
        let target = &document.target;
        let normalize = |text| document.encoding.normalize(text);
        match self {
            Self::Append(more) => Ok(Revision {
                text: old.to_owned() + &normalize(more),
                summary: format!("Appended to {}.", target.name),
            }),
            Self::Write(content) | Self::Recreate(content) => {
                let text = normalize(content);
                self.check_overwrite(turn, document, old, &text)?;
                Ok(Revision { text, summary: format!("Wrote {}.", target.name) })
            }
            Self::Replace { search, replacement, all } => {
                let patched =
                    matching::replace(old, &normalize(search), &normalize(replacement), *all);
                if patched.is_err() && search.contains(MASK) {
                    return Err(masks::refusal(&target.name));
                }
                report(turn, target, old, patched)
            }
            Self::Hunks(rounds) => {
                let patched = matching::apply_rounds(old, rounds);
                let quotes_mask = |hunk: &Hunk| hunk.old.iter().any(|line| line.contains(MASK));
                if patched.is_err() && rounds.iter().flatten().any(quotes_mask) {
                    return Err(masks::refusal(&target.name));
                }
                report(turn, target, old, patched)
            }
        }
    }

    /// Refuses to replace a whole text if that would lose lines which the model does not mean to.
    fn check_overwrite(
        &self,
        turn: &Turn,
        document: &Document,
        old: &str,
        new: &str,
    ) -> Result<(), String> {
        let Target { path, name } = &document.target;
        if let Some(line) = elision::stand_in(old, new) {
            return Err(format!(
                "{name} was not changed. The line `{}` would be written as it is, and the text \
                 that it stands for would be lost. Give the whole content, or patch the file.",
                text::one_line(line, 80)
            ));
        }
        let seen = turn.conversation.parts.get::<SeenFiles>();
        let refusal = match seen.knowledge(path, document.text.as_deref().unwrap_or_default()) {
            SeenExtent::Whole => None,
            _ if new.contains(old.trim()) => None,
            SeenExtent::AnOlderVersion => Some(
                "It has changed since you last read it. Read it again, and keep those changes."
                    .into(),
            ),
            _ if was_shown_elsewhere(turn, old) => None,
            _ if matches!(self, Self::Recreate(_)) && !document.unsaved => None,
            SeenExtent::Nothing => Some(format!(
                "It exists, and you have not read its {} lines. Read it first, or patch it.",
                old.lines().count()
            )),
            SeenExtent::Part { first_unseen_line } => Some(format!(
                "You have read only a part of it. Read on from line {first_unseen_line}, or patch it."
            )),
        };
        if let Some(refusal) = refusal {
            return Err(format!("{name} was not replaced. {refusal}"));
        }
        Ok(())
    }
}

/// Whether a notebook's whole content is given as cells, and not as its JSON.
fn is_cells_for_notebook(target: &Target, content: &str) -> bool {
    notebook::is_notebook(&target.path) && content.trim_start().starts_with("# %% [")
}

/// Whether a text came to the model whole in an attachment or a command's output.
fn was_shown_elsewhere(turn: &Turn, text: &str) -> bool {
    /// A shorter text may be in a message by chance.
    const SHORTEST: usize = 40;
    let text = text.trim();
    text.len() >= SHORTEST
        && turn.conversation.history().messages().any(|message| message.text.contains(text))
}

/// Puts the outcome of a patch into words, which quote the file only if the model may read it.
fn report(
    turn: &Turn,
    Target { path, name }: &Target,
    old: &str,
    patched: Result<Patched, String>,
) -> Result<Revision, String> {
    let may_quote = || policy::readable(&turn.session)(path);
    let Patched { text, places, interpreted } = match patched {
        Ok(patched) if patched.text == old => {
            return Err(format!("The patch leaves {name} as it is."));
        }
        Ok(patched) => patched,
        Err(cause) if may_quote() => return Err(format!("{name} was not changed: {cause}")),
        Err(_) => return Err(format!("{name} was not changed: the quoted text must occur once.")),
    };
    let mut summary = match places {
        1 => format!("Patched {name}."),
        _ => format!("Patched {name} in {places} places."),
    };
    if !interpreted.is_empty() {
        summary += " Your text did not match whole lines exactly, so check the result.";
        if may_quote() {
            summary += &excerpt::numbered(&text, &interpreted);
        }
    }
    Ok(Revision { text, summary })
}
