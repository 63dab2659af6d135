//! Visits every command of a line, following its variables, pipes and changes of directory.

use super::analysis::{Analysis, Class, PathUse};
use super::finding::Finding;
use super::syntax::{self, Joint, Node, NodeKind, Redirect, SyntaxError, Word};
use super::value::{Arg, Certainty, PROCESS_FILE, Piped};
use super::walker::{MAX_BYTES, OVERHEAD, Walker};
use super::wording;
use crate::policy::places;

/// A loop over more values than this is visited once, with its variable unknown.
const MAX_LOOP_VALUES: usize = 16;

/// A variable whose name has one of these starts or ends decides which code a program runs.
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
/// These variables change only how output looks.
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

/// Classifies `line`, in time linear in its length.
pub fn classify(line: &str) -> Analysis {
    let mut walker = Walker::new();
    walker.line(line, Piped::Nothing);
    walker.finish()
}

impl Walker {
    /// Visits a command line: the user's, or one that a command hands to a shell.
    pub fn line(&mut self, line: &str, input: Piped) {
        let parsed = if line.len() <= MAX_BYTES && self.spend(line.len()) {
            syntax::parse(line, self.depth)
        } else {
            Err(SyntaxError::TooComplex)
        };
        match parsed {
            Ok(nodes) => drop(self.list(&nodes, &input)),
            Err(error) => {
                self.raise(Class::Dangerous, "the command", &error.to_string());
                // A deny rule must still find its command, so every likely start of one counts.
                let pieces = line.split([';', '&', '|', '\n', '(', '`']).map(str::trim);
                for piece in pieces.filter(|piece| !piece.is_empty()).take(4096) {
                    self.effect(piece, Class::Dangerous, "");
                }
            }
        }
    }

    /// Visits commands whose changes of directory may not last.
    pub fn subshell(&mut self, nodes: &[Node], input: Piped) -> Piped {
        let here = self.here.clone();
        let known = self.visited.len();
        let output = self.nested(|walker| walker.list(nodes, &input));
        self.here = if self.visited.len() == known && self.here == here {
            here
        } else {
            self.visited.clone()
        };
        output
    }

    fn list(&mut self, nodes: &[Node], input: &Piped) -> Piped {
        let mut output = Piped::Nothing;
        let mut is_pipeline = true;
        let enclosing = std::mem::take(&mut self.pipeline);
        for (index, node) in nodes.iter().enumerate() {
            if node.joint != Joint::Pipe {
                self.end_pipeline();
            }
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
        self.end_pipeline();
        self.pipeline = enclosing;
        if is_pipeline { output } else { Piped::Data(Certainty::Unknown) }
    }

    fn end_pipeline(&mut self) {
        let files = std::mem::take(&mut self.pipeline);
        let mut emptied = files.emptied.iter().chain(&self.emptied_by_group);
        if let Some(file) = emptied.find(|file| files.read.contains(*file)).cloned() {
            let finding = Finding::dangerous("would be emptied before the command has read it");
            self.report(finding, &format!("`{file}`"));
        }
    }

    fn node(&mut self, node: &Node, mut input: Piped) -> Piped {
        if !self.spend(OVERHEAD + self.here.iter().map(String::len).sum::<usize>()) {
            return Piped::Nothing;
        }
        for redirect in &node.redirects {
            input = self.redirect(redirect).unwrap_or(input);
        }
        match &node.kind {
            NodeKind::Simple { assignments, words } => {
                let args = self.expand_all(words);
                let certain = self.depth == 0 && node.joint == Joint::Sequence && !node.forked;
                for (name, value) in assignments {
                    let value = self.expand(value);
                    if words.is_empty() {
                        self.assign(name, certain.then_some(value));
                    } else {
                        self.export(name, &value.text);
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
            NodeKind::Group(nodes) => {
                let outer = self.emptied_by_group.clone();
                self.emptied_by_group = self.pipeline.emptied.last().or(outer.as_ref()).cloned();
                let output = self.subshell(nodes, input);
                self.emptied_by_group = outer;
                return output;
            }
            NodeKind::For { name, values, body } => self.for_loop(name, values, body, &input),
            NodeKind::Function { name, body } => {
                self.effect(&format!("{name}()"), Class::Ordinary, "defines a function");
                self.functions.push(name.clone());
                self.subshell(body, input);
                self.functions.pop();
            }
        }
        Piped::Data(Certainty::Unknown)
    }

    fn for_loop(&mut self, name: &str, values: &[Word], body: &[Node], input: &Piped) {
        let mut values = self.expand_all(values);
        if values.is_empty() || values.len() > MAX_LOOP_VALUES {
            values = vec![Arg::new(format!("${name}"), Certainty::Unknown)];
        }
        for value in values {
            self.assign(name, Some(value));
            self.subshell(body, input.clone());
            self.variables.remove(name);
        }
    }

    /// Notes a shell variable, with its value if the assignment surely happens.
    pub fn assign(&mut self, name: &str, value: Option<Arg>) {
        let was_known =
            self.variables.get(name).is_some_and(|old| old.certainty != Certainty::Unknown);
        // In a loop, commands that were already visited would run again with the new value.
        if steers(name) || was_known && self.depth > 0 {
            self.effect(&format!("{name}="), Class::Ordinary, "changes what other commands do");
        }
        let value = value.unwrap_or_else(|| Arg::new(format!("${name}"), Certainty::Unknown));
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
        self.in_production |= wording::is_production(value);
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
    fn redirect(&mut self, redirect: &Redirect) -> Option<Piped> {
        let (word, usage) = match redirect {
            Redirect::Text(body) => {
                let body = self.expand(body.get()?);
                let is_hidden =
                    body.certainty != Certainty::Literal && body.text.trim().starts_with('$');
                return Some(if is_hidden {
                    Piped::Data(body.certainty)
                } else {
                    Piped::Text(body.text.into())
                });
            }
            Redirect::Read(word) => (word, PathUse::Read),
            Redirect::Overwrite(word) | Redirect::Append(word) | Redirect::Duplicate(word) => {
                (word, PathUse::Write)
            }
        };
        let mut input = None;
        for target in self.expand_all(std::slice::from_ref(word)) {
            let is_descriptor = target.text == "-" || target.text.parse::<u8>().is_ok();
            if is_descriptor && matches!(redirect, Redirect::Duplicate(_)) {
                continue;
            }
            if usage == PathUse::Read {
                self.reads_listed |= target.certainty != Certainty::Literal;
                self.note_input(&target);
                let is_command = target.text == PROCESS_FILE;
                input =
                    Some(if is_command { Piped::Data(Certainty::Unknown) } else { Piped::File });
            } else if !places::is_stream(&target.text) {
                self.effect(&format!("> {}", target.text), Class::Ordinary, "writes a file");
                if matches!(redirect, Redirect::Overwrite(_)) {
                    self.note_emptied(&target);
                }
            }
            self.name_path(&target, usage, &[]);
        }
        input
    }
}

fn steers(variable: &str) -> bool {
    let is_shared = variable.ends_with("_proxy") || !variable.contains(char::is_lowercase);
    let name = variable.to_ascii_uppercase();
    is_shared
        && (STEERING_STARTS.iter().any(|start| name.starts_with(start))
            || STEERING_ENDS.iter().any(|end| name.ends_with(end)))
}
