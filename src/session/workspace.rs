//! The directories that a session works in.

use std::path::{Component, Path, PathBuf};

#[derive(Debug, PartialEq)]
pub struct Workspace {
    /// The working directory, as the editor named it.
    pub cwd: PathBuf,
    /// The other directories that the session may work in, as the editor named them.
    pub additional: Vec<PathBuf>,
    /// These are `cwd` and then the additional directories, with symbolic links resolved.
    pub roots: Vec<PathBuf>,
    /// The nearest directory from `cwd` up that holds `.agent` or `.git`, else `cwd`.
    pub project: PathBuf,
}

impl Workspace {
    /// Resolves the directories and finds the project. This blocks.
    pub fn new(cwd: PathBuf, additional: Vec<PathBuf>) -> Self {
        let roots = [&cwd].into_iter().chain(&additional).map(|dir| real_path(dir)).collect();
        let is_project = |dir: &&Path| dir.join(".agent").is_dir() || dir.join(".git").exists();
        let project = cwd.ancestors().find(is_project).unwrap_or(&cwd).to_owned();
        Self { cwd, additional, roots, project }
    }

    /// Where a path really leads, whether or not it exists. This blocks.
    pub fn resolve(&self, path: impl AsRef<Path>) -> PathBuf {
        real_path(&self.cwd.join(path))
    }

    /// Like `resolve`, for a path that begins in a folder which has just been resolved.
    pub fn resolve_in(real_folder: &Path, path: impl AsRef<Path>) -> PathBuf {
        real_path_from(real_folder.to_owned(), path.as_ref())
    }

    /// Whether a resolved path is inside one of the roots.
    pub fn contains(&self, path: &Path) -> bool {
        self.roots.iter().any(|root| path.starts_with(root))
    }

    /// A resolved path as the editor knows it, which differs when a root is behind a link.
    pub fn for_editor(&self, path: &Path) -> PathBuf {
        let named = [&self.cwd].into_iter().chain(&self.additional);
        for (root, named) in self.roots.iter().zip(named) {
            if let Ok(inside) = path.strip_prefix(root) {
                let mut whole = PathBuf::with_capacity(path.as_os_str().len());
                // Joining an empty path would leave a slash at the end.
                whole.extend(named.components().chain(inside.components()));
                return whole;
            }
        }
        path.to_owned()
    }

    /// A resolved path for titles and messages: relative if it is under `cwd`.
    pub fn short(&self, path: &Path) -> String {
        match self.roots.first().and_then(|root| path.strip_prefix(root).ok()) {
            Some(inside) if inside.as_os_str().is_empty() => ".".to_owned(),
            inside => inside.unwrap_or(path).display().to_string(),
        }
    }
}

/// Resolves a path as `canonicalize` does, but its end need not exist, and dangling links are followed.
fn real_path(path: &Path) -> PathBuf {
    real_path_from(PathBuf::with_capacity(path.as_os_str().len()), path)
}

fn real_path_from(mut real: PathBuf, path: &Path) -> PathBuf {
    /// This is the kernel's own limit, so opening a path with more links fails too.
    const MAX_LINKS: u32 = 40;

    fn walk(real: &mut PathBuf, path: &Path, links: &mut u32) {
        for component in path.components() {
            match component {
                Component::CurDir => {}
                Component::ParentDir => drop(real.pop()),
                Component::RootDir | Component::Prefix(_) => real.push(component),
                Component::Normal(_) => {
                    real.push(component);
                    if let Some(target) = real.read_link().ok().filter(|_| *links <= MAX_LINKS) {
                        *links += 1;
                        real.pop();
                        walk(real, &target, links);
                    }
                }
            }
        }
    }
    let mut links = 0;
    walk(&mut real, path, &mut links);
    // A half-resolved path could still be opened, so one past the limit is given no meaning.
    if links > MAX_LINKS { PathBuf::from("/dev/null/too many links") } else { real }
}
