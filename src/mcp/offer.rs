//! One tool that a server lists.

use serde_json::Value;

use super::schema;
use crate::session::CallKind;
use crate::text;

const MAX_DESCRIPTION_BYTES: usize = 4096;
const MAX_SCHEMA_BYTES: usize = 64 << 10;
const MAX_NAME_BYTES: usize = 512;

pub struct OfferedTool {
    /// The name that the server knows it by.
    pub name: String,
    pub description: String,
    pub schema: Value,
    pub kind: CallKind,
    /// How many bytes it adds to a request.
    pub bytes: usize,
}

/// Which tool is left out, and why.
#[derive(Debug, thiserror::Error)]
pub enum UnusableTool {
    #[error("a tool without a usable name")]
    Unnamed,
    #[error("`{0}` (its schema is over 64 KiB)")]
    SchemaTooLarge(String),
    #[error("`{0}` (its arguments are not an object)")]
    NotAnObject(String),
}

impl OfferedTool {
    /// Reads one item of the tool list. A key of the wrong type counts as missing.
    pub fn read(mut tool: Value) -> Result<Self, UnusableTool> {
        let name = tool["name"].as_str().filter(|name| (1..=MAX_NAME_BYTES).contains(&name.len()));
        let name = name.ok_or(UnusableTool::Unnamed)?.to_owned();
        let measure = |schema: &Value| match schema.to_string().len() {
            bytes @ ..=MAX_SCHEMA_BYTES => Ok(bytes),
            _ => Err(UnusableTool::SchemaTooLarge(name.clone())),
        };
        // Merging can make a schema larger, and takes long for one that is large already.
        measure(&tool["inputSchema"])?;
        let schema = schema::as_plain_object(tool["inputSchema"].take());
        let schema = schema.ok_or_else(|| UnusableTool::NotAnObject(name.clone()))?;
        let schema_bytes = measure(&schema)?;
        let description = tool["description"].as_str().or(tool["title"].as_str()).unwrap_or(&name);
        let description = text::head(description.trim(), MAX_DESCRIPTION_BYTES).to_owned();
        let bytes = name.len() + description.len() + schema_bytes;
        Ok(Self { name, description, schema, kind: kind(&tool["annotations"]), bytes })
    }
}

/// What kind of call the server's hints describe.
fn kind(annotations: &Value) -> CallKind {
    let hint = |name: &str| annotations[name].as_bool();
    match hint("readOnlyHint") {
        Some(true) if hint("openWorldHint") == Some(true) => CallKind::Fetch,
        Some(true) => CallKind::Read,
        Some(false) => CallKind::Edit,
        None if hint("destructiveHint") == Some(true) => CallKind::Edit,
        None => CallKind::Other,
    }
}
