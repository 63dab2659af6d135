//! The `---` block that opens a template, skill or rule. Values are text, or lists of text.

use std::collections::HashMap;
use std::io;

use yaml_rust2::parser::{Event, Parser};

use crate::text;

/// Front matter is kept small, since its triggers and paths are tried at every turn.
const MAX_BYTES: usize = 32 << 10;
/// An outer key is copied for each value under it, so what is under a longer one is passed over.
const MAX_OUTER_KEY_BYTES: usize = 64;

enum Value {
    Text(String),
    List(Vec<String>),
}

/// Keys are in lower case. One inside a mapping is `outer.inner`.
#[derive(Default)]
pub struct FrontMatter {
    values: HashMap<String, Value>,
    /// Each text inside a mapping with the keys that lead to it, in the order of the file.
    nested: Vec<(Vec<String>, String)>,
    /// The keys whose value starts like a YAML list, mapping or quotation but does not parse as one,
    /// each with its line in the file. Such a value is kept as it was typed.
    malformed: Vec<(String, usize)>,
}

/// Splits a text with LF line ends into its front matter, which may be empty, and its trimmed body.
pub fn split(text: &str) -> io::Result<(FrontMatter, &str)> {
    let is_fence = |line: &str| line.trim_end() == "---";
    let opening_line = text[..text.len() - text.trim_start().len()].matches('\n').count() + 1;
    let text = text.trim();
    let mut lines = text.split_inclusive('\n');
    let Some(opening) = lines.next().filter(|line| is_fence(line)) else {
        return Ok((FrontMatter::default(), text));
    };
    let mut end = opening.len();
    for line in lines {
        if is_fence(line) && end > MAX_BYTES {
            let most = MAX_BYTES >> 10;
            return Err(io::Error::other(format!("its front matter is over {most} KiB")));
        } else if is_fence(line) {
            let body = text[end + line.len()..].trim();
            let block = &text[opening.len()..end];
            return Ok((FrontMatter::parse_from_line(block, opening_line + 1), body));
        }
        end += line.len();
    }
    Err(io::Error::other(format!(
        "its front matter, from line {opening_line}, is never closed; add a `---` line after it"
    )))
}

impl FrontMatter {
    /// Reads YAML. People often write something that is not quite YAML, which is read key by key.
    pub fn parse(block: &str) -> Self {
        Self::parse_from_line(block, 1)
    }

    fn parse_from_line(block: &str, mut next_line: usize) -> Self {
        // Text copied from a web page has no-break spaces. And people close a list of several lines
        // at the start of a line, which YAML does not allow.
        let block = &block.replace('\u{a0}', " ").replace("\n]", "\n ]");
        if let Some(matter) = parse_yaml(block) {
            return matter;
        }
        let mut matter = Self::default();
        for entry in entries(block) {
            let line = next_line;
            next_line += entry.matches('\n').count();
            let Some((key, rest)) = entry.split_once(':') else { continue };
            let key = key.trim().to_lowercase();
            let first_line = rest.lines().next().unwrap_or_default().trim();
            if let Some(parsed) = parse_yaml(entry) {
                matter.values.extend(parsed.values);
                matter.nested.extend(parsed.nested);
            } else if let Some(items) = dashed_items(rest).filter(|_| first_line.is_empty()) {
                matter.values.insert(key, Value::List(items));
            } else {
                if first_line.is_empty() || first_line.starts_with(['"', '\'', '[', '{', '|', '>'])
                {
                    matter.malformed.push((key.clone(), line));
                }
                matter.values.insert(key, Value::Text(rest.trim().to_owned()));
            }
        }
        matter
    }

    /// Fails if a key is malformed and `must_be_yaml` says that its raw text is of no use.
    pub fn check(&self, must_be_yaml: impl Fn(&str) -> bool) -> io::Result<()> {
        let fault = self.malformed.iter().find(|(key, _)| must_be_yaml(key));
        let Some((key, line)) = fault else { return Ok(()) };
        Err(io::Error::other(format!(
            "`{}` on line {line} is not valid YAML; check its quotes and brackets",
            text::one_line(key, 40)
        )))
    }

    /// The value unless it is blank. A list reads back as it was written: `[a, b]`.
    pub fn text(&self, key: &str) -> Option<String> {
        match self.values.get(key)? {
            Value::Text(text) => Some(text.trim().to_owned()).filter(|text| !text.is_empty()),
            Value::List(items) => Some(format!("[{}]", items.join(", "))),
        }
    }

    /// A YAML list, or text split at the commas that are outside brackets, as in `*.{c,h}, *.rs`.
    pub fn list(&self, key: &str) -> Vec<String> {
        let mut depth = 0_usize;
        let separates = |character| {
            match character {
                '{' | '(' => depth += 1,
                '}' | ')' => depth = depth.saturating_sub(1),
                _ => {}
            }
            character == ',' && depth == 0
        };
        let items: Vec<&str> = match self.values.get(key) {
            Some(Value::List(items)) => items.iter().map(String::as_str).collect(),
            Some(Value::Text(text)) => text.split(separates).collect(),
            None => Vec::new(),
        };
        items.into_iter().map(str::trim).filter(|item| !item.is_empty()).map(Into::into).collect()
    }

    /// The texts up to two levels inside the mapping `outer`, in order, each after its inner keys.
    pub fn inside<'a>(&'a self, outer: &'a str) -> impl Iterator<Item = (&'a [String], &'a str)> {
        self.nested.iter().filter_map(move |(keys, text)| {
            let (first, inner) = keys.split_first()?;
            (first == outer).then_some((inner, text.as_str()))
        })
    }

    pub fn flag(&self, key: &str) -> Option<bool> {
        Some(matches!(self.text(key)?.to_lowercase().as_str(), "true" | "yes" | "on" | "1"))
    }
}

