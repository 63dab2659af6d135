//! A parser for POSIX and bash command lines that keeps only what decides their effect.
//!
//! The text comes from a model, so the parser never backtracks and limits its depth. It refuses
//! what it does not understand, and what two shells would read differently.

mod redirect;
mod word;

use redirect::HereDocument;
pub use redirect::Redirect;
pub use word::{Part, Word};

/// How deep groups, substitutions and wrapped commands may nest.
pub const MAX_DEPTH: usize = 40;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("is too long or too deeply nested to check")]
    TooComplex,
    #[error("cannot be parsed: expected {0}")]
    Expected(&'static str),
}

type Result<T> = std::result::Result<T, Error>;

/// How a command is tied to the one before it.
#[derive(Clone, Copy, PartialEq)]
pub enum Joint {
    Sequence,
    And,
    Or,
    Pipe,
}

pub struct Node {
    pub joint: Joint,
    /// Whether it runs in a shell of its own, because `|` or `&` follows.
    pub forked: bool,
    pub kind: Kind,
    pub redirects: Vec<Redirect>,
}

pub enum Kind {
    Simple {
        assignments: Vec<(String, Word)>,
        words: Vec<Word>,
    },
    /// Any compound command: which of its parts run, and how often, makes no difference here.
    Group(Vec<Node>),
    For {
        name: String,
        values: Vec<Word>,
        body: Vec<Node>,
    },
    Function {
        name: String,
        body: Vec<Node>,
    },
}

/// Parses `line`, which is already nested `depth` deep.
pub fn parse(line: &str, depth: usize) -> Result<Vec<Node>> {
    let mut parser = Parser::new(line, depth);
    let nodes = parser.list()?;
    if parser.rest.is_empty() { Ok(nodes) } else { Err(Error::Expected("a command")) }
}

struct Parser<'a> {
    rest: &'a str,
    depth: usize,
    pending: Vec<HereDocument>,
}

const CLOSERS: [&str; 8] = ["then", "elif", "else", "fi", "do", "done", "esac", "}"];

fn ends_word(c: char) -> bool {
    matches!(c, ' ' | '\t' | '\n' | ';' | '&' | '|' | '(' | ')' | '<' | '>')
}

fn node(kind: Kind) -> Node {
    Node { joint: Joint::Sequence, forked: false, kind, redirects: Vec::new() }
}

/// A command that expands `words` and does nothing with them.
fn expansion_of(mut words: Vec<Word>) -> Node {
    words.insert(0, Word::literal(":"));
    node(Kind::Simple { assignments: Vec::new(), words })
}

impl<'a> Parser<'a> {
    fn new(rest: &'a str, depth: usize) -> Self {
        Self { rest, depth, pending: Vec::new() }
    }

    fn eat(&mut self, prefix: &str) -> bool {
        self.rest.strip_prefix(prefix).map(|rest| self.rest = rest).is_some()
    }

