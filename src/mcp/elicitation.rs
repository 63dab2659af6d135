//! A server's questions to the user, which the editor shows as a form.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::requester::Requester;
use crate::text;
use crate::turn::Unavailable;

pub const METHOD: &str = "elicitation/create";
const MAX_MESSAGE_BYTES: usize = 8 << 10;

/// The parameters of an elicitation in form mode. One in URL mode has no schema, and is not read.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Form {
    #[serde(default)]
    message: String,
    requested_schema: Map<String, Value>,
}

/// What the server is told of its form.
#[derive(Debug, PartialEq, Serialize)]
#[serde(tag = "action", rename_all = "lowercase")]
pub enum FormAnswer {
    Accept {
        content: Map<String, Value>,
    },
    Decline,
    /// The user dismissed the form, or never saw it.
    Cancel,
}

impl Form {
    /// Shows the form with the call that led to it, and waits for the user.
    pub async fn show(self, server: &str, requester: Requester<'_>) -> FormAnswer {
        let words = text::head(&self.message, MAX_MESSAGE_BYTES);
        // The user must know who gets the answer.
        let message = format!("The MCP server `{server}` asks: {words}");
        let schema = Value::Object(self.requested_schema.clone());
        let filled = match requester.call_id {
            Some(call_id) => requester.turn.editor.ask(call_id, &message, schema).await,
            None => Err(Unavailable::NotOffered),
        };
        match filled {
            Ok(Some(filled)) => self.accepted(filled),
            Ok(None) => FormAnswer::Decline,
            Err(Unavailable::NotOffered) => {
                requester.turn.warn(&format!(
                    "The MCP server `{server}` got no answer, since its form cannot be shown \
                     here: {}",
                    text::one_line(words, 200)
                ));
                FormAnswer::Cancel
            }
            Err(_) => FormAnswer::Cancel,
        }
    }

    /// A field that the user left out gets the default that the form showed for it.
    fn accepted(&self, mut content: Map<String, Value>) -> FormAnswer {
        let fields = self.requested_schema.get("properties").and_then(Value::as_object);
        for (name, field) in fields.into_iter().flatten() {
            if let Some(default) = field.get("default") {
                content.entry(name).or_insert_with(|| default.clone());
            }
        }
        FormAnswer::Accept { content }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_fields_that_were_left_out_get_their_defaults() {
        let fields = json!({"a": {"default": 1}, "b": {"default": 2}, "c": {}});
        let form: Form =
            serde_json::from_value(json!({"requestedSchema": {"properties": fields}})).unwrap();
        let answer = form.accepted(Map::from_iter([("a".to_owned(), json!(9))]));
        assert_eq!(json!(answer), json!({"action": "accept", "content": {"a": 9, "b": 2}}));
    }
}
