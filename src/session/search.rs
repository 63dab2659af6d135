//! Finds saved sessions by their words.

use std::collections::BTreeSet;

use serde_json::value::RawValue;

use super::entry::Origin;
use super::file::Saved;
use super::{catalog, record};
use crate::config::Config;
use crate::text::rank::{self, Index};
use crate::text::{self};

const SNIPPETS: usize = 3;
const SNIPPET_CHARS: usize = 120;

pub struct Found {
    pub name: String,
    /// The number of messages that hold a word of the query.
    pub matches: usize,
    pub snippets: Vec<String>,
}

/// The sessions that hold every word, or else those that hold any, best first. Blocks.
pub fn search(config: &Config, query: &str) -> Vec<Found> {
    let terms = rank::terms(query);
    let (mut index, mut candidates) = (Index::default(), Vec::new());
    for (place, stamp) in catalog::places(config) {
        let Ok(saved) = place.read() else { continue };
        // Only passages around a match are indexed, so memory follows the matches.
        let matching: Vec<_> = texts(saved)
            .iter()
            .map(|text| passages(text, &terms))
            .filter(|found| !found.is_empty())
            .collect();
        index.add(matching.iter().flatten().map(String::as_str));
        let snippets = matching.iter().filter_map(|found| found.first()).take(SNIPPETS);
        let snippets = snippets.map(|passage| text::one_line(passage, SNIPPET_CHARS)).collect();
        let days = stamp.modified.elapsed().unwrap_or_default().as_secs_f32() / 86_400.0;
        let recency = 1.0 + 0.2 * 0.5_f32.powf(days / 30.0);
        candidates
            .push(Some((recency, Found { name: place.name, matches: matching.len(), snippets })));
    }
    let mut hits = index.search(query, usize::MAX);
    if hits.iter().any(|hit| hit.complete) {
        hits.retain(|hit| hit.complete);
    }
    let scored = hits.iter().filter_map(|hit| {
        let (recency, found) = candidates[hit.document].take()?;
        Some((hit.score * recency, found))
    });
    let mut scored: Vec<_> = scored.collect();
    scored.sort_by(|a, b| b.0.total_cmp(&a.0));
    scored.into_iter().map(|(_, found)| found).collect()
}

/// Every message but the system's, those in the original's older lists included.
fn texts(saved: Saved) -> Vec<String> {
    let older = ["agent_history", "coder_history", "shared_memory"].into_iter();
    let older = older
        .filter_map(|key| serde_json::from_str::<Vec<&RawValue>>(saved.kept.get(key)?.get()).ok())
        .flatten()
        .filter_map(|raw| record::entry(raw, 0).ok());
    let entries = saved.history.entries.into_iter().chain(older);
    let said = entries.filter(|entry| entry.origin != Origin::System);
    said.map(|entry| entry.message.text.clone()).collect()
}

/// The stretches of the text, each about a snippet long, that hold one of the terms.
fn passages(text: &str, terms: &BTreeSet<String>) -> Vec<String> {
    let may_hold = |text: &str| {
        let folded = rank::fold(text);
        terms.iter().any(|term| folded.contains(term))
    };
    if !may_hold(text) {
        return Vec::new();
    }
    let mut passages = vec![String::new()];
    for word in text.split_inclusive(char::is_whitespace) {
        match passages.last_mut() {
            Some(last) if last.len() + word.len() <= SNIPPET_CHARS => last.push_str(word),
            _ => passages.push(word.to_owned()),
        }
    }
    passages.retain(|passage| may_hold(passage) && !rank::terms(passage).is_disjoint(terms));
    passages
}
