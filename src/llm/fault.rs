//! What went wrong in one attempt, sorted by what can be done about it.

use std::time::Duration;

use reqwest::StatusCode;
use reqwest::header::HeaderMap;
use serde_json::{Value, json};

use super::rate_limits::parse_wait;
use crate::net::http;
use crate::text;

/// How much of a provider's reason is shown, and searched for words that tell its kind.
pub(super) const MAX_REASON: usize = 400;
/// Far more is kept than is shown, so that a secret is masked before it can be cut in two.
const MAX_UNMASKED_REASON: usize = 16 << 10;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum FaultKind {
    /// Another attempt may succeed.
    Passing,
    /// An event of the stream could not be read. Another attempt may succeed.
    Damaged,
    /// The model wrote a whole reply that cannot be used. Another attempt is paid for in full.
    BadReply,
    Key,
    Quota,
    Overflow,
    /// The provider refuses an image.
    Image,
    /// The provider refuses the images together, for their number or their size.
    TooManyImages,
    /// The provider refuses reasoning that it signed before the conversation was changed.
    StaleReasoning,
    /// The provider refuses a member of the request or a tool's schema, and not the history.
    Parameter,
    Model,
    Address,
    Unreachable,
    /// The provider refuses the request for some other reason, which may lie in the history.
    Rejected,
    /// The reply is past one of our limits.
    Oversized,
}

use FaultKind::*;

/// Phrases that tell a kind, since no two providers share error codes. The first match counts.
const PHRASES: &[(FaultKind, &[&str])] = &[
    (BadReply, &["tool_use_failed", "tool call validation failed", "output_parse_failed"]),
    (Key, &["api_key_invalid", "api key not valid", "incorrect api key", "invalid_api_key"]),
    (Key, &["authentication_error", "\"status_code\":1004", "\"status_code\":2049"]),
    (Key, &["invalid api key", "invalid x-api-key", "api key expired"]),
    (Quota, &["insufficient_quota", "credit balance", "insufficient balance", "billing_"]),
    (Quota, &["insufficient credits", "exceeded_current_quota", "perday", "per-day"]),
    (Quota, &["spend limit", "spending limit", "api usage limit", "have any credits"]),
    (Quota, &["daily quota", "monthly quota", "for this month", "key limit exceeded"]),
    (Quota, &["quota_exceeded", "budget has been exceeded", "out of credits"]),
    (Passing, &["rate_limit", "rate limit", "throttl", "overloaded"]),
    (Overflow, &["context_length", "context length", "context size", "context window"]),
    (Overflow, &["prompt is too long", "input is too long", "maximum prompt length"]),
    (Overflow, &["maximum number of tokens allowed", "exceeded model token limit"]),
    (Overflow, &["max_prompt_tokens_exceeded", "context limit", "prompt exceeds max"]),
    (Overflow, &["tokens exceed the", "prompt token count", "maximum model length"]),
    (Overflow, &["too many input tokens", "tokens in the prompt", "length of the messages"]),
    (Overflow, &["prompt too long", "input too long", "context_window"]),
    (Overflow, &["input tokens exceed", "length of all messages", "range of input length"]),
    (Overflow, &["maximum allowed input length"]),
    (StaleReasoning, &["different conversation", "`signature`", "invalid_encrypted_content"]),
    (StaleReasoning, &["blocks in the latest assistant", "required following item"]),
    (StaleReasoning, &["thought signature", "thinking signature", "thinking.signature"]),
    (StaleReasoning, &["each thinking block", "thinking.thinking", "reasoningtext.signature"]),
    (Model, &["model_not_found", "model identifier", "unknown model", "not a valid model"]),
    (Model, &["model_not_supported", "no endpoints found", "access to the model"]),
    (Model, &["on-demand throughput", "invalid model", "requested model is not supported"]),
    (Model, &["deploymentnotfound", "unsupported_api_for_model", "model_decommissioned"]),
    (Address, &["unexpected endpoint"]),
    (Rejected, &["requires moderation", "content_filter", "invalid_prompt"]),
];

/// Words that show a refusal to be about the request's form, and not about what the history holds.
const ABOUT_A_PARAMETER: &[&[&str]] = &[
    &["tools.", "tools[", "schema", "function_declarations", "support tools", "tool choice"],
    &["thinking", "reasoning", "effort", "max_tokens", "max_completion", "output_tokens"],
    &["maxoutputtokens", "maximum tokens", "v1/responses", "--jinja"],
    &["unsupported param", "unknown param", "unsupported value", "unrecognized", "unknown field"],
    &["unknown name", "extra inputs", "extra_forbidden", "additional propert"],
];

/// What comes just before the true window in an overflow error.
const BEFORE_WINDOW: &[&str] = &[
    "maximum context length is ",
    " tokens > ",
    "tokens allowed (",
    "length should be [1, ",
    "allowed input length of ",
];

