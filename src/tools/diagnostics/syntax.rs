//! Finds syntax errors with no outside program.

use std::ops::ControlFlow;
use std::path::Path;
use std::time::Instant;

use serde::de::IgnoredAny;
use tree_sitter::{Language, Node, ParseOptions, ParseState, Parser, Tree};

use super::problem::Problem;
use super::{python, tokens};
use crate::text;

/// Later errors are mostly the consequences of earlier ones.
const MAX_PROBLEMS: usize = 100;
/// Each missing colon costs one more parse.
const MAX_COLONS: usize = 4;

#[derive(Clone, Copy)]
pub(super) enum Syntax {
    Json,
    Toml,
    Yaml,
    Python,
    JavaScript,
    TypeScript,
    Tsx,
    Go,
    Rust,
}

impl Syntax {
    pub fn of(path: &Path) -> Option<Self> {
        Some(match path.extension()?.to_str()?.to_lowercase().as_str() {
            "json" if may_have_comments(path) => return None,
            "json" => Self::Json,
            "toml" => Self::Toml,
            "yaml" | "yml" => Self::Yaml,
            "py" | "pyi" => Self::Python,
            "js" | "jsx" | "mjs" | "cjs" => Self::JavaScript,
            "ts" | "mts" | "cts" => Self::TypeScript,
            "tsx" => Self::Tsx,
            "go" => Self::Go,
            "rs" => Self::Rust,
            _ => return None,
        })
    }

    /// Gives a text's errors, or `None` if parsing it takes past the deadline. This blocks.
    pub fn problems(self, text: &str, deadline: Instant) -> Option<Vec<Problem>> {
        let grammar = match self {
            _ if text.trim().is_empty() => return Some(Vec::new()),
            Self::Json => return Some(json_problem(text).into_iter().collect()),
            Self::Toml => return Some(toml_problem(text).into_iter().collect()),
            Self::Yaml => return Some(yaml_problem(text).into_iter().collect()),
            Self::Python => tree_sitter_python::LANGUAGE,
            Self::JavaScript => tree_sitter_javascript::LANGUAGE,
            Self::TypeScript => tree_sitter_typescript::LANGUAGE_TYPESCRIPT,
            Self::Tsx => tree_sitter_typescript::LANGUAGE_TSX,
            Self::Go => tree_sitter_go::LANGUAGE,
            Self::Rust => tree_sitter_rust::LANGUAGE,
        };
        // Go's grammar wants a line end behind the last declaration.
        let text = format!("{text}\n");
        let grammar = grammar.into();
        let mut problems = match self {
            Self::Python => python_problems(&grammar, text, deadline)?,
            _ => tree_problems(parse(&grammar, &text, deadline)?.root_node(), &text),
        };
        problems.sort_by_key(|problem| (problem.line, problem.column));
        problems.truncate(MAX_PROBLEMS);
        Some(problems)
    }
}

/// Whether a `.json` file belongs to a program that allows comments and trailing commas in it.
fn may_have_comments(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let names = ["tsconfig", "jsconfig", ".eslintrc", "devcontainer", ".devcontainer"];
    let is_in = |dir| path.parent().is_some_and(|parent| parent.ends_with(dir));
    names.iter().any(|start| name.starts_with(start)) || is_in(".vscode") || is_in(".zed")
}

fn json_problem(text: &str) -> Option<Problem> {
    let error = serde_json::from_str::<IgnoredAny>(text).err()?;
    let message = error.to_string().split(" at line ").next()?.to_owned();
    Some(Problem::new(error.line(), error.column().max(1), message))
}

fn toml_problem(text: &str) -> Option<Problem> {
    let error = toml::from_str::<IgnoredAny>(text).err()?;
    let before = text::head(text, error.span().map_or(0, |span| span.start));
    let in_line = before.rsplit('\n').next().unwrap_or_default();
    Some(Problem::new(
        before.matches('\n').count() + 1,
        in_line.chars().count() + 1,
        error.message(),
    ))
}

fn yaml_problem(text: &str) -> Option<Problem> {
    use yaml_rust2::parser::{Event, Parser};

    // A template, such as Helm's, is YAML only once it is filled in.
    let is_directive =
        |line: &str| ["{{", "{%"].iter().any(|mark| line.trim_start().starts_with(mark));
    if text.lines().any(is_directive) || text.contains("{{ .") {
        return None;
    }
    let mut parser = Parser::new_from_str(text);
    let error = loop {
        match parser.next_token() {
            Ok((Event::StreamEnd, _)) => return None,
            Ok(_) => {}
            Err(error) => break error,
        }
    };
    let at = error.marker();
    Some(Problem::new(at.line(), at.col() + 1, error.info()))
}

