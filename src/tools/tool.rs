//! A tool as the engine holds it, and the trait by which a built-in one describes itself.

use std::sync::Arc;

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use super::info::{Access, ToolInfo};
use super::lenient::{self, Parsed};
use super::schema;
use crate::llm::ToolSpec;
use crate::session::{CallKind, Session};
use crate::text;
use crate::turn::{Content, Output, Permit, PreparedCall, Turn, Work};

/// A tool that is part of this program. `Tool::built_in` makes it callable.
pub trait BuiltIn: 'static {
    /// The schema that the model sees is made from this type. A field with `#[schemars(skip)]` and
    /// a name given by `#[serde(alias)]` are accepted, but are not advertised.
    type Args: JsonSchema + DeserializeOwned;

    const INFO: ToolInfo;

    /// Checks the arguments and resolves their paths. It may block, and it changes nothing.
    fn prepare(arguments: Self::Args, session: &Arc<Session>) -> Result<PreparedCall, String>;
}

type Prepare = dyn Fn(&Value, &Arc<Session>) -> Result<PreparedCall, String> + Send + Sync;

#[derive(Clone)]
pub struct Tool {
    pub spec: Arc<ToolSpec>,
    /// Present for a built-in tool, and for a plugin that has taken the place of one.
    pub info: Option<&'static ToolInfo>,
    /// Whether its schema goes with requests. One that is not listed can still be called.
    pub listed: bool,
    prepare: Arc<Prepare>,
}

impl Tool {
    pub fn built_in<T: BuiltIn>() -> Self {
        let info = const { &T::INFO };
        let tool = Self::typed(info.name, info.description, info.access, T::prepare);
        Self { info: Some(info), ..tool }
    }

    /// A tool of this program whose description or state is known only while it runs.
    pub fn typed<Args: JsonSchema + DeserializeOwned>(
        name: &str,
        description: &str,
        access: Access,
        prepare: impl Fn(Args, &Arc<Session>) -> Result<PreparedCall, String> + Send + Sync + 'static,
    ) -> Self {
        let schema = schema::of::<Args>();
        let advertised = schema["properties"].as_object().into_iter().flat_map(Map::keys);
        let advertised = advertised.cloned().collect::<Vec<_>>().join(", ");
        Self::new(name, description, &schema, move |arguments, session| {
            let Parsed { arguments, unknown } = lenient::parse(arguments)?;
            if unknown.is_empty() {
                return prepare(arguments, session);
            }
            let unknown = text::one_line(&unknown.join("`, `"), 200);
            let fault = format!("This tool has no argument `{unknown}`; it takes {advertised}.");
            let call = prepare(arguments, session).map_err(|cause| format!("{cause} {fault}"))?;
            // The argument may have been meant to narrow a change, so a change must not go ahead.
            if access == Access::Changes && !matches!(call.kind, CallKind::Read | CallKind::Search)
            {
                return Err(format!("Nothing was done. {fault}"));
            }
            let note = format!("[{fault} The call ran without it.]");
            Ok(PreparedCall { work: Arc::new(WithNote { work: call.work.clone(), note }), ..call })
        })
    }

    /// A plugin or an MCP server's tool, which brings its own schema and gets every argument.
    pub fn external(
        name: &str,
        description: &str,
        schema: &Value,
        prepare: impl Fn(Map<String, Value>, &Arc<Session>) -> Result<PreparedCall, String>
        + Send
        + Sync
        + 'static,
    ) -> Self {
        Self::new(name, description, schema, move |arguments, session| {
            let arguments =
                arguments.as_object().ok_or("Invalid arguments: they must be a JSON object.")?;
            prepare(arguments.clone(), session)
        })
    }

    fn new(
        name: &str,
        description: &str,
        schema: &Value,
        prepare: impl Fn(&Value, &Arc<Session>) -> Result<PreparedCall, String> + Send + Sync + 'static,
    ) -> Self {
        let parameters = serde_json::value::to_raw_value(schema).unwrap_or_default();
        let spec =
            ToolSpec { name: name.to_owned(), description: description.to_owned(), parameters };
        Self { spec: Arc::new(spec), info: None, listed: true, prepare: Arc::new(prepare) }
    }

    /// Turns the model's arguments into a call. It resolves paths, so it may block.
    pub fn prepare(
        &self,
        arguments: &Value,
        session: &Arc<Session>,
    ) -> Result<PreparedCall, String> {
        let call = (self.prepare)(arguments, session)?;
        Ok(PreparedCall { name: self.spec.name.clone(), input: arguments.clone(), ..call })
    }
}

/// The tool that a model means by `name`. A tool's own name wins over another's alias.
pub fn find(tools: &[Tool], name: &str) -> Option<Tool> {
    let by_alias = || tools.iter().find(|tool| tool.info.is_some_and(|info| info.answers_to(name)));
    tools.iter().find(|tool| tool.spec.name == name).or_else(by_alias).cloned()
}

/// Work whose result, good or bad, begins with a note for the model.
struct WithNote {
    work: Arc<dyn Work>,
    note: String,
}

#[async_trait]
impl Work for WithNote {
    async fn preview(&self, turn: &Turn) -> Result<Vec<Content>, String> {
        self.work.preview(turn).await
    }

    async fn run(&self, permit: Permit) -> Result<Output, String> {
        match self.work.run(permit).await {
            Ok(output) => Ok(Output { text: format!("{}\n{}", self.note, output.text), ..output }),
            Err(cause) => Err(format!("{}\n{cause}", self.note)),
        }
    }

    fn partial(&self) -> String {
        self.work.partial()
    }
}
