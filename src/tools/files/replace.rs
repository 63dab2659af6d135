//! Finds the text that a patch quotes, forgiving the white space that models get wrong.

use std::collections::HashMap;

use memchr::memmem;

use crate::text;

/// The new text, and how many places changed.
pub fn replace(text: &str, search: &str, new: &str, all: bool) -> Result<(String, usize), String> {
    // Where line ends are mixed, the model sees and quotes them all as LF.
    let even = if search.contains('\r') { text } else { &text.replace("\r\n", "\n") };
    let Some(first) = even.find(search) else {
        return replace_lines(text, search, new).map(|text| (text, 1));
    };
    let count = even.matches(search).count();
    if all && count.saturating_mul(new.len()) > super::document::MAX_BYTES as usize {
        return Err("the result would be too large.".into());
    }
    // Two matches may overlap.
    let second = memmem::find(&even.as_bytes()[first + 1..], search.as_bytes());
    if let Some(second) = second.filter(|_| !all) {
        return Err(format!(
            "the search text occurs {} times, first at lines {} and {}. Quote more of the \
             surrounding lines, or set `all`.",
            count.max(2),
            line_at(even, first),
            line_at(even, first + 1 + second)
        ));
    }
    // A quote that starts within a line's indentation has its depth wrong.
    let line_start = even[..first].rfind('\n').map_or(0, |end| end + 1);
    let misindented = !all
        && first > line_start
        && even[line_start..first].trim().is_empty()
        && !indent(search).is_empty()
        && new.trim_end().contains('\n');
    let by_lines = misindented.then(|| replace_lines(text, search, new).ok()).flatten();
    Ok((by_lines.unwrap_or_else(|| replace_exact(text, even, search, new)), count))
}

/// Replaces in `text` each match that `even` has, which is `text` with or without the CR of each
/// CRLF. New lines end like the one that they go into.
fn replace_exact(text: &str, even: &str, search: &str, new: &str) -> String {
    let crlfs = text.match_indices("\r\n").take(text.len() - even.len());
    let shortened: Vec<_> = crlfs.enumerate().map(|(earlier, (at, _))| at - earlier).collect();
    let in_text = |at| at + shortened.partition_point(|end| *end < at);
    let with_crlf = if new.contains('\r') { new } else { &new.replace('\n', "\r\n") };
    let deletes_lines = new.is_empty() && search.ends_with('\n');
    let (mut result, mut copied, mut line_end) = (String::new(), 0, 0);
    for (at, _) in even.match_indices(search) {
        if line_end <= at {
            line_end = even[at..].find('\n').map_or(even.len(), |end| at + end);
        }
        let before = &text[copied..in_text(at)];
        // Left behind, a deleted line's indentation would join the next line.
        let unindented = before.trim_end_matches([' ', '\t']);
        let starts_line = unindented.is_empty() || unindented.ends_with('\n');
        result += if deletes_lines && starts_line { unindented } else { before };
        result += if shortened.binary_search(&line_end).is_ok() { with_crlf } else { new };
        copied = in_text(at + search.len());
    }
    result + &text[copied..]
}

/// The number of the line that holds a byte.
pub fn line_at(text: &str, offset: usize) -> usize {
    1 + memchr::memchr_iter(b'\n', &text.as_bytes()[..offset]).count()
}

/// Matches whole lines whatever their spacing, and indents the new ones as the file does.
fn replace_lines(text: &str, search: &str, new: &str) -> Result<String, String> {
    let (lines, quoted): (Vec<_>, Vec<_>) =
        (text.split_inclusive('\n').collect(), search.lines().collect());
    let (haystack, needle) = (squeeze(&lines), squeeze(&quoted));
    let first = haystack.find(&needle).filter(|_| !search.trim().is_empty());
    let Some(first) = first else {
        return Err(format!("the search text was not found. {}", nearest(&lines, &quoted)));
    };
    if haystack[first + 1..].contains(&needle) {
        return Err("the search text was not found as quoted, and with other white space it \
                    occurs more than once. Read the file and quote it exactly."
            .into());
    }
    let start = line_at(&haystack, first) - 1;
    let (before, rest) = lines.split_at(start);
    let (found, after) = rest.split_at(quoted.len());
    let depths: Vec<_> = (quoted.iter().zip(found))
        .filter(|(line, _)| !line.trim().is_empty())
        .map(|(quoted, found)| (indent(quoted), indent(found)))
        .collect();
    let mut known = HashMap::new();
    if depths
        .iter()
        .any(|(quoted, found)| known.insert(*quoted, *found).is_some_and(|k| k != *found))
    {
        let cause = "the search text is indented differently from the file.";
        return Err(format!("{cause} {}", nearest(&lines, &quoted)));
    }

    let last = found.last().copied().unwrap_or_default();
    let ending = if last.ends_with("\r\n") { "\r\n" } else { "\n" };
    let mut middle = String::new();
    for line in new.lines() {
        if !line.trim().is_empty() {
            middle += &reindent(indent(line), &known);
            middle += line.trim_start_matches([' ', '\t']);
        }
        middle += ending;
    }
    if !last.ends_with('\n') {
        middle.pop();
    }
    Ok([before.concat(), middle, after.concat()].concat())
}

