//! The JSON Schema of `--schema`: what the model is told of it, and whether an answer fits.

use std::fs::File;
use std::path::Path;

use boon::{CompileError, Compiler, Draft, SchemaIndex, Schemas, SchemeUrlLoader};
use serde_json::Value;

use super::{input, keywords};
use crate::text;

/// The validator knows each schema by an address, which its messages show.
const ADDRESS: &str = "file:///schema.json";
const MAX_FAULT_BYTES: usize = 2000;

/// The note for the model starts with this line, which is all that the user is shown of it.
pub const NOTE_TOPIC: &str = "The final answer must be JSON that fits a schema.";

pub struct AnswerSchema {
    source: Value,
    compiled: Schemas,
    root: SchemaIndex,
}

impl AnswerSchema {
    /// This blocks.
    pub fn read(path: &Path) -> Result<Self, String> {
        let text = File::open(path).and_then(input::read_text).map_err(|why| why.to_string())?;
        let source: Value =
            serde_json::from_str(&text).map_err(|why| format!("it is not JSON: {why}"))?;
        keywords::ensure_all_checked(&source, "#", Draft::default())?;

        let mut compiler = Compiler::new();
        compiler.enable_format_assertions();
        // The model is shown this one file, so a reference to another is refused.
        compiler.use_loader(Box::new(SchemeUrlLoader::new()));
        compiler.add_resource(ADDRESS, source.clone()).map_err(explain)?;
        let mut compiled = Schemas::new();
        let root = compiler.compile(ADDRESS, &mut compiled).map_err(explain)?;
        Ok(Self { source, compiled, root })
    }

    pub fn note_for_model(&self) -> String {
        format!(
            "{NOTE_TOPIC}\nA program reads it. So when the work is done, reply with one JSON value \
             and nothing else, whatever other form was asked for. The JSON Schema:\n{}",
            self.source
        )
    }

    /// Gives the answer's JSON as it was written, or else all that is wrong with it.
    pub fn check<'a>(&self, answer: &'a str) -> Result<&'a str, String> {
        let json = without_fence(answer.trim());
        let value: Value =
            serde_json::from_str(json).map_err(|why| format!("it is not JSON: {why}"))?;
        if let Err(misfit) = self.compiled.validate(&value, self.root) {
            let faults: Vec<_> = misfit.causes.iter().map(ToString::to_string).collect();
            return Err(text::one_line(&faults.join("; "), MAX_FAULT_BYTES));
        }
        Ok(json)
    }
}

fn explain(error: CompileError) -> String {
    match error {
        CompileError::LoadUrlError { url, .. } => {
            let name = url.trim_start_matches("file:///");
            format!("it refers to {name}, which is not fetched; copy that into `$defs`")
        }
        other => text::one_line(&format!("{other:#}").replace(ADDRESS, ""), MAX_FAULT_BYTES),
    }
}

/// Models often put JSON in a Markdown fence, even when they are told not to.
fn without_fence(answer: &str) -> &str {
    let inside = || {
        let (_language, rest) = answer.strip_prefix("```")?.split_once('\n')?;
        rest.strip_suffix("```")
    };
    inside().map_or(answer, str::trim)
}
