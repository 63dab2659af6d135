//! Visits every command of a line, following its variables, pipes and changes of directory.

use std::collections::HashMap;

use super::{
    Analysis, Class, MAX_BYTES, NamedPath, Step, Usage,
    arguments::{Arg, Origin},
    expand::PROCESS_FILE,
    syntax::{self, Joint, Kind, MAX_DEPTH, Node, Redirect, Word},
};
use crate::policy::places;

/// Bytes that one line may cause to be examined, since wrappers and loops examine some again.
const BUDGET: usize = 8 * MAX_BYTES;
/// What a command or a path costs beside its text, since each is then matched against the rules.
const OVERHEAD: usize = 256;
/// A loop over more values than this is visited once, with its variable unknown.
const MAX_LOOP_VALUES: usize = 16;
/// How many directories a command may be in before its directory counts as unknown.
const MAX_DIRECTORIES: usize = 16;

/// Variables that decide which code a program runs, by their start and by their end.
const STEERING_STARTS: [&str; 16] = [
    "LD_",
    "DYLD_",
    "GIT_",
    "BASH",
    "XDG_",
    "LESS",
    "PS4",
    "IFS",
    "ENV",
    "SHELL",
    "PWD",
    "PROMPT_",
    "GLOB",
    "RUSTC",
    "PERL5",
    "NPM_CONFIG_",
];
const STEERING_ENDS: [&str; 12] = [
    "PATH", "HOME", "PAGER", "EDITOR", "OPTIONS", "OPTS", "CONFIG", "PROXY", "_RUNNER", "_WRAPPER",
    "ASKPASS", "ZDOTDIR",
];
/// Variables that change only how output looks.
const COSMETIC: [&str; 11] = [
    "LANG",
    "LANGUAGE",
    "TZ",
    "TERM",
    "COLUMNS",
    "LINES",
    "NO_COLOR",
    "FORCE_COLOR",
    "CLICOLOR",
    "CI",
    "GIT_OPTIONAL_LOCKS",
];

/// What flows into or out of a command.
#[derive(Clone, Default)]
pub enum Stream {
    #[default]
    Nothing,
    /// Text that the line spells out.
    Text(std::rc::Rc<str>),
    /// The content of a file.
    File,
    /// Another command's output.
    Data(Origin),
}

impl Stream {
    pub fn origin(&self) -> Origin {
        if let Self::Data(origin) = self { *origin } else { Origin::Unknown }
    }
}

#[derive(Default)]
pub struct Walker {
    pub analysis: Analysis,
    pub variables: HashMap<String, Arg>,
    /// The names of the files that the line has downloaded so far.
    pub downloads: Vec<String>,
    /// Whether a command reads files that another one names, as in `find | xargs cat`.
    pub reads_listed: bool,
    /// Whether the commands being visited are run by another program, which answers for them.
    hosted: bool,
    /// The directories that the next command may run in, and those that any command so far may.
    pub here: Vec<String>,
    visited: Vec<String>,
    functions: Vec<String>,
    depth: usize,
    spent: usize,
}

impl Walker {
    pub fn analyse(line: &str) -> Analysis {
        let start = vec![String::new()];
        let mut walker = Self { here: start.clone(), visited: start, ..Self::default() };
        walker.analysis.reason = "it only reads".into();
        walker.line(line, Stream::Nothing);
        for path in &mut walker.analysis.paths {
            match path.usage {
                Usage::List if walker.reads_listed => path.usage = Usage::Search,
                Usage::ListAll if walker.reads_listed => path.usage = Usage::Reveal,
                _ => {}
            }
        }
        walker.analysis
    }

    /// Visits a command line: the user's, or one that a command hands to a shell.
    pub fn line(&mut self, line: &str, input: Stream) {
        let parsed = match line.len() <= MAX_BYTES && self.spend(line.len()) {
            true => syntax::parse(line, self.depth),
            false => Err(syntax::Error::TooComplex),
        };
        match parsed {
            Ok(nodes) => drop(self.list(&nodes, &input)),
            Err(error) => {
                self.raise(Class::Dangerous, "the command", &error.to_string());
                // A deny rule must still find its command, so every likely start of one is a step.
                let pieces = line.split([';', '&', '|', '\n', '(', '`']).map(str::trim);
                for piece in pieces.filter(|piece| !piece.is_empty()).take(4096) {
                    self.effect(piece, Class::Dangerous, "");
                }
            }
        }
    }

