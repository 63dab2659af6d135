//! What a tool wants done to one file's text, and the checks that the result must pass.

use super::document::{self, Document};
use super::matching::{self, Hunk, Patched};
use super::seen::{Knowledge, SeenFiles};
use super::target::Target;
use super::{elision, excerpt, masks};
use crate::auth::MASK;
use crate::turn::Turn;
use crate::{policy, text};

pub(super) enum Change {
    /// Creates the file, or replaces all of a text that the model has seen.
    Write(String),
    /// Deletes the file and makes it again. The model says that the old text is to go.
    Recreate(String),
    Append(String),
    Replace { search: String, replacement: String, all: bool },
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
        match self {
            Self::Write(content) | Self::Recreate(content) | Self::Append(content) => {
                Ok(Revision { text: content.clone(), summary: format!("Created {}.", target.name) })
            }
            Self::Replace { .. } | Self::Hunks(_) => Err(target.missing()),
        }
    }

    fn revise_existing(&self, turn: &Turn, document: &Document, old: &str) -> Result<Revision, String> {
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
                let patched = matching::replace(old, &normalize(search), &normalize(replacement), *all);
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
    fn check_overwrite(&self, turn: &Turn, document: &Document, old: &str, new: &str) -> Result<(), String> {
        let Target { path, name } = &document.target;
        if let Some(line) = elision::stand_in(old, new) {
            return Err(format!(
                "{name} was not changed. The line `{}` would be written as it is, and the text \
                 that it stands for would be lost. Give the whole content, or patch the file.",
                text::one_line(line, 80)
            ));
        }
        let seen = turn.conversation.parts.get::<SeenFiles>();
        let knowledge = seen.knowledge(path, old);
        let refusal = match knowledge {
            Knowledge::Whole => None,
            _ if new.contains(old.trim()) => None,
            Knowledge::AnOlderVersion => Some(
                "It has changed since you last read it. Read it again, and keep those changes.".into(),
            ),
            _ if was_shown_elsewhere(turn, old) => None,
            _ if matches!(self, Self::Recreate(_)) && !document.unsaved => None,
            Knowledge::Nothing => Some(format!(
                "It exists, and you have not read its {} lines. Read it first, or patch it.",
                old.lines().count()
            )),
            Knowledge::Part { first_unseen_line } => Some(format!(
                "You have read only a part of it. Read on from line {first_unseen_line}, or patch it."
            )),
        };
        if let Some(refusal) = refusal {
            return Err(format!("{name} was not replaced. {refusal}"));
        }
        Ok(())
    }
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
        Ok(patched) if patched.text == old => return Err(format!("The patch leaves {name} as it is.")),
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