/// Where providers put the words of an error.
const MESSAGE_PLACES: &[&str] =
    &["/error/message", "/error", "/message", "/Message", "/detail", "/base_resp/status_msg"];

#[derive(Debug)]
pub(super) struct Fault {
    pub kind: FaultKind,
    /// What the provider did, as words to follow its name. It may hold a secret.
    pub what: String,
    pub status: Option<u16>,
    /// The start of the provider's reason in lower case, with the member that it names.
    complaint: String,
    /// How long the provider asked us to wait.
    pub wait: Option<Duration>,
    /// The true window, if an overflow error names it.
    pub window: Option<u64>,
}

impl Fault {
    pub fn new(kind: FaultKind, what: impl Into<String>) -> Self {
        let what = what.into();
        let complaint = text::head(&what, MAX_REASON).to_lowercase();
        Self { kind, what, status: None, complaint, wait: None, window: None }
    }

    pub fn damaged(cause: impl std::fmt::Display) -> Self {
        Self::new(Damaged, format!("sent a damaged event: {cause}"))
    }

    pub fn connection(error: reqwest::Error, was_reached_before: bool) -> Self {
        let is_connecting = error.is_connect();
        let is_building = error.is_builder();
        let cause = http::cause(&error.without_url());
        if is_building {
            Self::new(Key, format!("cannot be sent its key, which has a stray character ({cause})"))
        } else if is_connecting {
            let kind = if was_reached_before { Passing } else { Unreachable };
            Self::new(kind, format!("cannot be reached: {cause}"))
        } else {
            Self::new(Passing, format!("dropped the connection ({cause})"))
        }
    }

    /// Reads a response whose status is no success.
    pub fn response(status: u16, headers: &HeaderMap, body: &[u8]) -> Self {
        let header = |name: &str| headers.get(name)?.to_str().ok();
        let mut fault = Self::read(Some(status), body);
        let in_milliseconds = header("retry-after-ms").and_then(parse_wait).map(|wait| wait / 1000);
        fault.wait = in_milliseconds.or(header("retry-after").and_then(parse_wait)).or(fault.wait);
        fault.kind = match (fault.kind, header("x-should-retry")) {
            (Passing, Some("false")) => Rejected,
            (Rejected, Some("true")) => Passing,
            (kind, _) => kind,
        };
        fault
    }

    /// Reads an error that came as an event of the stream.
    pub fn event(body: &[u8]) -> Self {
        Self::read(None, body)
    }

    fn read(status: Option<u16>, body: &[u8]) -> Self {
        let whole: Value = serde_json::from_slice(body).unwrap_or_default();
        // A failed Response repeats our prompt, whose words must not be taken for the error's.
        if let Some(response) = whole.get("response").filter(|response| response.is_object()) {
            return Self::read(status, json!({"error": response["error"]}).to_string().as_bytes());
        }
        let raw = String::from_utf8_lossy(body);
        let json = whole.get(0).unwrap_or(&whole);
        let error = &json["error"];
        let said = MESSAGE_PLACES.iter().find_map(|place| json.pointer(place)?.as_str());
        let said = said.unwrap_or(if raw.trim_start().starts_with('<') { "" } else { &raw });
        let upstream = error["metadata"]["raw"].as_str().unwrap_or_default();
        let reason = text::one_line(&format!("{said} {upstream}"), MAX_UNMASKED_REASON);
        let member = text::head(error["param"].as_str().unwrap_or_default(), MAX_REASON);
        let complaint = format!("{} {member}", text::head(&reason, MAX_REASON)).to_lowercase();
        let code = error["code"].as_u64().and_then(|code| code.try_into().ok());
        let kind = kind_of(status.or(code), &raw.to_lowercase(), &complaint);
        let what = match status.and_then(|status| StatusCode::from_u16(status).ok()) {
            Some(status) if reason.is_empty() => format!("answered {status}"),
            Some(status) => format!("answered {}: {reason}", status.as_u16()),
            None => format!("failed: {reason}"),
        };
        let mut details = error["details"].as_array().into_iter().flatten();
        let wait = details.find_map(|detail| parse_wait(detail["retryDelay"].as_str()?));
        let mut fault = Self { kind, what, status, complaint, wait, window: None };
        let stated = BEFORE_WINDOW.iter().find_map(|words| fault.number_after(words));
        let stated = stated.filter(|_| kind == Overflow);
        fault.window = error["n_ctx"].as_u64().or(stated).filter(|window| *window > 0);
        fault
    }

    /// Whether the provider's reason has any of these words, which are in lower case.
    pub fn mentions(&self, words: &[&str]) -> bool {
        words.iter().any(|word| self.complaint.contains(word))
    }

