//! The directories that a session works in.

use std::path::{Component, Path, PathBuf};

#[derive(Debug, PartialEq)]
pub struct Workspace {
    /// As the editor named it.
    pub cwd: PathBuf,
    /// As the editor named them.
    pub additional: Vec<PathBuf>,
    /// `cwd`, then the additional directories, with symbolic links resolved.
    pub roots: Vec<PathBuf>,
    /// The nearest directory from `cwd` up that holds `.agent` or `.git`, else `cwd`.
    pub project: PathBuf,
}

impl Workspace {
    /// Blocks.
    pub fn new(cwd: PathBuf, additional: Vec<PathBuf>) -> Self {
        let roots = [&cwd].into_iter().chain(&additional).map(|dir| real_path(dir)).collect();
        let marked = |dir: &&Path| dir.join(".agent").is_dir() || dir.join(".git").exists();
        let project = cwd.ancestors().find(marked).unwrap_or(&cwd).to_owned();
        Self { cwd, additional, roots, project }
    }

    /// Where a path really leads, whether or not it exists.
    pub fn resolve(&self, path: impl AsRef<Path>) -> PathBuf {
        real_path(&self.cwd.join(path))
    }

    /// Whether a resolved path is inside one of the roots.
    pub fn contains(&self, path: &Path) -> bool {
        self.roots.iter().any(|root| path.starts_with(root))
    }

    /// A resolved path as the editor knows it, which differs when a root is behind a link.
    pub fn for_editor(&self, path: &Path) -> PathBuf {
        let named = [&self.cwd].into_iter().chain(&self.additional);
        let found = self
            .roots
            .iter()
            .zip(named)
            .find_map(|(root, named)| Some(named.join(path.strip_prefix(root).ok()?)));
        found.map_or_else(|| path.to_owned(), |path| path.components().collect())
    }

    /// A resolved path for titles and messages: relative if it is under `cwd`.
    pub fn short(&self, path: &Path) -> String {
        match self.roots.first().and_then(|root| path.strip_prefix(root).ok()) {
            Some(inside) if inside.as_os_str().is_empty() => ".".to_owned(),
            inside => inside.unwrap_or(path).display().to_string(),
        }
    }
}

/// Like `canonicalize`, but the end of the path need not exist, and dangling links are followed.
fn real_path(path: &Path) -> PathBuf {
    /// The kernel's own limit; past it, opening the path fails too.
    const MAX_LINKS: u32 = 40;

    fn walk(real: &mut PathBuf, path: &Path, links: &mut u32) {
        for component in path.components() {
            match component {
                Component::CurDir => {}
                Component::ParentDir => drop(real.pop()),
                _ => {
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
    let (mut real, mut links) = (PathBuf::new(), 0);
    walk(&mut real, path, &mut links);
    // A half-resolved path could still be opened, so one past the limit is given no meaning.
    if links > MAX_LINKS { PathBuf::from("/dev/null/too many links") } else { real }
}
