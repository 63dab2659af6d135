//! What was typed after a template's name, and the placeholders that it fills.

use std::collections::HashMap;

use super::quoting::ShellLine;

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
        let segments = self.segments(text).into_iter();
        segments
            .map(|(Segment::Written(text) | Segment::Typed(text))| text.len())
            .fold(0, usize::saturating_add)
    }

    pub fn fill_text(&mut self, text: &'a str) -> String {
        self.segments(text)
            .into_iter()
            .map(|(Segment::Written(text) | Segment::Typed(text))| text)
            .collect()
    }

    /// Fills a command with each value quoted as one word, or gives `None` where quoting cannot keep a
    /// value from being run.
    pub fn fill_command(&mut self, command: &'a str) -> Option<String> {
        let mut line = ShellLine::new(command);
        for segment in self.segments(command) {
            match segment {
                Segment::Written(text) => line.push_shell(text),
                Segment::Typed("") => {}
                Segment::Typed(value) => line.push_value(value)?,
            }
        }
        Some(line.text)
    }

    fn segments(&mut self, text: &'a str) -> Vec<Segment<'a>> {
        let mut segments = Vec::new();
        let mut done = 0;
        for (at, _) in text.match_indices(['$', '{']) {
            if let Some((segment, length)) = self.placeholder(&text[at..]).filter(|_| at >= done) {
                self.used |= matches!(segment, Segment::Typed(_));
                segments.extend([Segment::Written(&text[done..at]), segment]);
                done = at + length;
            }
        }
        segments.push(Segment::Written(&text[done..]));
        segments
    }

    /// What the placeholder that `text` starts with becomes, and its length.
    fn placeholder(&self, text: &str) -> Option<(Segment<'a>, usize)> {
        if text.starts_with("{{args}}") {
            return Some((Segment::Typed(self.whole), "{{args}}".len()));
        }
        let name = text.strip_prefix('$')?;
        Some(match (name.bytes().next()?, leading_key(name)) {
            (b'$', _) => (Segment::Written("$"), 2),
            (digit @ b'1'..=b'9', _) => {
                (Segment::Typed(self.positional.get(usize::from(digit - b'1')).unwrap_or(&"")), 2)
            }
            (_, key @ "ARGUMENTS") => (Segment::Typed(self.whole), key.len() + 1),
            (_, key) => (Segment::Typed(self.named.get(key)?), key.len() + 1),
        })
    }
}

/// The start of the text that matches `[A-Z_][A-Z0-9_]*`, which may be empty.
fn leading_key(text: &str) -> &str {
    let in_key = |(at, c): (usize, u8)| {
        c.is_ascii_uppercase() || c == b'_' || (at > 0 && c.is_ascii_digit())
    };
    &text[..text.bytes().enumerate().take_while(|byte| in_key(*byte)).count()]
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