    /// The number that follows these words in the provider's reason.
    pub fn number_after(&self, words: &str) -> Option<u64> {
        let (_, rest) = self.complaint.split_once(words)?;
        let digits = rest.split(|c: char| !c.is_ascii_digit() && c != ',').next()?;
        digits.replace(',', "").parse().ok()
    }

    /// Sorts the fault again for a request that holds images, where the provider's words are about
    /// an image, or about the bytes of a request that is `mostly_images`.
    pub fn consider_images(&mut self, mostly_images: bool) {
        let is_about_count =
            self.mentions(&["too many", "many-image", "at most", "up to", "number of"]);
        self.kind = match self.kind {
            Key | Quota | BadReply => return,
            Overflow if mostly_images && self.status == Some(413) => TooManyImages,
            Overflow => return,
            // A rate limit may count images, and a tool may have the word in its name.
            _ if self.status == Some(429) || self.mentions(&["tools.", "tools[", "schema"]) => {
                return;
            }
            _ if !self.mentions(&["image", " vision", "multimodal"]) => return,
            _ if is_about_count => TooManyImages,
            _ => Image,
        };
    }
}

/// `body` and `complaint` are in lower case.
fn kind_of(status: Option<u16>, body: &str, complaint: &str) -> FaultKind {
    let told = PHRASES.iter().find(|(_, phrases)| phrases.iter().any(|p| body.contains(p)));
    let says = |words: &[&str]| words.iter().any(|word| complaint.contains(word));
    match (status, told.map(|(kind, _)| *kind)) {
        (_, Some(Quota)) | (Some(402), _) => Quota,
        (Some(401), _) => Key,
        // Gemini says this of its limit per minute too, and then names a delay.
        (Some(429), _) if says(&["current quota"]) && !body.contains("retrydelay") => Quota,
        // One request alone is over the limit for a minute.
        (Some(413 | 429), _) if complaint.starts_with("request too large") => Overflow,
        (Some(429), _) => Passing,
        (_, Some(kind)) => kind,
        (Some(403), _) => Key,
        (Some(413), _) => Overflow,
        (Some(400 | 404), _) if says(&["v1/responses"]) && says(&["supported"]) => Parameter,
        (Some(404), _) if says(&["model"]) => Model,
        (Some(400), _) if says(&["model"]) && says(&["not found", "not exist"]) => Model,
        (Some(300..400 | 404 | 405 | 407 | 501), _) => Address,
        // llama.cpp answers 500 to a request that it can never serve.
        (Some(500), _) if says(&["unsupported param", "--jinja"]) => Parameter,
        (Some(408 | 409 | 500..), _) => Passing,
        (None, _) if !body.contains("invalid") && !body.contains("validation") => Passing,
        _ if ABOUT_A_PARAMETER.iter().any(|words| says(words)) => Parameter,
        _ => Rejected,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fault(status: u16, message: &str) -> Fault {
        let body = json!({"error": {"message": message}}).to_string();
        Fault::response(status, &HeaderMap::new(), body.as_bytes())
    }

    #[test]
    fn a_refusal_is_sorted_by_its_words_before_its_status() {
        let cases = [
            (400, "Tool call validation failed: parameters did not match schema", BadReply),
            (400, "tools.7.custom.input_schema: JSON schema is invalid", Parameter),
            (400, "Unsupported parameter: 'temperature'", Parameter),
            (400, "The reasoning_content in the thinking mode must be passed back", Parameter),
            (400, "messages.1.content.0: Invalid `signature` in `thinking` block", StaleReasoning),
            (400, "Input Tokens Exceeded: Number of input tokens exceeds maximum length", Overflow),
            (400, "The total length of all messages is too long.", Overflow),
            (413, "Request too large for model on tokens per minute (rate_limit)", Overflow),
            (400, "Invalid content", Rejected),
            (429, "You exceeded your current quota", Quota),
            (503, "The reasoning service is down", Passing),
            (403, "Forbidden", Key),
        ];
        for (status, message, kind) in cases {
            assert_eq!(fault(status, message).kind, kind, "{message}");
        }
    }

    #[test]
    fn an_overflow_names_the_true_window() {
        let window = |message| fault(400, message).window;
        assert_eq!(window("Range of input length should be [1, 258048]"), Some(258_048));
        assert_eq!(
            window("exceeds the maximum allowed input length of 262,144 tokens"),
            Some(262_144)
        );
        assert_eq!(window("3 tokens > 2 is odd"), None);
    }

    #[test]
    fn too_many_images_are_told_from_a_bad_one() {
        let kind = |status, message| {
            let mut fault = fault(status, message);
            fault.consider_images(true);
            fault.kind
        };
        assert_eq!(kind(400, "Could not process image"), Image);
        assert_eq!(kind(400, "exceed max allowed size for many-image requests"), TooManyImages);
        assert_eq!(kind(413, "Too large"), TooManyImages);
        assert_eq!(kind(400, "Invalid schema for function 'mcp_image'"), Parameter);
    }
}
