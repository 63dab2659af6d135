//! Finds the `@path` words by which an instruction file pulls in others.

/// More than this are not followed, since each is looked for before every turn.
const MAX_IMPORTS: usize = 100;

/// The words that start with `@`, outside code. Most name no file, such as `@alice` or `@types/node`.
pub fn named_in(text: &str) -> Vec<String> {
    let mut paths = Vec::new();
    let mut is_in_fence = false;
    for line in text.lines().map(str::trim_start) {
        if line.starts_with("```") || line.starts_with("~~~") {
            is_in_fence = !is_in_fence;
        } else if !is_in_fence {
            let outside_code_spans = line.split('`').step_by(2);
            paths.extend(outside_code_spans.flat_map(str::split_whitespace).filter_map(path_in));
        }
    }
    paths.into_iter().take(MAX_IMPORTS).map(String::from).collect()
}

fn path_in(word: &str) -> Option<&str> {
    let path = word.trim_start_matches(['(', '*', '_']).strip_prefix('@')?;
    let path = path.split('#').next()?.trim_end_matches(['.', ',', ';', ':', ')', '*', '_']);
    (!path.is_empty()).then_some(path)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn code_and_addresses_import_nothing() {
        let text =
            "@a.md\nSee (@docs/b.md#style), `@c.md` and me@d.md.\n```\n@e.md\n```\n- **@../f.md**.";
        assert_eq!(named_in(text), ["a.md", "docs/b.md", "../f.md"]);
    }
}