    /// Counts work against the budget. Past it the line is dangerous, and the visit winds up.
    pub fn spend(&mut self, bytes: usize) -> bool {
        self.spent = self.spent.saturating_add(bytes + 1);
        let affordable = self.spent <= BUDGET && self.depth <= MAX_DEPTH;
        if !affordable {
            self.raise(Class::Dangerous, "the command", &syntax::Error::TooComplex.to_string());
        }
        affordable
    }

    pub fn nested<T: Default>(&mut self, visit: impl FnOnce(&mut Self) -> T) -> T {
        self.depth += 1;
        let result = if self.spend(0) { visit(self) } else { T::default() };
        self.depth -= 1;
        result
    }

    pub fn raise(&mut self, class: Class, subject: &str, reason: &str) {
        if class > self.analysis.class {
            let subject: String = subject.chars().take(80).collect();
            self.analysis.class = class;
            self.analysis.reason = format!("{subject} {reason}");
        }
    }

    /// Records something that the shell itself does, as a step that rules can match.
    pub fn effect(&mut self, text: &str, class: Class, reason: &str) {
        self.raise(class, &format!("`{text}`"), reason);
        let (text, bare) = (text.to_owned(), text.to_owned());
        self.step(Step { text, bare, options: Vec::new(), class, incidental: false });
    }

    pub fn step(&mut self, step: Step) {
        self.analysis.steps.push(Step { incidental: step.incidental || self.hosted, ..step });
    }

    /// Visits commands for which, if `hosted`, the program that runs them answers.
    pub fn hosting<T>(&mut self, hosted: bool, visit: impl FnOnce(&mut Self) -> T) -> T {
        let outer = self.hosted;
        self.hosted |= hosted;
        let result = visit(self);
        self.hosted = outer;
        result
    }

    /// Visits commands whose changes of directory may not last.
    pub fn subshell(&mut self, nodes: &[Node], input: Stream) -> Stream {
        let (here, known) = (self.here.clone(), self.visited.len());
        let output = self.nested(|walker| walker.list(nodes, &input));
        self.here = if self.visited.len() == known && self.here == here {
            here
        } else {
            self.visited.clone()
        };
        output
    }

    fn list(&mut self, nodes: &[Node], input: &Stream) -> Stream {
        let mut output = Stream::Nothing;
        let mut is_pipeline = true;
        for (index, node) in nodes.iter().enumerate() {
            if index > 0 && matches!(node.joint, Joint::Sequence | Joint::Or) {
                // An earlier `cd` may have failed or been skipped.
                self.here.clone_from(&self.visited);
            }
            is_pipeline &= index == 0 || node.joint == Joint::Pipe;
            let input = if node.joint == Joint::Pipe { output } else { input.clone() };
            let before = self.here.clone();
            output = self.node(node, input);
            if self.here != before && (node.forked || matches!(node.joint, Joint::Or | Joint::Pipe))
            {
                self.here.clone_from(&self.visited);
            }
        }
        if is_pipeline { output } else { Stream::Data(Origin::Unknown) }
    }

    fn node(&mut self, node: &Node, mut input: Stream) -> Stream {
        if !self.spend(OVERHEAD + self.here.iter().map(String::len).sum::<usize>()) {
            return Stream::Nothing;
        }
        for redirect in &node.redirects {
            input = self.redirect(redirect).unwrap_or(input);
        }
        match &node.kind {
            Kind::Simple { assignments, words } => {
                let args = self.expand_all(words);
                let certain = self.depth == 0 && node.joint == Joint::Sequence && !node.forked;
                for (name, value) in assignments {
                    let value = self.expand(value);
                    match words.is_empty() {
                        true => self.assign(name, certain.then_some(value)),
                        false => self.export(name, &value.text),
                    }
                }
                if node.forked && args.first().is_some_and(|arg| self.functions.contains(&arg.text))
                {
                    self.raise(
                        Class::Dangerous,
                        "a function",
                        "starts copies of itself without end",
                    );
                }
                return self.invoke(&args, input);
            }
            Kind::Group(nodes) => return self.subshell(nodes, input),
            Kind::For { name, values, body } => self.for_loop(name, values, body, &input),
            Kind::Function { name, body } => {
                self.effect(&format!("{name}()"), Class::Ordinary, "defines a function");
                self.functions.push(name.clone());
                self.subshell(body, input);
                self.functions.pop();
            }
        }
        Stream::Data(Origin::Unknown)
    }

