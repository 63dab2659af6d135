//! Reads a parsed text as a row of tokens, which stays true where the tree is the parser's guess.

use tree_sitter::Node;

/// Gives the tokens that are in the text, in order and without comments. A string that parses is
/// one token.
pub(super) fn of(root: Node) -> Vec<Node> {
    let mut tokens = Vec::new();
    let mut open = vec![root];
    while let Some(node) = open.pop() {
        if node.byte_range().is_empty() || node.kind().ends_with("comment") {
            continue;
        }
        if node.child_count() == 0 || (node.kind() == "string" && !node.has_error()) {
            tokens.push(node);
        } else {
            let known = open.len();
            open.extend(node.children(&mut node.walk()));
            open[known..].reverse();
        }
    }
    tokens
}

/// Gives how many brackets a token opens, which is negative if it closes one.
pub(super) fn opens(token: &Node) -> isize {
    match token.kind() {
        "(" | "[" | "{" | "${" => 1,
        ")" | "]" | "}" => -1,
        _ => 0,
    }
}
