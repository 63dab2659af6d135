//! A parser for POSIX and bash command lines that keeps only what decides their effect.
//!
//! The text comes from a model, so the parser never backtracks and limits its depth. It refuses
//! what it does not understand, and what two shells would read differently.

mod command;
mod parser;
mod redirect;
mod tree;
mod word;

pub use command::parse;
pub use parser::{MAX_DEPTH, SyntaxError};
pub use tree::{Joint, Node, NodeKind, Redirect, Word, WordPart};
