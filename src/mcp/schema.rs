//! Makes the schema of a server's tool fit for every provider.

use serde_json::{Map, Value, json};

/// A union is merged from at most this many branches.
const MAX_BRANCHES: usize = 64;
const MAX_REQUIRED: usize = 256;

type Object = Map<String, Value>;

/// The schema as one plain object, or `None` if the arguments cannot be an object.
///
/// Providers take nothing else at the root, and refuse the whole request otherwise. So the
/// branches of a root union are merged; the server still checks the arguments.
pub fn as_plain_object(schema: Value) -> Option<Value> {
    let mut root = match schema {
        Value::Null | Value::Bool(true) => Map::new(),
        Value::Object(root) if may_be_object(&root) => root,
        _ => return None,
    };
    let mut properties = properties_of(&root).cloned().unwrap_or_default();
    let mut required = required_by(&root);
    for keyword in ["$ref", "allOf", "anyOf", "oneOf"] {
        let branches = match root.shift_remove(keyword) {
            Some(Value::Array(branches)) => branches,
            Some(reference) => vec![json!({"$ref": reference})],
            None => continue,
        };
        let whole = Value::Object(root.clone());
        let branches = branches.iter().take(MAX_BRANCHES);
        let branches: Vec<_> =
            branches.filter_map(|branch| object_branch(branch, &whole)).collect();
        if branches.is_empty() && properties.is_empty() {
            return None;
        }
        let needs: Vec<_> = branches.iter().map(|branch| required_by(branch)).collect();
        for name in needs.iter().flatten() {
            let is_always_needed =
                keyword == "allOf" || needs.iter().all(|need| need.contains(name));
            if is_always_needed && !required.contains(name) {
                required.push(name.clone());
            }
        }
        for (name, shape) in branches.into_iter().filter_map(properties_of).flatten() {
            allow_shape(properties.entry(name).or_insert_with(|| shape.clone()), shape);
        }
    }
    root.retain(|key, _| !matches!(&**key, "$schema" | "enum" | "not" | "required"));
    required.retain(|name| name.as_str().is_some_and(|name| properties.contains_key(name)));
    root.insert("type".into(), "object".into());
    root.insert("properties".into(), properties.into());
    if !required.is_empty() {
        root.insert("required".into(), required.into());
    }
    let mut root = Value::Object(root);
    mend(&mut root);
    Some(root)
}

/// A branch of a union with its reference resolved, if it can describe an object.
fn object_branch<'a>(branch: &'a Value, whole: &'a Value) -> Option<&'a Object> {
    let resolved = match branch["$ref"].as_str() {
        Some(reference) => whole.pointer(reference.strip_prefix('#')?)?,
        None => branch,
    };
    resolved.as_object().filter(|branch| may_be_object(branch))
}

/// Lets a property take one more shape. The union stays flat, since providers limit nesting.
fn allow_shape(property: &mut Value, shape: &Value) {
    if property == shape {
        return;
    }
    let bare = property.as_object_mut().filter(|keys| keys.len() == 1);
    match bare.and_then(|keys| keys.get_mut("anyOf")?.as_array_mut()) {
        Some(shapes) if shapes.contains(shape) => {}
        Some(shapes) => shapes.push(shape.clone()),
        None => *property = json!({"anyOf": [property.take(), shape]}),
    }
}

fn may_be_object(schema: &Object) -> bool {
    match schema.get("type") {
        None => true,
        Some(Value::Array(types)) => types.contains(&"object".into()),
        Some(only) => only == "object",
    }
}

fn properties_of(schema: &Object) -> Option<&Object> {
    schema.get("properties")?.as_object()
}

fn required_by(schema: &Object) -> Vec<Value> {
    let names = schema.get("required").and_then(Value::as_array);
    names.into_iter().flatten().take(MAX_REQUIRED).cloned().collect()
}

/// Rewrites, at any depth, what makes some provider refuse a whole request. The parser has already
/// bounded the depth.
fn mend(schema: &mut Value) {
    match schema {
        Value::Object(map) => {
            // Anthropic takes only draft 2020-12, which spells a tuple otherwise than draft 7.
            if map.get("items").is_some_and(Value::is_array) {
                let tuple = map.shift_remove("items").unwrap_or_default();
                map.insert("prefixItems".into(), tuple);
                let rest = map.shift_remove("additionalItems").filter(Value::is_object);
                map.insert("items".into(), rest.unwrap_or_else(|| json!({})));
            }
            move_type_into_union(map);
            // OpenAI refuses an array without `items`.
            if map.get("type").is_some_and(|kind| kind == "array") {
                map.entry("items").or_insert_with(|| json!({}));
            }
            for (key, inner) in map {
                let is_data = matches!(key.as_str(), "const" | "default" | "enum" | "examples");
                if !is_data {
                    mend(inner);
                }
            }
        }
        Value::Array(list) => list.iter_mut().for_each(mend),
        _ => {}
    }
}

/// Moonshot refuses a `type` that stands beside `anyOf`. Each branch gets it instead.
fn move_type_into_union(schema: &mut Object) {
    let Some(kind) = schema.get("type").filter(|kind| !kind.is_object()).cloned() else { return };
    let Some(Value::Array(branches)) = schema.get_mut("anyOf") else { return };
    for branch in branches.iter_mut().filter_map(Value::as_object_mut) {
        branch.entry("type").or_insert_with(|| kind.clone());
    }
    schema.shift_remove("type");
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_root_union_requires_only_what_every_branch_does() {
        let by_id = json!({"properties": {"id": {"type": "integer"}}, "required": ["id"]});
        let by_name =
            json!({"properties": {"id": {"type": "string"}, "x": {}}, "required": ["id", "x"]});
        let merged = as_plain_object(json!({"oneOf": [by_id, by_name]})).unwrap();
        assert_eq!(merged["required"], json!(["id"]));
        assert_eq!(
            merged["properties"]["id"],
            json!({"anyOf": [{"type": "integer"}, {"type": "string"}]})
        );
    }

    #[test]
    fn an_old_tuple_and_a_typed_union_are_respelled() {
        let pair = json!({"type": "array", "items": [{"type": "number"}]});
        let word = json!({"type": "string", "anyOf": [{"const": "a"}]});
        let mended = as_plain_object(json!({"properties": {"pair": pair, "word": word}})).unwrap();
        let pair = json!({"type": "array", "prefixItems": [{"type": "number"}], "items": {}});
        let word = json!({"anyOf": [{"const": "a", "type": "string"}]});
        assert_eq!(mended["properties"], json!({"pair": pair, "word": word}));
    }

    #[test]
    fn arguments_that_are_no_object_have_no_schema() {
        assert_eq!(as_plain_object(json!({"type": "string"})), None);
    }
}
