//! The parser's place in the text, and the small moves that every part of the grammar makes.

use std::cell::OnceCell;
use std::rc::Rc;

use super::tree::Word;

/// How deep groups, substitutions and wrapped commands may nest.
pub const MAX_DEPTH: usize = 40;

#[derive(Debug, thiserror::Error)]
pub enum SyntaxError {
    #[error("is too long or too deeply nested to check")]
    TooComplex,
    #[error("cannot be parsed: expected {0}")]
    Expected(&'static str),
}

pub type Result<T> = std::result::Result<T, SyntaxError>;

pub struct Parser<'a> {
    /// The text that has not been read yet.
    pub rest: &'a str,
    pub depth: usize,
    /// Each `<<` of the current line adds a here-document, whose body is read at the line's end.
    pub pending: Vec<HereDocument>,
}

pub struct HereDocument {
    pub delimiter: String,
    pub expands: bool,
    pub strips_tabs: bool,
    /// The redirect in the tree shares this cell, and so gets the body once it has been read.
    pub body: Rc<OnceCell<Word>>,
}

pub fn ends_word(c: char) -> bool {
    matches!(c, ' ' | '\t' | '\n' | ';' | '&' | '|' | '(' | ')' | '<' | '>')
}

pub fn in_name(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}

pub fn is_name(text: &str) -> bool {
    text.starts_with(|c: char| !c.is_ascii_digit()) && text.chars().all(in_name)
}

impl<'a> Parser<'a> {
    pub fn new(rest: &'a str, depth: usize) -> Self {
        Self { rest, depth, pending: Vec::new() }
    }

    /// Moves past `prefix` if it comes next, and says whether it did.
    pub fn eat(&mut self, prefix: &str) -> bool {
        let Some(rest) = self.rest.strip_prefix(prefix) else { return false };
        self.rest = rest;
        true
    }

    pub fn take_while(&mut self, keep: impl Fn(char) -> bool) -> &'a str {
        let (taken, rest) =
            self.rest.split_at(self.rest.find(|c| !keep(c)).unwrap_or(self.rest.len()));
        self.rest = rest;
        taken
    }

    pub fn at_keyword(&self, keyword: &str) -> bool {
        self.rest
            .strip_prefix(keyword)
            .is_some_and(|rest| rest.chars().next().is_none_or(ends_word))
    }

    pub fn keyword(&mut self, keyword: &str) -> bool {
        self.skip_blanks();
        self.at_keyword(keyword) && self.eat(keyword)
    }

    pub fn expect_keyword(&mut self, keyword: &'static str) -> Result<()> {
        self.keyword(keyword).then_some(()).ok_or(SyntaxError::Expected(keyword))
    }

    pub fn expect(&mut self, text: &'static str) -> Result<()> {
        self.eat(text).then_some(()).ok_or(SyntaxError::Expected(text))
    }

    pub fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.depth >= MAX_DEPTH {
            return Err(SyntaxError::TooComplex);
        }
        self.depth += 1;
        let parsed = parse(self);
        self.depth -= 1;
        parsed
    }

    pub fn skip_blanks(&mut self) {
        while self.eat(" ") || self.eat("\t") || self.eat("\\\n") {}
        if self.rest.starts_with('#') {
            self.take_while(|c| c != '\n');
        }
    }
}
