//! No two files of a crate import each other, directly or through others.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

/// A path from the root of a crate, such as `["session", "History"]`.
type ItemPath = Vec<String>;

/// The `use` lines of one file that stay inside its crate.
#[derive(Default)]
struct Imports {
    /// What the file takes for its own code.
    private: Vec<ItemPath>,
    /// What it hands on with `pub use`. Whoever takes one of these depends on its true home.
    exported: Vec<ItemPath>,
}

/// The imports of every file below `dir`, by the path of its module.
fn read_modules(dir: &Path, parent: &[String], modules: &mut BTreeMap<ItemPath, Imports>) {
    for entry in fs::read_dir(dir).unwrap() {
        let path = entry.unwrap().path();
        let mut module = parent.to_vec();
        match path.file_stem().unwrap().to_str().unwrap() {
            "main" => continue,
            "mod" | "lib" => {}
            name => module.push(name.to_owned()),
        }
        if path.is_dir() {
            read_modules(&path, &module, modules);
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            let imports = imports_of(&module, &fs::read_to_string(&path).unwrap());
            modules.insert(module, imports);
        }
    }
}

fn imports_of(module: &[String], code: &str) -> Imports {
    let mut imports = Imports::default();
    for (at, _) in code.match_indices("use ") {
        let line_start = code[..at].rfind('\n').map_or(0, |end| end + 1);
        let list = match &code[line_start..at] {
            "" => &mut imports.private,
            "pub " | "pub(crate) " | "pub(super) " => &mut imports.exported,
            _ => continue,
        };
        let (tree, _) = code[at + "use ".len()..].split_once(';').unwrap();
        list.extend(flatten(tree).iter().map(|path| absolute(module, path)));
    }
    imports
}

/// Turns `a::{b, c::{d, e}}` into `a::b`, `a::c::d` and `a::c::e`.
fn flatten(tree: &str) -> Vec<String> {
    let mut paths = Vec::new();
    let mut prefixes = Vec::new();
    for piece in tree.split_inclusive(['{', '}', ',']) {
        let name = piece.trim_end_matches(['{', '}', ',']).split_whitespace().next().unwrap_or("");
        if piece.ends_with('{') {
            prefixes.push(name);
        } else if !name.is_empty() {
            paths.push(prefixes.concat() + name);
        }
        if piece.ends_with('}') {
            prefixes.pop();
        }
    }
    paths
}

/// A path of another crate comes out as an item of `module` itself, which is no import of a file.
fn absolute(module: &[String], path: &str) -> ItemPath {
    let mut absolute = module.to_vec();
    for step in path.split("::") {
        match step {
            "crate" => absolute.clear(),
            "super" => absolute.truncate(absolute.len() - 1),
            "self" => {}
            name => absolute.push(name.to_owned()),
        }
    }
    absolute
}

/// The module whose file defines an item.
fn home<'a>(modules: &'a BTreeMap<ItemPath, Imports>, item: &[String]) -> &'a ItemPath {
    let mut prefixes = (0..=item.len()).rev().map(|length| &item[..length]);
    let (module, imports) = prefixes.find_map(|prefix| modules.get_key_value(prefix)).unwrap();
    let name = item.get(module.len());
    let is_in_another_file = |path: &ItemPath| {
        !path.starts_with(module)
            || path.get(..=module.len()).is_some_and(|child| modules.contains_key(child))
    };
    let mut imported = imports.exported.iter().chain(&imports.private);
    match imported.find(|path| name.is_some() && path.last() == name && is_in_another_file(path)) {
        Some(source) => home(modules, source),
        None => module,
    }
}

/// Each group of files that reach each other by their imports.
fn circles(modules: &BTreeMap<ItemPath, Imports>) -> BTreeSet<Vec<String>> {
    let reached_from = |start: &ItemPath| {
        let mut reached = BTreeSet::new();
        let mut pending = vec![start.clone()];
        while let Some(module) = pending.pop() {
            for item in &modules[&module].private {
                let target = home(modules, item);
                if reached.insert(target) {
                    pending.push(target.clone());
                }
            }
        }
        reached
    };
    let reach: BTreeMap<_, _> =
        modules.keys().map(|module| (module, reached_from(module))).collect();
    let group_of = |module: &ItemPath| -> Vec<String> {
        let mutual = reach[module].iter().filter(|other| reach[*other].contains(module));
        mutual.map(|other| other.join("::")).collect()
    };
    modules.keys().map(group_of).filter(|group| group.len() > 1).collect()
}

#[test]
fn a_circle_is_found_through_a_re_export() {
    let files = [
        ("", "pub use a::One;\npub use b::Two;"),
        ("a", "use std::fmt;\nuse crate::{c::{self, Three}, Two as Second};"),
        ("b", "use super::One;"),
        ("c", "mod tests {\n    use crate::a::One;\n}"),
    ];
    let modules = files.map(|(name, code)| {
        let module = Vec::from_iter(name.split_terminator(' ').map(String::from));
        let imports = imports_of(&module, code);
        (module, imports)
    });
    assert_eq!(Vec::from_iter(circles(&modules.into())), [["a", "b"]]);
}

#[test]
fn no_files_import_each_other_in_a_circle() {
    let mut found = Vec::new();
    for root in ["src", "layers/src"] {
        let mut modules = BTreeMap::new();
        read_modules(&Path::new(env!("CARGO_MANIFEST_DIR")).join(root), &[], &mut modules);
        assert!(modules.len() > 20, "{root} was not read");
        found.extend(circles(&modules).iter().map(|group| format!("{root}: {}", group.join(", "))));
    }
    assert!(found.is_empty(), "move what these files share into a file below them: {found:#?}");
}
