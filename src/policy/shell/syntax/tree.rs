//! What the parser makes of a command line.

use std::cell::OnceCell;
use std::rc::Rc;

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
    pub kind: NodeKind,
    pub redirects: Vec<Redirect>,
}

pub enum NodeKind {
    Simple {
        assignments: Vec<(String, Word)>,
        words: Vec<Word>,
    },
    /// This is any compound command: which of its parts run, and how often, makes no difference here.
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

pub enum Redirect {
    Read(Word),
    /// The shell empties the file before the command starts.
    Overwrite(Word),
    /// The file keeps what it holds, as with `>>` and `<>`.
    Append(Word),
    /// The word after `>&` names a descriptor, or else a file to write.
    Duplicate(Word),
    /// This is a here-string or here-document. The latter is filled in at the end of its line.
    Text(Rc<OnceCell<Word>>),
}

pub struct Word(pub Vec<WordPart>);

pub enum WordPart {
    /// In unquoted text, wildcards and braces are live.
    Bare(String),
    Quoted(String),
    Variable {
        name: String,
        quoted: bool,
    },
    /// These commands stood in `$(...)` or backticks.
    Substitution {
        nodes: Vec<Node>,
        quoted: bool,
    },
    /// These commands stood in `<(...)` or `>(...)`.
    Process(Vec<Node>),
    /// Arithmetic, or `${...}` with an operator, works out a value from `parts`. It `evaluates`
    /// if the shell may assign to a variable on the way, or treat a variable's value as code.
    Computed {
        parts: Vec<WordPart>,
        evaluates: bool,
    },
}

impl Word {
    pub fn literal(text: &str) -> Self {
        Self(vec![WordPart::Quoted(text.to_owned())])
    }

    /// Returns the word without its quotes and expansions.
    pub fn text(&self) -> String {
        let texts = self.0.iter().map(|part| match part {
            WordPart::Bare(text) | WordPart::Quoted(text) => text.as_str(),
            _ => "",
        });
        texts.collect()
    }
}
