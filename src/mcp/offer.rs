//! A tool that a server lists, made fit for every provider.

use serde_json::{Map, Value, json};

use crate::session::CallKind;
use crate::text;

const MAX_DESCRIPTION_BYTES: usize = 4096;
const MAX_SCHEMA_BYTES: usize = 64 << 10;
const MAX_NAME_BYTES: usize = 512;

pub struct Offer {
    /// As the server knows it.
    pub name: String,
    pub description: String,
    pub schema: Value,
    pub kind: CallKind,
    /// What it adds to a request.
    pub bytes: usize,
}

impl Offer {
    /// An error says which tool is left out, and why.
    pub fn read(mut tool: Value) -> Result<Self, String> {
        let name = tool["name"].as_str().filter(|name| (1..=MAX_NAME_BYTES).contains(&name.len()));
        let name = name.ok_or("a tool without a usable name")?.to_owned();
        let measure = |schema: &Value| match schema.to_string().len() {
            bytes @ ..=MAX_SCHEMA_BYTES => Ok(bytes),
            _ => Err(format!("`{name}` (its schema is over 64 KiB)")),
        };
        measure(&tool["inputSchema"])?;
        let schema = object_schema(tool["inputSchema"].take())
            .ok_or_else(|| format!("`{name}` (its arguments are not an object)"))?;
        let schema_bytes = measure(&schema)?;
        let description = tool["description"].as_str().or(tool["title"].as_str()).unwrap_or(&name);
        let description = text::head(description.trim(), MAX_DESCRIPTION_BYTES).to_owned();
        let hint = |hint: &str| tool["annotations"][hint].as_bool();
        let kind = match (hint("readOnlyHint"), hint("openWorldHint"), hint("destructiveHint")) {
            (Some(true), Some(true), _) => CallKind::Fetch,
            (Some(true), ..) => CallKind::Read,
            (Some(false), ..) | (.., Some(true)) => CallKind::Edit,
            _ => CallKind::Other,
        };
        let bytes = name.len() + description.len() + schema_bytes;
        Ok(Self { name, description, schema, kind, bytes })
    }
}

/// Providers take only a plain object at the root, and refuse the whole request otherwise. The
/// branches of a root union are merged; the server still checks the arguments.
fn object_schema(schema: Value) -> Option<Value> {
    let mut root = match schema {
        Value::Null | Value::Bool(true) => Map::new(),
        Value::Object(root) if may_be_object(root.get("type")) => root,
        _ => return None,
    };
    let mut properties =
        root.get("properties").and_then(Value::as_object).cloned().unwrap_or_default();
    let mut required = required_by(&root);
    for keyword in ["$ref", "allOf", "anyOf", "oneOf"] {
        let branches = match root.shift_remove(keyword) {
            Some(Value::Array(branches)) => branches,
            Some(reference) => vec![json!({"$ref": reference})],
            None => continue,
        };
        let whole = Value::Object(root.clone());
        let branches: Vec<_> = (branches.iter().take(64))
            .filter_map(|branch| match branch["$ref"].as_str() {
                Some(reference) => whole.pointer(reference.strip_prefix('#')?)?.as_object(),
                None => branch.as_object(),
            })
            .filter(|branch| may_be_object(branch.get("type")))
            .collect();
        if branches.is_empty() && properties.is_empty() {
            return None;
        }
        let needs: Vec<_> = branches.iter().map(|branch| required_by(branch)).collect();
        let by_all =
            |name: &&Value| keyword == "allOf" || needs.iter().all(|need| need.contains(name));
        for name in needs.iter().flatten().filter(by_all) {
            if !required.contains(name) {
                required.push(name.clone());
            }
        }
        for (name, own) in
            branches.iter().filter_map(|branch| branch.get("properties")?.as_object()).flatten()
        {
            add_form(properties.entry(name).or_insert_with(|| own.clone()), own);
        }
    }
    root.retain(|key, _| !matches!(&**key, "$schema" | "enum" | "not" | "required"));
    required.retain(|name| name.as_str().is_some_and(|name| properties.contains_key(name)));
    root.extend([("type".into(), "object".into()), ("properties".into(), properties.into())]);
    root.extend((!required.is_empty()).then(|| ("required".into(), required.into())));
    let mut root = Value::Object(root);
    give_arrays_items(&mut root);
    Some(root)
}

/// Lets a property take one more form. The union stays flat, since providers limit nesting.
fn add_form(property: &mut Value, form: &Value) {
    if property == form {
        return;
    }
    let bare = property.as_object_mut().filter(|keys| keys.len() == 1);
    match bare.and_then(|keys| keys.get_mut("anyOf")?.as_array_mut()) {
        Some(forms) if forms.contains(form) => {}
        Some(forms) => forms.push(form.clone()),
        None => *property = json!({"anyOf": [property.take(), form]}),
    }
}

fn may_be_object(kind: Option<&Value>) -> bool {
    kind.is_none_or(|kind| {
        kind == "object" || kind.as_array().is_some_and(|kinds| kinds.contains(&"object".into()))
    })
}

fn required_by(schema: &Map<String, Value>) -> Vec<Value> {
    const MOST: usize = 256;
    let names = schema.get("required").and_then(Value::as_array);
    names.into_iter().flatten().take(MOST).cloned().collect()
}

/// OpenAI refuses an array without `items`. The parser has already bounded the depth.
fn give_arrays_items(schema: &mut Value) {
    match schema {
        Value::Object(map) => {
            if map.get("type").is_some_and(|kind| kind == "array") {
                map.entry("items").or_insert_with(|| json!({}));
            }
            let is_data = |key: &str| matches!(key, "const" | "default" | "enum" | "examples");
            map.iter_mut()
                .filter(|(key, _)| !is_data(key))
                .for_each(|(_, inner)| give_arrays_items(inner));
        }
        Value::Array(list) => list.iter_mut().for_each(give_arrays_items),
        _ => {}
    }
}
