//! One section of the table of programs. The table's README explains each line, trait and term.

use serde::Deserialize;
use serde::de::value::{self, StrDeserializer};

use super::analysis::Class;
use super::finding::{CHANGES, Finding, READS};
use super::value::Certainty;

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Trait {
    NoFiles,
    PatternFirst,
    Measures,
    WritesAll,
    WritesLast,
    Copies,
    OnlyAdds,
    Empties,
    OptionsFirst,
    SingleDash,
    Steady,
    Filter,
    Prints,
    TakesLine,
    SetsEnvironment,
    Downloads,
    Sends,
    UsesKeys,
    ProjectCode,
    RunsTasks,
    Manages,
    RunsGit,
    Shell,
    Interpreter,
    Awk,
    Sed,
    Database,
    Find,
    Xargs,
    Cd,
    Assigns,
    Git,
}

/// Each field holds what the section's lines with one keyword list.
#[derive(Default)]
pub struct Program {
    traits: Vec<Trait>,
    takes: Vec<&'static str>,
    flags: Vec<&'static str>,
    pub writes: Vec<&'static str>,
    pub chdir: Vec<&'static str>,
    pub code: Vec<&'static str>,
    pub obeys: Vec<&'static str>,
    pub sets: Vec<&'static str>,
    pub narrows: Vec<&'static str>,
    pub rows: Vec<ClassRow>,
    pub wrappings: Vec<Wrapping>,
    pub searches: Vec<Condition>,
    pub shows: Vec<Condition>,
    pub reveals: Vec<Condition>,
}

/// The class of the calls that meet a condition.
pub struct ClassRow {
    pub condition: Condition,
    pub finding: Finding,
    /// What its output is good for when another command takes it as arguments.
    pub output: Certainty,
}

/// The calls in which the remaining operands are another command.
pub struct Wrapping {
    pub condition: Condition,
    /// Whether the program adds no effect of its own.
    pub transparent: bool,
}

/// The terms that a call's arguments must meet, as the table spells them.
pub struct Condition(pub &'static str);

impl Program {
    pub fn add_line(&mut self, line: &'static str) {
        let (line, reason) = line.split_once(" => ").unwrap_or((line, CHANGES.reason));
        let (keyword, rest) = line.split_once(' ').unwrap_or((line, ""));
        let words = rest.split_whitespace();
        let conditions = rest.split(", ").map(Condition);
        match keyword {
            "is" => self.traits.extend(words.map(parse_trait)),
            "takes" => self.takes.extend(words),
            "flags" => self.flags.extend(words),
            "writes" => self.writes.extend(words),
            "chdir" => self.chdir.extend(words),
            "code" => self.code.extend(words),
            "obeys" => self.obeys.extend(words),
            "sets" => self.sets.extend(words),
            "narrows" => self.narrows.extend(words),
            "searches" => self.searches.extend(conditions),
            "shows" => self.shows.extend(conditions),
            "reveals" => self.reveals.extend(conditions),
            "wraps" | "runs" => {
                let transparent = keyword == "wraps";
                self.wrappings
                    .extend(conditions.map(|condition| Wrapping { condition, transparent }));
            }
            _ => {
                self.rows.extend(conditions.map(|condition| class_row(keyword, condition, reason)))
            }
        }
    }

    pub fn has(&self, wanted: Trait) -> bool {
        self.traits.contains(&wanted)
    }

    pub fn takes_value(&self, option: &str) -> bool {
        [&self.takes, &self.writes, &self.chdir, &self.code, &self.sets]
            .iter()
            .any(|list| list.contains(&option))
    }

    pub fn knows(&self, option: &str) -> bool {
        self.flags.contains(&option) || self.takes_value(option)
    }

    /// Whether no argument at all can make it do more than read.
    pub fn always_reads(&self) -> bool {
        self.writes.is_empty()
            && self.code.is_empty()
            && self.rows.iter().all(|row| row.finding.class == Class::ReadOnly)
            && self.rows.last().is_some_and(|row| row.condition.0.is_empty())
    }
}

fn parse_trait(word: &str) -> Trait {
    let parsed = Trait::deserialize(StrDeserializer::<value::Error>::new(word));
    parsed.expect("the table is a constant, and every test of the classifier reads it")
}

fn class_row(keyword: &str, condition: Condition, reason: &'static str) -> ClassRow {
    let finding = match keyword {
        "read" | "list" | "fact" => READS,
        "danger" => Finding::dangerous(reason),
        "delete" => Finding { only_deletes: true, ..Finding::dangerous(reason) },
        _ => {
            debug_assert_eq!(keyword, "change", "the table has an unknown keyword");
            Finding::ordinary(reason)
        }
    };
    let output = match keyword {
        "list" => Certainty::Listed,
        "fact" => Certainty::Fact,
        _ => Certainty::Unknown,
    };
    ClassRow { condition, finding, output }
}
