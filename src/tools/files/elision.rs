//! Recognises a line such as `// ... the rest is unchanged` that stands in for a file's text.

use std::collections::HashSet;
use std::sync::LazyLock;

use regex::Regex;

/// A longer line is prose.
const MAX_LINE: usize = 120;

static STANDS_IN: LazyLock<Option<Regex>> = LazyLock::new(|| {
    let what = "(the rest|rest of|rest (is|are|stays|remains|unchanged)|remainder|remaining|\
                everything else|all else|(all )?other|previous|existing|original)";
    let unchanged = "(unchanged|the same|as before|as is|as it was|omitted|not shown|untouched|\
                     go(es)? here|code here)";
    let sentences = [
        &format!(r"(keep |the )?{what}\b.*\b{unchanged}"),
        r"(the )?rest (is |stays |remains )?(unchanged|the same)",
        r"([a-z]+ )?(remains? )?(unchanged|same as before|omitted for brevity)\W*$",
        r"(the )?rest of (the )?(file|code|class|module|function|content|implementation)\W*$",
        r"keep (the )?existing (code|content|implementation)",
    ];
    let after_ellipsis =
        r"(\.\.\.|…)\W*(the rest|rest of|(existing|remaining|previous|other) \w+|unchanged)";
    Regex::new(&format!(r"(?i)^\W*({})|{after_ellipsis}", sentences.join("|"))).ok()
});

/// Gives the first line of `new` that is meant to stand for lines of `old`, which it would replace.
pub(super) fn stand_in<'a>(old: &str, new: &'a str) -> Option<&'a str> {
    let old_lines: HashSet<&str> = old.lines().map(str::trim).collect();
    let new_lines: HashSet<&str> = new.lines().map(str::trim).collect();
    if old_lines.iter().all(|line| line.is_empty() || new_lines.contains(line)) {
        return None;
    }
    let pattern = STANDS_IN.as_ref()?;
    let mut added = new.lines().map(str::trim).filter(|line| !old_lines.contains(line));
    added.find(|line| line.len() <= MAX_LINE && is_remark(line) && pattern.is_match(line))
}

/// Whether a line is a comment or an aside, and not code that happens to use the same words.
fn is_remark(line: &str) -> bool {
    let openers = ["//", "/*", "{/*", "*", "#", "<!--", "--", ";", "%", "...", "…", "(", "[", "<"];
    let starts_sentence =
        ["the rest", "rest of"].iter().any(|start| line.to_lowercase().starts_with(start));
    starts_sentence || openers.iter().any(|opener| line.starts_with(opener))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_remark_that_stands_for_lost_lines_is_found() {
        for line in [
            "// ... existing code ...",
            "# ... rest of the file unchanged",
            "# the rest is unchanged",
            "/* Rest of the class remains the same */",
            "<!-- … other sections … -->",
            "# (all other functions stay as before)",
            "{/* keep existing code */}",
            "[remaining lines omitted]",
            "// unchanged",
            "The rest is unchanged.",
        ] {
            assert_eq!(stand_in("a\nb\n", &format!("a\n  {line}\n")), Some(line));
        }
    }

    #[test]
    fn ordinary_lines_are_not() {
        for line in ["...rest,", "...existing,", "unchanged = 0", "// Other threads wait.", "..."] {
            assert_eq!(stand_in("a\nb\n", &format!("a\n{line}\n")), None, "{line}");
        }
        let remark = "# the rest is unchanged\n";
        assert_eq!(stand_in(&format!("{remark}a\n"), remark), None);
        assert_eq!(stand_in("a\n", &format!("a\n{remark}")), None);
    }
}
