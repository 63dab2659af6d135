//! The index of facts on disk. Nothing is kept between changes: each one locks the index, reads
//! it, applies itself and writes, so it is merged with whatever other processes have done.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::Path;

use jiff::Timestamp;

use super::directory::{MAX_FILE_BYTES, dir, read_json};
use super::fact::{self, Fact, Provenance};
use crate::compat::{self, Time};
use crate::config::{Config, settings};
use crate::knowledge::budget::Budget;
use crate::knowledge::names::name_key;
use crate::sys::fs;
use crate::text;

const INDEX: &str = "memory_index.json";
const TOMBSTONES: &str = "memory_tombstones.json";
const MARKDOWN: &str = "MEMORY.md";
pub(super) const FILES: [&str; 3] = [INDEX, TOMBSTONES, MARKDOWN];
const TOMBSTONE_DAYS: f64 = 30.0;

/// The facts as one change has read them, and what it has done to them so far.
pub struct Facts {
    by_id: BTreeMap<String, Fact>,
    /// When each fact was deleted. Without this, another running process would write it back.
    tombstones: BTreeMap<String, Time>,
    /// The text of `MEMORY.md`, when the facts came from it.
    legacy: Option<String>,
    /// The ids that this change added or reinforced.
    fresh: BTreeSet<String>,
    changed: bool,
}

/// Applies a change, and returns its outcome with the facts that had to go to make room. This blocks.
pub fn edit<T>(
    config: &Config,
    change: impl FnOnce(&mut Facts) -> T,
) -> io::Result<(T, Vec<Fact>)> {
    let dir = dir(config);
    let _lock = fs::lock(&dir.join(INDEX)).map_err(compat::naming_file(&dir))?;
    let mut facts = Facts::read(&dir)?;
    let outcome = change(&mut facts);
    let dropped = if facts.changed { facts.write(config)? } else { Vec::new() };
    Ok((outcome, dropped))
}

impl Facts {
    pub(super) fn read(dir: &Path) -> io::Result<Self> {
        let tombstones: BTreeMap<String, Time> =
            read_json(&dir.join(TOMBSTONES))?.unwrap_or_default();
        let index = dir.join(INDEX);
        // A failed copy can leave an empty file, and then the markdown is all there is.
        let is_empty = index.metadata().is_ok_and(|file| file.len() == 0);
        let (listed, legacy) = match read_json::<Vec<Fact>>(&index)?.filter(|_| !is_empty) {
            Some(listed) => (listed, None),
            None => {
                let path = dir.join(MARKDOWN);
                let text = fs::optional(fs::read_text(&path, MAX_FILE_BYTES))
                    .map_err(compat::naming_file(&path))?;
                (text.as_deref().map(from_markdown).unwrap_or_default(), text)
            }
        };
        let mut by_id = BTreeMap::<String, Fact>::new();
        for mut fact in listed.into_iter().filter(|fact| !fact.content.trim().is_empty()) {
            if fact.id.is_empty() {
                fact.id = fact::id(&fact.content);
            }
            let deleted = tombstones.get(&fact.id).map(Time::instant);
            if deleted.is_none_or(|deleted| deleted <= fact.created_at.instant()) {
                by_id
                    .entry(fact.id.clone())
                    .and_modify(|first| first.absorb(&fact))
                    .or_insert(fact);
            }
        }
        Ok(Self { by_id, tombstones, legacy, fresh: BTreeSet::new(), changed: false })
    }

    /// Gives the facts with their scores as of now, the highest first.
    pub(super) fn into_ranked(self) -> Vec<Fact> {
        let mut facts: Vec<_> = self.by_id.into_values().collect();
        let now = Timestamp::now();
        facts.iter_mut().for_each(|fact| fact.rescore(now));
        facts.sort_by(|a, b| b.score.total_cmp(&a.score));
        facts
    }

    /// Adds a fact, or reinforces it if it is known already. Returns whether it was new.
    pub fn remember(&mut self, fact: Fact) -> bool {
        self.changed = true;
        self.tombstones.remove(&fact.id);
        self.fresh.insert(fact.id.clone());
        let Some(known) = self.by_id.get_mut(&fact.id) else {
            self.by_id.insert(fact.id.clone(), fact);
            return true;
        };
        known.absorb(&fact);
        known.touch();
        false
    }

    pub fn was_forgotten(&self, fact: &Fact) -> bool {
        self.tombstones.contains_key(&fact.id)
    }

    /// Deletes the facts that contain the text, in any case, and returns them.
    pub fn forget(&mut self, text: &str) -> Vec<Fact> {
        let text = name_key(text.trim());
        self.delete(|fact| !text.is_empty() && name_key(&fact.content).contains(&text))
    }

