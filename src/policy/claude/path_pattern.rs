//! The paths that a `Read(…)` or `Edit(…)` rule names, written as in a `.gitignore`.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};

use globset::{GlobBuilder, GlobMatcher};

use crate::policy::paths::VENDORED;

/// A search for the files that patterns match looks at this many entries, nearest first.
const MAX_ENTRIES: usize = 100_000;

/// Where the kinds of pattern begin.
pub struct Anchors<'a> {
    pub home: &'a Path,
    /// This is where `/x` begins: the project, or the folder of the user's settings.
    pub settings: &'a Path,
    pub cwd: &'a Path,
    pub resolve: &'a dyn Fn(&Path) -> PathBuf,
}

pub struct PathPattern {
    /// The resolved path that the pattern spells out before its first wildcard.
    pub start: PathBuf,
    /// What must follow the start. With `None`, the start and all below it match.
    rest: Option<GlobMatcher>,
    /// Where a bare name such as `.env` leads from the working directory, as it may be a link.
    linked: Option<PathBuf>,
}

impl PathPattern {
    pub fn parse(pattern: &str, anchors: &Anchors) -> Result<Self, String> {
        if pattern.starts_with('!') {
            return Err("a pattern that begins with `!` is not supported".into());
        }
        let starts = [
            ("//", Path::new("/")),
            ("~/", anchors.home),
            ("/", anchors.settings),
            ("./", anchors.cwd),
        ];
        let anchored =
            starts.iter().find_map(|(sign, base)| Some((*base, pattern.strip_prefix(sign)?)));
        let is_at_any_depth = anchored.is_none() && !pattern.trim_end_matches('/').contains('/');
        let (base, relative) = anchored.unwrap_or((anchors.cwd, pattern));
        let mut parts: Vec<_> = relative.split('/').filter(|part| !part.is_empty()).collect();
        // A folder that matches takes all that is in it along.
        if parts.last() == Some(&"**") {
            parts.pop();
        }
        let has_wildcard = |part: &&str| part.contains(['*', '?', '[', '{']);
        let mut linked = None;
        if is_at_any_depth && let [name] = parts[..] {
            linked = (!has_wildcard(&name)).then(|| (anchors.resolve)(&base.join(name)));
            parts.insert(0, "**");
        }
        let (literal, rest) =
            parts.split_at(parts.iter().position(has_wildcard).unwrap_or(parts.len()));
        let start = (anchors.resolve)(&base.join(literal.join("/")));
        if rest.is_empty() {
            return Ok(Self { start, rest: None, linked });
        }
        let glob = GlobBuilder::new(&rest.join("/"))
            .literal_separator(true)
            // Where file names ignore case, another case must not dodge a rule.
            .case_insensitive(cfg!(not(target_os = "linux")))
            .build();
        let glob = glob.map_err(|error| error.kind().to_string())?;
        Ok(Self { start, rest: Some(glob.compile_matcher()), linked })
    }

    /// `path` is resolved.
    pub fn matches(&self, path: &Path) -> bool {
        if self.linked.as_ref().is_some_and(|linked| path.starts_with(linked)) {
            return true;
        }
        let Ok(below) = path.strip_prefix(&self.start) else { return false };
        let mut folders = below.ancestors().filter(|folder| !folder.as_os_str().is_empty());
        self.rest.as_ref().is_none_or(|rest| folders.any(|folder| rest.is_match(folder)))
    }

    fn may_match_below(&self, folder: &Path) -> bool {
        let Ok(below) = folder.strip_prefix(&self.start) else {
            return self.start.starts_with(folder);
        };
        let rest = self.rest.as_ref().map_or("", |rest| rest.glob().glob());
        rest.contains("**") || below.components().count() <= rest.matches('/').count()
    }
}

/// Lists the topmost paths at or below `top` that any of the patterns matches. This blocks.
pub fn existing_matches(patterns: &[&PathPattern], top: &Path) -> Vec<PathBuf> {
    let matches = |path: &Path| patterns.iter().any(|pattern| pattern.matches(path));
    let is_worth_entering =
        |path: &Path| patterns.iter().any(|pattern| pattern.may_match_below(path));
    if matches(top) {
        return Vec::from_iter(top.exists().then(|| top.to_owned()));
    }
    let mut found = Vec::new();
    let mut examined = 0;
    let mut pending = VecDeque::from_iter(is_worth_entering(top).then(|| top.to_owned()));
    while let Some(folder) = pending.pop_front().filter(|_| examined < MAX_ENTRIES) {
        for entry in folder.read_dir().into_iter().flatten().flatten() {
            examined += 1;
            let path = entry.path();
            let is_vendored = VENDORED.iter().any(|name| path.ends_with(name));
            let is_named = patterns.iter().any(|pattern| pattern.start.starts_with(&path));
            if matches(&path) {
                found.push(path);
            } else if entry.file_type().is_ok_and(|kind| kind.is_dir())
                && (is_named || !is_vendored && is_worth_entering(&path))
            {
                pending.push_back(path);
            }
        }
    }
    found
}

#[cfg(test)]
pub(super) mod tests {
    use super::*;

    pub fn anchors() -> Anchors<'static> {
        Anchors {
            home: Path::new("/h"),
            settings: Path::new("/p"),
            cwd: Path::new("/p/sub"),
            resolve: &|path| path.components().collect(),
        }
    }

    #[test]
    fn each_kind_of_pattern_begins_in_its_place() {
        for (pattern, matched, unmatched) in [
            ("//etc/**", "/etc/a/b", "/p/etc/a"),
            ("~/.aws/*", "/h/.aws/config", "/h/.aws"),
            ("/docs/**", "/p/docs/a.md", "/docs/a.md"),
            ("./.env", "/p/sub/.env", "/p/sub/a/.env"),
            (".env", "/p/sub/a/.env", "/p/sub/.env2"),
            ("*.pem", "/p/sub/a/b.pem", "/p/b.pem"),
            ("secrets/", "/p/sub/a/secrets/key", "/p/sub/secrets2"),
            ("src/*.ts", "/p/sub/src/a.ts", "/p/sub/src/a/b.ts"),
            ("src/**/*.ts", "/p/sub/src/a/b.ts", "/p/sub/lib/src/a.ts"),
            ("**", "/p/sub/a", "/p/a"),
        ] {
            let parsed = PathPattern::parse(pattern, &anchors()).unwrap();
            assert!(parsed.matches(Path::new(matched)), "{pattern}");
            assert!(!parsed.matches(Path::new(unmatched)), "{pattern}");
        }
    }
}