    fn take_while(&mut self, keep: impl Fn(char) -> bool) -> &'a str {
        let (taken, rest) =
            self.rest.split_at(self.rest.find(|c| !keep(c)).unwrap_or(self.rest.len()));
        self.rest = rest;
        taken
    }

    fn at_keyword(&self, keyword: &str) -> bool {
        self.rest
            .strip_prefix(keyword)
            .is_some_and(|rest| rest.chars().next().is_none_or(ends_word))
    }

    fn keyword(&mut self, keyword: &str) -> bool {
        self.skip_blanks();
        self.at_keyword(keyword) && self.eat(keyword)
    }

    fn expect_keyword(&mut self, keyword: &'static str) -> Result<()> {
        self.keyword(keyword).then_some(()).ok_or(Error::Expected(keyword))
    }

    fn expect(&mut self, text: &'static str) -> Result<()> {
        self.eat(text).then_some(()).ok_or(Error::Expected(text))
    }

    fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.depth >= MAX_DEPTH {
            return Err(Error::TooComplex);
        }
        self.depth += 1;
        let parsed = parse(self);
        self.depth -= 1;
        parsed
    }

    fn skip_blanks(&mut self) {
        while self.eat(" ") || self.eat("\t") || self.eat("\\\n") {}
        if self.rest.starts_with('#') {
            self.take_while(|c| c != '\n');
        }
    }

    fn skip_lines(&mut self) -> Result<()> {
        self.skip_blanks();
        while self.eat("\n") {
            for document in std::mem::take(&mut self.pending) {
                self.here_document(&document)?;
            }
            self.skip_blanks();
        }
        Ok(())
    }

    /// Commands up to the end of the text or of the enclosing construct.
    fn list(&mut self) -> Result<Vec<Node>> {
        let mut nodes = Vec::new();
        let mut joint = Joint::Sequence;
        loop {
            self.skip_lines()?;
            if self.at_end_of_list() {
                let complete = joint == Joint::Sequence;
                return complete.then_some(nodes).ok_or(Error::Expected("a command"));
            }
            let mut node = self.nested(Self::command)?;
            self.skip_blanks();
            node.joint = joint;
            joint = Joint::Sequence;
            if self.eat("&&") {
                joint = Joint::And;
            } else if self.eat("||") {
                joint = Joint::Or;
            } else if self.eat("|&") || self.eat("|") {
                (joint, node.forked) = (Joint::Pipe, true);
            } else if self.eat("&") {
                node.forked = true;
            } else if !(self.at_end_of_list() || self.rest.starts_with('\n') || self.eat(";")) {
                return Err(Error::Expected("the end of a command"));
            }
            nodes.push(node);
        }
    }

    fn at_end_of_list(&self) -> bool {
        self.rest.is_empty()
            || [")", ";;", ";&"].iter().any(|end| self.rest.starts_with(end))
            || CLOSERS.iter().any(|closer| self.at_keyword(closer))
    }

    fn list_until(&mut self, closer: &'static str) -> Result<Vec<Node>> {
        let nodes = self.list()?;
        self.expect_keyword(closer)?;
        Ok(nodes)
    }

    fn command(&mut self) -> Result<Node> {
        let kind = if self.eat("(") {
            let doubled = self.rest.starts_with('(');
            let mut nodes = self.list()?;
            self.expect(")")?;
            if doubled {
                // `((...))` is two subshells to a POSIX shell and arithmetic to bash: count both.
                let sum = Part::Computed { parts: Vec::new(), evaluates: true };
                nodes.push(expansion_of(vec![Word(vec![sum])]));
            }
            Kind::Group(nodes)
        } else if self.keyword("{") {
            Kind::Group(self.list_until("}")?)
        } else if self.keyword("!") || self.times_compound() {
            self.skip_blanks();
            Kind::Group(vec![self.nested(Self::command)?])
        } else if self.keyword("if") {
            self.conditional()?
        } else if self.keyword("while") || self.keyword("until") {
            let mut nodes = self.list_until("do")?;
            nodes.extend(self.list_until("done")?);
            Kind::Group(nodes)
        } else if self.keyword("for") {
            self.for_loop()?
        } else if self.keyword("case") {
            self.case()?
        } else if self.keyword("function") {
            self.skip_blanks();
            let name = self.take_while(|c| !ends_word(c));
            self.function(name.to_owned())?
        } else {
            return self.simple();
        };
        let mut node = node(kind);
        while self.redirect(&mut node.redirects)? {}
        Ok(node)
    }

    /// Takes `time` before a compound command. Before a simple one it is a wrapper like any other.
    fn times_compound(&mut self) -> bool {
        let mut ahead = Parser::new(self.rest, self.depth);
        ahead.keyword("time")
            && (["{", "!", "if", "for", "while", "until", "case"].iter().any(|k| ahead.keyword(k))
                || ahead.eat("("))
            && self.keyword("time")
    }

    fn conditional(&mut self) -> Result<Kind> {
        let mut nodes = Vec::new();
        loop {
            nodes.extend(self.list_until("then")?);
            nodes.extend(self.list()?);
            if !self.keyword("elif") {
                break;
            }
        }
        if self.keyword("else") {
            nodes.extend(self.list()?);
        }
        self.expect_keyword("fi")?;
        Ok(Kind::Group(nodes))
    }

    fn for_loop(&mut self) -> Result<Kind> {
        self.skip_blanks();
        let mut values = Vec::from_iter(self.arithmetic("((")?.map(|sum| Word(vec![sum])));
        let name = self.take_while(word::in_name).to_owned();
        self.skip_lines()?;
        if self.keyword("in") {
            while let Some(value) = self.word()? {
                values.push(value);
            }
        }
        self.eat(";");
        self.skip_lines()?;
        self.expect_keyword("do")?;
        Ok(Kind::For { name, values, body: self.list_until("done")? })
    }

    fn case(&mut self) -> Result<Kind> {
        let mut words = vec![self.required_word()?];
        let mut nodes = Vec::new();
        self.skip_lines()?;
        self.expect_keyword("in")?;
        self.skip_lines()?;
        while !self.keyword("esac") {
            self.eat("(");
            loop {
                words.push(self.required_word()?);
                self.skip_blanks();
                if !self.eat("|") {
                    break;
                }
            }
            self.expect(")")?;
            nodes.extend(self.list()?);
            let _ = self.eat(";;&") || self.eat(";;") || self.eat(";&");
            self.skip_lines()?;
        }
        nodes.insert(0, expansion_of(words));
        Ok(Kind::Group(nodes))
    }

    fn function(&mut self, name: String) -> Result<Kind> {
        self.skip_blanks();
        if self.eat("(") {
            self.skip_blanks();
            self.expect(")")?;
        }
        self.skip_lines()?;
        Ok(Kind::Function { name, body: vec![self.nested(Self::command)?] })
    }

    fn simple(&mut self) -> Result<Node> {
        let (mut assignments, mut words, mut redirects) = (Vec::new(), Vec::new(), Vec::new());
        loop {
            if self.redirect(&mut redirects)? {
                continue;
            }
            if words.is_empty()
                && let Some(assignment) = self.assignment()?
            {
                assignments.push(assignment);
            } else if let Some(word) = self.word()? {
                words.push(word);
            } else {
                break;
            }
        }
        let kind = match words.as_slice() {
            [name] if self.rest.starts_with('(') && assignments.is_empty() => {
                self.function(name.text())?
            }
            [] if assignments.is_empty() && redirects.is_empty() => {
                return Err(Error::Expected("a command"));
            }
            _ => Kind::Simple { assignments, words },
        };
        Ok(Node { redirects, ..node(kind) })
    }

    fn assignment(&mut self) -> Result<Option<(String, Word)>> {
        let mut ahead = Parser::new(self.rest, self.depth);
        let name = ahead.take_while(word::in_name);
        let appends = ahead.eat("+");
        if !word::is_name(name) || !ahead.eat("=") {
            return Ok(None);
        }
        self.rest = ahead.rest;
        let mut parts = Vec::new();
        let is_array = self.eat("(");
        if is_array {
            self.skip_lines()?;
            while !self.eat(")") {
                parts.extend(self.required_word()?.0);
                self.skip_lines()?;
            }
        } else {
            parts = self.parts()?;
        }
        if is_array || appends {
            parts = vec![Part::Computed { parts, evaluates: true }];
        }
        Ok(Some((name.to_owned(), Word(parts))))
    }
}
