//! The ways in which models misquote a file.

use super::hunks::{Hunk, Line, Sign};

/// Gives a hunk's lines as a model with this slip would write them.
pub type Slip = fn(&Hunk) -> Vec<Line>;

pub const SLIPS: [(&str, Slip); 14] = [
    ("None", |hunk| hunk.lines.clone()),
    ("A blank line less", |hunk| at_inner_blank_line(hunk, None)),
    ("A blank line less, in the quote alone", |hunk| at_inner_blank_line(hunk, Some(Sign::Added))),
    ("A blank line more", with_extra_blank_line),
    ("Spaces at the ends of lines", |hunk| in_old_lines(&hunk.lines, |text| format!("{text} "))),
    ("Runs of spaces as one", |hunk| in_old_lines(&hunk.lines, with_single_spaces)),
    ("ASCII for typographic marks", |hunk| in_old_lines(&hunk.lines, in_ascii)),
    ("Line numbers, in the quote alone", |hunk| numbered(hunk, unshared(&hunk.lines))),
    ("Line numbers on both sides", |hunk| numbered(hunk, hunk.lines.clone())),
    ("Tabs for spaces, or spaces for tabs", with_other_indent_character),
    ("Half the indentation", with_half_the_indentation),
    ("No common indentation", dedented),
    ("One level too deep", one_level_deeper),
    ("Starts behind the indentation, and a blank line less", with_bare_first_line),
];

pub fn indent(text: &str) -> &str {
    &text[..text.len() - text.trim_start().len()]
}

pub fn with_single_spaces(text: &str) -> String {
    indent(text).to_owned() + &text.split_whitespace().collect::<Vec<_>>().join(" ")
}

pub fn in_ascii(text: &str) -> String {
    let marks =
        [("‘’", "'"), ("“”", "\""), ("–—", "-"), ("…", "..."), ("→", "->"), ("\u{a0}", " ")];
    let replace = |text: String, (from, to): (&str, &str)| text.replace(|c| from.contains(c), to);
    marks.into_iter().fold(text.to_owned(), replace)
}

/// Changes each line that is not blank and that `is_chosen` accepts.
fn changed(
    lines: &[Line],
    is_chosen: fn(Sign) -> bool,
    change: impl Fn(&str) -> String,
) -> Vec<Line> {
    let mut lines = lines.to_vec();
    for line in lines.iter_mut().filter(|line| is_chosen(line.sign) && !line.text.trim().is_empty())
    {
        line.text = change(&line.text);
    }
    lines
}

fn in_old_lines(lines: &[Line], change: impl Fn(&str) -> String) -> Vec<Line> {
    changed(lines, |sign| sign != Sign::Added, change)
}

fn in_all_lines(lines: &[Line], change: impl Fn(&str) -> String) -> Vec<Line> {
    changed(lines, |_| true, change)
}

fn indents(hunk: &Hunk) -> impl Iterator<Item = &str> {
    let visible = hunk.lines.iter().filter(|line| !line.text.trim().is_empty());
    visible.map(|line| indent(&line.text))
}

/// Gives the first blank line of context within the hunk another sign, or leaves it out.
fn at_inner_blank_line(hunk: &Hunk, sign: Option<Sign>) -> Vec<Line> {
    let mut lines = hunk.lines.clone();
    let is_blank =
        |index: &usize| lines[*index].sign == Sign::Context && lines[*index].text.is_empty();
    if let Some(index) = (1..lines.len() - 1).find(is_blank) {
        match sign {
            Some(sign) => lines[index].sign = sign,
            None => drop(lines.remove(index)),
        }
    }
    lines
}

fn with_extra_blank_line(hunk: &Hunk) -> Vec<Line> {
    let mut lines = hunk.lines.clone();
    lines.insert(1, Line { sign: Sign::Context, text: String::new() });
    lines
}

/// Turns each line of context into a removed and an added one.
fn unshared(lines: &[Line]) -> Vec<Line> {
    let side = |sign, left_out| {
        lines
            .iter()
            .filter(move |line| line.sign != left_out)
            .map(move |line| Line { sign, text: line.text.clone() })
    };
    side(Sign::Removed, Sign::Added).chain(side(Sign::Added, Sign::Removed)).collect()
}

fn numbered(hunk: &Hunk, mut lines: Vec<Line>) -> Vec<Line> {
    let old = lines.iter_mut().filter(|line| line.sign != Sign::Added);
    for (line, number) in old.zip(hunk.start..) {
        line.text = format!("{number}\t{}", line.text);
    }
    lines
}

fn with_other_indent_character(hunk: &Hunk) -> Vec<Line> {
    let has_tabs = indents(hunk).any(|indent| indent.contains('\t'));
    let (from, to) = if has_tabs { ("\t", "    ") } else { ("    ", "\t") };
    // Where a new line mixes the two, as in a space before a tab, the slip would erase the only
    // trace of that, and no tool could know what the commit has.
    let survives = |indent: &str| indent.replace(from, to).replace(to, from) == indent;
    let mut added = hunk.lines.iter().filter(|line| line.sign == Sign::Added);
    if !added.all(|line| survives(indent(&line.text))) {
        return hunk.lines.clone();
    }
    in_all_lines(&hunk.lines, |text| indent(text).replace(from, to) + text.trim_start())
}

fn with_half_the_indentation(hunk: &Hunk) -> Vec<Line> {
    if indents(hunk).any(|indent| !indent.replace("    ", "").is_empty()) {
        return hunk.lines.clone();
    }
    in_all_lines(&hunk.lines, |text| text[indent(text).len() / 2..].to_owned())
}

fn dedented(hunk: &Hunk) -> Vec<Line> {
    let common = indents(hunk).min_by_key(|indent| indent.len()).unwrap_or_default();
    if !indents(hunk).all(|indent| indent.starts_with(common)) {
        return hunk.lines.clone();
    }
    in_all_lines(&hunk.lines, |text| text[common.len()..].to_owned())
}

fn one_level_deeper(hunk: &Hunk) -> Vec<Line> {
    let level = if hunk.before.contains("\n\t") { "\t" } else { "    " };
    in_all_lines(&hunk.lines, |text| format!("{level}{text}"))
}

fn with_bare_first_line(hunk: &Hunk) -> Vec<Line> {
    let mut lines = at_inner_blank_line(hunk, None);
    if lines[0].sign != Sign::Context || indent(&lines[0].text).is_empty() {
        return hunk.lines.clone();
    }
    lines[0].text = lines[0].text.trim_start().to_owned();
    lines
}
