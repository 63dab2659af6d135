//! What was typed after a template's name, and the placeholders that it fills.

use std::collections::HashMap;

use super::placeholders::{self, Placeholder, leading_key};
use super::quoting::ShellLine;
use super::script::Piece;

pub struct Arguments<'a> {
    whole: &'a str,
    positional: Vec<&'a str>,
    named: HashMap<&'a str, &'a str>,
    /// Whether a placeholder has taken any of it. Filling a text sets this, and `unused` reads it.
    used: bool,
}

/// A piece of a filled text: the template's own words, or what the user typed. What was typed is
/// never scanned for placeholders.
enum Segment<'a> {
    Written(&'a str),
    Typed(&'a str),
}

impl<'a> Segment<'a> {
    fn text(self) -> &'a str {
        let (Self::Written(text) | Self::Typed(text)) = self;
        text
    }
}

/// What becomes of `$1` to `$9`.
#[derive(Clone, Copy, PartialEq)]
pub enum Positions {
    Filled,
    Kept,
}

impl<'a> Arguments<'a> {
    pub fn parse(typed: &'a str) -> Self {
        let mut rest = typed.trim();
        let mut positional = Vec::new();
        let mut named = HashMap::new();
        while !rest.is_empty() {
            let key = leading_key(rest);
            let assigned = rest[key.len()..].strip_prefix('=').filter(|_| !key.is_empty());
            let (value, after) = leading_value(assigned.unwrap_or(rest));
            match assigned {
                Some(_) => {
                    named.insert(key, value);
                }
                None if positional.len() < 9 => positional.push(value),
                None => {}
            }
            rest = after.trim_start();
        }
        Self { whole: typed.trim(), positional, named, used: false }
    }

    /// All that was typed, if no placeholder took any of it.
    pub fn unused(&self) -> Option<&str> {
        Some(self.whole).filter(|whole| !self.used && !whole.is_empty())
    }

    /// The length that `fill_text` would give, found without making the text.
    pub fn filled_length(&mut self, text: &'a str) -> usize {
        let segments = self.segments(text, Positions::Filled).into_iter();
        segments.map(|segment| segment.text().len()).fold(0, usize::saturating_add)
    }

    pub fn fill_text(&mut self, text: &'a str) -> String {
        self.segments(text, Positions::Filled).into_iter().map(Segment::text).collect()
    }

    /// Fills a command with each value quoted as one word, or gives `None` where quoting cannot keep a
    /// value from being run.
    pub fn fill_command(&mut self, command: &'a str) -> Option<String> {
        let mut line = ShellLine::new(command);
        for segment in self.segments(command, Positions::Filled) {
            match segment {
                Segment::Written(text) => line.push_shell(text),
                Segment::Typed("") => {}
                Segment::Typed(value) => line.push_value(value)?,
            }
        }
        Some(line.text)
    }

    /// Fills a line of a code block. Its `$1` may belong to a script, which `Positions` says.
    pub fn fill_code(&mut self, code: &'a str, positions: Positions) -> String {
        self.segments(code, positions).into_iter().map(Segment::text).collect()
    }

    /// Decides what `$1` means in the code blocks of a body. A template that takes its arguments in
    /// another way, or shows no sign of taking any, has scripts of its own there.
    pub fn positions_in_code(&self, pieces: &[Piece], has_hint: bool) -> Positions {
        let mut takes_everything = false;
        for piece in pieces {
            for (_, placeholder) in placeholders::find(piece.source()) {
                match placeholder {
                    Placeholder::Position(_) if !matches!(piece, Piece::Code(_)) => {
                        return Positions::Filled;
                    }
                    Placeholder::Everything => takes_everything = true,
                    _ => {}
                }
            }
        }
        let has_arguments = has_hint || !self.positional.is_empty();
        if has_arguments && !takes_everything { Positions::Filled } else { Positions::Kept }
    }

    fn segments(&mut self, text: &'a str, positions: Positions) -> Vec<Segment<'a>> {
        let mut segments = Vec::new();
        let mut done = 0;
        for (bytes, placeholder) in placeholders::find(text) {
            let Some(segment) = self.value_of(placeholder, positions) else { continue };
            self.used |= matches!(segment, Segment::Typed(_));
            segments.extend([Segment::Written(&text[done..bytes.start]), segment]);
            done = bytes.end;
        }
        segments.push(Segment::Written(&text[done..]));
        segments
    }

    /// What a placeholder becomes, unless it stays as it was written.
    fn value_of(&self, placeholder: Placeholder, positions: Positions) -> Option<Segment<'a>> {
        match placeholder {
            Placeholder::Everything => Some(Segment::Typed(self.whole)),
            Placeholder::Position(_) if positions == Positions::Kept => None,
            Placeholder::Position(index) => {
                Some(Segment::Typed(self.positional.get(index).unwrap_or(&"")))
            }
            Placeholder::Named(key) => self.named.get(key).map(|value| Segment::Typed(value)),
            Placeholder::Dollar => Some(Segment::Written("$")),
        }
    }
}

/// A quoted or bare value, and the text after it.
fn leading_value(text: &str) -> (&str, &str) {
    let quoted = ['"', '\''].into_iter().find_map(|quote| {
        let inside = text.strip_prefix(quote)?;
        Some(inside.split_once(quote).unwrap_or((inside, "")))
    });
    quoted.or_else(|| text.split_once(char::is_whitespace)).unwrap_or((text, ""))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn placeholders_take_positions_names_or_everything() {
        let mut arguments = Arguments::parse(r#"one "two words" KEY='a b'"#);
        assert_eq!(arguments.fill_text("$2|$1|$3|$KEY|$HOME|$$1"), "two words|one||a b|$HOME|$1");
        assert_eq!(arguments.unused(), None);
    }

    #[test]
    fn what_was_typed_is_not_filled_again() {
        assert_eq!(Arguments::parse("$2 x").fill_text("{{args}}"), "$2 x");
    }

    #[test]
    fn a_value_is_one_quoted_word_of_a_command_or_the_command_is_refused() {
        let fill = |command| Arguments::parse("a; b").fill_command(command);
        assert_eq!(fill("grep $ARGUMENTS").as_deref(), Some("grep 'a; b'"));
        assert_eq!(fill("echo \"<$ARGUMENTS>\"").as_deref(), Some("echo \"<\"'a; b'\">\""));
        for command in ["$ARGUMENTS", "sh -c $ARGUMENTS", "echo $(cat $ARGUMENTS)"] {
            assert_eq!(fill(command), None, "{command}");
        }
    }
}
