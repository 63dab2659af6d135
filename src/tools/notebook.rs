//! Jupyter notebooks as plain text, which the model reads, searches and patches.
//!
//! ```text
//! # %% [code] cell 1
//! print(1)
//! # %% [output]
//! #> 1
//! ```

use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;
use serde::Serialize;
use serde_json::ser::{PrettyFormatter, Serializer};
use serde_json::{Value, json};

use crate::text;
use crate::text::terminal::plain;

const MAX_OUTPUT_BYTES: usize = 2000;
const OUTPUT_MARKER: &str = "# %% [output]";
const OUTPUT_PREFIX: &str = "#>";

/// A line that begins a cell or its output. In a cell's source, such a line gets one backslash more.
static MARKER: LazyLock<Regex> = LazyLock::new(|| {
    let pattern =
        r"^(?<escape>\\*)# %% \[(?<kind>code|markdown|raw|output)\](?: cell (?<number>\d+))?\s*$";
    Regex::new(pattern).expect("the pattern is valid")
});
static EMBEDDED_DATA: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r";base64,[A-Za-z0-9+/=]{200,}").expect("the pattern is valid"));
const DATA_LEFT_OUT: &str = ";base64,[left out]";

pub fn is_notebook(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("ipynb"))
}

/// Fails for what is no notebook of format 4, which is then best shown as the text that it is.
pub fn as_text(json: &str) -> Result<String, String> {
    let notebook = parse(json)?;
    let mut text = String::new();
    for (cell, number) in list(&notebook["cells"]).iter().zip(1..) {
        text += &format!("# %% [{}] cell {number}\n", kind_of(cell));
        for line in shown_source(cell).split('\n') {
            let escape = if MARKER.is_match(line) { "\\" } else { "" };
            text += &format!("{escape}{line}\n");
        }
        let outputs: Vec<String> = list(&cell["outputs"]).iter().map(describe_output).collect();
        if !outputs.is_empty() {
            text += &format!("{OUTPUT_MARKER}\n");
        }
        for line in text::ends(&outputs.join("\n"), MAX_OUTPUT_BYTES).lines() {
            text += &format!("{OUTPUT_PREFIX} {line}\n");
        }
    }
    Ok(text)
}

/// The notebook `old_json` with the cells of `edited`, which has the form that `as_text` gives. A
/// cell keeps its id and metadata by its number, and its outputs as long as its source is the same.
pub fn from_text(old_json: &str, edited: &str) -> Result<String, String> {
    let mut notebook = parse(old_json)?;
    let mut old_cells: Vec<_> = list(&notebook["cells"]).iter().cloned().map(Some).collect();
    // Cells have ids from format 4.5 on, and must have none before it.
    let has_ids = notebook["nbformat_minor"].as_u64() >= Some(5);
    let mut cells = Vec::new();
    for written in split_cells(edited)? {
        let old =
            written.number.and_then(|number| old_cells.get_mut(number.checked_sub(1)?)?.take());
        cells.push(written.into_cell(old, has_ids)?);
    }
    if cells == list(&notebook["cells"]) {
        return Err("No cell would change. Outputs and cell numbers cannot be edited.".into());
    }
    notebook["cells"] = cells.into();
    Ok(written_like(old_json, &notebook))
}

fn parse(json: &str) -> Result<Value, String> {
    let notebook: Value = serde_json::from_str(json.trim_start_matches('\u{feff}'))
        .map_err(|error| format!("The notebook is not valid JSON: {error}."))?;
    match notebook["cells"].as_array() {
        Some(cells) if cells.iter().all(Value::is_object) => Ok(notebook),
        _ => Err("The notebook has no list of `cells`.".into()),
    }
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn kind_of(cell: &Value) -> &str {
    cell["cell_type"].as_str().filter(|kind| matches!(*kind, "code" | "markdown")).unwrap_or("raw")
}

/// The format stores text either whole or as a list of lines.
fn joined(text: &Value) -> String {
    text.as_str().into_iter().chain(list(text).iter().filter_map(Value::as_str)).collect()
}

fn shown_source(cell: &Value) -> String {
    EMBEDDED_DATA.replace_all(&joined(&cell["source"]), DATA_LEFT_OUT).into_owned()
}

fn describe_output(output: &Value) -> String {
    let Some(data) = output["data"].as_object() else {
        return plain(&match output["ename"].as_str() {
            Some(name) => {
                let frames = list(&output["traceback"]).iter().filter_map(Value::as_str);
                let frames = frames.collect::<Vec<_>>().join("\n");
                format!("{frames}\n{name}: {}", joined(&output["evalue"]))
            }
            None => joined(&output["text"]),
        });
    };
    let describe = |(media_type, content): (&String, &Value)| match media_type.as_str() {
        "text/plain" => plain(&joined(content)),
        _ => format!("[{media_type}, not shown]"),
    };
    data.iter().map(describe).collect::<Vec<_>>().join("\n")
}

/// A cell as the model wrote it.
struct WrittenCell<'a> {
    kind: &'a str,
    /// Its place in the old notebook, from 1. A new cell has none.
    number: Option<usize>,
    lines: Vec<&'a str>,
}

