//! What the model can do. A tool turns arguments into a `Call`; the tool stack runs it.

mod arguments;
mod ask;
pub mod child;
pub mod files;
mod git;
pub mod image;
mod knowledge;
pub mod names;
pub mod plugins;
pub mod shell;
mod todo;
mod waits;
pub mod web;

use std::sync::Arc;

pub use arguments::lenient;
#[cfg(fuzzing)]
pub use files::fuzz;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
pub use waits::park::PARK;

use crate::config::settings;
use crate::llm::ToolSpec;
use crate::session::Session;
use crate::turn::PreparedCall;

type Prepare = dyn Fn(&Value, &Arc<Session>) -> Result<PreparedCall, String> + Send + Sync;

#[derive(Clone)]
pub struct Tool {
    pub spec: Arc<ToolSpec>,
    /// Whether its schema goes with requests. One that is not listed can still be called.
    pub listed: bool,
    prepare: Arc<Prepare>,
}

impl Tool {
    /// `prepare` checks and resolves the arguments, and changes nothing.
    pub fn new<Arguments: DeserializeOwned>(
        name: &str,
        description: &str,
        parameters: Value,
        prepare: impl Fn(Arguments, &Arc<Session>) -> Result<PreparedCall, String>
        + Send
        + Sync
        + 'static,
    ) -> Self {
        let parameters = serde_json::value::to_raw_value(&parameters).unwrap_or_default();
        let spec =
            ToolSpec { name: name.to_owned(), description: description.to_owned(), parameters };
        let prepare = move |arguments: &Value, session: &Arc<Session>| {
            let parsed = Arguments::deserialize(arguments)
                .map_err(|error| format!("Invalid arguments: {error}."))?;
            prepare(parsed, session)
        };
        Self { spec: Arc::new(spec), listed: true, prepare: Arc::new(prepare) }
    }

    pub fn prepare(
        &self,
        arguments: &Value,
        session: &Arc<Session>,
    ) -> Result<PreparedCall, String> {
        let call = (self.prepare)(arguments, session)?;
        Ok(PreparedCall { name: self.spec.name.clone(), input: arguments.clone(), ..call })
    }
}

/// A flat schema from `(name, type, description)`. A name ending in `?` is optional; a type with
/// `|` in it is a choice of words; a description may be empty.
pub fn parameters(fields: &[(&str, &str, &str)]) -> Value {
    let mut schema = json!({"type": "object", "properties": {}});
    for (name, kind, description) in fields {
        let mut field = match kind.contains('|') {
            true => json!({"type": "string", "enum": kind.split('|').collect::<Vec<_>>()}),
            false => json!({"type": kind}),
        };
        if !description.is_empty() {
            field["description"] = json!(description);
        }
        schema["properties"][name.trim_end_matches('?')] = field;
    }
    schema["required"] =
        fields.iter().map(|field| field.0).filter(|name| !name.ends_with('?')).collect();
    schema
}

/// The tools that every run has, in a fixed order.
pub fn standard() -> &'static [Tool] {
    static TOOLS: std::sync::LazyLock<Vec<Tool>> = std::sync::LazyLock::new(|| {
        vec![
            files::read_file(),
            files::list_directory(),
            files::search_files(),
            files::write_file(),
            files::patch_file(),
            files::delete_file(),
            files::move_file(),
            shell::run_command(),
            shell::proc(),
            git::git(),
            ask::ask_user(),
            web::fetch(),
            web::search(),
            todo::tool(),
            waits::park::tool(),
        ]
    });
    &TOOLS
}

/// The tools that depend on what the user has set up, in a fixed order.
async fn configured(session: &Arc<Session>) -> Vec<Tool> {
    let mut tools = Vec::new();
    tools.extend(session.config().get(&settings::SCHEDULER).then(waits::scheduler::tool));
    tools.extend(knowledge::tools(session));
    tools.extend(plugins::tools(session).await);
    tools
}

/// The built-in tools, the caller's `extra` one, and the user's own, which replace any of the same name.
pub async fn offered(session: &Arc<Session>, extra: Option<Tool>) -> Vec<Tool> {
    let mut tools = standard().to_vec();
    tools.extend(extra);
    for configured in configured(session).await {
        tools.retain(|tool| tool.spec.name != configured.spec.name);
        tools.push(configured);
    }
    tools
}
