//! Gives a model's new lines the file's indentation.
//!
//! The quoted lines show how the model's indentation relates to the file's. The simplest relations
//! that explain all of them are applied to the new lines. If those disagree, the edit is refused,
//! since in Python or YAML a wrong guess moves a line into another block.

use std::collections::{HashMap, HashSet};

use super::spelling::is_blank;

/// What one level of indentation may be.
const LEVELS: [&str; 5] = ["\t", "  ", "   ", "    ", "        "];

pub(super) fn indent(line: &str) -> &str {
    &line[..line.len() - line.trim_start_matches([' ', '\t', '\u{a0}']).len()]
}

/// A quoted line that is not blank, and the line of the file that it matched.
#[derive(Clone, Copy)]
pub(super) struct Pair<'a> {
    pub quoted: &'a str,
    pub found: &'a str,
}

impl Pair<'_> {
    fn is_misindented(&self) -> bool {
        indent(self.quoted) != indent(self.found)
    }
}

/// What is known of whether a quote's first line comes with its indentation.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum FirstLine {
    /// It does, since the quote starts with the line end before it.
    Whole,
    /// The quote may start behind the indentation, or within it.
    MaybeBare,
    /// The quote starts in the middle of a line.
    Bare,
}

/// Gives the new lines as they belong in `text`, or `None` if that is not certain.
pub(super) fn reindent(
    text: &str,
    pairs: &[Pair],
    new: &[&str],
    first_line: FirstLine,
) -> Option<Vec<String>> {
    let as_written: Vec<String> = new.iter().map(|line| (*line).to_owned()).collect();
    if first_line != FirstLine::Bare && !pairs.iter().any(Pair::is_misindented) {
        return Some(as_written);
    }
    let evidence = Evidence::new(text, pairs, new);
    let related = evidence.apply_simplest_relations(first_line);
    if first_line == FirstLine::Bare || related.as_ref() == Some(&as_written) {
        return related;
    }
    match evidence.model_of_new_lines() {
        IndentedLike::Quote => related,
        IndentedLike::File => Some(as_written),
        IndentedLike::Either => None,
    }
}

/// A model may misindent only its quote, and write the new lines as the file has them.
enum IndentedLike {
    Quote,
    File,
    Either,
}

/// One way to turn the model's indentation into the file's.
struct Relation {
    /// What the model writes for one level.
    from: &'static str,
    /// What the file has for one level.
    to: &'static str,
    /// What every line of the model's lacks at its start.
    lacking: String,
    /// What every line of the model's has too much at its start.
    surplus: String,
    /// The first line comes without its indentation, and says nothing of the others.
    first_is_bare: bool,
}

impl Relation {
    /// Makes the relation that converts levels and then shifts so that `pair` comes out right.
    fn through(
        pair: Option<&Pair>,
        from: &'static str,
        to: &'static str,
        first_is_bare: bool,
    ) -> Option<Self> {
        let converted = convert(pair.map_or("", |pair| indent(pair.quoted)), from, to);
        let found = pair.map_or("", |pair| indent(pair.found));
        let (lacking, surplus) = match found.strip_suffix(converted.as_str()) {
            Some(lacking) => (lacking, ""),
            None => ("", converted.strip_suffix(found)?),
        };
        Some(Self { from, to, lacking: lacking.into(), surplus: surplus.into(), first_is_bare })
    }

    fn apply(&self, indent: &str) -> Option<String> {
        // Spaces that align something would pass for a level if the file's levels are narrower.
        let is_narrowed = self.to != "\t" && self.to.len() < self.from.len();
        if is_narrowed && indent.trim_start_matches(self.from).starts_with(self.to) {
            return None;
        }
        let converted = convert(indent, self.from, self.to);
        Some(self.lacking.clone() + converted.strip_prefix(&self.surplus)?)
    }

    fn shifts(&self) -> bool {
        !self.lacking.is_empty() || !self.surplus.is_empty()
    }
}

/// Spaces that follow the whole levels align something, and stay.
fn convert(indent: &str, from: &str, to: &str) -> String {
    let rest = indent.trim_start_matches(from);
    to.repeat((indent.len() - rest.len()) / from.len()) + rest
}

struct Evidence<'a> {
    pairs: &'a [Pair<'a>],
    new: &'a [&'a str],
    /// One level of the file's indentation.
    file_level: &'static str,
}

