//! The file patterns that narrow a search.

use std::path::Path;

use ignore::overrides::{Override, OverrideBuilder};
use ignore::types::{Types, TypesBuilder};

pub struct Globs {
    patterns: Override,
    file_type: Types,
    /// The words between the slashes of each pattern that is not negated.
    words: Vec<String>,
}

impl Globs {
    /// Lets every file through.
    pub fn none() -> Self {
        Self { patterns: Override::empty(), file_type: Types::empty(), words: Vec::new() }
    }

    /// Reads patterns that are separated by commas, and one of ripgrep's file types. Results spell
    /// `root` as `root_name`, so a pattern may begin with that too.
    pub fn new(
        written: &str,
        file_type: Option<&str>,
        root: &Path,
        root_name: &str,
    ) -> Result<Self, ignore::Error> {
        let mut patterns = OverrideBuilder::new(root);
        let mut words = Vec::new();
        for pattern in split(written) {
            let negation = if pattern.starts_with('!') { "!" } else { "" };
            let pattern = pattern[negation.len()..].trim_start_matches("./");
            patterns.add(&format!("{negation}{pattern}"))?;
            for prefix in [root_name, &root.to_string_lossy()] {
                if let Some(below) = pattern.strip_prefix(prefix).filter(|it| it.starts_with('/')) {
                    patterns.add(&format!("{negation}{below}"))?;
                }
            }
            if negation.is_empty() {
                words.extend(pattern.split(['/', '{', '}', ',']).map(str::to_owned));
            }
        }
        let mut types = TypesBuilder::new();
        if let Some(name) = file_type {
            types.add_defaults().select(name);
        }
        Ok(Self { patterns: patterns.build()?, file_type: types.build()?, words })
    }

    pub fn exclude(&self, path: &Path, is_dir: bool) -> bool {
        self.patterns.matched(path, is_dir).is_ignore()
            || self.file_type.matched(path, is_dir).is_ignore()
    }

    /// Whether a pattern asks for this very file or directory, which then counts though it is ignored.
    pub fn ask_for(&self, path: &Path, is_dir: bool) -> bool {
        if is_dir {
            self.words.iter().any(|word| path.file_name().is_some_and(|name| name == word.as_str()))
        } else {
            self.patterns.matched(path, false).is_whitelist()
        }
    }
}

/// Splits at the commas that are outside braces.
fn split(written: &str) -> Vec<&str> {
    let mut patterns = Vec::new();
    let mut depth = 0_usize;
    let mut start = 0;
    for (at, mark) in written.match_indices(['{', '}', ',']) {
        match mark {
            "{" => depth += 1,
            "}" => depth = depth.saturating_sub(1),
            _ if depth == 0 => {
                patterns.push(written[start..at].trim());
                start = at + 1;
            }
            _ => {}
        }
    }
    patterns.push(written[start..].trim());
    patterns.retain(|pattern| !pattern.is_empty());
    patterns
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_comma_inside_braces_does_not_split() {
        assert_eq!(split("*.{ts,tsx}, !dist/**,"), ["*.{ts,tsx}", "!dist/**"]);
    }

    #[test]
    fn a_pattern_may_start_with_the_searched_directory() {
        let globs = Globs::new("src/*.rs,!src/b.rs", None, Path::new("/p/src"), "src");
        let globs = globs.expect("the patterns are valid");
        let excluded = |name| globs.exclude(&Path::new("/p/src").join(name), false);
        assert_eq!(["a.rs", "b.rs", "a.md"].map(excluded), [false, true, true]);
    }
}
