//! Says what a shell command line would do, without running it or touching the disk.
//!
//! [`syntax`] parses the line, [`walk`] visits every simple command in it, and [`table`] knows the
//! programs. To teach it a program, add a section to a file in `programs/`.

mod arguments;
mod expand;
mod files;
#[cfg(fuzzing)]
pub mod fuzz;
mod inline;
mod invoke;
mod special;
mod syntax;
mod table;
mod walk;

use std::fmt;

use serde::Serialize;

/// Longer lines are not parsed, and so count as dangerous.
const MAX_BYTES: usize = 256 * 1024;

/// How much harm a command can do.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Class {
    /// Proven to change nothing.
    #[default]
    ReadOnly,
    /// May change things, as everyday work does.
    Ordinary,
    /// Destroys data, gains privilege, or runs code that cannot be seen.
    Dangerous,
}

impl fmt::Display for Class {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::ReadOnly => "read-only",
            Self::Ordinary => "ordinary",
            Self::Dangerous => "dangerous",
        })
    }
}

/// What a command line does.
#[derive(Debug, Default)]
pub struct Analysis {
    /// The highest class of any part.
    pub class: Class,
    /// Why it has that class.
    pub reason: String,
    /// Its simple commands and writing redirects, for rules to match.
    pub steps: Vec<Step>,
    /// The files it names.
    pub paths: Vec<NamedPath>,
    /// Whether an argument names a file which is known only once the command runs.
    pub hides_paths: bool,
    /// Whether it gives programs a variable that could make a reader do more than read.
    pub sets_environment: bool,
    /// The directories in which it runs `git`.
    pub repositories: Vec<String>,
    /// A directory, and a file that, there or above, could make a read-only command run code.
    pub obeyed: Vec<(String, &'static str)>,
}

/// One simple command or writing redirect.
#[derive(Debug)]
pub struct Step {
    /// Its words without quotes, joined by spaces.
    pub text: String,
    /// The same as the program's bare name and its operands, so that neither a directory nor an
    /// option in between hides it from a rule that restricts it.
    pub bare: String,
    /// The names of its options, with each letter of `-rf` as one too.
    pub options: Vec<String>,
    pub class: Class,
    /// Whether another step answers for it: true of `timeout` in `timeout 9 make`, and of
    /// `pytest` in `uv run pytest`. A rule can deny such a step but need not allow it.
    pub incidental: bool,
}

/// A path as the command spells it: absolute, under `~`, or relative to where the command starts.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct NamedPath {
    pub text: String,
    pub usage: Usage,
    /// Whether the shell expands wildcards in it.
    pub glob: bool,
    /// Patterns, one of which a file below it must match to be reached. Empty if any file is.
    pub only_names: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Usage {
    /// Perhaps no path at all, like an option's value: it counts only if such a file exists.
    Mention,
    Read,
    /// The names of the files below it are printed.
    List,
    /// The same, with hidden and ignored ones.
    ListAll,
    /// Read with everything below it.
    Search,
    /// Searched in a way that prints what any file below it holds, hidden or ignored.
    Reveal,
    /// Given to a program that may do anything with it.
    Open,
    Write,
    /// Written, but if it is a directory, what it holds is left alone.
    Add,
}

impl Usage {
    pub fn descends(self) -> bool {
        matches!(self, Self::Search | Self::Reveal)
    }
}

/// Classifies `line`, in time linear in its length.
pub fn classify(line: &str) -> Analysis {
    let mut analysis = walk::Walker::analyse(line);
    analysis.paths.sort();
    analysis.paths.dedup();
    analysis.repositories.sort();
    analysis.repositories.dedup();
    analysis.obeyed.sort();
    analysis.obeyed.dedup();
    analysis
}