fn parse(grammar: &Language, text: &str, deadline: Instant) -> Option<Tree> {
    let mut parser = Parser::new();
    parser.set_language(grammar).ok()?;
    let mut stop_when_late = |_: &ParseState| {
        if Instant::now() < deadline { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    };
    let options = ParseOptions::new().progress_callback(&mut stop_when_late);
    let mut read = |offset: usize, _| text.as_bytes().get(offset..).unwrap_or_default();
    parser.parse_with_options(&mut read, None, Some(options))
}

/// A missing colon makes the parser stumble over all that follows, so it is put in before the rest
/// is judged.
fn python_problems(
    grammar: &Language,
    mut text: String,
    deadline: Instant,
) -> Option<Vec<Problem>> {
    let mut problems = Vec::new();
    let mut tree = parse(grammar, &text, deadline)?;
    while problems.len() < MAX_COLONS && tree.root_node().has_error() {
        let Some(last) = python::end_without_colon(tree.root_node(), &text) else { break };
        let end = last.end_position();
        let Some((before, after)) = text.split_at_checked(last.end_byte()) else { break };
        let mended_text = format!("{before}:{after}");
        let mended = parse(grammar, &mended_text, deadline)?;
        // After another error, the words of a string may have been taken for code.
        let others = tree_problems(mended.root_node(), &mended_text);
        if others.iter().any(|other| other.line == end.row + 1) {
            break;
        }
        problems.push(Problem::new(end.row + 1, end.column + 1, "`:` is missing"));
        text = mended_text;
        tree = mended;
    }
    problems.extend(tree_problems(tree.root_node(), &text));
    problems.extend(python::indentation_problems(tree.root_node()));
    Some(problems)
}

/// Gives a problem for each innermost node that has an error.
fn tree_problems(root: Node, text: &str) -> Vec<Problem> {
    if !root.has_error() {
        return Vec::new();
    }
    let has_open_bracket = tokens::of(root).iter().map(tokens::opens).sum::<isize>() > 0;
    let mut problems = Vec::new();
    let mut open = vec![root];
    while let Some(node) = open.pop() {
        let known = open.len();
        open.extend(node.children(&mut node.walk()).filter(Node::has_error));
        if open.len() > known {
            continue;
        }
        let source = text.get(node.byte_range()).unwrap_or_default();
        let message = match source.lines().map(str::trim).find(|line| !line.is_empty()) {
            _ if node.is_missing() => format!("`{}` is missing", node.kind()),
            None => "something is missing here".to_owned(),
            Some(line) => {
                // A cut line could end in half a secret, which would not be recognised.
                let shown = if line.len() <= 100 { line } else { "…" };
                format!("`{shown}` does not parse")
            }
        };
        let start = node.start_position();
        let hint =
            if has_open_bracket && !node.is_missing() { "; a bracket is not closed" } else { "" };
        problems.push(Problem { line: start.row + 1, column: start.column + 1, message, hint });
    }
    problems
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    fn lines_with_problems(name: &str, text: &str) -> Vec<usize> {
        let syntax = Syntax::of(Path::new(name)).expect("the syntax is known");
        let problems = syntax.problems(text, Instant::now() + Duration::from_secs(600));
        problems.expect("there is time").iter().map(|problem| problem.line).collect()
    }

    #[test]
    fn each_language_passes_sound_text_and_finds_the_faulty_line() {
        for (name, sound, faulty) in [
            ("a.json", "{\n\"a\": [1e999]}", "{\n\"a\": 1,}"),
            ("a.toml", "a = 1\nb = 2026-01-01", "a = 1\na = 2"),
            ("a.YML", "a: !Ref b\n---\nc: ${{ d }}", "a: 1\n b: 2"),
            (
                "a.py",
                "x = 1\nmatch x:\n    case 1: a; b\n  # note\n    case _:\n        c",
                "x = 1\nprint(1",
            ),
            ("a.jsx", "let a;\nconst b = <p>{a?.c}</p>", "let a;\nlet b = (1;"),
            ("a.ts", "let a;\nconst b = <T>(c: T) => c", "let a;\nlet b: = 1;"),
            ("a.tsx", "let a: B;\n<p>{a}</p>", "let a: B;\n<p>{a</p>"),
            ("a.go", "package a\ntype B[T any] struct{}", "package a\nfunc b( {}"),
            (
                "a.rs",
                "fn a() {\n    if let Some(b) = c && d {}\n}",
                "fn a() {\n    let b = 1\n    let c = 2;\n}",
            ),
        ] {
            assert_eq!(lines_with_problems(name, sound), [0; 0], "{name}");
            assert_eq!(lines_with_problems(name, faulty).first(), Some(&2), "{name}");
        }
    }

    #[test]
    fn python_must_be_indented_evenly() {
        for faulty in [
            "def f():\nreturn 1",
            "def f():\n    # only a note\n",
            "a = 1\n    b = 2",
            "if a:\n    b\n      c",
            "if a:\n    b\n  c",
            "  a = 1",
        ] {
            assert!(!lines_with_problems("a.py", faulty).is_empty(), "{faulty}");
        }
    }

    #[test]
    fn dialects_are_not_taken_for_faults() {
        assert!(Syntax::of(Path::new("tsconfig.build.json")).is_none());
        assert_eq!(lines_with_problems("a.yaml", "{{- if .On }}\na: 1\n{{- end }}"), [0; 0]);
    }
}
