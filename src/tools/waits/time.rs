//! Lengths of time and moments, as a model writes them.

use std::time::Duration;

use jiff::{SpanRelativeTo, Timestamp, ZonedDateTime, civil};
use serde_json::Value;

use crate::text;

pub const LONGEST: Duration = Duration::from_secs(14 * 24 * 60 * 60);

/// Reads `30s`, `5m`, `2d`, or seconds as a number. `default` stands for one that is left out, and for the
/// zero or empty text that models write in its place.
pub fn argument(name: &str, value: &Value, default: Option<Duration>) -> Result<Duration, String> {
    let given = match value {
        Value::Null => None,
        Value::String(written) if written.trim().is_empty() => None,
        Value::String(written) => Some(length(written)?),
        other => Some(length(&format!("{other}s"))?),
    };
    let chosen = given.filter(|length| !length.is_zero()).or(default).or(given);
    chosen.ok_or_else(|| format!("This `cmd` needs `{name}`, such as `30s` or `5m`."))
}

pub fn length(written: &str) -> Result<Duration, String> {
    let in_days = || {
        written
            .trim()
            .parse::<jiff::Span>()
            .ok()?
            .to_duration(SpanRelativeTo::days_are_24_hours())
            .ok()?
            .try_into()
            .ok()
    };
    let length = text::duration(written).or_else(in_days);
    bounded(length.ok_or_else(|| {
        format!("`{written}` is no length of time: write it as `30s`, `5m` or `1h30m`.")
    })?)
}

/// The time from now to `+5m`, `in 5m`, `at 14:00` or an RFC 3339 moment. A past one is now.
pub fn until(written: &str) -> Result<Duration, String> {
    let written = written.trim();
    let clock = written.strip_prefix("at ").unwrap_or(written);
    let moment = if let Ok(moment) = clock.parse::<Timestamp>() {
        moment
    } else if let Some(time) = time_of_day(clock) {
        next(time).map_err(|error| error.to_string())?
    } else if let Some(relative) = written
        .strip_prefix("in ")
        .or(written.strip_prefix('+'))
        .or(written.ends_with(char::is_alphabetic).then_some(written))
    {
        return length(relative);
    } else {
        return Err(format!(
            "`{written}` is no moment: write `+5m`, `at 14:00`, or RFC 3339 with an offset."
        ));
    };
    bounded(Timestamp::now().duration_until(moment).try_into().unwrap_or_default())
}

fn time_of_day(written: &str) -> Option<civil::Time> {
    let forms = ["%H:%M", "%H:%M:%S", "%I:%M %p", "%I %p"];
    forms.into_iter().find_map(|form| civil::Time::strptime(form, written).ok())
}

fn next(time: civil::Time) -> Result<Timestamp, jiff::Error> {
    let now = ZonedDateTime::now();
    let today = now.with().time(time).build()?;
    Ok(if today < now { today.tomorrow()? } else { today }.timestamp())
}

fn bounded(length: Duration) -> Result<Duration, String> {
    if length > LONGEST { Err("A wait can last 14 days at most.".to_owned()) } else { Ok(length) }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_length_is_text_or_seconds_and_zero_stands_for_the_default() {
        let default = Duration::from_secs(5);
        for (written, seconds) in [
            (json!("1h30m"), 5400),
            (json!("2d"), 172_800),
            (json!(90), 90),
            (json!(0), 5),
            (json!(""), 5),
        ] {
            assert_eq!(
                argument("every", &written, Some(default)),
                Ok(Duration::from_secs(seconds))
            );
        }
        assert!(length("15d").is_err() && length("soon").is_err());
    }

    #[test]
    fn a_moment_in_the_past_is_now() {
        assert_eq!(until("2001-01-01T00:00:00Z"), Ok(Duration::ZERO));
        assert_eq!(until("in 5m"), Ok(Duration::from_mins(5)));
    }
}
