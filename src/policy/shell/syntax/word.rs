//! The inside of a shell word: quotes, escapes, variables and substitutions.

use super::parser::{Parser, Result, SyntaxError, ends_word, in_name};
use super::tree::{Node, Word, WordPart};

fn push(parts: &mut Vec<WordPart>, c: char, quoted: bool) {
    match (parts.last_mut(), quoted) {
        (Some(WordPart::Quoted(text)), true) | (Some(WordPart::Bare(text)), false) => text.push(c),
        (_, true) => parts.push(WordPart::Quoted(c.into())),
        (_, false) => parts.push(WordPart::Bare(c.into())),
    }
}

/// Finds the `)` that closes a bracket which was opened just before `text`.
fn closing_bracket(text: &str) -> Option<usize> {
    let mut open = 1_usize;
    for (at, c) in text.char_indices() {
        match c {
            '(' => open += 1,
            ')' if open == 1 => return Some(at),
            ')' => open -= 1,
            _ => {}
        }
    }
    None
}

impl Parser<'_> {
    fn next(&mut self, expected: &'static str) -> Result<char> {
        let mut chars = self.rest.chars();
        let c = chars.next().ok_or(SyntaxError::Expected(expected))?;
        self.rest = chars.as_str();
        Ok(c)
    }

    pub(super) fn at_process_substitution(&self) -> bool {
        self.rest.starts_with("<(") || self.rest.starts_with(">(")
    }

    pub(super) fn word(&mut self) -> Result<Option<Word>> {
        self.skip_blanks();
        let parts = self.parts()?;
        Ok((!parts.is_empty()).then_some(Word(parts)))
    }

    pub(super) fn required_word(&mut self) -> Result<Word> {
        self.word()?.ok_or(SyntaxError::Expected("a word"))
    }

    /// Reads the parts up to the next unquoted blank or operator.
    pub(super) fn parts(&mut self) -> Result<Vec<WordPart>> {
        let mut parts = Vec::new();
        loop {
            if self.eat("<(") || self.eat(">(") {
                parts.push(WordPart::Process(self.substitution()?));
            } else if self.rest.chars().next().is_none_or(ends_word) {
                return Ok(parts);
            } else {
                self.unquoted(&mut parts)?;
            }
        }
    }

    /// Reads the body of a here-document whose delimiter has no quotes.
    pub(super) fn document(&mut self) -> Result<Word> {
        let mut parts = Vec::new();
        while !self.rest.is_empty() {
            self.quoted(&mut parts)?;
        }
        Ok(Word(parts))
    }

    /// Takes one character, quotation or expansion outside of quotes.
    fn unquoted(&mut self, parts: &mut Vec<WordPart>) -> Result<()> {
        if self.eat("\\\n") {
        } else if self.eat("\\") {
            push(parts, self.next("a character after the backslash")?, true);
        } else if self.eat("'") {
            parts.push(WordPart::Quoted(self.take_while(|c| c != '\'').to_owned()));
            self.expect("'")?;
        } else if self.eat("$'") {
            parts.push(WordPart::Quoted(self.escaped_text()?));
        } else if self.eat("\"") || self.eat("$\"") {
            parts.push(WordPart::Quoted(String::new()));
            while !self.eat("\"") {
                self.quoted(parts)?;
            }
        } else if let Some(part) = self.expansion(false)? {
            parts.push(part);
        } else {
            push(parts, self.next("a closing bracket")?, false);
        }
        Ok(())
    }

    /// Takes one character or expansion between double quotes.
    fn quoted(&mut self, parts: &mut Vec<WordPart>) -> Result<()> {
        if self.eat("\\\n") {
        } else if let Some(part) = self.expansion(true)? {
            parts.push(part);
        } else {
            let mut c = self.next("a closing quote")?;
            if c == '\\' && self.rest.starts_with(['$', '`', '"', '\\']) {
                c = self.next("a closing quote")?;
            }
            push(parts, c, true);
        }
        Ok(())
    }

    /// Reads the rest of `$'...'`.
    fn escaped_text(&mut self) -> Result<String> {
        let mut text = String::new();
        while !self.eat("'") {
            let c = self.next("'")?;
            text.push(match c {
                '\\' if self.eat("x") => self.character_code(16, 2)?,
                '\\' if self.eat("u") => self.character_code(16, 4)?,
                '\\' if self.eat("n") => '\n',
                '\\' if self.eat("t") => '\t',
                '\\' if self.eat("r") => '\r',
                '\\' if self.eat("e") => '\x1b',
                '\\' if self.eat("\\") => '\\',
                '\\' => self.character_code(8, 3)?,
                c => c,
            });
        }
        Ok(text)
    }

    fn character_code(&mut self, radix: u32, most: usize) -> Result<char> {
        let length = self.rest.chars().take(most).take_while(|c| c.is_digit(radix)).count();
        let (digits, rest) = self.rest.split_at(length);
        self.rest = rest;
        let code = u32::from_str_radix(digits, radix).ok().and_then(char::from_u32);
        // A NUL cuts the word short, so only the empty separator `$'\0'` may hold one.
        code.filter(|&c| c != '\0' || rest.starts_with('\''))
            .ok_or(SyntaxError::Expected("a known escape"))
    }

    fn expansion(&mut self, quoted: bool) -> Result<Option<WordPart>> {
        if !self.rest.starts_with(['$', '`']) {
            return Ok(None);
        }
        Ok(Some(if self.eat("`") {
            WordPart::Substitution { nodes: self.backticks(quoted)?, quoted }
        } else if self.rest.starts_with("$[") || self.rest.starts_with("$\\\n") {
            return Err(SyntaxError::Expected("a name or bracket after `$`"));
        } else if let Some(sum) = self.arithmetic("$((")? {
            sum
        } else if self.eat("$(") {
            WordPart::Substitution { nodes: self.substitution()?, quoted }
        } else if self.eat("${") {
            self.nested(|parser| parser.braced(quoted))?
        } else {
            self.eat("$");
            match self.parameter() {
                name if name.is_empty() => WordPart::Quoted("$".into()),
                name => WordPart::Variable { name, quoted },
            }
        }))
    }

    fn parameter(&mut self) -> String {
        let special = ["@", "*", "#", "?", "-", "$", "!"].into_iter().find(|sign| self.eat(sign));
        special.unwrap_or_else(|| self.take_while(in_name)).to_owned()
    }

    fn substitution(&mut self) -> Result<Vec<Node>> {
        // A here-document that is waiting starts after the enclosing line, not in here.
        let waiting = std::mem::take(&mut self.pending);
        let nodes = self.list()?;
        let unfinished = std::mem::replace(&mut self.pending, waiting);
        if !unfinished.is_empty() {
            return Err(SyntaxError::Expected("the end of a here-document"));
        }
        self.expect(")")?;
        Ok(nodes)
    }

    fn backticks(&mut self, quoted: bool) -> Result<Vec<Node>> {
        let mut line = String::new();
        while !self.eat("`") {
            let mut c = self.next("`")?;
            let escapes =
                self.rest.starts_with(['$', '`', '\\']) || quoted && self.rest.starts_with('"');
            if c == '\\' && escapes {
                c = self.next("`")?;
            }
            line.push(c);
        }
        Parser::new(&line, self.depth).whole_line()
    }

    /// Reads the rest of `${...}`.
    fn braced(&mut self, quoted: bool) -> Result<WordPart> {
        const PLAIN: [&str; 11] = [":-", ":+", ":?", "-", "+", "?", "#", "%", "/", "^", ","];
        if self.rest.starts_with([' ', '\t', '\n', '|']) {
            return Err(SyntaxError::Expected("a name after `${`"));
        }
        let name = self.parameter();
        if self.eat("}") {
            return Ok(WordPart::Variable { name, quoted });
        }
        let is_length = name == "#" && self.rest.trim_start_matches(in_name).starts_with('}');
        let is_plain = is_length || PLAIN.iter().any(|sign| self.rest.starts_with(sign));
        let evaluates = name == "!" || !is_plain;
        let mut parts = Vec::new();
        while !self.eat("}") {
            if quoted && self.rest.starts_with('\'') || self.at_process_substitution() {
                return Err(SyntaxError::Expected("plain text in `${...}`"));
            }
            self.unquoted(&mut parts)?;
        }
        Ok(WordPart::Computed { parts, evaluates })
    }

    /// Reads arithmetic that starts with `opener`, unless the two brackets close apart, as those of
    /// nested subshells do.
    pub(super) fn arithmetic(&mut self, opener: &str) -> Result<Option<WordPart>> {
        let Some(inside) = self.rest.strip_prefix(opener) else { return Ok(None) };
        let end = closing_bracket(inside).ok_or(SyntaxError::Expected("))"))?;
        let (sum, rest) = inside.split_at(end);
        let Some(rest) = rest.strip_prefix("))") else { return Ok(None) };
        self.rest = rest;
        let Word(parts) = Parser::new(sum, self.depth).nested(Parser::document)?;
        let evaluates = sum.contains(|c: char| !c.is_ascii_digit() && !" +-*/%()".contains(c));
        Ok(Some(if evaluates {
            WordPart::Computed { parts, evaluates }
        } else {
            WordPart::Quoted("0".into())
        }))
    }
}
