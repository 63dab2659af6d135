//! Finds the shell blocks in a reply.

use std::collections::HashMap;
use std::sync::LazyLock;

use regex::Regex;

use crate::engine::misspoken::Slip;
use crate::llm;

/// Matches a marked fence at the end of a sentence, where markdown would not see one.
static TRAILING_FENCE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?i)(`{3,})(execute:\w+)\s*$").expect("the pattern is a constant")
});
static HERE_DOCUMENT: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(?:^|[^<])<<-?\s*['"\\]?([\w.-]+)"#).expect("the pattern is a constant")
});

/// What a reply asks to have run.
#[derive(Debug, Default, PartialEq)]
pub struct Proposed {
    pub scripts: Vec<String>,
    /// This is set if the reply ends inside a block, or has only blocks that lack their fence.
    pub slip: Option<Slip>,
}

/// A line that opens or closes a code block.
struct Fence<'a> {
    /// The backticks or tildes.
    marks: &'a str,
    tag: &'a str,
}

/// Takes the scripts of the closed fences that are tagged `execute:<type>`. Any other fence is an
/// illustration, and so is all that it holds. Nothing between think tags counts.
pub fn parse(reply: &str) -> Proposed {
    let reply = llm::outside_think_tags(reply);
    let mut reader = Reader::new(&reply);
    let mut proposed = Proposed::default();
    let mut has_stray_tag = false;
    while let Some(line) = reader.next_line() {
        let Some(fence) = Fence::alone_on(line).or_else(|| Fence::ending(line)) else {
            has_stray_tag |= is_stray_tag(line);
            continue;
        };
        let indent = &line[..line.len() - line.trim_start().len()];
        let (body, is_closed) = reader.block(&fence, indent);
        let script = body.trim();
        if !fence.is_marked() {
            has_stray_tag |= !script.starts_with('`') && is_stray_tag(script);
        } else if script.is_empty() {
            continue;
        } else if is_closed {
            proposed.scripts.push(script.to_owned());
        } else {
            proposed.slip = Some(Slip::UnclosedBlock);
        }
    }
    if has_stray_tag && proposed.scripts.is_empty() {
        proposed.slip.get_or_insert(Slip::UnfencedBlock);
    }
    proposed
}

struct Reader<'a> {
    lines: std::str::Lines<'a>,
    lines_read: usize,
    /// The index of the last line with each trimmed text, to tell whether a delimiter will come.
    last_index: HashMap<&'a str, usize>,
}

impl<'a> Reader<'a> {
    fn new(reply: &'a str) -> Self {
        let last_index = reply.lines().map(str::trim).zip(0..).collect();
        Self { lines: reply.lines(), lines_read: 0, last_index }
    }

    fn next_line(&mut self) -> Option<&'a str> {
        self.lines_read += 1;
        self.lines.next()
    }

    fn is_still_to_come(&self, line: &str) -> bool {
        self.last_index.get(line).is_some_and(|index| *index >= self.lines_read)
    }

    /// Reads the body of the block that `opening` starts, and says whether a fence closed it.
    fn block(&mut self, opening: &Fence, indent: &str) -> (String, bool) {
        let mut body = Vec::new();
        let mut awaited_delimiter = None;
        while let Some(line) = self.next_line() {
            // A here-document may write markdown, whose fences are only text.
            if let Some(delimiter) = awaited_delimiter {
                if line.trim() == delimiter {
                    awaited_delimiter = None;
                }
            } else if Fence::alone_on(line).is_some_and(|fence| fence.closes(opening)) {
                return (body.join("\n"), true);
            } else if opening.is_marked() {
                awaited_delimiter = here_document(line).filter(|word| self.is_still_to_come(word));
            }
            body.push(line.strip_prefix(indent).unwrap_or(line));
        }
        (body.join("\n"), false)
    }
}

impl<'a> Fence<'a> {
    fn alone_on(line: &'a str) -> Option<Self> {
        let line = line.trim();
        let mark = line.chars().next().filter(|mark| matches!(mark, '`' | '~'))?;
        let tag = line.trim_start_matches(mark);
        let marks = &line[..line.len() - tag.len()];
        (marks.len() >= 3 && !tag.contains('`')).then(|| Self { marks, tag: tag.trim() })
    }

    fn ending(sentence: &'a str) -> Option<Self> {
        let (_, [marks, tag]) = TRAILING_FENCE.captures(sentence)?.extract();
        Some(Self { marks, tag })
    }

    fn is_marked(&self) -> bool {
        self.tag.split([':', ' ']).any(|word| word.eq_ignore_ascii_case("execute"))
    }

    fn closes(&self, opening: &Self) -> bool {
        self.marks.starts_with(opening.marks) && self.tag.is_empty()
    }
}

/// Whether the line begins with the tag of a block, though it is no fence. A sentence may begin
/// with the tag as a code span, and then only speaks of it.
fn is_stray_tag(line: &str) -> bool {
    let line = line.trim().trim_start_matches(['`', '*', '#', '$', ' ']).to_lowercase();
    let Some(rest) = line.strip_prefix("execute:") else { return false };
    let after_tag = rest.trim_start_matches(char::is_alphanumeric);
    let has_type = after_tag.len() < rest.len();
    has_type && !after_tag.starts_with("` ")
}

/// The delimiter of a here-document that `line` may start.
fn here_document(line: &str) -> Option<&str> {
    Some(HERE_DOCUMENT.captures(line)?.get(1)?.as_str())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_marked_fences_give_scripts() {
        let reply = "```sh\nno\n```\nNow: ```execute:shell\none\n```\n\
                     - Then\n  ~~~execute:git\n  two\n    more\n  ~~~";
        assert_eq!(parse(reply).scripts, ["one", "two\n  more"]);
        assert_eq!(parse("````md\n```execute:shell\nno\n```\n````"), Proposed::default());
    }

    #[test]
    fn a_fence_in_a_here_document_is_text() {
        let script = "cat > a.md <<'EOF'\n```\ncode\n```\nEOF";
        assert_eq!(parse(&format!("```execute:shell\n{script}\n```")).scripts, [script]);
        assert_eq!(parse("```execute:shell\necho $((1 << 2))\n```").scripts, ["echo $((1 << 2))"]);
    }

    #[test]
    fn an_unclosed_block_is_reported_beside_the_whole_ones() {
        let proposed = parse("```execute:shell\nls\n```\n```execute:shell\nrm -r bu");
        assert_eq!(proposed.scripts, ["ls"]);
        assert_eq!(proposed.slip, Some(Slip::UnclosedBlock));
    }

    #[test]
    fn a_tag_without_its_fence_is_a_slip() {
        for reply in [
            "execute:shell\nmv a b",
            "To rename it:\n\nExecute:shell mv a b",
            "`execute:shell`\nmv a b",
            "```execute:shell mv a b```",
            "```bash\nexecute:shell\nmv a b\n```",
        ] {
            let expected = Proposed { scripts: Vec::new(), slip: Some(Slip::UnfencedBlock) };
            assert_eq!(parse(reply), expected, "{reply}");
        }
        for reply in ["Only execute:shell runs.", "`execute:shell` is the tag.", "Execute: done"] {
            assert_eq!(parse(reply), Proposed::default(), "{reply}");
        }
    }
}
