//! Names what a diff of the working files does not show, so that it is not taken for all the work.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::runner::{DIFF, Runner};
use crate::session::Session;
use crate::{policy, sys, text};

const MOST_NAMED: usize = 20;

/// The files in a diff's scope whose changes it leaves out, by their paths from the
/// repository's top, which is `dir`.
pub struct LeftOut {
    dir: PathBuf,
    staged: Vec<String>,
    untracked: Vec<String>,
}

impl LeftOut {
    /// A diff against a commit `has_staged` changes in it.
    pub async fn find(runner: &Runner, scope: &str, has_staged: bool) -> Result<Self, String> {
        let staged = format!("{DIFF} --cached --name-only -z --no-renames --");
        let (staged, untracked) = tokio::try_join!(
            async { if has_staged { Ok(Vec::new()) } else { runner.names(&staged, scope).await } },
            runner.names("ls-files -z --others --exclude-standard --", scope)
        )?;
        Ok(Self { dir: runner.dir().to_owned(), staged, untracked })
    }

    pub fn is_empty(&self) -> bool {
        self.staged.is_empty() && self.untracked.is_empty()
    }

    /// A file whose removal is staged is untracked too, but there is more to say of it.
    pub fn is_only_untracked(&self, path: &Path) -> bool {
        self.staged.is_empty()
            && matches!(&self.untracked[..], [only] if self.dir.join(only) == path)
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

/// A line that names the checked-out submodules in `scope`, if there are any. Git is kept from
/// looking into them, since their own settings could start a program.
pub async fn submodules(runner: &Runner, scope: &str) -> String {
    let entries = runner.names("ls-files -z --stage --", scope).await.unwrap_or_default();
    let mut names = Vec::new();
    for entry in entries {
        if let Some((_, name)) = entry.strip_prefix("160000 ").and_then(|it| it.split_once('\t'))
            && tokio::fs::try_exists(runner.dir().join(name).join(".git")).await.unwrap_or(false)
        {
            names.push(name.to_owned());
        }
    }
    note("Edits inside submodules are left out; set dir to one to see any", names, |_| true)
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
