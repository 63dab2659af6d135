//! What the original records beside facts: daily notes, episodes, topics and projects.

use std::io;
use std::path::PathBuf;

use jiff::civil::Date;
use jiff::{ToSpan, ZonedDateTime};
use serde_json::Value;

use super::directory::{MAX_FILE_BYTES, dir, read_json};
use super::profile::as_text;
use crate::compat;
use crate::config::{Config, settings};
use crate::knowledge::files;
use crate::sys::fs;
use crate::text::{self, rank};

const MAX_EPISODES: usize = 50;

/// Reads `today`, `yesterday`, `YYYY-MM-DD`, `YYYYMMDD` or `DD/MM/YYYY`.
pub fn date(text: &str) -> Option<Date> {
    match text.to_lowercase().as_str() {
        "" | "today" => Some(days_ago(0)),
        "yesterday" => Some(days_ago(1)),
        text => text.parse().or_else(|_| Date::strptime("%d/%m/%Y", text)).ok(),
    }
}

pub fn days_ago(days: u16) -> Date {
    ZonedDateTime::now().date().saturating_sub(i32::from(days).days())
}

/// Reads the note of one day, if there is one. This blocks.
pub fn note(config: &Config, date: Date) -> io::Result<Option<String>> {
    let path = dir(config).join(date.strftime("%Y%m/%Y%m%d.md").to_string());
    let note =
        fs::optional(fs::read_text(&path, MAX_FILE_BYTES)).map_err(compat::naming_file(&path))?;
    Ok(note.map(|note| format!("# Notes of {date}\n\n{}", note.trim())))
}

/// The files of the memory directory, daily notes included. This blocks.
pub fn files(config: &Config) -> Vec<PathBuf> {
    let expand = |path: PathBuf| if path.is_dir() { files::entries(&path) } else { vec![path] };
    files::entries(&dir(config)).into_iter().flat_map(expand).collect()
}

/// Deletes the daily notes that are past their retention, and counts them. This blocks.
pub fn delete_old_notes(config: &Config) -> io::Result<usize> {
    let days = u16::try_from(config.get(&settings::MEMORY_RETENTION)).unwrap_or(u16::MAX);
    let is_old = |path: &PathBuf| {
        let name = path.strip_prefix(dir(config)).ok().and_then(|name| name.to_str());
        let date = name.and_then(|name| Date::strptime("%Y%m/%Y%m%d.md", name).ok());
        days > 0 && date.is_some_and(|date| date < days_ago(days))
    };
    let old: Vec<_> = files(config).into_iter().filter(is_old).collect();
    old.iter().try_for_each(std::fs::remove_file)?;
    Ok(old.len())
}

/// Reads some fields of each record in a JSON list, as text. Times become dates. This blocks.
pub fn records<const N: usize>(
    config: &Config,
    file: &str,
    fields: [&str; N],
) -> io::Result<Vec<[String; N]>> {
    let cell = |value: &Value| match as_text(value) {
        time if time.parse::<jiff::Timestamp>().is_ok() => text::head(&time, 10).to_owned(),
        other => other,
    };
    let records: Vec<Value> = read_json(&dir(config).join(file))?.unwrap_or_default();
    Ok(records.iter().map(|record| fields.map(|field| cell(&record[field]))).collect())
}

/// Lists the episodes of a period, those about some words, or else the latest. This blocks.
pub fn timeline(config: &Config, filter: &str) -> io::Result<String> {
    let mut episodes = records(config, "episodes.json", ["date", "project", "summary", "outcome"])?;
    episodes.sort_by(|a, b| b[0].cmp(&a[0]));
    let lower = filter.to_lowercase();
    let period = match lower.trim_start_matches("last ").trim_start_matches("this ") {
        "" => Some(Date::MIN..=Date::MAX),
        "week" => Some(days_ago(7)..=Date::MAX),
        "month" => Some(days_ago(31)..=Date::MAX),
        "year" => Some(days_ago(366)..=Date::MAX),
        other => date(other)
            .map(|day| day..=day)
            .or_else(|| date(&format!("{other}-01")).map(|first| first..=first.last_of_month())),
    };
    if let Some(period) = period {
        episodes.retain(|[date, ..]| period.contains(&date.parse().unwrap_or(Date::MIN)));
    } else {
        let index: rank::Index = episodes.iter().map(|episode| episode.join(" ")).collect();
        let hits = index.search(filter, MAX_EPISODES);
        episodes = hits.iter().map(|hit| episodes[hit.document].clone()).collect();
    }
    if episodes.is_empty() {
        return Ok("No episodes found.".into());
    }
    let describe = |[date, project, summary, outcome]: [String; 4]| {
        let details = [project, summary, outcome].into_iter().filter(|detail| !detail.is_empty());
        format!("**{date}**: {}", details.collect::<Vec<_>>().join(" · "))
    };
    Ok(text::list(episodes.into_iter().take(MAX_EPISODES).map(describe)))
}
