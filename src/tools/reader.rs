//! Reads a call's arguments into their type, and sees to it that none is dropped in silence.

use std::sync::Arc;

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use super::info::Access;
use super::lenient::{self, Parsed};
use super::schema;
use crate::session::CallKind;
use crate::text;
use crate::turn::{Content, Output, Permit, PreparedCall, Turn, Work};

/// The fields are those of `ToolInfo` and `BuiltIn`.
pub struct Reader<Args> {
    access: Access,
    harmless: &'static [&'static str],
    uses: fn(&Args, &str) -> bool,
}

impl<Args: JsonSchema + DeserializeOwned> Reader<Args> {
    pub fn new(
        access: Access,
        harmless: &'static [&'static str],
        uses: fn(&Args, &str) -> bool,
    ) -> Self {
        Self { access, harmless, uses }
    }

    pub fn prepare(
        &self,
        given: &Value,
        prepare: impl FnOnce(Args) -> Result<PreparedCall, String>,
    ) -> Result<PreparedCall, String> {
        let Parsed { arguments, unknown } =
            lenient::parse(given).map_err(|cause| format!("{cause} {}", Self::usage()))?;
        let (mut unused, unknown): (Vec<_>, Vec<_>) =
            unknown.into_iter().partition(|name| self.harmless.contains(&name.as_str()));
        for (name, value) in given.as_object().into_iter().flatten() {
            if !is_filler(value) && !(self.uses)(&arguments, name) {
                unused.push(name.clone());
            }
        }

        let mut notes = String::new();
        let call = if unknown.is_empty() {
            prepare(arguments)?
        } else {
            let fault = format!("There is no argument {}. {}", quoted(&unknown), Self::usage());
            let call = prepare(arguments).map_err(|cause| format!("{cause} {fault}"))?;
            // The argument may have been meant to narrow a change, so a change must not go ahead.
            if self.access != Access::Reads
                && !matches!(call.kind, CallKind::Read | CallKind::Search)
            {
                return Err(format!("Nothing was done. {fault}"));
            }
            notes += &format!("[{fault} The call ran without it.]\n");
            call
        };
        if !unused.is_empty() {
            notes += &format!("[Of no effect in this call: {}.]\n", quoted(&unused));
        }
        if notes.is_empty() {
            return Ok(call);
        }
        Ok(PreparedCall { work: Arc::new(WithNotes { work: call.work.clone(), notes }), ..call })
    }

    fn usage() -> String {
        let schema = schema::of::<Args>();
        let names = schema["properties"].as_object().into_iter().flat_map(Map::keys);
        format!("This tool takes {}.", names.cloned().collect::<Vec<_>>().join(", "))
    }
}

/// Some models fill in every argument, with such values for those that they do not mean.
fn is_filler(value: &Value) -> bool {
    value.is_null() || *value == "" || *value == 0 || *value == false
}

fn quoted(names: &[String]) -> String {
    format!("`{}`", text::one_line(&names.join("`, `"), 200))
}

/// Work whose result, good or bad, begins with notes for the model.
struct WithNotes {
    work: Arc<dyn Work>,
    notes: String,
}

#[async_trait]
impl Work for WithNotes {
    async fn preview(&self, turn: &Turn) -> Result<Vec<Content>, String> {
        self.work.preview(turn).await
    }

    async fn run(&self, permit: Permit) -> Result<Output, String> {
        match self.work.run(permit).await {
            Ok(output) => Ok(Output { text: self.notes.clone() + &output.text, ..output }),
            Err(cause) => Err(self.notes.clone() + &cause),
        }
    }

    fn partial(&self) -> String {
        self.work.partial()
    }
}
