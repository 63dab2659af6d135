//! Where a repository begins, and so which ignore files hold in a project.

use std::path::Path;

use ignore::WalkBuilder;

/// Whether `path` or a directory above it is the top of a git repository.
pub fn is_in_repository(path: &Path) -> bool {
    path.ancestors().any(|dir| dir.join(".git").exists())
}

/// Begins a walk that obeys ignore files, also in a project that is no repository. This blocks.
pub fn project_walk(root: &Path) -> WalkBuilder {
    let mut walk = WalkBuilder::new(root);
    // Only with `require_git` do the rules stop at the repository's top. Further up may be the
    // `.gitignore` of the user's dotfiles, which often hides everything.
    walk.require_git(is_in_repository(root)).current_dir(root);
    walk
}
