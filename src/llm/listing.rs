//! What a provider says of its own models, which beats the catalog.

use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::error::Error;
use super::fault::{Fault, FaultKind};
use super::learned::{Models, Reported};
use super::model::Model;
use super::{advice, catalog, transport};
use crate::net::http;
use crate::providers::{Provider, Wire};

const TIME_LIMIT: Duration = Duration::from_secs(10);
const MAX_BODY: usize = 16 << 20;
const MAX_MODELS: usize = 2000;
/// Ollama allocates memory for the whole window, so a larger one is the user's to ask for.
const OLLAMA_WINDOW: u64 = 65_536;
const OLLAMA_UNKNOWN_WINDOW: u64 = 32_768;

/// What a list of models shows of one.
pub struct Overview {
    pub window: Option<u64>,
    /// US dollars for a million tokens of input, and for a million of output.
    pub prices: Option<(f64, f64)>,
}

impl Models {
    /// What is known for certain of a provider's model.
    pub fn overview(&self, provider: &Provider, name: &str) -> Overview {
        let id = format!("{}:{name}", provider.name);
        let reported = self.reported.lock().get(&id).and_then(|reported| reported.window);
        let facts = catalog::exact(provider, name);
        let rates = facts.and_then(|facts| facts.rates(0));
        Overview {
            window: reported.or(facts.map(|facts| facts.window)),
            prices: rates.and_then(|rates| rates.input.zip(rates.output)),
        }
    }
}

impl Model {
    /// What its provider has said of it. Ollama alone is asked before the first call, since every
    /// request must name the window.
    pub(super) async fn reported(&self) -> Reported {
        let known = self.models.reported.lock().get(&self.id).cloned();
        if known.is_some() || self.endpoint.wire != Wire::Ollama {
            return known.unwrap_or_default();
        }
        match self.ask("show", Some(json!({"model": self.name}))).await {
            Ok(shown) => {
                let reported = read_ollama_details(&shown);
                self.models.reported.lock().insert(self.id.clone(), reported.clone());
                reported
            }
            Err(_) => Reported { window: Some(OLLAMA_UNKNOWN_WINDOW), ..Reported::default() },
        }
    }

    /// Asks the provider for its models, and remembers what it says. `None` if it has no list.
    pub async fn list(&self) -> Result<Option<Vec<String>>, Error> {
        let names = self.learn_listing().await;
        // This comes last, since a turn that finds the time takes what is known for the answer.
        self.models.listing_times.lock().insert(self.provider.name, Instant::now());
        names
    }

