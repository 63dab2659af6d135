//! Names what a diff of the working files does not show, so that it is not taken for all the work.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::runner::{DIFF, Runner};
use crate::session::Session;
use crate::{policy, sys, text};

const MOST_NAMED: usize = 20;

/// The files in a diff's scope whose changes it leaves out, by their paths from `dir`.
pub struct LeftOut {
    dir: PathBuf,
    staged: Vec<String>,
    untracked: Vec<String>,
}

impl LeftOut {
    pub async fn find(runner: &Runner, dir: &Path, scope: &str) -> Result<Self, String> {
        let staged = format!("{DIFF} --cached --name-only -z --relative --");
        let (staged, untracked) = tokio::try_join!(
            runner.names(&staged, scope),
            runner.names("ls-files -z --others --exclude-standard --", scope)
        )?;
        Ok(Self { dir: dir.to_owned(), staged, untracked })
    }

    pub fn is_empty(&self) -> bool {
        self.staged.is_empty() && self.untracked.is_empty()
    }

    pub fn is_untracked(&self, path: &Path) -> bool {
        matches!(&self.untracked[..], [only] if self.dir.join(only) == path)
    }

    /// A line for each kind that there is.
    pub async fn notes(self, session: &Arc<Session>) -> String {
        if self.is_empty() {
            return String::new();
        }
        let session = session.clone();
        sys::blocking(move || {
            let Self { dir, staged, untracked } = self;
            let readable = policy::readable(&session);
            let may_name = |name: &String| readable(&dir.join(name));
            note("Staged changes are left out; set staged to see them", staged, may_name)
                + &note("Untracked files are left out; read them", untracked, may_name)
        })
        .await
    }
}

/// The paths nearest to the top come first, so that a folder of generated files hides no others.
fn note(words: &str, mut names: Vec<String>, may_name: impl Fn(&String) -> bool) -> String {
    if names.is_empty() {
        return String::new();
    }
    let total = names.len();
    names.sort_by_key(|name| name.matches('/').count());
    let named = names.into_iter().filter(may_name).take(MOST_NAMED);
    let named: Vec<_> = named.map(|name| text::one_line(&name, 200)).collect();
    let list = match total - named.len() {
        0 => named.join(", "),
        _ if named.is_empty() => format!("{total} needing permission"),
        more => format!("{} and {more} more", named.join(", ")),
    };
    format!("[{words}: {list}]\n")
}
