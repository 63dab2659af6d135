//! The inside of a shell word: quotes, escapes, variables and substitutions.

use super::{Error, Node, Parser, Result, ends_word, parse};

pub struct Word(pub Vec<Part>);

pub enum Part {
    /// Unquoted text, in which wildcards and braces are live.
    Bare(String),
    Quoted(String),
    Variable {
        name: String,
        quoted: bool,
    },
    /// `$(...)` or backticks.
    Substitution {
        nodes: Vec<Node>,
        quoted: bool,
    },
    /// `<(...)` or `>(...)`.
    Process(Vec<Node>),
    /// A value worked out from `parts`: arithmetic, or `${...}` with an operator. It `evaluates`
    /// if the shell may assign to a variable on the way, or treat a variable's value as code.
    Computed {
        parts: Vec<Part>,
        evaluates: bool,
    },
}

impl Word {
    pub fn literal(text: &str) -> Self {
        Self(vec![Part::Quoted(text.to_owned())])
    }

    /// The word without its quotes and expansions.
    pub fn text(&self) -> String {
        let texts = self.0.iter().map(|part| match part {
            Part::Bare(text) | Part::Quoted(text) => text.as_str(),
            _ => "",
        });
        texts.collect()
    }
}

pub(super) fn in_name(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}

pub(super) fn is_name(text: &str) -> bool {
    text.starts_with(|c: char| !c.is_ascii_digit()) && text.chars().all(in_name)
}

fn push(parts: &mut Vec<Part>, c: char, quoted: bool) {
    match (parts.last_mut(), quoted) {
        (Some(Part::Quoted(text)), true) | (Some(Part::Bare(text)), false) => text.push(c),
        (_, true) => parts.push(Part::Quoted(c.into())),
        (_, false) => parts.push(Part::Bare(c.into())),
    }
}

impl Parser<'_> {
    fn next(&mut self, expected: &'static str) -> Result<char> {
        let mut chars = self.rest.chars();
        let c = chars.next().ok_or(Error::Expected(expected))?;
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
        self.word()?.ok_or(Error::Expected("a word"))
    }

    /// The parts up to the next unquoted blank or operator.
    pub(super) fn parts(&mut self) -> Result<Vec<Part>> {
        let mut parts = Vec::new();
        loop {
            if self.eat("<(") || self.eat(">(") {
                parts.push(Part::Process(self.substitution()?));
            } else if self.rest.chars().next().is_none_or(ends_word) {
                return Ok(parts);
            } else {
                self.unquoted(&mut parts)?;
            }
        }
    }

    /// The body of a here-document whose delimiter has no quotes.
    pub(super) fn document(&mut self) -> Result<Word> {
        let mut parts = Vec::new();
        while !self.rest.is_empty() {
            self.quoted(&mut parts)?;
        }
        Ok(Word(parts))
    }

    /// Takes one character, quotation or expansion outside of quotes.
    fn unquoted(&mut self, parts: &mut Vec<Part>) -> Result<()> {
        if self.eat("\\\n") {
        } else if self.eat("\\") {
            push(parts, self.next("a character after the backslash")?, true);
        } else if self.eat("'") {
            parts.push(Part::Quoted(self.take_while(|c| c != '\'').to_owned()));
            self.expect("'")?;
        } else if self.eat("$'") {
            parts.push(Part::Quoted(self.escaped_text()?));
        } else if self.eat("\"") || self.eat("$\"") {
            parts.push(Part::Quoted(String::new()));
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
    fn quoted(&mut self, parts: &mut Vec<Part>) -> Result<()> {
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

    /// The rest of `$'...'`.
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
            .ok_or(Error::Expected("a known escape"))
    }

    fn expansion(&mut self, quoted: bool) -> Result<Option<Part>> {
        if !self.rest.starts_with(['$', '`']) {
            return Ok(None);
        }
        Ok(Some(if self.eat("`") {
            Part::Substitution { nodes: self.backticks(quoted)?, quoted }
        } else if self.rest.starts_with("$[") || self.rest.starts_with("$\\\n") {
            return Err(Error::Expected("a name or bracket after `$`"));
        } else if let Some(sum) = self.arithmetic("$((")? {
            sum
        } else if self.eat("$(") {
            Part::Substitution { nodes: self.substitution()?, quoted }
        } else if self.eat("${") {
            self.nested(|parser| parser.braced(quoted))?
        } else {
            self.eat("$");
            match self.parameter() {
                name if name.is_empty() => Part::Quoted("$".into()),
                name => Part::Variable { name, quoted },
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
        if !std::mem::replace(&mut self.pending, waiting).is_empty() {
            return Err(Error::Expected("the end of a here-document"));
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
        parse(&line, self.depth)
    }

    /// The rest of `${...}`.
    fn braced(&mut self, quoted: bool) -> Result<Part> {
        const PLAIN: [&str; 11] = [":-", ":+", ":?", "-", "+", "?", "#", "%", "/", "^", ","];
        if self.rest.starts_with([' ', '\t', '\n', '|']) {
            return Err(Error::Expected("a name after `${`"));
        }
        let name = self.parameter();
        if self.eat("}") {
            return Ok(Part::Variable { name, quoted });
        }
        let is_length = name == "#" && self.rest.trim_start_matches(in_name).starts_with('}');
        let is_plain = is_length || PLAIN.iter().any(|sign| self.rest.starts_with(sign));
        let evaluates = name == "!" || !is_plain;
        let mut parts = Vec::new();
        while !self.eat("}") {
            if quoted && self.rest.starts_with('\'') || self.at_process_substitution() {
                return Err(Error::Expected("plain text in `${...}`"));
            }
            self.unquoted(&mut parts)?;
        }
        Ok(Part::Computed { parts, evaluates })
    }

    /// Arithmetic that starts with `opener`, unless the two brackets close apart, as those of
    /// nested subshells do.
    pub(super) fn arithmetic(&mut self, opener: &str) -> Result<Option<Part>> {
        let Some(inside) = self.rest.strip_prefix(opener) else { return Ok(None) };
        let mut open = 1_usize;
        let end = inside.find(|c| {
            open = open + usize::from(c == '(') - usize::from(c == ')');
            open == 0
        });
        let (sum, rest) = inside.split_at(end.ok_or(Error::Expected("))"))?);
        let Some(rest) = rest.strip_prefix("))") else { return Ok(None) };
        self.rest = rest;
        let Word(parts) = Parser::new(sum, self.depth).nested(Parser::document)?;
        let evaluates = sum.contains(|c: char| !c.is_ascii_digit() && !" +-*/%()".contains(c));
        Ok(Some(match evaluates {
            true => Part::Computed { parts, evaluates },
            false => Part::Quoted("0".into()),
        }))
    }
}
