//! The rate limits that providers report in their response headers.

use std::time::{Duration, Instant};

use reqwest::header::HeaderMap;

use super::Models;
use crate::text;

#[derive(Clone)]
pub struct RateLimit {
    /// Of `requests`, or of some kind of tokens.
    pub of: &'static str,
    pub limit: u64,
    pub remaining: u64,
    pub reset: Option<Instant>,
}

impl Models {
    /// What each provider said last.
    pub fn rate_limits(&self) -> Vec<(&'static str, RateLimit)> {
        let known = self.rate_limits.lock();
        known
            .iter()
            .flat_map(|(name, all)| all.iter().map(|limit| (*name, limit.clone())))
            .collect()
    }

    pub(super) fn note_rate_limits(&self, provider: &'static str, headers: &HeaderMap) {
        if !headers.keys().any(|name| name.as_str().contains("ratelimit")) {
            return;
        }
        let read = |of: &'static str| {
            let header = |field| {
                [format!("x-ratelimit-{field}-{of}"), format!("anthropic-ratelimit-{of}-{field}")]
                    .iter()
                    .find_map(|name| headers.get(name)?.to_str().ok())
            };
            Some(RateLimit {
                of,
                limit: header("limit")?.parse().ok()?,
                remaining: header("remaining")?.parse().ok()?,
                reset: header("reset").and_then(wait).and_then(|w| Instant::now().checked_add(w)),
            })
        };
        let kinds = ["requests", "tokens", "input-tokens", "output-tokens"];
        self.rate_limits.lock().insert(provider, kinds.into_iter().filter_map(read).collect());
    }
}

/// Seconds, a duration such as `6m0s`, or a date in the form of RFC 3339 or of HTTP.
pub(super) fn wait(text: &str) -> Option<Duration> {
    if let Ok(seconds) = text.trim_end_matches('s').parse() {
        return Duration::try_from_secs_f64(seconds).ok();
    }
    text::duration(text).or_else(|| {
        let http_date = || jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(text);
        let date = text.parse::<jiff::Timestamp>().or_else(|_| http_date()).ok()?;
        Some(date.duration_since(jiff::Timestamp::now()).try_into().unwrap_or_default())
    })
}
