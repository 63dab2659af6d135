//! Imports run one way.

use std::path::Path;

use regex::Regex;

/// A module may import those on later lines only.
const ORDER: &[&[&str]] = &[
    &["cli"],
    &["acp"],
    &["tool_stack"],
    &["commands"],
    &["engine"],
    &["passes"],
    &["briefing"],
    &["setup"],
    &["mcp"],
    &["tools"],
    &["hooks"],
    &["checkpoint"],
    &["turn"],
    &["knowledge", "policy"],
    &["session"],
    &["llm", "sandbox"],
    &["net"],
    &["config"],
    &["auth", "providers", "trust", "compat"],
    &["sys"],
    &["text"],
];

/// Crates that only some modules may name.
const CONFINED: &[(&str, &[&str])] = &[
    ("layers", &["cli", "acp", "tool_stack"]),
    ("jsonrpsee", &["cli", "acp"]),
    ("rmcp", &["mcp"]),
];

fn rank(module: &str) -> usize {
    let rank = ORDER.iter().position(|line| line.contains(&module));
    rank.unwrap_or_else(|| panic!("`{module}` has no place in the order of imports"))
}

/// The path, top-level module and code, less comments, of each file of the product.
fn sources() -> Vec<(String, String, String)> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let files = ignore::Walk::new(&root).flatten().map(ignore::DirEntry::into_path);
    let source = |file: std::path::PathBuf| {
        let path = file.strip_prefix(&root).ok()?.to_str()?.to_owned();
        let module = path.strip_suffix(".rs")?.split_once('/')?.0.to_owned();
        let text = std::fs::read_to_string(file).unwrap();
        Some((
            path,
            module,
            text.lines()
                .filter(|line| !line.trim().starts_with("//"))
                .collect::<Vec<_>>()
                .join("\n"),
        ))
    };
    let sources: Vec<_> = files.filter_map(source).collect();
    assert!(sources.len() > ORDER.len());
    sources
}

/// The modules that `code` names after `crate::`, alone or in a group.
fn imports(code: &str) -> Vec<&str> {
    let mut paths = Vec::new();
    for path in code.split("crate::").skip(1) {
        let Some(group) = path.strip_prefix('{') else {
            paths.push(path);
            continue;
        };
        let mut depth = 1;
        paths.push(group);
        for (at, mark) in group.match_indices(['{', '}', ',']) {
            match mark {
                "{" => depth += 1,
                "}" if depth == 1 => break,
                "}" => depth -= 1,
                _ => paths.extend((depth == 1).then(|| &group[at + 1..])),
            }
        }
    }
    let names = paths.into_iter().filter_map(|path| {
        path.trim_start().split(|c: char| !c.is_alphabetic() && c != '_').next()
    });
    names.filter(|name| !name.is_empty()).collect()
}

#[test]
fn modules_import_only_those_below_them() {
    assert_eq!(imports("use crate::{\n a::{x, y},\n b,\n}; crate::c::f(d, e)"), ["a", "b", "c"]);
    let mut faults = Vec::new();
    for (path, module, code) in sources() {
        let upward = |target: &&str| *target != module && rank(target) <= rank(&module);
        faults.extend(
            imports(&code)
                .into_iter()
                .filter(upward)
                .map(|target| format!("{path} imports {target}")),
        );
    }
    assert!(faults.is_empty(), "{faults:#?}");
}

#[test]
fn protocol_crates_stay_at_the_edge() {
    let sources = sources();
    for (name, allowed) in CONFINED {
        let mention = Regex::new(&format!(r"(^|[^:\w]){name}::")).unwrap();
        for (path, module, code) in &sources {
            // That module knows nothing of the protocol.
            let code = code.replace("layers::json::", "");
            assert!(
                allowed.contains(&module.as_str()) || !mention.is_match(&code),
                "{path} names {name}"
            );
        }
    }
}

/// These modules lie below the tools, and so name the tools' subjects in tables of their own.
#[test]
fn the_subjects_that_hooks_and_the_policy_name_are_those_of_real_tools() {
    let sources = sources();
    let declaration = Regex::new(r#"subject: "(@[a-z ]+)""#).unwrap();
    let of_tools = sources.iter().filter(|(_, module, _)| module == "tools");
    let declared: Vec<_> = of_tools
        .flat_map(|(.., code)| declaration.captures_iter(code))
        .map(|found| found[1].to_owned())
        .collect();
    let mention = Regex::new(r#""(@[a-z]+( [a-z-]+)?)""#).unwrap();
    let has_table = |path: &str| {
        ["hooks/", "policy/claude/", "policy/judge/"].iter().any(|start| path.starts_with(start))
    };
    for (path, _, code) in sources.iter().filter(|(path, ..)| has_table(path)) {
        for found in mention.captures_iter(code) {
            let named = &found[1];
            let is_real = declared.iter().any(|subject| named.starts_with(subject));
            assert!(is_real || named == "@coder", "{path} names `{named}`, which no tool has");
        }
    }
}
