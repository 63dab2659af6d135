//! What was typed after a template's name, and the placeholders that it fills.

use std::collections::HashMap;

use super::quoting::Line;

pub struct Arguments<'a> {
    whole: &'a str,
    positional: Vec<&'a str>,
    named: HashMap<&'a str, &'a str>,
    used: bool,
}

/// A template's own text, or what the user typed. The second is never scanned again.
enum Part<'a> {
    Own(&'a str),
    Typed(&'a str),
}

impl<'a> Arguments<'a> {
    pub fn parse(typed: &'a str) -> Self {
        let (mut rest, mut positional, mut named) = (typed.trim(), Vec::new(), HashMap::new());
        while !rest.is_empty() {
            let key = leading_key(rest);
            let assigned = rest[key.len()..].strip_prefix('=').filter(|_| !key.is_empty());
            let (value, after) = leading_value(assigned.unwrap_or(rest));
            match assigned {
                Some(_) => drop(named.insert(key, value)),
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

    /// The length of `in_text`, without making it.
    pub fn filled_length(&mut self, text: &'a str) -> usize {
        let parts = self.parts(text).into_iter();
        parts.map(|(Part::Own(text) | Part::Typed(text))| text.len()).fold(0, usize::saturating_add)
    }

    pub fn in_text(&mut self, text: &'a str) -> String {
        self.parts(text).into_iter().map(|(Part::Own(text) | Part::Typed(text))| text).collect()
    }

    /// The command with each value quoted as one word. `None` where quoting cannot keep it text.
    pub fn in_command(&mut self, command: &'a str) -> Option<String> {
        let mut line = Line::new(command);
        for part in self.parts(command) {
            match part {
                Part::Own(text) => line.push_shell(text),
                Part::Typed("") => {}
                Part::Typed(value) => line.push_value(value)?,
            }
        }
        Some(line.text)
    }

    fn parts(&mut self, text: &'a str) -> Vec<Part<'a>> {
        let (mut parts, mut done) = (Vec::new(), 0);
        for (at, _) in text.match_indices(['$', '{']) {
            if let Some((part, length)) = self.placeholder(&text[at..]).filter(|_| at >= done) {
                self.used |= matches!(part, Part::Typed(_));
                parts.extend([Part::Own(&text[done..at]), part]);
                done = at + length;
            }
        }
        parts.push(Part::Own(&text[done..]));
        parts
    }

    /// What the placeholder that `text` starts with becomes, and its length.
    fn placeholder(&self, text: &str) -> Option<(Part<'a>, usize)> {
        if text.starts_with("{{args}}") {
            return Some((Part::Typed(self.whole), "{{args}}".len()));
        }
        let name = text.strip_prefix('$')?;
        Some(match (name.bytes().next()?, leading_key(name)) {
            (b'$', _) => (Part::Own("$"), 2),
            (digit @ b'1'..=b'9', _) => {
                (Part::Typed(self.positional.get(usize::from(digit - b'1')).unwrap_or(&"")), 2)
            }
            (_, key @ "ARGUMENTS") => (Part::Typed(self.whole), key.len() + 1),
            (_, key) => (Part::Typed(self.named.get(key)?), key.len() + 1),
        })
    }
}

/// `[A-Z_][A-Z0-9_]*`, or nothing.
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
