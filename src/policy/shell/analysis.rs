//! What the classifier says of a command line.

use std::fmt;

use serde::Serialize;

/// How much harm a command can do.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Class {
    /// It is proven to change nothing.
    #[default]
    ReadOnly,
    /// It may change things, as everyday work does.
    Ordinary,
    /// It destroys data, gains privilege, or runs code that cannot be seen.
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
    /// Why it is dangerous apart from deleting the files in `deleted`, if it is.
    pub other_danger: Option<String>,
    /// The files and folders that its dangerous deletes name.
    pub deleted: Vec<NamedPath>,
    /// The web addresses that it gives to programs which do more than read.
    pub addresses: Vec<NamedAddress>,
    /// Its simple commands and writing redirects, for rules to match.
    pub commands: Vec<SimpleCommand>,
    /// The files it names.
    pub paths: Vec<NamedPath>,
    /// Whether an argument names a file which is known only once the command runs.
    pub hides_paths: bool,
    /// Whether it gives programs a variable that could make a reader do more than read.
    pub sets_environment: bool,
    /// The directories in which it runs `git`.
    pub repositories: Vec<String>,
    /// Each pair is a directory, and a file there or above that could make a reader run code.
    pub obeyed: Vec<(String, &'static str)>,
}

/// One simple command or writing redirect.
#[derive(Debug)]
pub struct SimpleCommand {
    /// Its words without quotes, joined by spaces.
    pub text: String,
    /// The program's bare name and its operands alone, so that neither a directory nor an
    /// option in between hides it from a rule that restricts it.
    pub bare: String,
    /// The names of its options, with each letter of `-rf` as one too.
    pub options: Vec<String>,
    pub class: Class,
    /// Whether another command answers for it, as for `timeout` in `timeout 9 make`, and for
    /// `pytest` in `uv run pytest`. A rule can deny such a command but need not allow it.
    pub incidental: bool,
}

#[derive(Debug)]
pub struct NamedAddress {
    pub url: String,
    /// Whether fetching addresses is the program's job, as it is `curl`'s and is not `git`'s.
    pub is_fetched: bool,
}

/// A path as the command spells it: absolute, under `~`, or relative to where the command starts.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct NamedPath {
    pub text: String,
    pub usage: PathUse,
    /// Whether the shell expands wildcards in it.
    pub glob: bool,
    /// A file below it is reached only if its name matches one of these, or if there are none.
    pub only_names: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum PathUse {
    /// It may be no path at all, like an option's value, so it counts only if such a file exists.
    Mention,
    Read,
    /// The names of the files below it are printed.
    List,
    /// Those names are printed, hidden and ignored ones included.
    ListAll,
    /// It is read with everything below it.
    Search,
    /// It is searched in a way that prints what its files hold, but for hidden and ignored ones.
    Show,
    /// It is searched in a way that prints what any file below it holds, hidden or ignored.
    Reveal,
    /// It is given to a program that may do anything with it.
    Open,
    Write,
    /// It is written, but if it is a directory, what it holds is left alone.
    Add,
}

impl PathUse {
    pub fn descends(self) -> bool {
        matches!(self, Self::Search | Self::Show | Self::Reveal)
    }
}
