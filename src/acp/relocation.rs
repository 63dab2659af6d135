//! What becomes of a thread that an editor continues in another directory, or in one that is gone.

use std::path::{Path, PathBuf};

use crate::session::{Process, Session, store};
use crate::sys::{Part, Slot};
use crate::text::code;

const TOPIC: &str = "This thread was started in";

/// The note that the thread has moved. Each load sets or clears it, and the next task takes it.
#[derive(Default)]
struct Moved(Slot<Option<String>>);

impl Part for Moved {
    type Scope = Session;
}

/// The directory in which an open or saved session last worked. This blocks.
pub fn last_cwd(process: &Process, id: &str) -> Option<PathBuf> {
    match process.session(id) {
        Some(open) => Some(open.workspace().cwd.clone()),
        None => store::saved_cwd(process, id),
    }
}

/// Falls back on the last directory if the client has named none, or one that is gone. This blocks.
pub fn choose_cwd(named: Option<&Path>, last: Option<&Path>) -> Option<PathBuf> {
    let is_missing = named.is_none_or(|named| named.is_absolute() && !named.exists());
    last.filter(|last| is_missing && last.is_dir()).or(named).map(Path::to_owned)
}

/// Sees to it that the user and the model are told where a reopened session now works, if that is
/// not where they would think. This blocks.
pub fn note(session: &Session, named: Option<&Path>, last: &Path) {
    let workspace = session.workspace();
    let here = code(workspace.cwd.display());
    if let Some(gone) = named.filter(|named| *named != workspace.cwd) {
        let gone = code(gone.display());
        session.notify_to_act(format!("{gone} does not exist, so this thread goes on in {here}."));
    }
    // The saved directory follows each load, but the briefing's only a prompt.
    let history = session.conversation.history();
    let known = history.briefing().map_or(last, |briefing| Path::new(&briefing.directory));
    let has_moved = !history.is_empty() && Some(&workspace.resolve(known)) != workspace.roots.first();
    session.parts.get::<Moved>().0.set(has_moved.then(|| {
        format!(
            "{TOPIC} {}, and now goes on in {here}.\nWhat was said of files so far is about the \
             first directory. Look at a file again before you rely on it.",
            code(known.display())
        )
    }));
}

/// Tells the model, and with it the user, if the thread has moved since its last task.
pub fn tell(session: &Session) {
    if let Some(note) = session.parts.existing::<Moved>().and_then(|moved| moved.0.replace(None)) {
        session.conversation.tell_model(TOPIC, note);
    }
}
