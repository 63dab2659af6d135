//! All that a connected server offers: its tools, its prompts, and its advice on using them.

use serde::Deserialize;

use super::failure::RequestError;
use super::offer::OfferedTool;
use super::peer::{ConnectedServer, List, ListKind};
use super::spec::ServerSpec;
use crate::text;

const MAX_INSTRUCTIONS_BYTES: usize = 4096;

#[derive(Default)]
pub struct Offering {
    /// The tools that are not hidden, in order of name.
    pub tools: Vec<OfferedTool>,
    pub prompts: Vec<OfferedPrompt>,
    /// What the server wants a model to know about using it.
    pub instructions: String,
    pub has_resources: bool,
    /// What was left out of this. Each text continues a sentence that begins with the server.
    pub omissions: Vec<String>,
}

#[derive(Clone, PartialEq, Deserialize)]
pub struct OfferedPrompt {
    pub name: String,
    pub title: Option<String>,
    pub description: Option<String>,
    pub arguments: Option<Vec<PromptArgument>>,
}

#[derive(Clone, PartialEq, Deserialize)]
pub struct PromptArgument {
    pub name: String,
    pub required: Option<bool>,
}

impl Offering {
    /// Asks the server for its lists. Only a failure to list the tools is an error.
    pub async fn fetch(server: &ConnectedServer) -> Result<Self, RequestError> {
        let mut offering = Self::default();
        offering.add_tools(server.list(ListKind::Tools).await?, &server.state.spec);
        let Some(info) = server.peer.peer_info() else { return Ok(offering) };
        offering.has_resources = info.capabilities.resources.is_some();
        offering.add_instructions(info.instructions.as_deref().unwrap_or_default().trim());
        if info.capabilities.prompts.is_some() {
            let limit = server.state.spec.call_timeout;
            let listing = tokio::time::timeout(limit, server.list(ListKind::Prompts)).await;
            match listing.unwrap_or(Err(RequestError::TimedOut(limit))) {
                Ok(list) => offering.add_prompts(list),
                Err(cause) => offering.omissions.push(format!("did not list its prompts: {cause}")),
            }
        }
        Ok(offering)
    }

    fn add_tools(&mut self, list: List, spec: &ServerSpec) {
        if list.is_cut {
            let count = list.items.len();
            self.omissions.push(format!(
                "has a tool list that does not end or is over the limit; its first {count} tools are used"
            ));
        }
        let mut unusable = Vec::new();
        for tool in list.items {
            if tool["name"].as_str().is_none_or(|name| spec.shows(name)) {
                match OfferedTool::read(tool) {
                    Ok(tool) => self.tools.push(tool),
                    Err(fault) => unusable.push(fault.to_string()),
                }
            }
        }
        if !unusable.is_empty() {
            self.omissions.push(format!("lists tools that are left out: {}", unusable.join(", ")));
        }
        // A server may list in any order, and a new order would miss the provider's prompt cache.
        self.tools.sort_by(|a, b| a.name.cmp(&b.name));
        self.tools.dedup_by(|a, b| a.name == b.name);
    }

    fn add_prompts(&mut self, list: List) {
        let listed = list.items.len();
        let prompts = list.items.into_iter().filter_map(|item| serde_json::from_value(item).ok());
        self.prompts = prompts.collect();
        if list.is_cut || self.prompts.len() < listed {
            let count = self.prompts.len();
            self.omissions.push(format!("has a prompt list of which only {count} could be read"));
        }
    }

    fn add_instructions(&mut self, instructions: &str) {
        self.instructions = text::head(instructions, MAX_INSTRUCTIONS_BYTES).to_owned();
        if instructions.len() > MAX_INSTRUCTIONS_BYTES {
            self.omissions.push("has instructions of which the model gets the first 4 KiB".into());
        }
    }
}
