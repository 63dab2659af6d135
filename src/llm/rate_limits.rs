//! The rate limits that providers report in their response headers.

use std::time::{Duration, Instant};

use reqwest::header::HeaderMap;

use crate::text;

#[derive(Clone)]
pub struct RateLimit {
    /// What it counts: `requests`, or some kind of tokens.
    pub unit: &'static str,
    pub limit: u64,
    pub remaining: u64,
    pub reset: Option<Instant>,
}

/// The limits in a response's headers, or `None` if it says nothing of them.
pub(super) fn read(headers: &HeaderMap) -> Option<Vec<RateLimit>> {
    if !headers.keys().any(|name| name.as_str().contains("ratelimit")) {
        return None;
    }
    let units = ["requests", "tokens", "input-tokens", "output-tokens"];
    Some(units.into_iter().filter_map(|unit| read_one(headers, unit)).collect())
}

fn read_one(headers: &HeaderMap, unit: &'static str) -> Option<RateLimit> {
    let header = |field| {
        [format!("x-ratelimit-{field}-{unit}"), format!("anthropic-ratelimit-{unit}-{field}")]
            .iter()
            .find_map(|name| headers.get(name)?.to_str().ok())
    };
    let until_reset = header("reset").and_then(parse_wait);
    Some(RateLimit {
        unit,
        limit: header("limit")?.parse().ok()?,
        remaining: header("remaining")?.parse().ok()?,
        reset: until_reset.and_then(|wait| Instant::now().checked_add(wait)),
    })
}

/// Reads seconds, a duration such as `6m0s`, or a date in the form of RFC 3339 or of HTTP.
pub(super) fn parse_wait(text: &str) -> Option<Duration> {
    if let Ok(seconds) = text.trim_end_matches('s').parse() {
        return Duration::try_from_secs_f64(seconds).ok();
    }
    text::duration(text).or_else(|| {
        let http_date = || jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(text);
        let date = text.parse::<jiff::Timestamp>().or_else(|_| http_date()).ok()?;
        Some(date.duration_since(jiff::Timestamp::now()).try_into().unwrap_or_default())
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wait_is_read_in_each_providers_form() {
        assert_eq!(parse_wait("1.5s"), Some(Duration::from_millis(1500)));
        assert_eq!(parse_wait("6m0s"), Some(Duration::from_secs(360)));
        assert_eq!(parse_wait("2020-01-01T00:00:00Z"), Some(Duration::ZERO));
        assert_eq!(parse_wait("Sun, 06 Nov 1994 08:49:37 GMT"), Some(Duration::ZERO));
        assert_eq!(parse_wait("-1"), None);
    }
}
