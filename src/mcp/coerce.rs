//! Brings a model's arguments to the types that a tool's schema asks for.
//!
//! Models put numbers in quotes, write lists as JSON text, and give null for what they leave out.
//! A value is changed only if the schema cannot take it as it is and its meaning is plain. Any
//! other fault is left for the server to name.

use serde_json::{Map, Value};

/// How many unions and references are followed for one value. A schema may refer to itself.
const MAX_BRANCHES: usize = 64;

/// Changes the arguments in place. `schema` is that of the whole object.
pub fn arguments(arguments: &mut Map<String, Value>, schema: &Value) {
    fields(arguments, schema, schema);
}

fn fields(object: &mut Map<String, Value>, schema: &Value, root: &Value) {
    let is_required =
        |name: &str| schema["required"].as_array().is_some_and(|all| all.contains(&name.into()));
    object.retain(|name, given| {
        let is_refused_null = given.is_null() && !accepts(&schema["properties"][name], given, root);
        !is_refused_null || is_required(name)
    });
    for (name, given) in object {
        let own = schema["properties"].get(name).unwrap_or(&schema["additionalProperties"]);
        value(given, own, root);
    }
}

fn value(given: &mut Value, schema: &Value, root: &Value) {
    if !accepts(schema, given, root)
        && let Some(converted) = converted(given).filter(|new| accepts(schema, new, root))
    {
        *given = converted;
    }
    let mut fitting = branches(schema, root);
    fitting.retain(|branch| has_type(branch, given));
    // If several branches of a union fit, nothing says which one the model meant.
    let [only] = fitting[..] else { return };
    match given {
        Value::Object(object) => fields(object, only, root),
        Value::Array(items) => items.iter_mut().for_each(|item| value(item, &only["items"], root)),
        Value::String(word) => respell(word, &only["enum"]),
        _ => {}
    }
}

/// The other thing that a model may have meant by this value.
fn converted(given: &Value) -> Option<Value> {
    match given {
        Value::String(text) if text.trim().eq_ignore_ascii_case("true") => Some(true.into()),
        Value::String(text) if text.trim().eq_ignore_ascii_case("false") => Some(false.into()),
        Value::String(text) => serde_json::from_str(text).ok(),
        Value::Number(_) | Value::Bool(_) => Some(given.to_string().into()),
        _ => None,
    }
}

/// Gives a word the letter case of the one allowed value that it matches.
fn respell(word: &mut String, allowed: &Value) {
    let allowed = allowed.as_array().into_iter().flatten().filter_map(Value::as_str);
    let matching: Vec<_> = allowed.filter(|one| one.eq_ignore_ascii_case(word.trim())).collect();
    if let [only] = matching[..] {
        only.clone_into(word);
    }
}

fn accepts(schema: &Value, given: &Value, root: &Value) -> bool {
    let branches = branches(schema, root);
    branches.is_empty() || branches.iter().any(|branch| has_type(branch, given))
}

/// The plain schemas that this one stands for, with its references and unions resolved.
fn branches<'a>(schema: &'a Value, root: &'a Value) -> Vec<&'a Value> {
    let mut plain = Vec::new();
    let mut waiting = vec![schema];
    for _ in 0..MAX_BRANCHES {
        let Some(next) = waiting.pop() else { return plain };
        let pointer = next["$ref"].as_str().and_then(|reference| reference.strip_prefix('#'));
        let union = next["anyOf"].as_array().or(next["oneOf"].as_array());
        if let Some(target) = pointer.and_then(|pointer| root.pointer(pointer)) {
            waiting.push(target);
        } else if let Some(union) = union.filter(|_| next["type"].is_null()) {
            waiting.extend(union.iter().take(MAX_BRANCHES));
        } else {
            plain.push(next);
        }
    }
    // Too much is unknown to say that a value is wrong.
    Vec::new()
}

/// Whether a plain schema allows the value's type. One that names no type allows all.
fn has_type(schema: &Value, given: &Value) -> bool {
    let is_of = |name: &Value| match name.as_str() {
        Some("string") => given.is_string(),
        Some("integer") => given.as_f64().is_some_and(|number| number.fract() == 0.0),
        Some("number") => given.is_number(),
        Some("boolean") => given.is_boolean(),
        Some("array") => given.is_array(),
        Some("object") => given.is_object(),
        Some("null") => given.is_null(),
        _ => true,
    };
    match &schema["type"] {
        Value::Array(names) => names.iter().any(is_of),
        name => is_of(name),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// What becomes of the one argument `x`, which is `None` if it is dropped.
    fn coerced(schema: &Value, given: &Value) -> Option<Value> {
        let definitions = json!({"count": {"type": "integer"}, "loop": {"$ref": "#/$defs/loop"}});
        let mut object = Map::from_iter([("x".to_owned(), given.clone())]);
        arguments(&mut object, &json!({"properties": {"x": schema}, "$defs": definitions}));
        object.remove("x")
    }

    #[test]
    fn plain_mistakes_are_mended_at_any_depth() {
        let list =
            json!({"type": "array", "items": {"properties": {"n": {"$ref": "#/$defs/count"}}}});
        let cases = [
            (json!({"type": "integer"}), json!(" 12"), json!(12)),
            (json!({"type": "boolean"}), json!("True"), json!(true)),
            (json!({"type": "string"}), json!(7), json!("7")),
            (json!({"anyOf": [{"type": "number"}, {"type": "null"}]}), json!("1.5"), json!(1.5)),
            (json!({"enum": ["open", "closed"]}), json!("Open"), json!("open")),
            (list, json!(r#"[{"n": "3"}]"#), json!([{"n": 3}])),
        ];
        for (schema, given, wanted) in cases {
            assert_eq!(coerced(&schema, &given), Some(wanted), "{given}");
        }
    }

    #[test]
    fn what_the_schema_takes_or_cannot_judge_is_left_alone() {
        let cases = [
            (json!({"type": "string"}), json!("007")),
            (json!({"type": ["integer", "string"]}), json!("7")),
            (json!({"type": "integer"}), json!("1.5")),
            (json!({"type": ["string", "null"]}), json!(null)),
            (json!({"$ref": "#/$defs/loop"}), json!("7")),
            (json!({}), json!("[1]")),
        ];
        for (schema, given) in cases {
            assert_eq!(coerced(&schema, &given).as_ref(), Some(&given), "{schema}");
        }
    }

    #[test]
    fn null_for_an_optional_argument_is_dropped() {
        assert_eq!(coerced(&json!({"type": "string"}), &json!(null)), None);
    }
}
