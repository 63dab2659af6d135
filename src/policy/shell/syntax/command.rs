//! Lists, pipelines, compound commands and simple commands.

use super::parser::{Parser, Result, SyntaxError, ends_word, in_name, is_name};
use super::tree::{Joint, Node, NodeKind, Word, WordPart};

const CLOSERS: [&str; 8] = ["then", "elif", "else", "fi", "do", "done", "esac", "}"];

/// Parses `line`, which is already nested `depth` deep.
pub fn parse(line: &str, depth: usize) -> Result<Vec<Node>> {
    Parser::new(line, depth).whole_line()
}

fn node(kind: NodeKind) -> Node {
    Node { joint: Joint::Sequence, forked: false, kind, redirects: Vec::new() }
}

/// Makes a command that expands `words` and does nothing with them.
fn expansion_of(mut words: Vec<Word>) -> Node {
    words.insert(0, Word::literal(":"));
    node(NodeKind::Simple { assignments: Vec::new(), words })
}

impl Parser<'_> {
    pub(super) fn whole_line(mut self) -> Result<Vec<Node>> {
        let nodes = self.list()?;
        if self.rest.is_empty() { Ok(nodes) } else { Err(SyntaxError::Expected("a command")) }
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

    /// Reads commands up to the end of the text or of the enclosing construct.
    pub(super) fn list(&mut self) -> Result<Vec<Node>> {
        let mut nodes = Vec::new();
        let mut joint = Joint::Sequence;
        loop {
            self.skip_lines()?;
            if self.at_end_of_list() {
                let complete = joint == Joint::Sequence;
                return complete.then_some(nodes).ok_or(SyntaxError::Expected("a command"));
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
                joint = Joint::Pipe;
                node.forked = true;
            } else if self.eat("&") {
                node.forked = true;
            } else if !(self.at_end_of_list() || self.rest.starts_with('\n') || self.eat(";")) {
                return Err(SyntaxError::Expected("the end of a command"));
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
                let sum = WordPart::Computed { parts: Vec::new(), evaluates: true };
                nodes.push(expansion_of(vec![Word(vec![sum])]));
            }
            NodeKind::Group(nodes)
        } else if self.keyword("{") {
            NodeKind::Group(self.list_until("}")?)
        } else if self.keyword("!") || self.times_compound() {
            self.skip_blanks();
            NodeKind::Group(vec![self.nested(Self::command)?])
        } else if self.keyword("if") {
            self.conditional()?
        } else if self.keyword("while") || self.keyword("until") {
            let mut nodes = self.list_until("do")?;
            nodes.extend(self.list_until("done")?);
            NodeKind::Group(nodes)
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

    fn conditional(&mut self) -> Result<NodeKind> {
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
        Ok(NodeKind::Group(nodes))
    }

    fn for_loop(&mut self) -> Result<NodeKind> {
        self.skip_blanks();
        let mut values = Vec::from_iter(self.arithmetic("((")?.map(|sum| Word(vec![sum])));
        let name = self.take_while(in_name).to_owned();
        self.skip_lines()?;
        if self.keyword("in") {
            while let Some(value) = self.word()? {
                values.push(value);
            }
        }
        self.eat(";");
        self.skip_lines()?;
        self.expect_keyword("do")?;
        Ok(NodeKind::For { name, values, body: self.list_until("done")? })
    }

    fn case(&mut self) -> Result<NodeKind> {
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
        Ok(NodeKind::Group(nodes))
    }

    fn function(&mut self, name: String) -> Result<NodeKind> {
        self.skip_blanks();
        if self.eat("(") {
            self.skip_blanks();
            self.expect(")")?;
        }
        self.skip_lines()?;
        Ok(NodeKind::Function { name, body: vec![self.nested(Self::command)?] })
    }

    fn simple(&mut self) -> Result<Node> {
        let mut assignments = Vec::new();
        let mut words = Vec::new();
        let mut redirects = Vec::new();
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
                return Err(SyntaxError::Expected("a command"));
            }
            _ => NodeKind::Simple { assignments, words },
        };
        Ok(Node { redirects, ..node(kind) })
    }

    fn assignment(&mut self) -> Result<Option<(String, Word)>> {
        let mut ahead = Parser::new(self.rest, self.depth);
        let name = ahead.take_while(in_name);
        let appends = ahead.eat("+");
        if !is_name(name) || !ahead.eat("=") {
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
            parts = vec![WordPart::Computed { parts, evaluates: true }];
        }
        Ok(Some((name.to_owned(), Word(parts))))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::policy::shell::syntax::Redirect;

    fn words_of(node: &Node) -> Vec<String> {
        let NodeKind::Simple { words, .. } = &node.kind else { panic!("not a simple command") };
        words.iter().map(Word::text).collect()
    }

    #[test]
    fn quotes_and_escapes_are_taken_off() {
        let nodes = parse(r#"g"it" 'a b' c\ d $'\x41' # comment"#, 0).expect("it parses");
        assert_eq!(words_of(&nodes[0]), ["git", "a b", "c d", "A"]);
    }

    #[test]
    fn each_command_knows_how_it_is_tied_to_the_one_before() {
        let nodes = parse("a && b | c || d & e", 0).expect("it parses");
        let joints: Vec<_> = nodes.iter().map(|node| node.joint).collect();
        assert!(joints == [Joint::Sequence, Joint::And, Joint::Pipe, Joint::Or, Joint::Sequence]);
        let forked: Vec<_> = nodes.iter().map(|node| node.forked).collect();
        assert_eq!(forked, [false, true, false, true, false]);
    }

    #[test]
    fn a_here_document_is_text_and_the_command_after_it_is_not() {
        let nodes = parse("cat <<'END' >> log\nrm -r $x\nEND\nls", 0).expect("it parses");
        let [Redirect::Text(body), Redirect::Append(_)] = &nodes[0].redirects[..] else {
            panic!("other redirects");
        };
        assert_eq!(body.get().map(Word::text).as_deref(), Some("rm -r $x\n"));
        assert_eq!(words_of(&nodes[1]), ["ls"]);
    }

    #[test]
    fn what_is_incomplete_or_too_deep_is_refused() {
        for line in ["echo 'open", "ls &&", "if ls; then", "cat <<END\nno end", "ls )"] {
            assert!(matches!(parse(line, 0), Err(SyntaxError::Expected(_))), "{line}");
        }
        assert!(matches!(parse(&"( ".repeat(100), 0), Err(SyntaxError::TooComplex)));
    }
}
