//! Checks that several tools make of their arguments.

use std::path::PathBuf;

use crate::session::Session;

/// A count that the model gave, unless it is zero or less, which models write for "no limit".
pub(super) fn positive(number: Option<i64>) -> Option<usize> {
    number?.try_into().ok().filter(|number| *number > 0)
}

/// An argument that this subcommand cannot do without.
pub(super) fn required<'a>(name: &str, value: &'a Option<String>) -> Result<&'a str, String> {
    let given = value.as_deref().map(str::trim).filter(|value| !value.is_empty());
    given.ok_or_else(|| format!("This `cmd` needs `{name}`."))
}

/// Where a path argument leads; an empty one is the working directory.
pub(super) fn resolve(session: &Session, path: &str) -> Result<PathBuf, String> {
    if path.len() > 4096 || path.contains('\0') {
        return Err("That is not a valid path: it is too long or holds a NUL character.".into());
    }
    Ok(session.workspace().resolve(session.config().expand_home(path)))
}
