//! A plugin's `--schema` as a JSON Schema, and the model's arguments as a command line.

use std::collections::BTreeMap;

use serde_json::{Map, Value, json};

use crate::text;

/// Gives the subcommands for the tool's description, and its flat schema: `cmd` and every flag.
pub fn describe(schema: &Value) -> (String, Value) {
    let list = |value: &Value| value.as_array().cloned().unwrap_or_default();
    let words = |value: &Value| text::one_line(value.as_str().unwrap_or_default(), 200);
    let mut properties = json!({"cmd": {"type": "string", "description": "The first argument"}});
    let mut summary = String::new();
    let mut names = Vec::new();
    for subcommand in list(&schema["subcommands"]) {
        let name = words(&subcommand["name"]);
        summary += &format!("\n{name}: {}", words(&subcommand["description"]));
        names.extend(Some(name).filter(|name| !name.is_empty() && !names.contains(name)));
        for flag in list(&subcommand["flags"]) {
            let name = match words(&flag["name"]).trim_start_matches('-') {
                "" => continue,
                "cmd" => "command".to_owned(),
                name => name.to_owned(),
            };
            summary +=
                &format!(" [{name}{}]", if flag["required"] == true { ", required" } else { "" });
            let mut property = json_type(&words(&flag["type"]).to_lowercase());
            let default =
                Some(argument(&flag["default"])).filter(|text| !text.is_empty() && text != "null");
            let default =
                default.map(|default| format!(" (default {})", text::one_line(&default, 50)));
            property["description"] =
                (words(&flag["description"]) + &default.unwrap_or_default()).into();
            properties[name] = property;
        }
    }
    properties["positional"] = json_type("array");
    if names.is_empty() {
        return (summary, json!({"type": "object", "properties": properties}));
    }
    properties["cmd"] = json!({"type": "string", "enum": names});
    (summary, json!({"type": "object", "properties": properties, "required": ["cmd"]}))
}

fn json_type(kind: &str) -> Value {
    match kind {
        "bool" | "boolean" => json!({"type": "boolean"}),
        "int" | "int64" | "integer" => json!({"type": "integer"}),
        "float" | "float64" | "number" => json!({"type": "number"}),
        "array" | "list" | "[]string" => json!({"type": "array", "items": {"type": "string"}}),
        _ => json!({"type": "string"}),
    }
}

/// Gives `cmd`, the other keys in order as `--key value`, then `positional`. Without `cmd`, the whole
/// object is one argument.
pub fn argv(arguments: &Map<String, Value>) -> Vec<String> {
    let Some(subcommand) = subcommand(arguments) else {
        return (!arguments.is_empty()).then(|| json!(arguments).to_string()).into_iter().collect();
    };
    let nested = arguments.get("args").and_then(Value::as_object);
    let flat =
        arguments.iter().filter(|(key, _)| *key != "cmd" && (*key != "args" || nested.is_none()));
    let sorted: BTreeMap<_, _> = flat.chain(nested.into_iter().flatten()).collect();
    let mut argv = vec![subcommand.to_owned()];
    let mut positional = Vec::new();
    for (key, value) in sorted {
        let flag =
            format!("--{}", if key == "command" { "cmd" } else { key.trim_start_matches('-') });
        for value in value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice) {
            match value {
                Value::Null => {}
                _ if key == "positional" || key == "_" => positional.push(argument(value)),
                Value::Bool(on) => argv.extend(on.then(|| flag.clone())),
                _ => argv.extend([flag.clone(), argument(value)]),
            }
        }
    }
    argv.extend(positional);
    argv
}

pub fn subcommand(arguments: &Map<String, Value>) -> Option<&str> {
    arguments.get("cmd")?.as_str().filter(|word| !word.is_empty())
}

fn argument(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), Into::into)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn flags_are_sorted_and_positional_words_come_last() {
        let given = json!({"positional": ["x y"], "cmd": "run", "v": true, "q": false, "args": {"n": [1, 2]}});
        let given = given.as_object().expect("it is an object");
        assert_eq!(argv(given), ["run", "--n", "1", "--n", "2", "--v", "x y"]);
    }
}
