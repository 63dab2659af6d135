//! Ranks documents by the words of a query: BM25, for prose and for code.

use std::collections::{BTreeSet, HashMap};

use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

/// This is BM25's `k1`, which says how soon repeats of a term stop counting.
const K1: f32 = 1.2;
/// This is BM25's `b`, which says how much a long document is held back.
const B: f32 = 0.75;
/// Longer runs of letters are hashes and encoded data, which nobody searches for.
const MAX_WORD_BYTES: usize = 80;

/// Documents are known by their position, counted from 0 in the order added.
#[derive(Default)]
pub struct Index {
    /// For each term, the documents that hold it and how often.
    postings: HashMap<Box<str>, Vec<(u32, u32)>>,
    /// The number of terms in each document.
    lengths: Vec<u32>,
    total_length: u64,
}

#[derive(Clone, Copy)]
pub struct Hit {
    pub document: usize,
    pub score: f32,
    /// Whether the document has every term of the query.
    pub complete: bool,
}

impl<Text: AsRef<str>> FromIterator<Text> for Index {
    fn from_iter<Texts: IntoIterator<Item = Text>>(documents: Texts) -> Self {
        let mut index = Self::default();
        for text in documents {
            index.add([text.as_ref()]);
        }
        index
    }
}

impl Index {
    /// Adds one document made of these texts.
    pub fn add<'a>(&mut self, texts: impl IntoIterator<Item = &'a str>) {
        let document = self.lengths.len() as u32;
        let mut length = 0;
        for text in texts {
            each_term(text, |term| {
                length += 1;
                match self.postings.get_mut(term) {
                    None => {
                        self.postings.insert(term.into(), vec![(document, 1)]);
                    }
                    Some(postings) => match postings.last_mut() {
                        Some((last, count)) if *last == document => *count += 1,
                        _ => postings.push((document, 1)),
                    },
                }
            });
        }
        self.lengths.push(length);
        self.total_length += u64::from(length);
    }

    /// At most `most` of the documents that have a term of the query, best first.
    pub fn search(&self, query: &str, most: usize) -> Vec<Hit> {
        if self.lengths.is_empty() {
            return Vec::new();
        }
        let terms = terms(query);
        let documents = self.lengths.len() as f32;
        let average = self.total_length as f32 / documents;
        // Each document gets its score, and the number of the query's terms that it holds.
        let mut found = vec![(0.0, 0); self.lengths.len()];
        for postings in terms.iter().filter_map(|term| self.postings.get(term.as_str())) {
            let holders = postings.len() as f32;
            let rarity = ((documents - holders + 0.5) / (holders + 0.5)).ln_1p();
            for &(document, count) in postings {
                let document = document as usize;
                let count = count as f32;
                let damping = K1 * (1.0 - B + B * self.lengths[document] as f32 / average);
                let (score, matched) = &mut found[document];
                *score += rarity * count * (K1 + 1.0) / (count + damping);
                *matched += 1;
            }
        }
        let mut hits: Vec<Hit> = (found.into_iter().enumerate())
            .filter(|(_, (_, matched))| *matched > 0)
            .map(|(document, (score, matched))| Hit {
                document,
                score,
                complete: matched == terms.len(),
            })
            .collect();
        let order =
            |a: &Hit, b: &Hit| b.score.total_cmp(&a.score).then(a.document.cmp(&b.document));
        if most < hits.len() {
            hits.select_nth_unstable_by(most, order);
            hits.truncate(most);
        }
        hits.sort_unstable_by(order);
        hits
    }
}

/// The text in lower case and without accents.
pub fn fold(text: &str) -> String {
    if text.is_ascii() {
        return text.to_ascii_lowercase();
    }
    text.nfd().filter(|c| !is_combining_mark(*c)).flat_map(char::to_lowercase).nfc().collect()
}

/// The distinct terms that a text is indexed or searched by. Each is a prefix of a folded word.
pub fn terms(text: &str) -> BTreeSet<String> {
    let mut terms = BTreeSet::new();
    each_term(text, |term| {
        if !terms.contains(term) {
            terms.insert(term.to_owned());
        }
    });
    terms
}

