//! Imports run one way.

use std::path::Path;

use regex::Regex;

/// A module may import those on later lines only.
const ORDER: &[&[&str]] = &[
    &["cli"],
    &["acp"],
    &["commands"],
    &["engine"],
    &["mcp"],
    &["tools"],
    &["context", "policy"],
    &["session"],
    &["llm"],
    &["config"],
    &["sys"],
];

/// Crates that only some modules may name.
const CONFINED: &[(&str, &[&str])] =
    &[("layers", &["cli", "acp"]), ("jsonrpsee", &["cli", "acp"]), ("rmcp", &["mcp"])];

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

#[test]
fn modules_import_only_those_below_them() {
    let import = Regex::new(r"\bcrate::(\{|\w+)").unwrap();
    let mut faults = Vec::new();
    for (path, module, code) in sources() {
        for (_, [target]) in import.captures_iter(&code).map(|found| found.extract()) {
            if target == "{" {
                faults.push(format!("{path} groups `crate::{{..}}`, which hides what it imports"));
            } else if target != module && rank(target) <= rank(&module) {
                faults.push(format!("{path} imports {target}"));
            }
        }
    }
    assert!(faults.is_empty(), "{faults:#?}");
}

#[test]
fn protocol_crates_stay_at_the_edge() {
    let sources = sources();
    for (name, allowed) in CONFINED {
        let mention = Regex::new(&format!(r"(^|[^:\w]){name}::")).unwrap();
        for (path, module, code) in &sources {
            assert!(
                allowed.contains(&module.as_str()) || !mention.is_match(code),
                "{path} names {name}"
            );
        }
    }
}
