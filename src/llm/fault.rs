//! What went wrong in one attempt: whether another can help, and what the user can do.

use std::time::Duration;

use reqwest::header::HeaderMap;
use serde_json::{Value, json};

use super::{Error, Model, Origin, rate_limits};
use crate::net::http;
use crate::text;

const MAX_REASON: usize = 400;
/// Far more is kept than is shown, so that a secret is masked before it can be cut in two.
const MAX_UNMASKED_REASON: usize = 16 << 10;
const DAMAGED: &str = "sent a damaged event";

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    /// Another attempt may succeed.
    Passing,
    Key,
    Quota,
    Overflow,
    Image,
    /// The provider refuses reasoning that it signed before the conversation was changed.
    StaleReasoning,
    /// OpenAI shows summaries of reasoning only to an organization that it has verified.
    NoSummaries,
    Model,
    Address,
    Unreachable,
    Rejected,
    /// The reply is past one of our limits.
    Oversized,
}

/// Phrases that tell a kind, since no two providers share error codes. The first match counts.
const PHRASES: &[(Kind, &[&str])] = &[
    (Kind::Key, &["api_key_invalid", "api key not valid", "incorrect api key", "invalid_api_key"]),
    (Kind::Key, &["authentication_error", "\"status_code\":1004", "\"status_code\":2049"]),
    (Kind::Key, &["invalid api key", "invalid x-api-key", "api key expired"]),
    (Kind::Quota, &["insufficient_quota", "credit balance", "insufficient balance", "billing_"]),
    (Kind::Quota, &["insufficient credits", "exceeded_current_quota", "perday", "per-day"]),
    (Kind::Quota, &["spend limit", "spending limit", "api usage limit", "have any credits"]),
    (Kind::Quota, &["daily quota", "monthly quota", "for this month", "key limit exceeded"]),
    (Kind::Quota, &["quota_exceeded", "budget has been exceeded", "out of credits"]),
    (Kind::Passing, &["rate_limit", "rate limit", "throttl", "overloaded"]),
    (Kind::Overflow, &["context_length", "context length", "context size", "context window"]),
    (Kind::Overflow, &["prompt is too long", "input is too long", "maximum prompt length"]),
    (Kind::Overflow, &["maximum number of tokens allowed", "exceeded model token limit"]),
    (Kind::Overflow, &["max_prompt_tokens_exceeded", "context limit", "prompt exceeds max"]),
    (Kind::Overflow, &["tokens exceed the", "prompt token count", "maximum model length"]),
    (Kind::Overflow, &["too many input tokens", "tokens in the prompt", "length of the messages"]),
    (Kind::Overflow, &["prompt too long", "input too long", "context_window"]),
    (Kind::StaleReasoning, &["different conversation", "`signature`", "invalid_encrypted_content"]),
    (Kind::StaleReasoning, &["blocks in the latest assistant", "required following item"]),
    (Kind::StaleReasoning, &["thought signature", "thinking signature"]),
    (Kind::NoSummaries, &["reasoning summaries", "reasoning.summary"]),
    (Kind::Model, &["model_not_found", "model identifier", "unknown model", "not a valid model"]),
    (Kind::Model, &["model_not_supported", "no endpoints found", "access to the model"]),
    (Kind::Model, &["on-demand throughput", "invalid model", "requested model is not supported"]),
    (Kind::Address, &["unexpected endpoint"]),
    (Kind::Rejected, &["requires moderation"]),
];

/// What comes just before the true window in an overflow error.
const BEFORE_WINDOW: &[&str] = &["maximum context length is ", " tokens > ", "tokens allowed ("];

pub(super) struct Fault {
    pub kind: Kind,
    /// What the provider did, to follow its name.
    what: String,
    status: Option<u16>,
    /// How long the provider asked us to wait.
    pub wait: Option<Duration>,
    /// The true window, if an overflow error names it.
    pub window: Option<u64>,
}

impl Fault {
    pub fn new(kind: Kind, what: impl Into<String>) -> Self {
        Self { kind, what: what.into(), status: None, wait: None, window: None }
    }

    /// An event that cannot be read.
    pub fn damage(cause: impl std::fmt::Display) -> Self {
        Self::new(Kind::Passing, format!("{DAMAGED}: {cause}"))
    }

    pub fn is_damage(&self) -> bool {
        self.what.starts_with(DAMAGED)
    }