    /// Counts a use of each of these facts.
    pub fn touch<'a>(&mut self, used: impl IntoIterator<Item = &'a Fact>) {
        for fact in used {
            if let Some(known) = self.by_id.get_mut(&fact.id) {
                known.touch();
                self.changed = true;
            }
        }
    }

    /// Puts one fact in the place of several, unless one of those has been deleted meanwhile.
    pub fn replace(&mut self, old: &[&Fact], mut new: Fact) {
        if !old.iter().all(|fact| self.by_id.contains_key(&fact.id)) {
            return;
        }
        for fact in self.delete(|fact| old.iter().any(|old| old.id == fact.id)) {
            new.absorb(&fact);
            new.source_project = fact.source_project;
            new.tags.extend(fact.tags);
        }
        new.tags.sort();
        new.tags.dedup();
        self.remember(new);
    }

    fn delete(&mut self, is_unwanted: impl Fn(&Fact) -> bool) -> Vec<Fact> {
        let deleted = self.by_id.extract_if(.., |_, fact| is_unwanted(fact));
        let deleted: Vec<_> = deleted.map(|(_, fact)| fact).collect();
        self.tombstones.extend(deleted.iter().map(|fact| (fact.id.clone(), Time::now())));
        self.changed |= !deleted.is_empty();
        deleted
    }

    /// Saves the facts, and returns the weakest ones if they were too many and had to go.
    fn write(mut self, config: &Config) -> io::Result<Vec<Fact>> {
        let write = |name: &str, bytes: &[u8]| {
            let path = dir(config).join(name);
            fs::write_private(&path, bytes).map_err(compat::naming_file(&path))
        };
        if let Some(text) = &self.legacy {
            write("MEMORY.md.bak", text.as_bytes())?;
        }
        let mut tombstones = std::mem::take(&mut self.tombstones);
        let fresh = self.fresh.clone();
        let mut facts = self.into_ranked();
        let most = Budget::of(config, &settings::MEMORY_MAX_FACTS).left();
        let mut spare = Budget::new(most.saturating_sub(fresh.len()));
        let dropped =
            facts.extract_if(.., |fact| !fresh.contains(&fact.id) && !spare.take(1)).collect();
        // The tombstones are written first, so that a deleted fact stays deleted after a crash.
        tombstones.retain(|_, deleted| deleted.days_before(Timestamp::now()) <= TOMBSTONE_DAYS);
        write(TOMBSTONES, &serde_json::to_vec_pretty(&tombstones)?)?;
        write(INDEX, &serde_json::to_vec_pretty(&facts)?)?;
        write(MARKDOWN, markdown(config, &facts).as_bytes())?;
        Ok(dropped)
    }
}

/// Makes the text of `MEMORY.md`: as many of the strongest facts as its size allows, by category.
pub fn markdown(config: &Config, ranked: &[Fact]) -> String {
    const TITLE: &str = "# Long-term Memory\n\n";
    let mut budget = Budget::of(config, &settings::MEMORY_MAX_SIZE);
    budget.cut(TITLE);
    let mut sections = BTreeMap::<&str, String>::new();
    for fact in ranked {
        let category = if fact.category.is_empty() { "general" } else { &fact.category };
        let line = format!("- {}\n", text::one_line(&fact.content, usize::MAX));
        let heading = if sections.contains_key(category) { 0 } else { category.len() + 6 };
        if budget.take(heading + line.len()) {
            *sections.entry(category).or_default() += &line;
        }
    }
    sections.into_iter().fold(TITLE.to_owned(), |text, (category, lines)| {
        let (initial, rest) = category.split_at(category.ceil_char_boundary(1));
        text + &format!("## {}{rest}\n\n{lines}\n", initial.to_uppercase())
    })
}

/// Reads the facts of a `MEMORY.md` that has no index beside it. Its headings are the categories.
fn from_markdown(text: &str) -> Vec<Fact> {
    let mut category = "";
    let mut facts = Vec::new();
    let now = Time::now();
    for line in text.lines().map(str::trim) {
        let content = match line.split_once(char::is_whitespace) {
            Some(("-" | "*", item)) => item.trim_start(),
            _ => line,
        };
        if line.starts_with('#') {
            category = line.trim_start_matches('#');
        } else if content.len() >= 5 {
            facts.push(Fact::new(content, category, Provenance::Legacy, now.clone()));
        }
    }
    facts
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn old_markdown_gives_a_fact_for_each_line_under_its_heading() {
        let facts = from_markdown(
            "# Memory\n\n## Gotcha\n- Tests need git\n* ok\n## Preference\nShort answers",
        );
        let lines: Vec<_> = facts.iter().map(Fact::line).collect();
        assert_eq!(lines, ["[gotcha] Tests need git", "[preference] Short answers"]);
    }
}
