//! What is known of a line while its commands are visited, and how findings are recorded.

use std::collections::{HashMap, HashSet};

use super::analysis::{Analysis, Class, NamedPath, PathUse, SimpleCommand};
use super::finding::Finding;
use super::syntax::{MAX_DEPTH, SyntaxError};
use super::value::{Arg, Certainty};
use crate::policy::places;

/// Longer lines are not parsed, and so count as dangerous.
pub const MAX_BYTES: usize = 256 * 1024;
/// One line may cause this many bytes to be examined, since wrappers and loops examine some again.
const BUDGET: usize = 8 * MAX_BYTES;
/// A command or a path costs this beside its text, since each is then matched against the rules.
pub const OVERHEAD: usize = 256;
/// How many directories a command may be in before its directory counts as unknown.
const MAX_DIRECTORIES: usize = 16;

#[derive(Default)]
pub struct Walker {
    pub analysis: Analysis,
    pub variables: HashMap<String, Arg>,
    /// The names of the files that the line has downloaded so far.
    pub downloads: Vec<String>,
    /// Whether a command reads files that another one names, as in `find | xargs cat`.
    pub reads_listed: bool,
    /// The files of the current pipeline. Its commands add them, and its end compares them.
    pub pipeline: PipelineFiles,
    /// The file that is emptied before the group being visited starts, as in `(cat a) > a`.
    pub emptied_by_group: Option<String>,
    /// The directories that the next command may run in.
    pub here: Vec<String>,
    /// The directories that any command so far may have run in.
    pub visited: Vec<String>,
    /// The functions whose bodies are being visited, outermost first.
    pub functions: Vec<String>,
    pub depth: usize,
    /// Whether the command being visited is the very one that a `find -exec` names.
    pub is_in_find: bool,
    /// Whether the line has pointed its programs at production, as `RAILS_ENV=production` does.
    pub in_production: bool,
    /// Whether the commands being visited are run by another program, which answers for them.
    hosted: bool,
    /// How much of [`BUDGET`] has been used.
    spent: usize,
}

/// The commands of a pipeline start together, so a file that one of them empties is lost to all.
#[derive(Default)]
pub struct PipelineFiles {
    pub read: HashSet<String>,
    pub emptied: Vec<String>,
}

impl Walker {
    pub fn new() -> Self {
        let analysis = Analysis { reason: "it only reads".into(), ..Analysis::default() };
        let start = vec![String::new()];
        Self { analysis, here: start.clone(), visited: start, ..Self::default() }
    }

    pub fn finish(self) -> Analysis {
        let mut analysis = self.analysis;
        for path in &mut analysis.paths {
            match path.usage {
                PathUse::List if self.reads_listed => path.usage = PathUse::Search,
                PathUse::ListAll if self.reads_listed => path.usage = PathUse::Reveal,
                _ => {}
            }
        }
        analysis.paths.sort();
        analysis.paths.dedup();
        analysis.repositories.sort();
        analysis.repositories.dedup();
        analysis.obeyed.sort();
        analysis.obeyed.dedup();
        analysis
    }

    /// Counts work against the budget. Past it the line is dangerous, and the visit winds up.
    pub fn spend(&mut self, bytes: usize) -> bool {
        self.spent = self.spent.saturating_add(bytes + 1);
        let affordable = self.spent <= BUDGET && self.depth <= MAX_DEPTH;
        if !affordable {
            self.raise(Class::Dangerous, "the command", &SyntaxError::TooComplex.to_string());
        }
        affordable
    }

    /// Visits commands one level deeper, unless that passes a limit.
    pub fn nested<T: Default>(&mut self, visit: impl FnOnce(&mut Self) -> T) -> T {
        self.depth += 1;
        let result = if self.spend(0) { visit(self) } else { T::default() };
        self.depth -= 1;
        result
    }

    /// Gives the line at least this class. `subject` and `reason` make the sentence that says why.
    pub fn raise(&mut self, class: Class, subject: &str, reason: &str) {
        if class == Class::Dangerous && self.analysis.other_danger.is_none() {
            self.analysis.other_danger = Some(sentence(subject, reason));
        }
        self.raise_class(class, subject, reason);
    }

