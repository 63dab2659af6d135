//! What a provider says of its own models, which beats the catalog.

use std::time::Duration;

use serde_json::{Value, json};

use super::fault::{Fault, Kind};
use super::wire::Wire;
use super::{Error, Model, Models, Provider, catalog};
use crate::config::Config;
use crate::net::http;

const PATIENCE: Duration = Duration::from_secs(10);
const MAX_BODY: usize = 16 << 20;
const MAX_MODELS: usize = 2000;
/// Ollama allocates memory for the whole window, so a larger one is the user's to ask for.
const OLLAMA_WINDOW: u64 = 65_536;
const OLLAMA_UNKNOWN_WINDOW: u64 = 32_768;

#[derive(Clone, Default)]
pub(super) struct Live {
    pub window: Option<u64>,
    pub output: Option<u64>,
    pub images: Option<bool>,
    pub reasons: Option<bool>,
}

impl Models {
    /// The models to pick from: the provider's own list once it was asked, else a few usual ones.
    pub fn choices(&self, config: &Config, provider: &Provider) -> Vec<String> {
        // A server of the user's own has whatever was put on it.
        let usual = if provider.is_local(config) { &[] } else { provider.models };
        let usual = || usual.iter().map(|name| (*name).to_owned()).collect();
        self.listed.lock().get(provider.name).cloned().unwrap_or_else(usual)
    }
}

impl Model {
    /// Ollama alone is asked before the first call, since every request must name the window.
    pub(super) async fn live(&self) -> Live {
        let known = self.models.live.lock().get(&self.id).cloned();
        if known.is_some() || self.endpoint.wire != Wire::Ollama {
            return known.unwrap_or_default();
        }
        match self.ask("show", Some(json!({"model": self.name}))).await {
            Ok(shown) => {
                let live = ollama_facts(&shown);
                self.models.live.lock().insert(self.id.clone(), live.clone());
                live
            }
            Err(_) => Live { window: Some(OLLAMA_UNKNOWN_WINDOW), ..Live::default() },
        }
    }

    /// Asks the provider for its models, and remembers what it says. `None` if it has no list.
    pub async fn list(&self) -> Result<Option<Vec<String>>, Error> {
        let route = match self.endpoint.wire {
            Wire::Converse => return Ok(None),
            Wire::Ollama => "tags",
            _ => "models",
        };
        let listing = match self.ask(route, None).await {
            Err(fault) if fault.kind == Kind::Address => return Ok(None),
            other => other.map_err(|fault| fault.explain(self))?,
        };
        let records = ["data", "models"].iter().find_map(|key| listing[key].as_array());
        let mut names = Vec::new();
        for record in records.into_iter().flatten().filter(|r| can_chat(r)).take(MAX_MODELS) {
            let Some(name) = record["id"].as_str().or(record["name"].as_str()) else { continue };
            let name = name.trim_start_matches("models/");
            let live = listed_facts(record);
            if live.window.is_some() && self.endpoint.wire != Wire::Ollama {
                self.models.live.lock().insert(format!("{}:{name}", self.provider.name), live);
            }
            names.push(name.to_owned());
        }
        names.sort();
        names.dedup();
        if !names.is_empty() {
            self.models.listed.lock().insert(self.provider.name, names.clone());
        }
        Ok(Some(names))
    }

    /// The provider's models in the catalog.
    pub fn catalogued(&self) -> impl Iterator<Item = &'static str> {
        let names = catalog::names(self.provider.name).chain(self.provider.models.iter().copied());
        names.filter(|_| !self.provider.is_local(&self.config))
    }

    /// The window of another model of this provider, and its dollars a million tokens in and out.
    pub fn facts_of(&self, name: &str) -> (Option<u64>, Option<(f64, f64)>) {
        let id = format!("{}:{name}", self.provider.name);
        let (live, facts) = (self.models.live.lock().get(&id).cloned(), catalog::find(&id));
        let rates = facts.and_then(|facts| facts.rates(0));
        let window = live.and_then(|live| live.window).or(facts.map(|facts| facts.window));
        (
            window.or_else(|| catalog::makers_window(&id)),
            rates.and_then(|[input, output, ..]| input.zip(output)),
        )
    }

    async fn ask(&self, route: &str, body: Option<Value>) -> Result<Value, Fault> {
        let mut url = self.endpoint.beside(route);
        url.set_query(match self.endpoint.wire {
            Wire::Messages => Some("limit=1000"),
            Wire::Gemini => Some("pageSize=1000"),
            _ => None,
        });
        let request = self.request(url, body.map(|body| body.to_string().into()))?;
        let response = self.send(request.timeout(PATIENCE)).await?;
        serde_json::from_slice(&http::body(response, MAX_BODY).await)
            .map_err(|_| Fault::new(Kind::Address, "did not answer in JSON"))
    }
}

fn can_chat(record: &Value) -> bool {
    const OTHER_USES: &[&str] =
        &["embed", "whisper", "tts", "dall-e", "moderation", "transcribe", "realtime", "image"];
    let name = record["id"].as_str().or(record["name"].as_str()).unwrap_or_default();
    !OTHER_USES.iter().any(|word| name.contains(word))
        && lists(&record["supportedGenerationMethods"], "generateContent") != Some(false)
}

fn lists(list: &Value, item: &str) -> Option<bool> {
    Some(list.as_array()?.iter().any(|listed| listed == item))
}

fn listed_facts(record: &Value) -> Live {
    let first = |places: &[&str]| {
        places.iter().find_map(|place| record.pointer(place)?.as_u64().filter(|n| *n > 0))
    };
    Live {
        window: first(&[
            "/max_input_tokens",
            "/inputTokenLimit",
            "/context_length",
            "/context_window",
            "/max_model_len",
            "/meta/n_ctx",
            "/capabilities/limits/max_prompt_tokens",
        ]),
        output: first(&["/max_tokens", "/outputTokenLimit", "/top_provider/max_completion_tokens"]),
        images: lists(&record["architecture"]["input_modalities"], "image"),
        reasons: None,
    }
}

/// The model's own `num_ctx`, else the length that it was trained for.
fn ollama_facts(shown: &Value) -> Live {
    let trained = (shown["model_info"].as_object().into_iter().flatten())
        .find_map(|(key, value)| value.as_u64().filter(|_| key.ends_with(".context_length")));
    let own = (shown["parameters"].as_str().unwrap_or_default().lines())
        .find_map(|line| line.strip_prefix("num_ctx")?.trim().parse::<u64>().ok());
    let window = own.map(|own| own.min(trained.unwrap_or(own)));
    Live {
        window: (window.or(trained.map(|trained| trained.min(OLLAMA_WINDOW))))
            .filter(|window| *window > 0)
            .or(Some(OLLAMA_UNKNOWN_WINDOW)),
        output: None,
        images: lists(&shown["capabilities"], "vision"),
        reasons: lists(&shown["capabilities"], "thinking"),
    }
}