/// Visits each term of a text. `parseHTTPReply` gives itself, `parse`, `http` and `reply`. In a
/// script that is written without spaces, each character is a term.
fn each_term(text: &str, mut visit: impl FnMut(&str)) {
    let mut emit = |word: &str| {
        let word = fold(word);
        if (1..=MAX_WORD_BYTES).contains(&word.len()) && !is_stop_word(&word) {
            visit(stem(&word));
        }
    };
    for word in text.split(|c: char| !c.is_alphanumeric() && !is_combining_mark(c)) {
        let mut start = 0;
        let mut previous = ' ';
        let mut characters = word.char_indices().peekable();
        while let Some((at, character)) = characters.next() {
            let lower_follows = characters.peek().is_some_and(|(_, next)| next.is_lowercase());
            let starts_camel_word =
                character.is_uppercase() && (previous.is_lowercase() || lower_follows);
            if at > 0 && (starts_camel_word || is_unspaced(character) || is_unspaced(previous)) {
                emit(&word[start..at]);
                start = at;
            }
            previous = character;
        }
        emit(&word[start..]);
        if start > 0 && !word.contains(is_unspaced) {
            emit(word);
        }
    }
}

/// Whether it is Kana or Han, which are written without spaces.
fn is_unspaced(character: char) -> bool {
    matches!(character, '\u{3041}'..='\u{3096}' | '\u{30a1}'..='\u{30ff}' | '\u{3400}'..='\u{9fff}')
}

/// Drops the commonest English endings, so that `stores`, `stored` and `storing` meet.
fn stem(word: &str) -> &str {
    let singular = word.strip_suffix('s').filter(|stem| stem.len() >= 3 && !stem.ends_with('s'));
    let word = without_ending(singular.unwrap_or(word), &["ing", "ed"]);
    without_ending(word, &["ie", "e", "i", "y"])
}

/// Drops the first of these endings that leaves at least four letters.
fn without_ending<'a>(word: &'a str, endings: &[&str]) -> &'a str {
    let mut stems = endings.iter().filter_map(|ending| word.strip_suffix(ending));
    stems.find(|stem| stem.len() >= 4).unwrap_or(word)
}

/// The list covers English and Portuguese, which are the original's languages.
#[rustfmt::skip]
fn is_stop_word(word: &str) -> bool {
    matches!(
        word,
        "a" | "about" | "an" | "and" | "are" | "as" | "at" | "be" | "but" | "by" | "can" | "did"
            | "do" | "does" | "for" | "from" | "had" | "has" | "have" | "how" | "i" | "if" | "in"
            | "is" | "it" | "its" | "me" | "my" | "of" | "on" | "or" | "our" | "please" | "s"
            | "should" | "so" | "t" | "that" | "the" | "their" | "then" | "there" | "these"
            | "they" | "this" | "to" | "was" | "we" | "were" | "what" | "when" | "where" | "which"
            | "who" | "why" | "will" | "with" | "would" | "you" | "your"
            | "ao" | "como" | "da" | "das" | "de" | "dos" | "e" | "em" | "na" | "o" | "para"
            | "por" | "que" | "se" | "um" | "uma"
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn forms_of_a_word_meet() {
        assert_eq!(terms("stores stored STORING the stóre").len(), 1);
        assert!(terms("parseHTTPReply").is_superset(&terms("parse http reply")));
        assert_eq!(terms("数据库").len(), 3);
    }

    #[test]
    fn a_rare_term_outranks_a_common_one() {
        let index: Index =
            ["cache miss", "cache hit", "cache eviction", "nothing"].into_iter().collect();
        let hits = index.search("cache eviction", 2);
        let found: Vec<_> = hits.iter().map(|hit| (hit.document, hit.complete)).collect();
        assert_eq!(found, [(2, true), (0, false)]);
        assert!(Index::default().search("cache", 2).is_empty());
    }
}
