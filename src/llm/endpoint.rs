//! Where a provider's requests go, and in which wire format.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use url::Url;

use super::Provider;
use super::wire::Wire;
use crate::config::{Config, switch};

const SEGMENT: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');
const CHAT: &str = "/chat/completions";
const RESPONSES: &str = "/responses";

#[derive(Clone)]
pub(super) struct Endpoint {
    pub wire: Wire,
    pub url: Url,
    /// The variable that sets it.
    pub variable: &'static str,
    /// The user chose the address, so the server may not be the provider's.
    pub custom: bool,
    /// The path that the API's other routes start with.
    root: String,
}

impl Endpoint {
    pub fn new(
        provider: &Provider,
        config: &Config,
        model: &str,
        region: &str,
    ) -> Result<Self, String> {
        let (wire, variable, default) = route(provider, config);
        let given = config.var(variable);
        let url = Url::parse(given.unwrap_or(&default.replace("{region}", region))).ok();
        let mut url =
            url.filter(|url| ["http", "https"].contains(&url.scheme())).ok_or_else(|| {
                format!("{variable} is not an http or https URL. Write it like {default}.")
            })?;
        let path = url.path().trim_end_matches('/');
        let without = |endings: &[&str]| {
            endings.iter().find_map(|ending| path.strip_suffix(ending)).unwrap_or(path).to_owned()
        };
        let before = |route| path.split_once(route).map_or(path, |(root, _)| root).to_owned();
        let model = utf8_percent_encode(model.trim_start_matches("models/"), SEGMENT);
        let (root, full) = match wire {
            Wire::Chat | Wire::Responses => {
                let is_base = variable.ends_with("_BASE_URL");
                let mut root = without(&[CHAT, RESPONSES, "/text/chatcompletion_v2"]);
                let is_route = !is_base && !path.is_empty() && !ends_in_version(path);
                if path.is_empty() && !is_base {
                    root += "/v1";
                }
                let ending = if wire == Wire::Chat { CHAT } else { RESPONSES };
                let as_given = is_route && !path.ends_with(CHAT);
                (root.clone(), if as_given { url.path().to_owned() } else { root + ending })
            }
            Wire::Messages => {
                let root = without(&["/v1/messages", "/v1"]) + "/v1";
                (root.clone(), root + "/messages")
            }
            Wire::Gemini => {
                let root = match path {
                    "" => "/v1beta".into(),
                    _ if path.ends_with("Content") => before("/models/"),
                    _ => without(&["/models"]),
                };
                (root.clone(), format!("{root}/models/{model}:streamGenerateContent"))
            }
            Wire::Ollama => {
                let root = without(&["/api/chat", "/api", "/v1"]) + "/api";
                (root.clone(), root + "/chat")
            }
            Wire::Converse => {
                let root = if path.contains("/converse") { before("/model/") } else { path.into() };
                (root.clone(), format!("{root}/model/{model}/converse-stream"))
            }
        };
        url.set_path(&full);
        if wire == Wire::Gemini {
            url.query_pairs_mut().append_pair("alt", "sse");
        }
        Ok(Self { wire, url, variable, custom: given.is_some(), root })
    }

    /// Another route of the same API.
    pub fn beside(&self, route: &str) -> Url {
        let mut url = self.url.clone();
        url.set_path(&format!("{}/{route}", self.root));
        url.set_query(None);
        url
    }

    /// Without the user name, password and query, which may hold a key.
    pub fn shown(&self) -> String {
        self.url.origin().ascii_serialization() + self.url.path()
    }
}

/// The wire format, the URL's variable and its default.
fn route(provider: &Provider, config: &Config) -> (Wire, &'static str, &'static str) {
    const RESPONSES_URL: &str = "OPENAI_RESPONSES_API_URL";
    let (variable, given) = (provider.url_variable, config.var(provider.url_variable));
    let ends_with = |ending| given.is_some_and(|url| url.trim_end_matches('/').ends_with(ending));
    match provider.name {
        "OPENAI" => {
            let asked = config.var("OPENAI_USE_RESPONSES").and_then(switch);
            let own_url = given.is_none() || config.var(RESPONSES_URL).is_some();
            match asked.unwrap_or(given.is_none()) || ends_with(RESPONSES) {
                true if own_url => {
                    (Wire::Responses, RESPONSES_URL, "https://api.openai.com/v1/responses")
                }
                true => (Wire::Responses, variable, provider.url),
                false => (Wire::Chat, variable, provider.url),
            }
        }
        "MINIMAX"
            if config
                .var("MINIMAX_API_COMPAT")
                .is_some_and(|v| v.eq_ignore_ascii_case("anthropic")) =>
        {
            (Wire::Messages, variable, "https://api.minimax.io/anthropic/v1/messages")
        }
        _ => (provider.wire, variable, provider.url),
    }
}

/// A path such as `/v1`, `/v1beta` or `/v1/openai` is what other programs call the base URL.
fn ends_in_version(path: &str) -> bool {
    let last = path.trim_end_matches("/openai").rsplit('/').next().unwrap_or_default();
    last.strip_prefix('v').is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_digit()))
}
