//! Redirects and here-documents.

use std::{cell::OnceCell, rc::Rc};

use super::parser::{HereDocument, Parser, Result, SyntaxError};
use super::tree::{Redirect, Word, WordPart};

impl Parser<'_> {
    pub(super) fn here_document(&mut self, document: &HereDocument) -> Result<()> {
        let mut text = String::new();
        loop {
            if self.rest.is_empty() {
                return Err(SyntaxError::Expected("the end of a here-document"));
            }
            let mut line = String::new();
            loop {
                let piece = self.take_while(|c| c != '\n');
                line.push_str(piece);
                if !(self.eat("\n") && document.expands && continues(piece)) {
                    break;
                }
                line.pop();
            }
            let line = if document.strips_tabs { line.trim_start_matches('\t') } else { &line };
            if line == document.delimiter {
                break;
            }
            text.extend([line, "\n"]);
        }
        let body = if document.expands {
            Parser::new(&text, self.depth).document()?
        } else {
            Word::literal(&text)
        };
        document.body.get_or_init(|| body);
        Ok(())
    }

    /// Adds the redirect that comes next, if one does.
    pub(super) fn redirect(&mut self, redirects: &mut Vec<Redirect>) -> Result<bool> {
        const OPERATORS: [&str; 12] =
            ["<<<", "<<-", "<<", "<&", "<>", "<", "&>>", "&>", ">>", ">&", ">|", ">"];
        self.skip_blanks();
        let mut ahead = Parser::new(self.rest, self.depth);
        let numbered = !ahead.take_while(|c| c.is_ascii_digit()).is_empty();
        if ahead.at_process_substitution() || numbered && ahead.rest.starts_with('&') {
            return Ok(false);
        }
        let Some(operator) = OPERATORS.into_iter().find(|operator| ahead.eat(operator)) else {
            return Ok(false);
        };
        self.rest = ahead.rest;
        let target = self.required_word()?;
        // A POSIX shell ends the command at the `&` and would run a further word as a program.
        if operator.starts_with('&') && self.word()?.is_some_and(|word| word.text() != "2") {
            return Err(SyntaxError::Expected("the end of the command after `&>`"));
        }
        redirects.push(match operator {
            "<" | "<&" => Redirect::Read(target),
            ">&" => Redirect::Duplicate(target),
            "<<<" => Redirect::Text(Rc::new(target.into())),
            "<<" | "<<-" => self.await_document(&target, operator == "<<-")?,
            ">>" | "&>>" | "<>" => Redirect::Append(target),
            _ => Redirect::Overwrite(target),
        });
        Ok(true)
    }

    fn await_document(&mut self, delimiter: &Word, strips_tabs: bool) -> Result<Redirect> {
        if !delimiter.0.iter().all(|part| matches!(part, WordPart::Bare(_) | WordPart::Quoted(_))) {
            return Err(SyntaxError::Expected("a plain word after `<<`"));
        }
        let body = Rc::new(OnceCell::new());
        self.pending.push(HereDocument {
            delimiter: delimiter.text(),
            expands: delimiter.0.iter().all(|part| matches!(part, WordPart::Bare(_))),
            strips_tabs,
            body: Rc::clone(&body),
        });
        Ok(Redirect::Text(body))
    }
}

/// Whether `line` ends in a backslash that joins the next line to it.
fn continues(line: &str) -> bool {
    line.bytes().rev().take_while(|&byte| byte == b'\\').count() % 2 == 1
}