    async fn learn_listing(&self) -> Result<Option<Vec<String>>, Error> {
        let listing = match self.ask_for_listing().await {
            Ok(listing) => listing,
            Err(fault) if fault.kind == FaultKind::Address => return Ok(None),
            Err(fault) => return Err(advice::explain(&fault, self)),
        };
        let records = ["data", "models"].iter().find_map(|key| listing[key].as_array());
        let mut names = Vec::new();
        for record in records.into_iter().flatten().filter(|r| can_chat(r)).take(MAX_MODELS) {
            let Some(name) = name_of(record) else { continue };
            let reported = read_record(record);
            let says_something = reported.window.is_some() || reported.needs_responses.is_some();
            if says_something && self.endpoint.wire != Wire::Ollama {
                let id = format!("{}:{name}", self.provider.name);
                self.models.reported.lock().insert(id, reported);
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

    /// Fails if the credentials cannot be had, or the provider refuses them. This costs nothing, and
    /// so proves nothing where the provider has no list of models or shows it to anyone.
    pub async fn check_credentials(&self) -> Result<(), Error> {
        transport::proof(self).await.map_err(|fault| advice::explain(&fault, self))?;
        match self.ask_for_listing().await {
            // A key that may only call models gets 403, and works all the same.
            Err(fault) if fault.kind == FaultKind::Key && fault.status != Some(403) => {
                Err(advice::explain(&fault, self))
            }
            _ => Ok(()),
        }
    }

    async fn ask_for_listing(&self) -> Result<Value, Fault> {
        self.ask(if self.endpoint.wire == Wire::Ollama { "tags" } else { "models" }, None).await
    }

    /// The provider's current models in the catalog.
    pub fn catalogued(&self) -> impl Iterator<Item = &'static str> {
        let names = catalog::names(self.provider).chain(self.provider.models.iter().copied());
        names.filter(|_| !self.is_local)
    }

    /// What is known for certain of another model of this provider.
    pub fn overview_of(&self, name: &str) -> Overview {
        self.models.overview(self.provider, name)
    }

    async fn ask(&self, route: &str, body: Option<Value>) -> Result<Value, Fault> {
        let url = self.endpoint.beside(route);
        let mut url = url.ok_or_else(|| Fault::new(FaultKind::Address, "has no such route"))?;
        url.set_query(match self.endpoint.wire {
            Wire::Messages => Some("limit=1000"),
            Wire::Gemini => Some("pageSize=1000"),
            _ => None,
        });
        let request =
            transport::prepare(self, &url, body.map(|body| body.to_string().into())).await?;
        let response = transport::send(self, request.timeout(TIME_LIMIT)).await?;
        serde_json::from_slice(&http::body(response, MAX_BODY).await)
            .map_err(|_| Fault::new(FaultKind::Address, "did not answer in JSON"))
    }
}

fn name_of(record: &Value) -> Option<&str> {
    Some(record["id"].as_str().or(record["name"].as_str())?.trim_start_matches("models/"))
}

fn can_chat(record: &Value) -> bool {
    const OTHER_USES: &[&str] =
        &["embed", "whisper", "tts", "dall-e", "moderation", "transcribe", "realtime", "image"];
    let name = name_of(record).unwrap_or_default();
    !OTHER_USES.iter().any(|word| name.contains(word))
        && includes(&record["supportedGenerationMethods"], "generateContent") != Some(false)
}

/// Whether the list has the item, or `None` if there is no list.
fn includes(list: &Value, item: &str) -> Option<bool> {
    Some(list.as_array()?.iter().any(|listed| listed == item))
}

/// Reads one model of a listing. Every provider has names of its own for the same facts.
fn read_record(record: &Value) -> Reported {
    let first = |places: &[&str]| {
        places.iter().find_map(|place| record.pointer(place)?.as_u64().filter(|n| *n > 0))
    };
    let endpoints = &record["supported_endpoints"];
    Reported {
        window: first(&[
            "/max_input_tokens",
            "/inputTokenLimit",
            "/context_length",
            "/context_window",
            "/max_context_length",
            "/max_model_len",
            "/meta/n_ctx",
            "/capabilities/limits/max_prompt_tokens",
        ]),
        max_output: first(&[
            "/max_tokens",
            "/outputTokenLimit",
            "/top_provider/max_completion_tokens",
        ]),
        takes_images: includes(&record["architecture"]["input_modalities"], "image"),
        reasons: includes(&record["supported_parameters"], "reasoning"),
        needs_responses: includes(endpoints, "/responses"),
    }
}

/// The window is the model's own `num_ctx`, else the length that it was trained for.
fn read_ollama_details(shown: &Value) -> Reported {
    let trained = (shown["model_info"].as_object().into_iter().flatten())
        .find_map(|(key, value)| value.as_u64().filter(|_| key.ends_with(".context_length")));
    let configured = (shown["parameters"].as_str().unwrap_or_default().lines())
        .find_map(|line| line.strip_prefix("num_ctx")?.trim().parse::<u64>().ok());
    let window = match (configured, trained) {
        (Some(configured), Some(trained)) => configured.min(trained),
        (Some(configured), None) => configured,
        (None, Some(trained)) => trained.min(OLLAMA_WINDOW),
        (None, None) => 0,
    };
    Reported {
        window: Some(if window > 0 { window } else { OLLAMA_UNKNOWN_WINDOW }),
        takes_images: includes(&shown["capabilities"], "vision"),
        reasons: includes(&shown["capabilities"], "thinking"),
        ..Reported::default()
    }
}