    pub fn connection(error: reqwest::Error, reached_before: bool) -> Self {
        let (connecting, building) = (error.is_connect(), error.is_builder());
        let cause = http::cause(&error.without_url());
        if building {
            Self::new(
                Kind::Key,
                format!("cannot be sent its key, which has a stray character ({cause})"),
            )
        } else if connecting {
            let kind = if reached_before { Kind::Passing } else { Kind::Unreachable };
            Self::new(kind, format!("cannot be reached: {cause}"))
        } else {
            Self::new(Kind::Passing, format!("dropped the connection ({cause})"))
        }
    }

    pub fn response(status: u16, headers: &HeaderMap, body: &[u8]) -> Self {
        let header = |name: &str| headers.get(name)?.to_str().ok();
        let mut fault = Self::read(Some(status), body);
        let milliseconds = header("retry-after-ms").and_then(rate_limits::wait).map(|w| w / 1000);
        fault.wait =
            milliseconds.or(header("retry-after").and_then(rate_limits::wait)).or(fault.wait);
        fault.kind = match (fault.kind, header("x-should-retry")) {
            (Kind::Passing, Some("false")) => Kind::Rejected,
            (Kind::Rejected, Some("true")) => Kind::Passing,
            (kind, _) => kind,
        };
        fault
    }

    /// An error that came as an event of the stream.
    pub fn event(body: &[u8]) -> Self {
        Self::read(None, body)
    }

    fn read(status: Option<u16>, body: &[u8]) -> Self {
        let whole: Value = serde_json::from_slice(body).unwrap_or_default();
        // A failed Response repeats our prompt, whose words must not be taken for the error's.
        if let Some(response) = whole.get("response").filter(|response| response.is_object()) {
            return Self::read(status, json!({"error": response["error"]}).to_string().as_bytes());
        }
        let (raw, json) = (String::from_utf8_lossy(body), whole.get(0).unwrap_or(&whole));
        let places = [
            "/error/message",
            "/error",
            "/message",
            "/Message",
            "/detail",
            "/base_resp/status_msg",
        ];
        let said = places.iter().find_map(|place| json.pointer(place)?.as_str());
        let said = said.unwrap_or(if raw.trim_start().starts_with('<') { "" } else { &raw });
        let upstream = json["error"]["metadata"]["raw"].as_str().unwrap_or_default();
        let reason = text::one_line(&format!("{said} {upstream}"), MAX_UNMASKED_REASON);
        let code = json["error"]["code"].as_u64().and_then(|code| code.try_into().ok());
        let lower = text::head(&reason, MAX_REASON).to_lowercase();
        let kind = kind(status.or(code), &raw.to_lowercase(), &lower);
        let what = match status.and_then(|status| reqwest::StatusCode::from_u16(status).ok()) {
            Some(status) if reason.is_empty() => format!("answered {status}"),
            Some(status) => format!("answered {}: {reason}", status.as_u16()),
            None => format!("failed: {reason}"),
        };
        let mut details = json["error"]["details"].as_array().into_iter().flatten();
        let wait = details.find_map(|detail| rate_limits::wait(detail["retryDelay"].as_str()?));
        let stated = (BEFORE_WINDOW.iter().filter(|_| kind == Kind::Overflow))
            .find_map(|words| lower.split_once(words)?.1.split([' ', ')']).next()?.parse().ok());
        let window = json["error"]["n_ctx"].as_u64().or(stated).filter(|window| *window > 0);
        Self { kind, what, status, wait, window }
    }

    /// Whether the provider's words are about an image, or about the bytes of a request that is
    /// `mostly_images`.
    pub fn blames_an_image(&self, mostly_images: bool) -> bool {
        let what = text::head(&self.what, MAX_REASON).to_lowercase();
        match self.kind {
            Kind::Key | Kind::Quota => false,
            Kind::Overflow => mostly_images && self.status == Some(413),
            // A rate limit may count images.
            _ if self.status == Some(429) => false,
            _ => ["image", " vision", "multimodal"].iter().any(|word| what.contains(word)),
        }
    }

    pub fn cause(&self, model: &Model) -> String {
        let what = text::one_line(&model.config.redact(&self.what), MAX_REASON);
        format!("{} {}", model.provider.name, what.trim_end_matches('.'))
    }

