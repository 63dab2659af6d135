//! Turns the place that the model names into the protocol's position.

use super::protocol::Position;

/// A line number that is off by no more than this still tells which use of a name is meant.
const NEAR: usize = 5;
/// An error lists this many of the lines that have a name.
const MAX_LISTED: usize = 10;

pub struct Place {
    pub position: Position,
    /// It tells the model which line was taken, if that is not one that it gave.
    pub note: Option<String>,
}

/// A line that has the name.
struct Use<'a> {
    number: usize,
    line: &'a str,
    offset: usize,
}

impl Place {
    /// The numbers count from 1.
    pub fn find(
        text: &str,
        line: Option<usize>,
        column: Option<usize>,
        symbol: Option<&str>,
    ) -> Result<Self, String> {
        if let Some(symbol) = symbol.filter(|symbol| !symbol.is_empty()) {
            return Self::of_symbol(text, line, symbol);
        }
        let (Some(number), Some(column)) = (line, column) else {
            return Err("This `cmd` needs `symbol`, or `line` and `column`.".into());
        };
        let line =
            text.lines().nth(number - 1).ok_or_else(|| format!("There is no line {number}."))?;
        let character = line.char_indices().nth(column - 1);
        let (offset, _) =
            character.ok_or_else(|| format!("Line {number} has no column {column}."))?;
        Ok(Self { position: Use { number, line, offset }.position(), note: None })
    }

    fn of_symbol(text: &str, given: Option<usize>, symbol: &str) -> Result<Self, String> {
        let use_in =
            |(line, number)| offset_of(symbol, line).map(|offset| Use { number, line, offset });
        let mut uses: Vec<Use> = text.lines().zip(1..).filter_map(use_in).collect();
        // A definition's comment often repeats its name, and a server knows nothing of that place.
        if uses.iter().any(|found| !found.is_comment()) {
            uses.retain(|found| !found.is_comment() || Some(found.number) == given);
        }
        let distance = |found: &Use| given.map_or(0, |given| given.abs_diff(found.number));
        uses.sort_by_key(distance);
        let miss = given.map(|given| format!("Line {given} does not have `{symbol}`. "));
        let miss = miss.unwrap_or_default();
        let meant = match uses.as_slice() {
            [] => return Err(format!("No line of the file has `{symbol}`.")),
            [first, ..] if Some(first.number) == given => {
                return Ok(Self { position: first.position(), note: None });
            }
            [only] => only,
            [first, second, ..] if distance(first) <= NEAR && distance(second) > NEAR => first,
            _ => return Err(miss + &listed(uses)),
        };
        let note = format!("[{miss}This is about the one on line {}.]", meant.number);
        Ok(Self { position: meant.position(), note: Some(note) })
    }
}

impl Use<'_> {
    fn is_comment(&self) -> bool {
        ["//", "/*", "* ", "# "].iter().any(|mark| self.line.trim_start().starts_with(mark))
    }

    fn position(&self) -> Position {
        Position {
            line: (self.number - 1) as u32,
            character: self.line[..self.offset].encode_utf16().count() as u32,
        }
    }
}

pub fn word_at(text: &str, position: Position) -> Option<String> {
    let line = text.lines().nth(position.line as usize)?;
    let mut end = 0;
    let mut words = line.split_inclusive(|c: char| !is_in_name(c));
    let word = words.find(|word| {
        end += word.encode_utf16().count();
        end > position.character as usize
    })?;
    Some(word.trim_end_matches(|c| !is_in_name(c)).to_owned()).filter(|word| !word.is_empty())
}

fn is_in_name(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

/// Finds the first place where a name stands as a whole word.
pub fn offset_of(symbol: &str, line: &str) -> Option<usize> {
    let is_whole = |at: &usize| {
        !line[..*at].ends_with(is_in_name) && !line[at + symbol.len()..].starts_with(is_in_name)
    };
    let start = line.match_indices(symbol).map(|(at, _)| at).find(is_whole)?;
    // Of a name such as `os.path`, the last part is meant.
    Some(start + symbol.rfind(['.', ':']).map_or(0, |separator| separator + 1))
}

fn listed(mut uses: Vec<Use>) -> String {
    let left_out = uses.len().saturating_sub(MAX_LISTED);
    uses.truncate(MAX_LISTED);
    uses.sort_by_key(|found| found.number);
    let mut list = "Set `line` to one of those that have the name:".to_owned();
    for Use { number, line, .. } in uses {
        // A cut line could end in half a secret, which would not be recognised.
        let shown = Some(line.trim()).filter(|line| line.len() <= 200).unwrap_or("…");
        list += &format!("\n{number}\t{shown}");
    }
    if left_out > 0 {
        list += &format!("\n[There are {left_out} more.]");
    }
    list
}
