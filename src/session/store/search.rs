//! Finds saved sessions by their words.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use serde_json::value::RawValue;

use super::directory::{files_in, sessions_dir};
use super::file::SessionFile;
use super::format::OtherKeys;
use crate::config::Config;
use crate::session::entry::{Entry, Origin};
use crate::session::record;
use crate::text;
use crate::text::rank::{self, Index};

const SNIPPETS: usize = 3;
const SNIPPET_CHARS: usize = 120;

/// A saved session that a search has found.
pub struct Found {
    pub name: String,
    /// The number of messages that hold a word of the query.
    pub matches: usize,
    pub snippets: Vec<String>,
}

/// The sessions that hold every word, or else those that hold any, best first. This blocks.
pub fn search(config: &Config, query: &str) -> Vec<Found> {
    let terms = rank::terms(query);
    let mut index = Index::default();
    let mut candidates = Vec::new();
    for found in files_in(&sessions_dir(config)) {
        let Some(file) = SessionFile::found(config, &found) else { continue };
        // Only the passages around a match are indexed, so memory follows the matches.
        let Some(messages) = matching_messages(&file, &terms) else { continue };
        index.add(messages.iter().flatten().map(String::as_str));
        let snippets = messages.iter().filter_map(|passages| passages.first()).take(SNIPPETS);
        let snippets = snippets.map(|passage| text::one_line(passage, SNIPPET_CHARS)).collect();
        let candidate = Found { name: file.name, matches: messages.len(), snippets };
        candidates.push(Some((recency_weight(found.stamp.age()), candidate)));
    }
    let mut hits = index.search(query, usize::MAX);
    if hits.iter().any(|hit| hit.complete) {
        hits.retain(|hit| hit.complete);
    }
    let mut scored = Vec::new();
    for hit in hits {
        if let Some((weight, candidate)) = candidates[hit.document].take() {
            scored.push((hit.score * weight, candidate));
        }
    }
    scored.sort_by(|a, b| b.0.total_cmp(&a.0));
    scored.into_iter().map(|(_, found)| found).collect()
}

/// A new session counts a fifth more than a very old one, and that lead halves every 30 days.
fn recency_weight(age: Duration) -> f32 {
    let days = age.as_secs_f32() / 86_400.0;
    1.0 + 0.2 * 0.5_f32.powf(days / 30.0)
}

/// The matching passages of each message that has any, or `None` if the file cannot be read.
fn matching_messages(file: &SessionFile, terms: &BTreeSet<String>) -> Option<Vec<Vec<String>>> {
    let contents = file.read().ok()?.contents;
    let mut messages = Vec::new();
    let mut look_in = |entries: Vec<Arc<Entry>>| {
        for mut entry in entries {
            // Only a cleared result has its words in the archive; no image needs to be read.
            if entry.cleared
                && let Err(error) = file.archive.load_bulk(&mut entry)
            {
                tracing::warn!(%error, "a result was not searched");
            }
            let passages = passages(&entry.message.text, terms);
            if entry.origin != Origin::System && !passages.is_empty() {
                messages.push(passages);
            }
        }
    };
    let chain: Vec<_> = file.archive.chain(contents.history.past.clone()).collect();
    for past in chain.iter().rev() {
        match file.archive.chapter(past) {
            Ok(chapter) => look_in(chapter.entries),
            Err(error) => tracing::warn!(%error, "a chapter was not searched"),
        }
    }
    look_in(contents.history.entries);
    look_in(older_lists(&contents.other_keys));
    Some(messages)
}

/// The messages in the lists that the original once kept for each mode.
fn older_lists(keys: &OtherKeys) -> Vec<Arc<Entry>> {
    let mut entries = Vec::new();
    for key in ["agent_history", "coder_history", "shared_memory"] {
        let list = keys.get(key).map_or("[]", |list| list.get());
        let messages: Vec<&RawValue> = serde_json::from_str(list).unwrap_or_default();
        entries.extend(messages.into_iter().filter_map(|raw| record::read(raw, 0).ok()));
    }
    entries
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
