//! Parses the patch format that OpenAI's models are trained on.
//!
//! ```text
//! *** Begin Patch
//! *** Add File: new.txt
//! +a line
//! *** Update File: old.py
//! *** Move to: moved.py
//! @@ def greet():
//! -    print("Hi")
//! +    print("Hello")
//! *** Delete File: gone.txt
//! *** End Patch
//! ```

use std::sync::LazyLock;

use regex::Regex;

use super::matching::Hunk;
use crate::text;

const BEGIN: &str = "*** Begin Patch";
const END: &str = "*** End Patch";

/// What a patch does to one file.
#[derive(Debug, PartialEq)]
pub struct FilePatch {
    pub path: String,
    pub operation: Operation,
}

#[derive(Debug, PartialEq)]
pub enum Operation {
    Add { content: String },
    Update { move_to: Option<String>, hunks: Vec<Hunk> },
    Delete,
}

/// A shell line that does nothing but hand a patch to `apply_patch`.
#[derive(Debug, PartialEq)]
pub struct Invocation {
    /// The directory that the line changes to first.
    pub dir: Option<String>,
    pub patch: String,
}

/// Parses a patch. The error is a sentence that says what is wrong, and where.
pub fn parse(input: &str) -> Result<Vec<FilePatch>, String> {
    let mut lines: Vec<&str> = input.trim().lines().collect();
    // Models also wrap the argument in a here-document or a code block.
    if let [first, inner @ .., _] = lines.as_slice()
        && (first.contains("<<") || first.starts_with("```"))
    {
        lines = inner.to_vec();
    }
    let body = match lines.as_slice() {
        [first, body @ .., last] if first.trim() == BEGIN && last.trim() == END => body,
        _ => return Err(format!("Its first line must be `{BEGIN}`, and its last `{END}`.")),
    };
    let mut sections: Vec<Section> = Vec::new();
    for (line, number) in body.iter().zip(2..) {
        let outcome = match (start_of_file(line), sections.last_mut()) {
            (Some(file), _) => {
                sections.push(Section { file, empty_lines: 0 });
                Ok(())
            }
            (None, Some(section)) => section.push(line),
            (None, None) if line.trim().is_empty() => Ok(()),
            (None, None) => Err("A file starts with `*** Add File: `, `*** Update File: ` or \
                                 `*** Delete File: ` and its path."),
        };
        let quoted = || text::one_line(line, 60);
        outcome.map_err(|rule| format!("Line {number} is `{}`. {rule}", quoted()))?;
    }
    if sections.is_empty() {
        return Err("It names no file.".into());
    }
    sections.into_iter().map(Section::finish).collect()
}

fn start_of_file(line: &str) -> Option<FilePatch> {
    let (verb, path) = line.strip_prefix("*** ")?.split_once(" File:")?;
    let operation = match verb {
        "Add" => Operation::Add { content: String::new() },
        "Update" => Operation::Update { move_to: None, hunks: Vec::new() },
        "Delete" => Operation::Delete,
        _ => return None,
    };
    Some(FilePatch { path: path.trim().to_owned(), operation })
}

/// The part of a patch that is about one file, while it is being parsed.
struct Section {
    file: FilePatch,
    /// The empty lines that were just passed. Before more content they are blank lines that have
    /// lost their sign, and before a header they are only spacing.
    empty_lines: usize,
}

impl Section {
    fn push(&mut self, line: &str) -> Result<(), &'static str> {
        if line.is_empty() {
            self.empty_lines += 1;
            return Ok(());
        }
        let empty_lines = std::mem::take(&mut self.empty_lines);
        match &mut self.file.operation {
            Operation::Delete => Err("No lines may follow `*** Delete File:`."),
            Operation::Add { .. } if line.trim_end() == "*** End of File" => Ok(()),
            Operation::Add { content } => {
                let added = line.strip_prefix('+').ok_or("A new file's lines start with `+`.")?;
                *content += &format!("{}{added}\n", "\n".repeat(empty_lines));
                Ok(())
            }
            Operation::Update { move_to, hunks } => match line.strip_prefix("*** Move to:") {
                Some(path) if hunks.is_empty() && move_to.is_none() => {
                    *move_to = Some(path.trim().to_owned());
                    Ok(())
                }
                Some(_) => Err("`*** Move to:` must directly follow `*** Update File:`."),
                None => push_to_hunks(hunks, line, empty_lines),
            },
        }
    }

    fn finish(mut self) -> Result<FilePatch, String> {
        if let Operation::Update { move_to, hunks } = &mut self.file.operation {
            hunks.retain(has_lines);
            if hunks.is_empty() && move_to.is_none() {
                return Err(format!("It has no hunk for {}.", self.file.path));
            }
        }
        Ok(self.file)
    }
}

fn has_lines(hunk: &Hunk) -> bool {
    !hunk.old.is_empty() || !hunk.new.is_empty()
}

fn push_to_hunks(
    hunks: &mut Vec<Hunk>,
    line: &str,
    empty_lines: usize,
) -> Result<(), &'static str> {
    let header = line.strip_prefix("@@");
    let open = hunks.pop_if(|last| header.is_none() || !has_lines(last));
    let mut hunk = open.unwrap_or_default();
    if let Some(header) = header {
        // The ranges of a unified diff are no part of this format, and models get them wrong.
        let name = match header.split_once("@@") {
            Some((ranges, name)) if ranges.trim_start().starts_with('-') => name,
            _ => header.trim_end_matches('@'),
        };
        hunk.headers.extend(Some(name.trim().to_owned()).filter(|name| !name.is_empty()));
    } else if line.trim_end() == "*** End of File" {
        hunk.ends_file = true;
    } else {
        if has_lines(&hunk) {
            hunk.old.resize(hunk.old.len() + empty_lines, String::new());
            hunk.new.resize(hunk.new.len() + empty_lines, String::new());
        }
        match line.split_at_checked(1) {
            Some(("-", removed)) => hunk.old.push(removed.to_owned()),
            Some(("+", added)) => hunk.new.push(added.to_owned()),
            Some((" ", context)) => {
                hunk.old.push(context.to_owned());
                hunk.new.push(context.to_owned());
            }
            _ => return Err("A hunk's lines start with a space, `-` or `+`."),
        }
    }
    hunks.push(hunk);
    Ok(())
}