fn split_cells(edited: &str) -> Result<Vec<WrittenCell<'_>>, String> {
    let mut cells: Vec<WrittenCell> = Vec::new();
    let mut in_output = false;
    for mut line in edited.split_terminator('\n') {
        if let Some(marker) = MARKER.captures(line) {
            let kind = marker.name("kind").map_or("", |kind| kind.as_str());
            if marker["escape"].is_empty() {
                in_output = kind == "output";
                if !in_output {
                    let number = marker.name("number").and_then(|it| it.as_str().parse().ok());
                    cells.push(WrittenCell { kind, number, lines: Vec::new() });
                }
                continue;
            }
            line = &line[1..];
        }
        match cells.last_mut() {
            Some(cell) if !in_output => cell.lines.push(line),
            _ if line.trim().is_empty() || (in_output && line.starts_with(OUTPUT_PREFIX)) => {}
            _ => {
                return Err(format!(
                    "`{}` would be in no cell. Begin a cell with a line `# %% [code]` or \
                     `# %% [markdown]`, and put a cell's source above its output.",
                    text::one_line(line, 80)
                ));
            }
        }
    }
    Ok(cells)
}

impl WrittenCell<'_> {
    fn into_cell(self, old: Option<Value>, has_ids: bool) -> Result<Value, String> {
        let mut source = self.lines.join("\n");
        let mut cell = match old {
            Some(old) if kind_of(&old) == self.kind && shown_source(&old) == source => {
                return Ok(old);
            }
            Some(old) => old,
            None if has_ids => {
                let id = format!("{:08x}", fastrand::u32(..));
                json!({"cell_type": self.kind, "id": id, "metadata": {}})
            }
            None => json!({"cell_type": self.kind, "metadata": {}}),
        };
        let old_source = joined(&cell["source"]);
        let data: Vec<_> = EMBEDDED_DATA.find_iter(&old_source).collect();
        let places = source.matches(DATA_LEFT_OUT).count();
        if places != 0 && places != data.len() {
            return Err("The edit would lose or mix up data that is embedded in a cell.".into());
        }
        for embedded in data {
            source = source.replacen(DATA_LEFT_OUT, embedded.as_str(), 1);
        }
        cell["cell_type"] = self.kind.into();
        cell["source"] = source.split_inclusive('\n').collect();
        if let Some(fields) = cell.as_object_mut() {
            if self.kind == "code" {
                fields.insert("execution_count".into(), Value::Null);
                fields.insert("outputs".into(), json!([]));
                fields.shift_remove("attachments");
            } else {
                fields.shift_remove("execution_count");
                fields.shift_remove("outputs");
            }
            // Jupyter sorts the keys, so its next save changes nothing.
            fields.sort_keys();
        }
        Ok(cell)
    }
}

/// JSON with the indentation and line ends of `old_json`, so that a diff shows only the change.
fn written_like(old_json: &str, notebook: &Value) -> String {
    let second_line = old_json.lines().nth(1).unwrap_or(" ");
    let indent = &second_line[..second_line.len() - second_line.trim_start().len()];
    let formatter = PrettyFormatter::with_indent(indent.as_bytes());
    let mut bytes = Vec::new();
    // Writing a `Value` to memory cannot fail.
    let _ = notebook.serialize(&mut Serializer::with_formatter(&mut bytes, formatter));
    let line_end = if old_json.contains("\r\n") { "\r\n" } else { "\n" };
    String::from_utf8_lossy(&bytes).replace('\n', line_end) + &old_json[old_json.trim_end().len()..]
}

#[cfg(test)]
mod tests {
    use super::*;

    fn notebook() -> String {
        let picture = format!("![](data:image/png;base64,{})", "QUJD".repeat(100));
        let plot = json!({"output_type": "display_data", "data": {"image/png": "QUJD"}});
        let printed = json!({"output_type": "stream", "text": ["\u{1b}[1m1\n"]});
        let cells = json!([
            {"cell_type": "markdown", "id": "a", "metadata": {}, "source": ["# %% [code]\n", picture]},
            {"cell_type": "code", "execution_count": 7, "id": "b", "metadata": {"tags": ["x"]},
             "outputs": [printed, plot], "source": "print(1)"},
        ]);
        format!("{:#}\n", json!({"cells": cells, "nbformat": 4, "nbformat_minor": 5}))
    }

    fn edited(search: &str, replace: &str) -> Result<Value, String> {
        let text = as_text(&notebook())?.replace(search, replace);
        parse(&from_text(&notebook(), &text)?)
    }

    #[test]
    fn cells_are_shown_with_their_output_and_without_base64() {
        let expected = "# %% [markdown] cell 1\n\\# %% [code]\n![](data:image/png;base64,[left out])\n\
            # %% [code] cell 2\nprint(1)\n# %% [output]\n#> 1\n#> [image/png, not shown]\n";
        assert_eq!(as_text(&notebook()).as_deref(), Ok(expected));
    }

    #[test]
    fn an_edited_cell_keeps_its_identity_and_loses_its_stale_output() -> Result<(), String> {
        let new = edited("print(1)", "x = 2\nprint(x)")?;
        assert_eq!(new["cells"][0], parse(&notebook())?["cells"][0]);
        let expected = json!({"cell_type": "code", "execution_count": null, "id": "b",
            "metadata": {"tags": ["x"]}, "outputs": [], "source": ["x = 2\n", "print(x)"]});
        assert_eq!(new["cells"][1], expected);
        Ok(())
    }

    #[test]
    fn a_marker_adds_a_cell_and_embedded_data_survives_an_edit() -> Result<(), String> {
        let new = edited("out])\n", "out]) A plot.\n# %% [code]\nimport os\n")?;
        assert!(joined(&new["cells"][0]["source"]).ends_with("QUJD) A plot."));
        assert_eq!(new["cells"][1]["source"], json!(["import os"]));
        assert_eq!(new["cells"][2]["execution_count"], 7);
        Ok(())
    }

    #[test]
    fn text_that_would_be_lost_is_refused() {
        assert!(edited("shown]\n", "shown]\nprint(2)\n").is_err_and(|it| it.contains("no cell")));
        assert!(edited("#> 1", "#> 2").is_err_and(|it| it.contains("Outputs")));
    }
}