/// Lines with each run of white space as one space, and a newline on both sides of each.
fn squeeze(lines: &[&str]) -> String {
    lines.iter().fold("\n".to_owned(), |all, line| all + &text::one_line(line, usize::MAX) + "\n")
}

fn indent(line: &str) -> &str {
    &line[..line.len() - line.trim_start_matches([' ', '\t']).len()]
}

/// The file's indentation for one of the model's, going by the lines that matched.
fn reindent(depth: &str, known: &HashMap<&str, &str>) -> String {
    if let Some(found) = known.get(depth) {
        return (*found).to_owned();
    }
    // Spaces behind tabs align a comment or an argument, and are no level.
    let levels = known.iter().filter(|(_, found)| !found.contains("\t "));
    let pairs = || levels.clone().map(|(quoted, found)| (quoted.len() as f64, found.len() as f64));
    let by_depth = |a: &(f64, f64), b: &(f64, f64)| a.0.total_cmp(&b.0);
    let (low, high) = pairs().min_by(by_depth).zip(pairs().max_by(by_depth)).unwrap_or_default();
    let (quoted_tabs, found_tabs) = (
        depth.contains('\t') || known.keys().any(|indent| indent.contains('\t')),
        known.values().any(|indent| indent.contains('\t')),
    );
    let scale = match (quoted_tabs, found_tabs) {
        _ if high.0 > low.0 => (high.1 - low.1) / (high.0 - low.0),
        (false, true) if high.0 >= 2.0 * high.1 => high.1 / high.0,
        (false, true) => 0.25,
        (true, false) if high.0 > 0.0 => high.1 / high.0,
        (true, false) => high.1.clamp(1.0, 4.0),
        _ => 1.0,
    };
    let width = (low.1 + (depth.len() as f64 - low.0) * scale).round().clamp(0.0, 1000.0);
    let tabs = found_tabs || (quoted_tabs && high.1 == 0.0);
    if tabs { "\t" } else { " " }.repeat(width as usize)
}

/// The place that shares the most words with the quote.
fn nearest(lines: &[&str], quoted: &[&str]) -> String {
    fn words(line: &str) -> impl Iterator<Item = &str> {
        line.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty())
    }
    let mut wanted: HashMap<&str, Vec<usize>> = HashMap::new();
    for (offset, line) in quoted.iter().enumerate().take(20) {
        for word in words(line) {
            let offsets = wanted.entry(word).or_default();
            offsets.extend(Some(offset).filter(|offset| !offsets.contains(offset)));
        }
    }
    let mut votes = vec![0; lines.len()];
    for (number, line) in lines.iter().enumerate() {
        for word in words(line) {
            for offset in wanted.get(word).into_iter().flatten() {
                votes[number.saturating_sub(*offset)] += word.len();
            }
        }
    }
    match votes.iter().enumerate().rev().max_by_key(|(_, votes)| **votes) {
        Some((start, 1..)) => {
            let shown = lines.iter().zip(1..).skip(start).take(quoted.len().min(20));
            let shown = shown.map(|(line, number): (_, usize)| match line.len() {
                0..500 => format!("\n{number}\t{}", line.trim_end()),
                _ => format!("\n{number}\t[a long line]"),
            });
            format!("The nearest text is:{}", shown.collect::<String>())
        }
        _ => "Read the file again.".into(),
    }
}