    pub fn report(&mut self, finding: Finding, subject: &str) {
        if finding.only_deletes {
            self.raise_class(finding.class, subject, finding.reason);
        } else {
            self.raise(finding.class, subject, finding.reason);
        }
    }

    fn raise_class(&mut self, class: Class, subject: &str, reason: &str) {
        if class > self.analysis.class {
            self.analysis.class = class;
            self.analysis.reason = sentence(subject, reason);
        }
    }

    /// Records something that the shell itself does, as a command that rules can match.
    pub fn effect(&mut self, text: &str, class: Class, reason: &str) {
        self.raise(class, &format!("`{text}`"), reason);
        self.add_command(SimpleCommand {
            text: text.to_owned(),
            bare: text.to_owned(),
            options: Vec::new(),
            class,
            incidental: false,
        });
    }

    pub fn add_command(&mut self, mut command: SimpleCommand) {
        command.incidental |= self.hosted;
        self.analysis.commands.push(command);
    }

    /// Visits commands for which, if `hosted`, the program that runs them answers.
    pub fn hosting<T>(&mut self, hosted: bool, visit: impl FnOnce(&mut Self) -> T) -> T {
        let outer = self.hosted;
        self.hosted |= hosted;
        let result = visit(self);
        self.hosted = outer;
        result
    }

    /// Notes a file whose content a command of the current pipeline needs.
    pub fn note_input(&mut self, file: &Arg) {
        self.pipeline.read.insert(file.text.trim_start_matches("./").to_owned());
    }

    /// Notes a file that is emptied as the current pipeline starts.
    pub fn note_emptied(&mut self, file: &Arg) {
        // Two values that are not known may have the same stand-in and yet differ.
        if !places::is_stream(&file.text) && !file.text.contains("...") {
            self.pipeline.emptied.push(file.text.trim_start_matches("./").to_owned());
        }
    }

    /// Moves to `directory` for the commands that follow.
    pub fn enter(&mut self, directory: &Arg) {
        self.name_path(directory, PathUse::Read, &[]);
        if directory.certainty != Certainty::Literal || directory.glob {
            self.analysis.hides_paths = true;
        }
        self.here = self.here.iter().map(|base| places::join(base, &directory.text)).collect();
        for directory in &self.here {
            if !self.visited.contains(directory) {
                self.visited.push(directory.clone());
            }
        }
        if self.visited.len() > MAX_DIRECTORIES {
            self.visited.truncate(MAX_DIRECTORIES);
            self.analysis.hides_paths = true;
        }
    }

    /// Records that the command uses the file `arg`.
    pub fn name_path(&mut self, arg: &Arg, usage: PathUse, only_names: &[String]) {
        if arg.text.is_empty() || arg.text == "-" || places::is_stream(&arg.text) {
            return;
        }
        // A checked name is no longer one with `..` or a further name behind it.
        let is_extended = arg.certainty != Certainty::Literal && arg.text.contains("/.");
        if usage != PathUse::Mention && (arg.certainty == Certainty::Unknown || is_extended) {
            self.analysis.hides_paths = true;
        }
        for base in self.here.clone() {
            let text = places::join(&base, &arg.text);
            if !self.spend(OVERHEAD + text.len()) {
                return;
            }
            if text.starts_with("/dev/tcp/") || text.starts_with("/dev/udp/") {
                self.raise(
                    Class::Dangerous,
                    &format!("`{text}`"),
                    "opens a raw network connection",
                );
            } else if usage >= PathUse::Write && places::is_vital(&text) {
                let reason = "belongs to the system or the user's account, and would be changed";
                self.raise(Class::Dangerous, &format!("`{text}`"), reason);
            }
            let only_names = only_names.to_vec();
            self.analysis.paths.push(NamedPath { text, usage, glob: arg.glob, only_names });
        }
    }
}

fn sentence(subject: &str, reason: &str) -> String {
    let subject: String = subject.chars().take(80).collect();
    format!("{subject} {reason}")
}
