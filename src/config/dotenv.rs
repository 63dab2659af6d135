//! The `.env` syntax. A bad line is reported, and the others still count.

use std::collections::BTreeMap;

/// Of all references together, which can double a value with each line.
const MAX_EXPANDED: usize = 4 << 20;
const MAX_FAULTS: usize = 5;
const UNSET: &str = "has a `$NAME` that no earlier line sets, so it is empty; write the value out, \
    `~` for your home directory, or `\\$` for a dollar sign";

type Variables = BTreeMap<String, String>;

/// What references draw on.
#[derive(Default)]
struct Earlier {
    variables: Variables,
    expanded: usize,
    /// This line refers to a name that is not among them.
    missed: bool,
}

/// The variables, and what was wrong. No message quotes a line, since it may hold a secret.
/// Other programs read the file too, so an unset `$NAME` is a fault only in a line that `is_ours`.
pub fn parse(mut text: &str, is_ours: fn(&str) -> bool) -> (Variables, Vec<String>) {
    let (mut earlier, mut faults, mut number) = (Earlier::default(), Vec::new(), 1);
    while !text.is_empty() {
        let (line, mut rest) = split_line(text);
        if !line.trim().is_empty() && !line.trim_start().starts_with('#') {
            earlier.missed = false;
            let fault = match assignment(text, &mut earlier) {
                Ok((name, value, after)) => {
                    earlier.variables.insert(name.to_owned(), value);
                    rest = after;
                    (earlier.missed && is_ours(name)).then(|| format!("line {number} {UNSET}"))
                }
                Err(cause) => Some(format!("line {number} was skipped: {cause}")),
            };
            faults.extend(fault.filter(|_| faults.len() < MAX_FAULTS));
        }
        number += text[..text.len() - rest.len()].matches('\n').count();
        text = rest;
    }
    (earlier.variables, faults)
}

fn split_line(text: &str) -> (&str, &str) {
    text.split_once('\n').unwrap_or((text, ""))
}

/// The name and value that the text starts with, and the text after them.
fn assignment<'a>(
    text: &'a str,
    earlier: &mut Earlier,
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
        return Ok((name, expand(value, false, earlier)?, rest));
    };
    let (inside, rest) = quoted(&value[1..], quote).ok_or("its quote is not closed")?;
    let value = if quote == '"' { expand(inside, true, earlier)? } else { inside.to_owned() };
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

fn expand(mut text: &str, escapes: bool, earlier: &mut Earlier) -> Result<String, &'static str> {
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
                earlier.missed |= !earlier.variables.contains_key(name);
                let known = earlier.variables.get(name).map_or("", String::as_str);
                if earlier.expanded + known.len() > MAX_EXPANDED {
                    return Err("the file's values grow past 4 MiB");
                }
                earlier.expanded += known.len();
                value += known;
                chars = rest.chars();
            }
            (Some(other), _) => value.push(other),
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
    let name = &name[..name.len() - rest.len()];
    // `$5` is an amount.
    name.chars().next().filter(|first| !first.is_ascii_digit())?;
    Some((name, if inner.is_some() { rest.strip_prefix('}')? } else { rest }))
}
