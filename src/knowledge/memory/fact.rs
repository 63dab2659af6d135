//! One remembered fact, with the original's id and score.

use aws_lc_rs::digest::{SHA256, digest};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::compat::{Time, Unknown, nullable};
use crate::session::Session;
use crate::text;

pub const CATEGORIES: [&str; 8] =
    ["architecture", "pattern", "preference", "gotcha", "project", "personal", "general", "lesson"];
/// One fact must fit in the share of the prompt that memory gets.
const MAX_CONTENT_BYTES: usize = 2000;
const HALF_LIFE_DAYS: f64 = 30.0;

/// Where a fact came from, which decides how far it is believed.
#[derive(Clone, Copy)]
pub enum Provenance {
    User,
    /// A model chose it.
    Extraction,
    /// It was read from a `MEMORY.md` that had no index.
    Legacy,
}

impl Provenance {
    fn word(self) -> &'static str {
        match self {
            Self::User => "user",
            Self::Extraction => "extraction",
            Self::Legacy => "legacy",
        }
    }

    fn confidence(self) -> f64 {
        match self {
            Self::User => 0.9,
            Self::Extraction | Self::Legacy => 0.6,
        }
    }
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Fact {
    pub id: String,
    pub content: String,
    pub category: String,
    #[serde(deserialize_with = "nullable", skip_serializing_if = "Vec::is_empty")]
    pub tags: Vec<String>,
    pub(super) created_at: Time,
    pub(super) last_accessed: Time,
    pub access_count: u64,
    pub score: f64,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub(super) source_project: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    confidence: Option<f64>,
    #[serde(skip_serializing_if = "String::is_empty")]
    provenance: String,
    #[serde(flatten)]
    unknown: Unknown,
}

impl Fact {
    /// A fact learned in this session, with its secrets masked. An unknown category is guessed.
    pub fn learned(
        session: &Session,
        content: &str,
        category: &str,
        provenance: Provenance,
    ) -> Result<Self, String> {
        let content = session.redact(content.trim());
        if !(1..=MAX_CONTENT_BYTES).contains(&content.len()) {
            let length = content.len();
            return Err(format!(
                "a fact takes 1 to {MAX_CONTENT_BYTES} bytes, and this one has {length}"
            ));
        }
        let source_project = session.workspace().project.display().to_string();
        Ok(Self { source_project, ..Self::new(&content, category, provenance, Time::now()) })
    }

    pub(super) fn new(content: &str, category: &str, provenance: Provenance, time: Time) -> Self {
        let known =
            CATEGORIES.into_iter().find(|known| known.eq_ignore_ascii_case(category.trim()));
        Self {
            id: id(content),
            content: content.to_owned(),
            category: known.unwrap_or_else(|| guess_category(content)).to_owned(),
            created_at: time.clone(),
            last_accessed: time,
            access_count: 1,
            confidence: Some(provenance.confidence()),
            provenance: provenance.word().to_owned(),
            ..Self::default()
        }
    }

    /// Gives the fact on one line, as `[category] content`.
    pub fn line(&self) -> String {
        format!("[{}] {}", self.category, text::one_line(&self.content, MAX_CONTENT_BYTES))
    }

    fn confidence(&self) -> f64 {
        let stated = self.confidence.filter(|confidence| *confidence > 0.0);
        stated.unwrap_or(Provenance::Extraction.confidence()).min(1.0)
    }

    /// Scores it as the original does: use and confidence raise the score, and age halves it.
    pub(super) fn rescore(&mut self, now: Timestamp) {
        let decay = 0.5_f64.powf(self.last_accessed.days_before(now) / HALF_LIFE_DAYS);
        self.score = (1.0 + (self.access_count as f64).ln_1p()) * decay * (0.5 + self.confidence());
    }

    pub(super) fn touch(&mut self) {
        self.access_count = self.access_count.saturating_add(1);
        self.last_accessed = Time::now();
    }

    /// Takes the stronger of each measure from another record of the same knowledge.
    pub(super) fn absorb(&mut self, other: &Self) {
        self.access_count = self.access_count.max(other.access_count);
        if other.last_accessed.instant() > self.last_accessed.instant() {
            self.last_accessed = other.last_accessed.clone();
        }
        if other.confidence() > self.confidence() {
            self.confidence = other.confidence;
            self.provenance.clone_from(&other.provenance);
        }
    }
}

/// The original derives an id from the content, so that both programs know a fact as the same.
pub(super) fn id(content: &str) -> String {
    // Go lowers each character by itself, to one character.
    let lower: String = content.trim().chars().filter_map(|c| c.to_lowercase().next()).collect();
    hex::encode(&digest(&SHA256, lower.as_bytes()).as_ref()[..12])
}

fn guess_category(content: &str) -> &'static str {
    const SIGNS: [(&str, &[&str]); 6] = [
        ("preference", &["prefer", "likes ", "i like", "dislike", "favorite", "favourite"]),
        ("gotcha", &["fail", "bug", "break", "beware", "careful", "workaround", "unless"]),
        ("personal", &["my name", "i am ", "i'm ", "i work", "i live"]),
        ("architecture", &["architecture", "module", "layer", "service", "database", "schema"]),
        ("pattern", &["pattern", "convention", "always", "never"]),
        ("project", &["project", "repo", "release", "deadline"]),
    ];
    let lower = content.to_lowercase();
    let found = SIGNS.into_iter().find(|(_, signs)| signs.iter().any(|sign| lower.contains(sign)));
    found.map_or("general", |(category, _)| category)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn case_and_outer_spaces_do_not_change_an_id() {
        assert_eq!(id(" Use TABS "), id("use tabs"));
        assert_ne!(id("use tabs"), id("use spaces"));
    }

    #[test]
    fn a_score_halves_in_thirty_days() {
        let mut fact = Fact::new("I prefer tabs", "", Provenance::User, Time::now());
        assert_eq!(fact.category, "preference");
        let made = fact.created_at.instant();
        fact.rescore(made);
        let fresh = fact.score;
        fact.rescore(made + jiff::SignedDuration::from_hours(30 * 24));
        assert!((fact.score / fresh - 0.5).abs() < 1e-9);
    }
}
