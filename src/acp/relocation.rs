//! What becomes of a thread that an editor continues in another directory, or in one that is gone.

use std::path::{Path, PathBuf};

use crate::briefing;
use crate::session::{Process, Session, store};
use crate::text::code;

/// The directory in which an open or saved session last worked. This blocks.
pub fn last_cwd(process: &Process, id: &str) -> Option<PathBuf> {
    match process.session(id) {
        Some(open) => Some(open.workspace().cwd.clone()),
        None => store::saved_cwd(process, id),
    }
}

/// Falls back on the last directory if the client has named none, or one that is gone. This blocks.
pub fn choose_cwd(named: Option<&Path>, last: impl FnOnce() -> Option<PathBuf>) -> Option<PathBuf> {
    let is_missing = named.is_none_or(|named| named.is_absolute() && !named.exists());
    let fallback = is_missing.then(last).flatten().filter(|last| last.is_dir());
    fallback.or_else(|| named.map(Path::to_owned))
}

/// Sees to it that the next turn says where a reopened session works, if that is not the directory
/// that the client `named`, or not its `last` one.
pub fn note(session: &Session, named: Option<&Path>, last: &Path) {
    let cwd = &session.workspace().cwd;
    if let Some(gone) = named.filter(|named| named != cwd) {
        session.notify_to_act(format!(
            "{} does not exist, so this thread goes on in {}.",
            code(gone.display()),
            code(cwd.display())
        ));
    }
    briefing::note_saved_directory(&session.conversation, last);
}
