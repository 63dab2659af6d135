//! Reads arguments as models really write them: numbers in quotes, nulls for what is left out.

use std::path::PathBuf;
use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde_json::Value;

use super::Tool;
use crate::session::Session;
use crate::turn::PreparedCall;

/// A tool whose arguments are first brought to the types that its schema names.
pub fn lenient<Arguments: DeserializeOwned + 'static>(
    name: &str,
    description: &str,
    schema: Value,
    prepare: fn(Arguments, &Arc<Session>) -> Result<PreparedCall, String>,
) -> Tool {
    let fields = schema["properties"].clone();
    Tool::new(name, description, schema, move |mut arguments: Value, session| {
        if let Some(arguments) = arguments.as_object_mut() {
            arguments.retain(|_, value| !value.is_null());
            for (name, value) in arguments {
                let kind = fields[name]["type"].as_str().unwrap_or_default();
                *value = coerce(value.take(), kind).ok_or_else(|| {
                    format!("Invalid arguments: `{name}` must be of type {kind}.")
                })?;
            }
        }
        let parsed = serde_json::from_value(arguments);
        prepare(parsed.map_err(|error| format!("Invalid arguments: {error}."))?, session)
    })
}

fn coerce(value: Value, kind: &str) -> Option<Value> {
    Some(match (kind, value) {
        ("integer", Value::String(text)) => (text.trim().parse::<f64>().ok()? as i64).into(),
        ("integer", number) => (number.as_f64()? as i64).into(),
        ("boolean", Value::String(text)) => text.trim().to_lowercase().parse::<bool>().ok()?.into(),
        ("boolean", flag) => flag.as_bool()?.into(),
        ("string", text) => Some(text).filter(Value::is_string)?,
        ("array", Value::String(json)) => serde_json::from_str(&json).ok()?,
        (_, value) => value,
    })
}

/// A count that the model gave, unless it is zero or less, which models write for "no limit".
pub(super) fn positive(number: Option<i64>) -> Option<usize> {
    number?.try_into().ok().filter(|number| *number > 0)
}

/// An argument that this subcommand cannot do without.
pub(super) fn required<'a>(name: &str, value: &'a Option<String>) -> Result<&'a str, String> {
    let given = value.as_deref().map(str::trim).filter(|value| !value.is_empty());
    given.ok_or_else(|| format!("This `cmd` needs `{name}`."))
}

/// Where a path argument leads; an empty one is the working directory.
pub(super) fn resolve(session: &Session, path: &str) -> Result<PathBuf, String> {
    if path.len() > 4096 || path.contains('\0') {
        return Err("That is not a valid path: it is too long or holds a NUL character.".into());
    }
    Ok(session.workspace().resolve(session.config().expand_home(path)))
}