impl<'a> Evidence<'a> {
    fn new(text: &str, pairs: &'a [Pair<'a>], new: &'a [&'a str]) -> Self {
        // A file may mix styles, so the matched lines decide between tabs and spaces if they can.
        let nearby = pairs
            .iter()
            .map(|pair| indent(pair.found))
            .find(|indent| indent.len() > 1 || *indent == "\t");
        let fits =
            |level: &&str| nearby.is_none_or(|near| near.starts_with('\t') == (*level == "\t"));
        let mut counts: HashMap<&str, usize> = HashMap::new();
        for step in steps_inward(text.lines()) {
            *counts.entry(step).or_default() += 1;
        }
        let count = |level: &&str| (counts.get(level).copied().unwrap_or(0), *level == "    ");
        let file_level = LEVELS.into_iter().filter(fits).max_by_key(count).unwrap_or("    ");
        Self { pairs, new, file_level }
    }

    fn apply_simplest_relations(&self, first_line: FirstLine) -> Option<Vec<String>> {
        let mut relations = self.relations(first_line);
        let fewest = relations.iter().map(|relation| self.slips(relation)).min()?;
        relations.retain(|relation| self.slips(relation) == fewest);
        // Where the model goes one level deeper, it shows what it writes for a level.
        let quoted = self.pairs.iter().map(|pair| pair.quoted);
        let steps: HashSet<&str> =
            steps_inward(quoted).chain(steps_inward(self.new.iter().copied())).collect();
        let is_plausible =
            |relation: &Relation| relation.first_is_bare || steps.contains(relation.from);
        if relations.iter().any(|relation| !relation.first_is_bare && is_plausible(relation)) {
            relations.retain(is_plausible);
        }
        let mut results = relations.iter().filter_map(|relation| self.apply(relation));
        let first = results.next()?;
        results.all(|other| other == first).then_some(first)
    }

    /// Gives every relation that explains the quoted lines.
    fn relations(&self, first_line: FirstLine) -> Vec<Relation> {
        let bare_choices: &[bool] = match first_line {
            FirstLine::Bare => &[true],
            FirstLine::MaybeBare if self.first_line_could_be_bare() => &[false, true],
            FirstLine::MaybeBare | FirstLine::Whole => &[false],
        };
        let mut conversions = vec![(self.file_level, self.file_level)];
        for from in LEVELS.into_iter().filter(|level| self.model_writes(level)) {
            conversions.extend(LEVELS.into_iter().filter(|to| *to != from).map(|to| (from, to)));
        }
        let other_kind = if self.file_level == "\t" { "  " } else { "\t" };
        let writes_other_kind =
            self.model_writes(other_kind) && !self.model_writes(self.file_level);

        let mut relations = Vec::new();
        for &first_is_bare in bare_choices {
            let pairs = &self.pairs[usize::from(first_is_bare)..];
            for &(from, to) in &conversions {
                let Some(relation) = Relation::through(pairs.first(), from, to, first_is_bare)
                else {
                    continue;
                };
                let explains = |pair: &Pair| {
                    relation.apply(indent(pair.quoted)).as_deref() == Some(indent(pair.found))
                };
                let mixes_tabs_and_spaces = from == to && relation.shifts() && writes_other_kind;
                if !mixes_tabs_and_spaces && pairs.iter().all(explains) {
                    relations.push(relation);
                }
            }
        }
        relations
    }

    fn first_line_could_be_bare(&self) -> bool {
        let quoted = indent(self.pairs[0].quoted);
        // A later line with the same wrong indentation shows that the model really believes in it.
        let is_repeated = self.new.iter().skip(1).any(|line| indent(line) == quoted);
        // Only an indented line of the quote can show otherwise: one at the margin fits any level.
        let has_witness = self.pairs[1..].iter().any(|pair| !indent(pair.quoted).is_empty());
        self.pairs[0].is_misindented()
            && indent(self.pairs[0].found).ends_with(quoted)
            && (quoted.is_empty() || has_witness || !is_repeated)
    }

    fn model_writes(&self, level: &str) -> bool {
        let mut lines = self.pairs.iter().map(|pair| &pair.quoted).chain(self.new);
        lines.any(|line| line.starts_with(level) && !is_blank(line))
    }

    /// Counts the separate mistakes that a relation assumes.
    fn slips(&self, relation: &Relation) -> usize {
        let slips = [
            relation.from != relation.to,
            relation.to != self.file_level,
            relation.shifts(),
            relation.first_is_bare,
        ];
        slips.into_iter().filter(|slip| *slip).count()
    }

    fn apply(&self, relation: &Relation) -> Option<Vec<String>> {
        let first = self.pairs[0];
        let mut lines = Vec::new();
        for (number, line) in self.new.iter().enumerate() {
            let written = indent(line);
            let indented = if is_blank(line) {
                relation.apply(written).filter(|_| !line.is_empty()).unwrap_or_default()
            } else if number == 0 && relation.first_is_bare {
                let is_known = written == indent(first.quoted) || written == indent(first.found);
                is_known.then(|| indent(first.found).to_owned())?
            } else {
                relation.apply(written)?
            };
            lines.push(indented + &line[written.len()..]);
        }
        Some(lines)
    }

    fn model_of_new_lines(&self) -> IndentedLike {
        let new = || self.new.iter().copied().filter(|line| !is_blank(line));
        let first = self.pairs[0];
        if new().next().map(indent) != Some(indent(first.found)) {
            return IndentedLike::Quote;
        }
        let quoted: HashSet<&str> = self.pairs.iter().map(|pair| pair.quoted).collect();
        let found: HashSet<&str> = self.pairs.iter().map(|pair| pair.found).collect();
        let quoted_depths: HashSet<&str> = quoted.iter().copied().map(indent).collect();
        let found_depths: HashSet<&str> = found.iter().copied().map(indent).collect();
        let only_in = |one: &HashSet<&str>, other: &HashSet<&str>, item: &str| {
            one.contains(item) && !other.contains(item)
        };
        let follows_quote = new().any(|line| {
            only_in(&quoted, &found, line) || only_in(&quoted_depths, &found_depths, indent(line))
        });
        if follows_quote && !first.is_misindented() {
            IndentedLike::Quote
        } else if !follows_quote && new().any(|line| only_in(&found, &quoted, line)) {
            IndentedLike::File
        } else {
            IndentedLike::Either
        }
    }
}

/// Gives what each line adds to the indentation of the line before it, where it adds anything.
fn steps_inward<'a>(lines: impl Iterator<Item = &'a str> + Clone) -> impl Iterator<Item = &'a str> {
    let indents = lines.filter(|line| !is_blank(line)).map(indent);
    let neighbours = indents.clone().zip(indents.skip(1));
    neighbours
        .filter_map(|(outer, inner)| inner.strip_prefix(outer))
        .filter(|step| !step.is_empty())
}
