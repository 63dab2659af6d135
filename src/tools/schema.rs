//! The schema that a model is sent for a tool, made from the type of its arguments.

use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema};
use serde_json::Value;

/// Providers differ in which other keywords they accept, and each keyword costs tokens.
const KEPT_KEYWORDS: [&str; 6] = ["type", "enum", "description", "properties", "items", "required"];

pub fn of<Args: JsonSchema>() -> Value {
    let mut settings = SchemaSettings::draft07().with_transform(RecursiveTransform(shorten));
    settings.inline_subschemas = true;
    settings.meta_schema = None;
    let mut schema = settings.into_generator().into_root_schema_for::<Args>();
    // The doc comment of the type itself is for readers of the code.
    schema.remove("description");
    schema.to_value()
}

fn shorten(schema: &mut Schema) {
    let Some(keywords) = schema.as_object_mut() else { return };
    keywords.retain(|keyword, _| KEPT_KEYWORDS.contains(&keyword.as_str()));
    // An argument that is not required can be left out, so `null` need not be offered as well.
    if let Some(Value::Array(choices)) = keywords.get_mut("enum") {
        choices.retain(|choice| !choice.is_null());
    }
    if let Some(Value::Array(types)) = keywords.get("type")
        && let Some(only) = types.iter().find(|name| *name != "null").cloned()
    {
        keywords.insert("type".to_owned(), only);
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    #[expect(dead_code, reason = "only the schemas of these types are used")]
    fn a_schema_has_plain_types_and_no_references() {
        #[derive(JsonSchema)]
        #[serde(rename_all = "lowercase")]
        enum Speed {
            Slow,
            Fast,
        }
        /// This comment is not for the model.
        #[derive(JsonSchema)]
        struct Args {
            #[schemars(description = "How many")]
            count: u16,
            speed: Option<Speed>,
            #[serde(default)]
            names: Vec<String>,
            #[schemars(skip)]
            hidden: bool,
        }
        let properties = json!({
            "count": {"type": "integer", "description": "How many"},
            "speed": {"type": "string", "enum": ["slow", "fast"]},
            "names": {"type": "array", "items": {"type": "string"}},
        });
        let expected = json!({"type": "object", "properties": properties, "required": ["count"]});
        assert_eq!(of::<Args>(), expected);
    }
}
