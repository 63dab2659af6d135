//! Notices that a conversation goes on in another directory than the one that it was about.

use std::path::Path;

use crate::session::{Conversation, History};
use crate::sys::{self, Part, Slot};
use crate::text::code;
use crate::turn::Turn;

/// The directory that was saved with the conversation. It counts only while there is no briefing
/// to say so, as in the files of the first release.
#[derive(Default)]
struct SavedDirectory(Slot<Option<String>>);

impl Part for SavedDirectory {
    type Scope = Conversation;
}

pub fn note_saved_directory(conversation: &Conversation, directory: &Path) {
    let directory = directory.to_string_lossy().into_owned();
    conversation.parts.get::<SavedDirectory>().0.set(Some(directory));
}

/// The other directory in which earlier messages were written, for a new briefing that is about
/// `directory`. The user is told when the move is new.
pub(super) async fn moved_from(turn: &Turn, history: &History, directory: &str) -> Option<String> {
    let (last, earlier_move) = match history.briefing() {
        Some(briefing) => (briefing.directory.clone(), briefing.moved_from.clone()),
        None if history.is_empty() => return None,
        None => (turn.conversation.parts.existing::<SavedDirectory>()?.0.get()?, None),
    };
    if last == directory {
        return earlier_move;
    }
    let workspace = turn.session.workspace();
    let other = last.clone();
    if sys::blocking(move || workspace.roots.first() == Some(&workspace.resolve(other))).await {
        return earlier_move;
    }
    turn.session.notify_again(format!(
        "This thread was last used in {}, and now goes on in {}. If that is not what you meant, \
         stop it and open it in the other project.",
        code(&last),
        code(directory)
    ));
    Some(last)
}
