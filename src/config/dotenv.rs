//! The `.env` syntax. A bad line is reported, and the others still count.

use std::collections::BTreeMap;

/// Of all values together. References can double a value with each line.
const MAX_EXPANDED: usize = 4 << 20;
const MAX_FAULTS: usize = 5;

type Variables = BTreeMap<String, String>;

/// The variables, and what was wrong. No message quotes a line, since it may hold a secret.
pub fn parse(mut text: &str) -> (Variables, Vec<String>) {
    let (mut variables, mut faults) = (Variables::new(), Vec::new());
    let (mut number, mut room) = (1, MAX_EXPANDED);
    while !text.is_empty() {
        let (line, mut rest) = split_line(text);
        if !line.trim().is_empty() && !line.trim_start().starts_with('#') {
            match assignment(text, &variables, room) {
                Ok((name, value, after)) => {
                    room = room.saturating_sub(value.len());
                    variables.insert(name.to_owned(), value);
                    rest = after;
                }
                Err(cause) if faults.len() < MAX_FAULTS => {
                    faults.push(format!("line {number} was skipped: {cause}"));
                }
                Err(_) => {}
            }
        }
        number += text[..text.len() - rest.len()].matches('\n').count();
        text = rest;
    }
    (variables, faults)
}

fn split_line(text: &str) -> (&str, &str) {
    text.split_once('\n').unwrap_or((text, ""))
}

/// The name and value that the text starts with, and the text after them.
fn assignment<'a>(
    text: &'a str,
    earlier: &Variables,
    room: usize,
) -> Result<(&'a str, String, &'a str), &'static str> {
    const MALFORMED: &str = "write it as NAME=value";
    let (left, _) = split_line(text).0.split_once(['=', ':']).ok_or(MALFORMED)?;
    let name = match left.split_whitespace().collect::<Vec<_>>()[..] {
        [name] | ["export", name] => name,
        _ => return Err(MALFORMED),
    };
    if !name.chars().all(|c| c.is_ascii_alphanumeric() || "_.".contains(c)) {
        return Err("a name has only letters, digits, `_` and `.`");
    }
    let right = &text[left.len() + 1..];
    let value = right.trim_start_matches([' ', '\t']);
    let Some(quote) = value.chars().next().filter(|c| "'\"".contains(*c)) else {
        let (line, rest) = split_line(right);
        let comment = [" #", "\t#"].iter().filter_map(|mark| line.find(mark)).min();
        let value = line[..comment.unwrap_or(line.len())].trim();
        return Ok((name, expand(value, false, earlier, room)?, rest));
    };
    let (inside, rest) = quoted(&value[1..], quote).ok_or("its quote is not closed")?;
    let value = if quote == '"' { expand(inside, true, earlier, room)? } else { inside.to_owned() };
    Ok((name, value, rest))
}

/// A quote with more text after it on its line opens a later value, and does not close this one.
fn quoted(text: &str, quote: char) -> Option<(&str, &str)> {
    let mut escaped = false;
    let end = text.find(|c| {
        let closes = c == quote && !escaped;
        escaped = quote == '"' && c == '\\' && !escaped;
        closes
    })?;
    let (after, rest) = split_line(&text[end + 1..]);
    (after.trim().is_empty() || after.trim_start().starts_with('#')).then(|| (&text[..end], rest))
}

fn expand(
    mut text: &str,
    escapes: bool,
    earlier: &Variables,
    room: usize,
) -> Result<String, &'static str> {
    let mut value = String::new();
    loop {
        let mut chars = text.chars();
        match (chars.next(), chars.clone().next()) {
            (None, _) => return Ok(value),
            (Some('\\'), Some(next)) if next == '$' || (escapes && "nr\"\\".contains(next)) => {
                chars.next();
                value.push(match next {
                    'n' => '\n',
                    'r' => '\r',
                    other => other,
                });
            }
            (Some('$'), _) if let Some((name, rest)) = reference(chars.as_str()) => {
                value += earlier.get(name).map_or("", String::as_str);
                chars = rest.chars();
            }
            (Some(other), _) => value.push(other),
        }
        if value.len() > room {
            return Err("the file's values grow past 4 MiB");
        }
        text = chars.as_str();
    }
}

/// `NAME` or `{NAME}`, and the text after it.
fn reference(text: &str) -> Option<(&str, &str)> {
    let inner = text.strip_prefix('{');
    let name = inner.unwrap_or(text);
    let rest =
        name.trim_start_matches(|c: char| c.is_ascii_uppercase() || c.is_ascii_digit() || c == '_');
    let name = Some(&name[..name.len() - rest.len()]).filter(|name| !name.is_empty())?;
    Some((name, if inner.is_some() { rest.strip_prefix('}')? } else { rest }))
}
