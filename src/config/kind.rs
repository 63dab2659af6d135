//! The kinds of value that settings take, and how each is read.

use crate::sys::text;

#[derive(Clone, Copy)]
pub(super) enum Kind {
    Text,
    Switch,
    Count,
    Positive,
    Amount,
    Duration,
    DurationOrOff,
    Days,
    Size,
    Word(&'static [&'static str]),
}

impl Kind {
    /// The error is what to write instead.
    pub fn check(self, value: &str) -> Result<(), String> {
        let count = value.parse::<usize>().ok();
        let (fits, advice) = match self {
            Self::Text => return Ok(()),
            Self::Switch => (switch(value).is_some(), "on or off"),
            Self::Count => (count.is_some(), "a whole number"),
            Self::Positive => (count > Some(0), "a whole number above 0"),
            Self::Amount => (amount(value).is_some(), "a number such as 0.75"),
            Self::DurationOrOff if value.eq_ignore_ascii_case("off") => return Ok(()),
            Self::Duration | Self::DurationOrOff => {
                (text::duration(value).is_some(), "a time such as 90s or 1h30m")
            }
            Self::Days => (days(value).is_some(), "a number of days, or 0 for never"),
            Self::Size => (size(value).is_some(), "a size such as 512KB or 100MB"),
            Self::Word(words) if words.contains(&&*value.to_lowercase()) => return Ok(()),
            Self::Word(words) => return Err(format!("one of {}", words.join(", "))),
        };
        if fits { Ok(()) } else { Err(advice.to_owned()) }
    }
}

/// Reads the words for on and off.
pub fn switch(word: &str) -> Option<bool> {
    match word.to_lowercase().as_str() {
        "true" | "1" | "on" | "yes" | "enabled" => Some(true),
        "false" | "0" | "off" | "no" | "disabled" => Some(false),
        _ => None,
    }
}

/// `2.50` or `$2.50`.
pub fn amount(text: &str) -> Option<f64> {
    text.trim_start_matches('$').parse().ok().filter(|amount| *amount >= 0.0)
}

/// `30` or `30d`. Off is 0.
pub fn days(text: &str) -> Option<u32> {
    let off = (switch(text) == Some(false)).then_some(0);
    off.or_else(|| text.trim_end_matches(['d', 'D']).parse().ok())
}

/// `100MB`, `512KB`, `1GB`, `4096B`; a bare number is megabytes.
pub fn size(text: &str) -> Option<u64> {
    let (digits, unit) =
        text.split_at(text.find(|c: char| !c.is_ascii_digit()).unwrap_or(text.len()));
    let shift = match unit.trim().to_uppercase().as_str() {
        "B" => 0,
        "K" | "KB" => 10,
        "" | "M" | "MB" => 20,
        "G" | "GB" => 30,
        _ => return None,
    };
    digits.parse::<u64>().ok()?.checked_mul(1 << shift).filter(|bytes| *bytes > 0)
}
