//! What a confined command may do with each part of the disk.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

/// Of two entries for one path, the later of these variants counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Access {
    /// It can be read, even if a folder above it is hidden.
    Readable,
    Writable,
    /// It cannot be changed, even if a folder above it is writable.
    Protected,
    Hidden,
}

/// The deepest entry at or above a path decides, and a path with none is readable. All paths are
/// resolved, and exist.
#[derive(Clone, Default)]
pub struct Layout(BTreeMap<PathBuf, Access>);

impl Layout {
    pub fn add(&mut self, path: impl Into<PathBuf>, access: Access) {
        let entry = self.0.entry(path.into()).or_insert(access);
        *entry = access.max(*entry);
    }

    /// Finds the entry that decides for `path`.
    fn nearest<'a>(&self, path: &'a Path) -> Option<(&'a Path, Access)> {
        path.ancestors().find_map(|above| Some((above, *self.0.get(above)?)))
    }

    pub fn access(&self, path: &Path) -> Access {
        self.nearest(path).map_or(Access::Readable, |(_, access)| access)
    }

    pub fn paths(&self, wanted: Access) -> impl Iterator<Item = &Path> {
        self.0.iter().filter(move |(_, access)| **access == wanted).map(|(path, _)| &**path)
    }

    /// Lists the entries that make a difference, each folder before what it holds.
    pub(super) fn effective(&self) -> Vec<(PathBuf, Access)> {
        let mut effective = Self::default();
        for (path, &access) in &self.0 {
            let matters = match (access, effective.access(path)) {
                (Access::Readable, around) => around == Access::Hidden,
                (Access::Protected, around) => around == Access::Writable,
                (Access::Writable, around) => around != Access::Protected,
                (Access::Hidden, around) => around != Access::Hidden,
            };
            if matters {
                effective.add(path, access);
            }
        }
        effective.0.into_iter().collect()
    }

    /// Lists the writable folders that lead to a protected or hidden path. If a command could
    /// rename one of them, the path would escape the layout of the next command.
    pub(super) fn folders_to_pin(&self) -> Vec<&Path> {
        let mut pinned = Vec::new();
        for path in self.paths(Access::Protected).chain(self.paths(Access::Hidden)) {
            if let Some((top, Access::Writable)) = path.parent().and_then(|up| self.nearest(up)) {
                pinned.extend(path.ancestors().skip(1).take_while(|folder| *folder != top));
            }
        }
        pinned
    }
}

#[cfg(test)]
mod tests {
    use super::Access::*;
    use super::*;

    fn layout(entries: &[(&str, Access)]) -> Layout {
        let mut layout = Layout::default();
        entries.iter().for_each(|&(path, access)| layout.add(path, access));
        layout
    }

    #[test]
    fn protecting_a_file_never_uncovers_it() {
        let layout = layout(&[
            ("/h/.chatcli", Hidden),
            ("/h/.chatcli/coder_policy.json", Protected),
            ("/h/.chatcli/skills", Readable),
            ("/p", Writable),
            ("/p/.env", Hidden),
            ("/p/.env", Protected),
            ("/p/bin", Readable),
        ]);
        let expected = [
            ("/h/.chatcli", Hidden),
            ("/h/.chatcli/skills", Readable),
            ("/p", Writable),
            ("/p/.env", Hidden),
        ];
        assert_eq!(layout.effective(), expected.map(|(path, access)| (path.into(), access)));
    }

    #[test]
    fn the_folders_between_a_root_and_a_protected_path_are_pinned() {
        let layout = layout(&[("/p", Writable), ("/p/a/b/c", Protected), ("/h/.ssh", Hidden)]);
        assert_eq!(layout.folders_to_pin(), ["/p/a/b", "/p/a"].map(Path::new));
    }
}
