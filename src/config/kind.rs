//! The kinds of value that settings take, and how each is read from a variable's text.

use std::path::{Path, PathBuf, is_separator};
use std::time::Duration;

use crate::text;

/// No time in a setting is longer, so that each can be added to any moment.
pub const YEAR: Duration = Duration::from_hours(365 * 24);

/// A way to read a variable's text as a value.
pub trait Kind {
    /// What `Config::get` gives. Its default stands for a setting that is unset and has no default.
    type Value: Default;

    /// Reads trimmed text that is not blank. `home` is what a leading `~` stands for in a path.
    fn parse(text: &str, home: &Path) -> Option<Self::Value>;

    /// Completes "write ..." in the message about a value that cannot be read.
    fn advice() -> String;
}

macro_rules! kinds {
    ($($(#[$doc:meta])* $kind:ident -> $value:ty, $advice:literal, $parse:expr;)*) => {$(
        $(#[$doc])*
        pub struct $kind;

        impl Kind for $kind {
            type Value = $value;

            fn parse(text: &str, _home: &Path) -> Option<$value> {
                $parse(text)
            }

            fn advice() -> String {
                $advice.to_owned()
            }
        }
    )*};
}

kinds! {
    /// Any text. It is empty when the setting is unset.
    Text -> String, "some text", |text: &str| Some(text.to_owned());
    Switch -> bool, "on or off", switch;
    Count -> usize, "a whole number", |text: &str| text.parse().ok();
    Positive -> usize, "a whole number above 0", positive;
    Amount -> f64, "a number such as 0.75", amount;
    Time -> Duration, "a time such as 90s or 1h30m", time;
    /// A time between repeats, which cannot be zero.
    Interval -> Duration, "a time such as 90s or 1h30m", interval;
    /// How long a user is waited for. Even with `0` or `off` the wait has an end, after a day.
    Patience -> Duration, "a time such as 90s or 1h30m", patience;
    Days -> u32, "a number of days, or 0 for never", days;
    /// A number of bytes.
    Size -> u64, "a size such as 512KB or 100MB", size;
}

/// A file or folder, in which a leading `~` is the user's home.
pub struct Location;

impl Kind for Location {
    type Value = PathBuf;

    fn parse(text: &str, home: &Path) -> Option<PathBuf> {
        Some(expand_home(text, home))
    }

    fn advice() -> String {
        "a path".to_owned()
    }
}

/// A setting with no default, whose value is `None` when it is unset.
impl<K: Kind> Kind for Option<K> {
    type Value = Option<K::Value>;

    fn parse(text: &str, home: &Path) -> Option<Self::Value> {
        K::parse(text, home).map(Some)
    }

    fn advice() -> String {
        K::advice()
    }
}

/// Declares an enum that is its own kind: each variant is chosen by a word, in any letter case.
macro_rules! choice_of_words {
    ($(#[$doc:meta])* $name:ident { $($(#[$mark:meta])* $variant:ident = $word:literal,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq)]
        pub enum $name {
            $($(#[$mark])* $variant,)*
        }

        impl $crate::config::kind::Kind for $name {
            type Value = Self;

            fn parse(text: &str, _home: &std::path::Path) -> Option<Self> {
                match text.to_lowercase().as_str() {
                    $($word => Some(Self::$variant),)*
                    _ => None,
                }
            }

            fn advice() -> String {
                format!("one of {}", [$($word),*].join(", "))
            }
        }
    };
}
pub(super) use choice_of_words;

pub(super) fn expand_home(path: &str, home: &Path) -> PathBuf {
    match path.strip_prefix('~') {
        Some(rest) if rest.is_empty() || rest.starts_with(is_separator) => {
            home.join(rest.trim_matches(is_separator))
        }
        _ => path.into(),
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

fn positive(text: &str) -> Option<usize> {
    text.parse().ok().filter(|number| *number > 0)
}

/// Reads `2.50` or `$2.50`.
fn amount(text: &str) -> Option<f64> {
    text.trim_start_matches('$').parse().ok().filter(|amount| *amount >= 0.0)
}

fn time(text: &str) -> Option<Duration> {
    text::duration(text).map(|time| time.min(YEAR))
}

fn interval(text: &str) -> Option<Duration> {
    time(text).filter(|time| !time.is_zero())
}

fn patience(text: &str) -> Option<Duration> {
    let is_unlimited = text.eq_ignore_ascii_case("off") || time(text) == Some(Duration::ZERO);
    if is_unlimited { Some(Duration::from_hours(24)) } else { time(text) }
}

/// Reads `30` or `30d`. A word for off is 0.
fn days(text: &str) -> Option<u32> {
    if switch(text) == Some(false) {
        return Some(0);
    }
    text.trim_end_matches(['d', 'D']).parse().ok()
}

/// Reads `100MB`, `512KB`, `1GB` or `4096B`. A bare number is megabytes.
fn size(text: &str) -> Option<u64> {
    let unit_start = text.find(|c: char| !c.is_ascii_digit()).unwrap_or(text.len());
    let (digits, unit) = text.split_at(unit_start);
    let shift = match unit.trim().to_uppercase().as_str() {
        "B" => 0,
        "K" | "KB" => 10,
        "" | "M" | "MB" => 20,
        "G" | "GB" => 30,
        _ => return None,
    };
    digits.parse::<u64>().ok()?.checked_mul(1 << shift).filter(|bytes| *bytes > 0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_take_a_unit_and_are_megabytes_without_one() {
        assert_eq!(size("512kb"), Some(512 << 10));
        assert_eq!(size("2"), Some(2 << 20));
        assert_eq!(size("0"), None);
        assert_eq!(size("3 parsecs"), None);
        assert_eq!(size("99999999999999GB"), None);
    }

    #[test]
    fn a_wait_for_the_user_always_has_an_end() {
        assert_eq!(patience("OFF"), Some(Duration::from_hours(24)));
        assert_eq!(patience("0"), Some(Duration::from_hours(24)));
        assert_eq!(patience("90s"), Some(Duration::from_secs(90)));
        assert_eq!(patience("soon"), None);
    }

    #[test]
    fn days_and_amounts_are_read_as_users_write_them() {
        assert_eq!(days("30d"), Some(30));
        assert_eq!(days("off"), Some(0));
        assert_eq!(amount("$2.50"), Some(2.5));
        assert_eq!(amount("-1"), None);
    }

    #[test]
    fn only_a_leading_tilde_is_the_home() {
        let home = Path::new("/home/me");
        assert_eq!(expand_home("~/a", home), Path::new("/home/me/a"));
        assert_eq!(expand_home("~other/a", home), Path::new("~other/a"));
    }
}