    /// One line with the cause and the fix.
    pub fn explain(&self, model: &Model) -> Error {
        let (address, variable) = (model.address(), model.endpoint.variable);
        let (name, provider) = (text::one_line(&model.name, 100), model.provider);
        let said = |word| self.what.to_lowercase().contains(word);
        let fix = match self.kind {
            Kind::Key if model.origin == Origin::NoKey => {
                format!("It was sent no key: {}", provider.how_to_configure())
            }
            Kind::Key => format!(
                "Check the key ({}), or run `chatcli auth login {}`",
                model.origin,
                provider.name.to_lowercase()
            ),
            Kind::Quota => {
                "Check the account's credit and quota, or change with `/provider`".into()
            }
            Kind::Overflow => {
                "Shorten the prompt, run `/compact`, or choose a larger `/model`".into()
            }
            Kind::Image => "Choose a `/model` that takes images".into(),
            Kind::Model if provider.name == "OLLAMA" => {
                format!("Run `ollama pull {name}`, or choose another with `/model` or LLM_MODEL")
            }
            Kind::Model => {
                format!("Check the name `{name}` (LLM_MODEL); `/model` lists the models")
            }
            Kind::Address => format!("Check {variable}: the request went to {address}"),
            Kind::Unreachable if said("certificate") => {
                format!("If {address} has a private CA, set CHATCLI_CA_BUNDLE to its PEM file")
            }
            Kind::Unreachable => {
                format!("Check that {address} is up and that {variable} and any proxy are right")
            }
            Kind::Passing if let Some(wait) = self.wait.filter(|wait| !wait.is_zero()) => {
                format!("Try again in {}, or change with `/provider`", text::spoken(wait))
            }
            Kind::Passing => "Try again later, or change with `/provider`".into(),
            _ if provider.name == "OPENAI" && said("v1/responses") => {
                "Set OPENAI_USE_RESPONSES=true".into()
            }
            _ if model.effort.is_some()
                && ["think", "reasoning", "effort", "unsupported value"].into_iter().any(said) =>
            {
                "Try `/thinking auto`".into()
            }
            _ if said("support tools") => "Use `/chat`, or choose another `/model`".into(),
            _ if ["max_", "maxoutputtokens", "maximum tokens"].into_iter().any(said) => {
                "Try a lower `/max-tokens`".into()
            }
            _ => "Try another `/model` or `/newsession`".into(),
        };
        let cause = self.cause(model);
        let fix = model.config.redact(&fix).into_owned();
        let line = format!("{cause}. {fix}.");
        match self.kind {
            Kind::Key => Error::Credentials(line),
            Kind::Overflow => Error::Overflow(line),
            Kind::Image | Kind::Rejected => Error::Rejected { cause, fix },
            _ => Error::Other(line),
        }
    }
}

fn kind(status: Option<u16>, body: &str, reason: &str) -> Kind {
    let told = PHRASES.iter().find(|(_, phrases)| phrases.iter().any(|p| body.contains(p)));
    let no_such = ["not found", "not exist"].iter().any(|w| reason.contains(w));
    match (status, told.map(|(kind, _)| *kind)) {
        (_, Some(Kind::Quota)) | (Some(402), _) => Kind::Quota,
        (Some(401), _) => Kind::Key,
        // Gemini says this of its limit per minute too, and then names a delay.
        (Some(429), _) if reason.contains("current quota") && !body.contains("retrydelay") => {
            Kind::Quota
        }
        // One request alone is over the limit for a minute.
        (Some(429), _) if reason.starts_with("request too large") => Kind::Overflow,
        (Some(429), _) => Kind::Passing,
        (_, Some(kind)) => kind,
        (Some(403), _) => Kind::Key,
        (Some(413), _) => Kind::Overflow,
        (Some(400 | 404), _) if reason.contains("v1/responses") && reason.contains("supported") => {
            Kind::Rejected
        }
        (Some(404), _) if reason.contains("model") => Kind::Model,
        (Some(400), _) if reason.contains("model") && no_such => Kind::Model,
        (Some(300..400 | 404 | 405 | 407 | 501), _) => Kind::Address,
        (Some(408 | 409 | 500..), _) => Kind::Passing,
        (None, _) if !body.contains("invalid") && !body.contains("validation") => Kind::Passing,
        _ => Kind::Rejected,
    }
}
