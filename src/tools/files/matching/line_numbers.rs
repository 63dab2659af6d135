//! Takes off the line numbers that a model has copied along with the lines.

/// What follows the number: in our own pages, in other agents' pages, and in search results.
const SEPARATORS: [&str; 5] = ["\t", "→", ": ", "| ", ":"];

/// A quote and its replacement, without numbers.
pub(super) struct Unnumbered<'a> {
    pub quoted: Vec<&'a str>,
    pub new: Vec<&'a str>,
}

/// Gives `None` unless every quoted line has a number, and the numbers count up.
pub(super) fn strip<'a>(quoted: &[&'a str], new: &[&'a str]) -> Option<Unnumbered<'a>> {
    SEPARATORS.into_iter().find_map(|separator| {
        let numbered = quoted.iter().map(|line| split(line, separator));
        let (numbers, quoted): (Vec<usize>, Vec<&str>) = numbered.collect::<Option<_>>()?;
        let first = *numbers.first()?;
        if !numbers.iter().zip(first..).all(|(number, expected)| *number == expected) {
            return None;
        }
        // A new line may come without a number, or may itself start with one.
        let plausible = first..=first + quoted.len() + new.len();
        let unnumbered = |line: &&'a str| match split(line, separator) {
            Some((number, rest)) if plausible.contains(&number) => rest,
            _ => *line,
        };
        Some(Unnumbered { quoted, new: new.iter().map(unnumbered).collect() })
    })
}

fn split<'a>(line: &'a str, separator: &str) -> Option<(usize, &'a str)> {
    let line = line.trim_start_matches(' ');
    let rest = line.trim_start_matches(|c: char| c.is_ascii_digit());
    let number: u32 = line[..line.len() - rest.len()].parse().ok()?;
    // The number of an empty line may have lost the white space behind it.
    let text = if rest == separator.trim_end() { "" } else { rest.strip_prefix(separator)? };
    Some((number as usize, text))
}