/// The items of a list that YAML refuses, for tabs or for a bare `- *.rs`.
fn dashed_items(lines: &str) -> Option<Vec<String>> {
    let item = |line: &str| {
        let item = line.strip_prefix('-')?;
        let uncommented = item.split(" #").next()?;
        Some(uncommented.trim().trim_matches(['"', '\'']).to_owned())
    };
    let lines = lines.lines().map(str::trim);
    lines.filter(|line| !line.is_empty() && !line.starts_with('#')).map(item).collect()
}

/// Each unindented line, with the indented lines and list items under it.
fn entries(block: &str) -> Vec<&str> {
    let mut entries = Vec::new();
    let mut start = 0;
    let mut end = 0;
    for line in block.split_inclusive('\n') {
        if !line.starts_with([' ', '\t', '-', '\n']) {
            entries.push(&block[start..end]);
            start = end;
        }
        end += line.len();
    }
    entries.push(&block[start..]);
    entries
}

/// Reads events, not a tree, so that aliases are never expanded and depth costs no stack.
fn parse_yaml(block: &str) -> Option<FrontMatter> {
    /// A collection whose end has not been read yet.
    enum Open {
        /// Holds the key whose value comes next.
        Mapping(Option<String>),
        List(Vec<String>),
    }
    let mut parser = Parser::new_from_str(block);
    let mut open = Vec::new();
    let mut matter = FrontMatter::default();
    let is_short = |key: &String| key.len() <= MAX_OUTER_KEY_BYTES;
    loop {
        let value = match parser.next_token().ok()?.0 {
            Event::StreamEnd => return Some(matter),
            Event::MappingStart(..) => {
                open.push(Open::Mapping(None));
                continue;
            }
            Event::SequenceStart(..) => {
                open.push(Open::List(Vec::new()));
                continue;
            }
            Event::MappingEnd | Event::SequenceEnd => match open.pop()? {
                Open::List(items) => Value::List(items),
                Open::Mapping(_) if open.is_empty() => continue,
                Open::Mapping(_) => Value::Text(String::new()),
            },
            Event::Scalar(text, ..) if text != "~" && text != "null" => Value::Text(text),
            Event::Scalar(..) | Event::Alias(_) => Value::Text(String::new()),
            _ => continue,
        };
        match (open.as_mut_slice(), value) {
            ([], _) => return None,
            ([.., Open::List(items)], Value::Text(item)) => items.push(item),
            ([.., Open::Mapping(key @ None)], Value::Text(name)) => {
                *key = Some(name.to_lowercase());
            }
            ([Open::Mapping(key)], value) => {
                matter.values.insert(key.take()?, value);
            }
            ([Open::Mapping(Some(outer)), Open::Mapping(key)], value) if is_short(outer) => {
                let key = key.take()?;
                if let Value::Text(text) = &value
                    && !text.is_empty()
                {
                    matter.nested.push((vec![outer.clone(), key.clone()], text.clone()));
                }
                matter.values.insert(format!("{outer}.{key}"), value);
            }
            (
                [Open::Mapping(Some(outer)), Open::Mapping(Some(middle)), Open::Mapping(key)],
                Value::Text(text),
            ) if is_short(outer) && is_short(middle) => {
                matter.nested.push((vec![outer.clone(), middle.clone(), key.take()?], text));
            }
            ([.., Open::Mapping(key)], _) => *key = None,
            ([.., Open::List(_)], Value::List(_)) => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn yaml_gives_texts_lists_and_nested_keys() {
        let (matter, body) =
            split("---\nName: a\ntags: [x, y]\nmeta:\n  owner: me\n---\n\nBody\n").unwrap();
        assert_eq!(matter.text("name").as_deref(), Some("a"));
        assert_eq!(matter.list("tags"), ["x", "y"]);
        assert_eq!(matter.text("meta.owner").as_deref(), Some("me"));
        assert_eq!(body, "Body");
    }

    #[test]
    fn what_is_nearly_yaml_is_read_key_by_key() {
        let matter = FrontMatter::parse(
            "about: Use it: now\npaths:\n- *.rs\nglobs: *.{c,h}, *.go\nhint: [a] [b]\n",
        );
        assert_eq!(matter.text("about").as_deref(), Some("Use it: now"));
        assert_eq!(matter.list("paths"), ["*.rs"]);
        assert_eq!(matter.list("globs"), ["*.{c,h}", "*.go"]);
        assert!(matter.check(|key| key == "paths").is_ok());
        assert!(matter.check(|key| key == "hint").is_err());
    }

    #[test]
    fn a_list_may_close_at_the_start_of_a_line() {
        assert_eq!(
            FrontMatter::parse("tools: [\n  'a',\n  'b'\n]\nx: y\n").list("tools"),
            ["a", "b"]
        );
    }

    #[test]
    fn nested_texts_keep_their_order() {
        let matter = FrontMatter::parse("may:\n  z: no\n  run:\n    '*': ask\n    ls: yes\n");
        let inside = matter.inside("may").map(|(keys, text)| format!("{}={text}", keys.join("/")));
        assert_eq!(inside.collect::<Vec<_>>(), ["z=no", "run/*=ask", "run/ls=yes"]);
    }

    #[test]
    fn a_fault_is_named_with_its_line_in_the_file() {
        let (matter, _) = split("\n---\ntags:\n- a\npaths: [b\n---\n").unwrap();
        assert!(matter.check(|_| true).unwrap_err().to_string().contains("`paths` on line 5"));
    }

    #[test]
    fn front_matter_that_is_never_closed_is_refused() {
        assert!(split("---\nname: a\nBody").is_err());
        assert_eq!(split("No front matter").unwrap().1, "No front matter");
    }
}