    fn for_loop(&mut self, name: &str, values: &[Word], body: &[Node], input: &Stream) {
        let mut values = self.expand_all(values);
        if values.is_empty() || values.len() > MAX_LOOP_VALUES {
            values = vec![Arg::new(format!("${name}"), Origin::Unknown)];
        }
        for value in values {
            self.assign(name, Some(value));
            self.subshell(body, input.clone());
            self.variables.remove(name);
        }
    }

    /// Notes a shell variable, with its value if the assignment surely happens.
    pub fn assign(&mut self, name: &str, value: Option<Arg>) {
        let was_known = self.variables.get(name).is_some_and(|old| old.origin != Origin::Unknown);
        // In a loop, commands that were already visited would run again with the new value.
        if steers(name) || was_known && self.depth > 0 {
            self.effect(&format!("{name}="), Class::Ordinary, "changes what other commands do");
        }
        let value = value.unwrap_or_else(|| Arg::new(format!("${name}"), Origin::Unknown));
        self.variables.insert(name.to_owned(), value);
    }

    /// Notes a variable that is put into a program's environment.
    pub fn export(&mut self, name: &str, value: &str) {
        let text = format!("{name}={value}");
        let turns_off = matches!((name, value), ("PAGER" | "GIT_PAGER", "" | "cat") | ("IFS", _));
        if turns_off || name.starts_with("LC_") || COSMETIC.contains(&name) {
            return;
        }
        self.setting(name, value);
        if matches!(name, "LD_PRELOAD" | "DYLD_INSERT_LIBRARIES") {
            self.effect(&text, Class::Dangerous, "injects code into programs");
        } else if steers(name) {
            self.effect(&text, Class::Ordinary, "changes which code runs");
        } else {
            self.analysis.sets_environment = true;
            self.raise(Class::Ordinary, &format!("`{text}`"), "may change what a program does");
        }
    }

    /// Visits a redirect, and returns the input that it gives the command.
    fn redirect(&mut self, redirect: &Redirect) -> Option<Stream> {
        let (word, usage) = match redirect {
            Redirect::Text(body) => {
                let body = self.expand(body.get()?);
                let is_hidden = body.origin != Origin::Literal && body.text.trim().starts_with('$');
                return Some(match is_hidden {
                    true => Stream::Data(body.origin),
                    false => Stream::Text(body.text.into()),
                });
            }
            Redirect::Read(word) => (word, Usage::Read),
            Redirect::Write(word) | Redirect::Duplicate(word) => (word, Usage::Write),
        };
        let mut input = None;
        for target in self.expand_all(std::slice::from_ref(word)) {
            let is_descriptor = target.text == "-" || target.text.parse::<u8>().is_ok();
            if is_descriptor && matches!(redirect, Redirect::Duplicate(_)) {
                continue;
            }
            if usage == Usage::Read {
                self.reads_listed |= target.origin != Origin::Literal;
                let is_command = target.text == PROCESS_FILE;
                input = Some(if is_command { Stream::Data(Origin::Unknown) } else { Stream::File });
            } else if !places::is_stream(&target.text) {
                self.effect(&format!("> {}", target.text), Class::Ordinary, "writes a file");
            }
            self.name_path(&target, usage, &[]);
        }
        input
    }

    /// Moves to `directory` for the commands that follow.
    pub fn enter(&mut self, directory: &Arg) {
        self.name_path(directory, Usage::Read, &[]);
        if directory.origin != Origin::Literal || directory.glob {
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
    pub fn name_path(&mut self, arg: &Arg, usage: Usage, only_names: &[String]) {
        if arg.text.is_empty() || arg.text == "-" || places::is_stream(&arg.text) {
            return;
        }
        // A checked name is no longer one with `..` or a further name behind it.
        let is_extended = arg.origin != Origin::Literal && arg.text.contains("/.");
        if usage != Usage::Mention && (arg.origin == Origin::Unknown || is_extended) {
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
            } else if usage >= Usage::Write && places::is_vital(&text) {
                let reason = "belongs to the system or the user's account, and would be changed";
                self.raise(Class::Dangerous, &format!("`{text}`"), reason);
            }
            let only_names = only_names.to_vec();
            self.analysis.paths.push(NamedPath { text, usage, glob: arg.glob, only_names });
        }
    }
}

fn steers(variable: &str) -> bool {
    let is_shared = variable.ends_with("_proxy") || !variable.contains(char::is_lowercase);
    let name = variable.to_ascii_uppercase();
    is_shared
        && (STEERING_STARTS.iter().any(|start| name.starts_with(start))
            || STEERING_ENDS.iter().any(|end| name.ends_with(end)))
}
