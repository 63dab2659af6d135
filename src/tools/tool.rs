//! A tool as the engine holds it, and the trait by which a built-in one describes itself.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use super::info::{Access, ToolInfo};
use super::reader::Reader;
use super::schema;
use crate::llm::ToolSpec;
use crate::session::Session;
use crate::turn::PreparedCall;

/// A tool that is part of this program. `Tool::built_in` makes it callable.
pub trait BuiltIn: 'static {
    /// The schema that the model sees is made from this type. A field with `#[schemars(skip)]` and
    /// a name given by `#[serde(alias)]` are accepted, but are not advertised.
    type Args: JsonSchema + DeserializeOwned;

    const INFO: ToolInfo;

    /// Arguments of other agents that have no effect here, and whose loss cannot change what a call
    /// does. Any other unknown argument stops a call that changes something.
    const HARMLESS_ARGUMENTS: &[&str] = &[];

    /// Checks the arguments and resolves their paths. It may block, and it changes nothing.
    fn prepare(arguments: Self::Args, session: &Arc<Session>) -> Result<PreparedCall, String>;

    /// Whether this call has a use for the argument `name`, which one subcommand may have and
    /// another not. The model is told of those that it gave in vain.
    fn uses(_arguments: &Self::Args, _name: &str) -> bool {
        true
    }

    /// Rewrites the arguments of a call by `alias`, where that agent's names mean something else.
    fn translate(_alias: &str, _arguments: &mut Map<String, Value>) {}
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
    translate: fn(&str, &mut Map<String, Value>),
    /// `find` sets it if the model used another agent's name for the tool.
    alias: Option<String>,
}

impl Tool {
    pub fn built_in<T: BuiltIn>() -> Self {
        let info = const { &T::INFO };
        let reader = Reader::new(info.access, T::HARMLESS_ARGUMENTS, T::uses);
        let tool = Self::with_reader(info.name, info.description, reader, T::prepare);
        Self { info: Some(info), translate: T::translate, ..tool }
    }

    /// A tool of this program whose description or state is known only while it runs.
    pub fn typed<Args: JsonSchema + DeserializeOwned + 'static>(
        name: &str,
        description: &str,
        access: Access,
        prepare: impl Fn(Args, &Arc<Session>) -> Result<PreparedCall, String> + Send + Sync + 'static,
    ) -> Self {
        Self::with_reader(name, description, Reader::new(access, &[], |_, _| true), prepare)
    }

    fn with_reader<Args: JsonSchema + DeserializeOwned + 'static>(
        name: &str,
        description: &str,
        reader: Reader<Args>,
        prepare: impl Fn(Args, &Arc<Session>) -> Result<PreparedCall, String> + Send + Sync + 'static,
    ) -> Self {
        Self::new(name, description, &schema::of::<Args>(), move |given, session| {
            reader.prepare(given, |arguments| prepare(arguments, session))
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
        Self {
            spec: Arc::new(spec),
            info: None,
            listed: true,
            prepare: Arc::new(prepare),
            translate: |_, _| {},
            alias: None,
        }
    }

    /// Turns the model's arguments into a call. It resolves paths, so it may block.
    pub fn prepare(
        &self,
        arguments: &Value,
        session: &Arc<Session>,
    ) -> Result<PreparedCall, String> {
        let call = match (&self.alias, arguments) {
            (Some(alias), Value::Object(given)) => {
                let mut translated = given.clone();
                (self.translate)(alias, &mut translated);
                (self.prepare)(&translated.into(), session)?
            }
            _ => (self.prepare)(arguments, session)?,
        };
        Ok(PreparedCall { name: self.spec.name.clone(), input: arguments.clone(), ..call })
    }
}

/// The tool that a model means by `name`. A tool's own name wins over another's alias.
pub fn find(tools: &[Tool], name: &str) -> Option<Tool> {
    if let Some(tool) = tools.iter().find(|tool| tool.spec.name == name) {
        return Some(tool.clone());
    }
    let tool = tools.iter().find(|tool| tool.info.is_some_and(|info| info.answers_to(name)))?;
    Some(Tool { alias: Some(name.to_owned()), ..tool.clone() })
}
