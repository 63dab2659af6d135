//! JSON as the original, a Go program, writes and reads it, and as users type it.

pub mod typed;

use std::io;
use std::path::Path;

use jiff::{Timestamp, ZonedDateTime};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer, Serialize};

use crate::sys::fs;

/// Keys that we do not know, kept for whoever wrote them.
pub type Unknown = serde_json::Map<String, serde_json::Value>;

/// A time in RFC 3339. It is kept as it was written, so that saving does not change its offset.
#[derive(Clone, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Time(String);

/// This is Go's zero time.
impl Default for Time {
    fn default() -> Self {
        Self("0001-01-01T00:00:00Z".into())
    }
}

impl Time {
    pub fn now() -> Self {
        Self(ZonedDateTime::now().strftime("%Y-%m-%dT%H:%M:%S%.f%:z").to_string())
    }

    pub fn instant(&self) -> Timestamp {
        self.0.parse().unwrap_or(Timestamp::MIN)
    }

    /// Gives the date as `YYYY-MM-DD`.
    pub fn date(&self) -> &str {
        self.0.split('T').next().unwrap_or_default()
    }

    pub fn days_before(&self, now: Timestamp) -> f64 {
        now.duration_since(self.instant()).as_secs_f64().max(0.0) / 86_400.0
    }
}

/// Go writes an empty list or map as `null`.
pub fn nullable<'de, D: Deserializer<'de>, T: Default + Deserialize<'de>>(
    from: D,
) -> Result<T, D::Error> {
    Ok(Option::deserialize(from)?.unwrap_or_default())
}

/// Reads a JSON file. One that is blank or holds `null` gives the default. This blocks.
pub fn read<T: Default + DeserializeOwned>(path: &Path, limit: u64) -> io::Result<T> {
    let text = fs::read_text(path, limit)?;
    if text.trim().is_empty() {
        return Ok(T::default());
    }
    let parsed = serde_json::from_str::<Option<T>>(&text).map(Option::unwrap_or_default);
    parsed.map_err(|error| {
        io::Error::other(format!("it does not parse ({error}); mend or remove it"))
    })
}

/// Names the file in an error about it.
pub fn naming_file(path: &Path) -> impl Fn(io::Error) -> io::Error {
    move |error| io::Error::new(error.kind(), format!("`{}`: {error}", path.display()))
}