/// Recognises a shell line that calls `apply_patch`, for which there is no such program. The error
/// is for a line that does more than that.
pub fn parse_command(line: &str) -> Option<Result<Invocation, String>> {
    static CALL: LazyLock<Option<Regex>> =
        LazyLock::new(|| Regex::new(r"(?m)(?:^|[;&|])[ \t]*apply_?patch(?:[ \t]|<|$)").ok());
    // The patch's own lines may mention the program, so only what comes before them counts.
    let (opening, _) = line.split_once(BEGIN)?;
    let piped = || line.lines().any(|line| line.trim_end().ends_with("| apply_patch"));
    if !CALL.as_ref()?.is_match(opening) && !piped() {
        return None;
    }
    Some(invocation(line.trim()).ok_or_else(|| {
        "Nothing was run. apply_patch is a tool and not a program, so it cannot be part of a longer \
         command. Call the apply_patch tool with the patch as `input`."
            .into()
    }))
}

fn invocation(line: &str) -> Option<Invocation> {
    let (first, rest) = line.split_once('\n')?;
    let (command, patch) = match first.split_once("<<") {
        Some((command, delimiter)) => {
            let delimiter =
                delimiter.trim().trim_start_matches('-').trim().trim_matches(['\'', '"']);
            let (patch, last) = rest.rsplit_once('\n')?;
            if last.trim() != delimiter {
                return None;
            }
            (shlex::split(command)?, patch.to_owned())
        }
        None => {
            let mut words = shlex::split(line)?;
            let patch = words.pop()?;
            (words, patch)
        }
    };
    let words: Vec<&str> = command.iter().map(String::as_str).collect();
    let dir = match words.as_slice() {
        ["apply_patch" | "applypatch"] => None,
        // The shell would expand such a name, and we would take it as it stands.
        ["cd", dir, ..] if dir.contains(['$', '`', '*']) => return None,
        ["cd", dir, "&&", "apply_patch" | "applypatch"] => Some((*dir).to_owned()),
        _ => return None,
    };
    Some(Invocation { dir, patch })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn patch(body: &str) -> String {
        format!("{BEGIN}\n{body}\n{END}")
    }

    #[test]
    fn a_patch_adds_updates_moves_and_deletes() {
        let body = "*** Add File: a\n+one\n\n+two\n\n*** Update File: b\n*** Move to: c\n@@ class X\n\
                    @@ -1,2 +1,2 @@ def f():\n keep\n\n-old\n+new\n*** End of File\n\n*** Delete File: d";
        let lines = |lines: &[&str]| lines.iter().map(|line| (*line).to_owned()).collect();
        let hunk = Hunk {
            headers: lines(&["class X", "def f():"]),
            old: lines(&["keep", "", "old"]),
            new: lines(&["keep", "", "new"]),
            ends_file: true,
        };
        let expected = [
            ("a", Operation::Add { content: "one\n\ntwo\n".into() }),
            ("b", Operation::Update { move_to: Some("c".into()), hunks: vec![hunk] }),
            ("d", Operation::Delete),
        ];
        let expected = expected.map(|(path, operation)| FilePatch { path: path.into(), operation });
        assert_eq!(parse(&patch(body).replace('\n', "\r\n")), Ok(expected.into()));
    }

    #[test]
    fn a_faulty_patch_is_refused_with_its_line() {
        for (input, cause) in [
            (format!("{BEGIN}\n*** Add File: a\n+cut off"), "its last `*** End Patch`"),
            (patch("--- a/x"), "Line 2 is `--- a/x`"),
            (patch("*** Update File: a\n@@\nno sign"), "Line 4"),
            (patch("*** Update File: a\n@@"), "no hunk for a"),
            (patch("*** Delete File: a\n-x"), "No lines may follow"),
            (patch(""), "names no file"),
        ] {
            assert!(parse(&input).is_err_and(|why| why.contains(cause)), "{input}");
        }
    }

    #[test]
    fn only_a_command_that_is_nothing_but_a_patch_is_taken_as_one() {
        let patch = patch("*** Delete File: a");
        let taken = |dir: Option<&str>| {
            Some(Ok(Invocation { dir: dir.map(Into::into), patch: patch.clone() }))
        };
        assert_eq!(parse_command(&format!("apply_patch <<'EOF'\n{patch}\nEOF\n")), taken(None));
        assert_eq!(parse_command(&format!("apply_patch '{patch}'")), taken(None));
        let elsewhere = format!("cd 'my dir' && apply_patch << P\n{patch}\nP");
        assert_eq!(parse_command(&elsewhere), taken(Some("my dir")));
        for longer in [
            "apply_patch <<E\n{}\nE\nmake",
            "ls; apply_patch <<E\n{}\nE",
            "cat <<E | apply_patch\n{}\nE",
        ] {
            assert!(
                matches!(parse_command(&longer.replace("{}", &patch)), Some(Err(_))),
                "{longer}"
            );
        }
        assert_eq!(parse_command("grep apply_patch src"), None);
        assert_eq!(parse_command(&format!("cat > notes <<E\n{patch}\nE")), None);
    }
}
