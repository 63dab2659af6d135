//! Finds the faults of Python that its tree-sitter grammar lets pass, or blames on the wrong code.

use tree_sitter::Node;

use super::problem::Problem;
use super::tokens;

const BLOCK_KEYWORDS: [&str; 12] = [
    "async", "class", "def", "elif", "else", "except", "finally", "for", "if", "try", "while",
    "with",
];

/// Gives the last token of the first statement that opens a block and has no colon.
pub(super) fn end_without_colon<'a>(module: Node<'a>, text: &str) -> Option<Node<'a>> {
    let source = |token: &Node| text.get(token.byte_range()).unwrap_or_default();
    let mut tokens = tokens::of(module).into_iter().peekable();
    while let Some(mut last) = tokens.next() {
        let mut needs_colon = BLOCK_KEYWORDS.contains(&source(&last));
        let mut depth = tokens::opens(&last);
        while let Some(token) = tokens.next_if(|next| {
            let gap = text.get(last.end_byte()..next.start_byte()).unwrap_or_default();
            // A backslash further on in the gap is in a comment, and joins no lines.
            depth > 0 || !gap.contains('\n') || gap.trim_start().starts_with('\\')
        }) {
            depth += tokens::opens(&token);
            needs_colon &= depth > 0 || source(&token) != ":";
            last = token;
        }
        if needs_colon && depth == 0 {
            return Some(last);
        }
    }
    None
}

pub(super) fn indentation_problems(module: Node) -> Vec<Problem> {
    let mut problems = Vec::new();
    let mut open = vec![module];
    while let Some(node) = open.pop() {
        let mut cursor = node.walk();
        let children = node.named_children(&mut cursor).filter(|child| !child.is_extra());
        let children: Vec<Node> = children.collect();
        // Around a node that does not parse, the blocks are the parser's guess.
        if !node.has_error() {
            problems.extend(match (node.kind(), children.first()) {
                ("block", None) => Some(problem(node, "an indented block is missing")),
                ("block", Some(first)) => uneven(&children, first.start_position().column),
                ("module", _) => uneven(&children, 0),
                _ => None,
            });
        }
        open.extend(children);
    }
    problems
}

/// Gives a problem for the first statement that starts its line at another column.
fn uneven(statements: &[Node], column: usize) -> Option<Problem> {
    let mut previous_row = None;
    for statement in statements {
        let start = statement.start_position();
        if previous_row != Some(start.row) && start.column != column {
            return Some(problem(*statement, "this indentation fits no open block"));
        }
        previous_row = Some(statement.end_position().row);
    }
    None
}

fn problem(node: Node, message: &str) -> Problem {
    let start = node.start_position();
    Problem::new(start.row + 1, start.column + 1, message)
}
