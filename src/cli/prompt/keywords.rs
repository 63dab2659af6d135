//! Finds the parts of a JSON Schema that a validator would pass over in silence.
//!
//! The standard has it ignore whatever it does not know, so a misspelt `required` would let every
//! answer through.

use boon::Draft;
use serde_json::Value;

/// These say nothing about which values fit.
const ANNOTATIONS: &str = "$schema $id id $anchor $dynamicAnchor $recursiveAnchor $comment $defs \
    definitions title description default examples deprecated readOnly writeOnly discriminator";

/// The keywords that are checked, by the draft that brought them.
const CHECKED: [(Draft, &str); 5] = [
    (
        Draft::V4,
        "$ref type enum format allOf anyOf oneOf not items additionalItems minItems maxItems \
         uniqueItems properties patternProperties additionalProperties dependencies required \
         minProperties maxProperties minimum maximum exclusiveMinimum exclusiveMaximum multipleOf \
         minLength maxLength pattern",
    ),
    (Draft::V6, "const contains propertyNames"),
    (Draft::V7, "if then else"),
    (
        Draft::V2019_09,
        "$recursiveRef minContains maxContains dependentRequired dependentSchemas \
         unevaluatedItems unevaluatedProperties",
    ),
    (Draft::V2020_12, "$dynamicRef prefixItems"),
];

const FORMATS: &str = "date time date-time duration email idn-email hostname idn-hostname ipv4 \
    ipv6 uri uri-reference uri-template iri iri-reference uuid regex json-pointer \
    relative-json-pointer";

/// The value of each of these is a schema, or a list of schemas.
const WITH_SCHEMAS: &str = "allOf anyOf oneOf not if then else items prefixItems additionalItems \
    contains unevaluatedItems additionalProperties propertyNames unevaluatedProperties";

/// The value of each of these maps names of the user's to schemas.
const WITH_NAMED_SCHEMAS: &str =
    "properties patternProperties dependencies dependentSchemas $defs definitions";

/// Fails with the place of the first thing in `schema` that would not be checked. `place` is the
/// schema's own, and `draft` that of the schema around it.
pub fn ensure_all_checked(schema: &Value, place: &str, draft: Draft) -> Result<(), String> {
    let members = match schema {
        Value::Object(members) => members,
        Value::Array(schemas) => {
            return schemas.iter().enumerate().try_for_each(|(index, schema)| {
                ensure_all_checked(schema, &format!("{place}/{index}"), draft)
            });
        }
        _ => return Ok(()),
    };
    let draft = schema["$schema"].as_str().and_then(Draft::from_url).unwrap_or(draft);
    for (keyword, value) in members {
        let place = format!("{place}/{keyword}");
        if let Some(reason) = why_unchecked(keyword, schema, draft) {
            return Err(format!(
                "`{place}` would not be checked, since {reason}; mend or remove it"
            ));
        }
        if lists(WITH_SCHEMAS, keyword) {
            ensure_all_checked(value, &place, draft)?;
        } else if lists(WITH_NAMED_SCHEMAS, keyword) {
            for (name, schema) in value.as_object().into_iter().flatten() {
                ensure_all_checked(schema, &format!("{place}/{name}"), draft)?;
            }
        }
    }
    Ok(())
}

fn why_unchecked(keyword: &str, schema: &Value, draft: Draft) -> Option<&'static str> {
    if lists(ANNOTATIONS, keyword) || keyword.starts_with("x-") {
        return None;
    }
    let Some((first_draft, _)) = CHECKED.iter().find(|(_, words)| lists(words, keyword)) else {
        return Some("it is no validation keyword of JSON Schema");
    };
    let is_beside_reference = keyword != "$ref" && schema.get("$ref").is_some();
    match keyword {
        _ if draft < *first_draft => Some("it is newer than the draft that `$schema` names"),
        _ if is_beside_reference && draft < Draft::V2019_09 => {
            Some("this draft ignores whatever stands beside `$ref`")
        }
        "additionalItems" if !schema["items"].is_array() => Some("`items` is no list"),
        "format" if !lists(FORMATS, schema[keyword].as_str()?) => {
            Some("it names no standard format")
        }
        _ => None,
    }
}

fn lists(words: &str, wanted: &str) -> bool {
    words.split_whitespace().any(|word| word == wanted)
}
