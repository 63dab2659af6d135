//! The rules in force for a session, and how their patterns match a call.

use std::fmt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::file::{self, File};
use super::shell::Step;
use crate::config::Config;
use crate::session::{Session, Workspace};
use crate::trust;

/// The subject of every shell command.
pub const EXEC: &str = "@coder exec";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase", try_from = "String")]
pub enum Decision {
    Deny,
    Ask,
    Allow,
}

impl TryFrom<String> for Decision {
    type Error = String;

    fn try_from(word: String) -> Result<Self, String> {
        let mut all = [Self::Allow, Self::Ask, Self::Deny].into_iter();
        all.find(|decision| word.trim().eq_ignore_ascii_case(&decision.to_string()))
            .ok_or_else(|| format!("the action {word:?} is not `allow`, `ask` or `deny`"))
    }
}

impl fmt::Display for Decision {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(["deny", "ask", "allow"][*self as usize])
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Source {
    Default,
    User,
    Project,
    /// A project's file that the user has not trusted. It can only tighten.
    Untrusted,
    Session,
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names = ["default", "your file", "project", "project, not trusted", "this session"];
        f.write_str(names[*self as usize])
    }
}

/// Where a command's operand leads, taken as a path.
type Locate<'a> = dyn Fn(&str) -> PathBuf + 'a;

pub struct Rule {
    /// As the user wrote it.
    pub pattern: String,
    pub decision: Decision,
    pub source: Source,
    /// The pattern as canonical calls are spelt: unquoted, then with its path made absolute, then
    /// with that path's links resolved.
    forms: Vec<String>,
    /// The path that it names, resolved.
    path: Option<PathBuf>,
}

impl Rule {
    fn new(pattern: String, decision: Decision, source: Source, at: (&Config, &Workspace)) -> Self {
        let (config, workspace) = at;
        let plain = unquoted(&pattern);
        let plain = match plain.split_once(' ').unwrap_or((&plain, "")) {
            ("exec", "") => EXEC.to_owned(),
            ("exec", line) => format!("{EXEC} --cmd {line}"),
            ("@read" | "@tree" | "@search", _) if decision == Decision::Deny => {
                plain.replacen('@', "@coder ", 1)
            }
            _ => plain,
        };
        let (mut forms, mut path) = (Vec::new(), None);
        let keys = [" --file ", " --dir ", " --dest ", " --path "];
        if let Some((key, (head, rest))) =
            keys.iter().find_map(|key| Some((key, plain.split_once(key)?)))
        {
            let (value, tail) = rest.split_at(rest.find(" --").unwrap_or(rest.len()));
            let named = config.expand_home(value);
            let resolved = workspace.resolve(&named);
            let beside = named.parent().zip(named.file_name());
            let literal = beside.map(|(parent, name)| workspace.resolve(parent).join(name));
            for path in literal.iter().chain([&resolved]) {
                let slash = if value.ends_with('/') && path.parent().is_some() { "/" } else { "" };
                forms
                    .push(format!("{head}{key}{}{slash}{tail}", unquoted(&path.to_string_lossy())));
            }
            path = Some(resolved).filter(|_| !head.contains(" --cmd "));
        }
        forms.insert(0, plain);
        Self { pattern, decision, source, forms, path }
    }

    /// Whether it names more than a tool: a command, a path or another argument.
    pub fn is_specific(&self) -> bool {
        self.forms.iter().any(|form| form.contains(" --"))
    }

    /// False of `git push` or `run_command`, which look right and match nothing.
    fn names_tool(&self) -> bool {
        self.forms
            .iter()
            .any(|form| form.is_empty() || form.starts_with('@') || form.starts_with("mcp_"))
    }

    pub fn names_path(&self) -> bool {
        self.path.is_some()
    }

    /// Whether it names a command with options that `step` has too, in any order or cluster, and
    /// with paths that `step` has too, in any order or spelling.
    fn matches_reordered(&self, step: &Step, locate: &Locate) -> bool {
        let Some(command) = self.forms.first().and_then(|form| command_of(form)) else {
            return false;
        };
        let (options, operands): (Vec<_>, Vec<_>) =
            command.split(' ').partition(|word| word.starts_with('-'));
        let has = |name: &str| step.options.iter().any(|option| option == name);
        let has_letters = |cluster: &str| {
            !cluster.starts_with("--") && cluster.chars().skip(1).all(|c| has(&format!("-{c}")))
        };
        let has_operand = |(at, operand): (usize, &str)| {
            let mut words = step.bare.split(' ');
            match at {
                0 => words.next() == Some(operand),
                // A bare word may be a subcommand, which means something only in its place.
                _ if !operand.contains(['/', '.', '~']) => words
                    .nth(at)
                    .is_some_and(|word| word == operand || locate(word) == locate(operand)),
                _ => {
                    let path = locate(operand);
                    words.skip(1).any(|word| !word.is_empty() && locate(word) == path)
                }
            }
        };
        operands.into_iter().enumerate().all(has_operand)
            && options.into_iter().all(|option| has(option) || has_letters(option))
    }

    fn matches(&self, subjects: &[String]) -> bool {
        let is_word = |c: char| c.is_ascii_alphanumeric() || c == '_' || c == '-';
        // Where file names ignore case, another case must not dodge a `deny`.
        let folds = cfg!(not(target_os = "linux")) && self.decision == Decision::Deny;
        self.forms.iter().any(|form| {
            let mut splits =
                subjects.iter().filter_map(|subject| subject.split_at_checked(form.len()));
            splits.any(|(start, rest)| {
                (start == form || folds && start.eq_ignore_ascii_case(form))
                    && !(form.ends_with(is_word) && rest.starts_with(is_word))
            })
        })
    }
}

/// The command that a pattern names, if it names one.
fn command_of(pattern: &str) -> Option<&str> {
    pattern.strip_prefix(EXEC)?.strip_prefix(" --cmd ")
}

/// `text` without quotes and with single spaces, as both patterns and subjects are compared.
pub fn unquoted(text: &str) -> String {
    let words: Vec<_> = text.split_whitespace().collect();
    words.join(" ").replace(['\'', '"'], "")
}

pub struct Rules {
    pub all: Vec<Rule>,
    /// Why one of the files cannot be read.
    pub fault: Option<String>,
    pub has_project_file: bool,
}

impl Rules {
    /// Reads both files afresh, and tells the user what is wrong or ignored. Blocks.
    pub fn load(session: &Session) -> Self {
        let (config, workspace) = (session.config(), session.workspace());
        let (user_path, project_path) =
            (file::user_path(&config), workspace.cwd.join(trust::POLICY_FILE));
        let (mut user, user_source) = match File::read(&user_path) {
            Some(file) => (file, Source::User),
            None => (File::defaults(), Source::Default),
        };
        let project = File::read(&project_path).filter(|_| project_path != user_path);
        let has_project_file = project.is_some();
        let is_trusted = has_project_file && trust::is_trusted(&config.dir(), &workspace.cwd);
        let project = project.unwrap_or_default();
        if is_trusted {
            let mut overridden = project.rules.iter().map(|rule| &rule.pattern).collect::<Vec<_>>();
            overridden.sort();
            user.rules.retain(|rule| {
                rule.action == Decision::Deny
                    || project.merge && overridden.binary_search(&&rule.pattern).is_err()
            });
        } else if project.rules.iter().any(|rule| rule.action == Decision::Allow) {
            session.notify(format!(
                "Ignored the `allow` rules in {}, as this project is not trusted. If it is yours, \
                 run `/policy trust` or `chatcli policy trust`.",
                project_path.display()
            ));
        }
        for fault in [&user.fault, &project.fault].into_iter().flatten() {
            session.notify(format!("{fault} Until it is fixed, every action is asked about."));
        }

        let project_source = if is_trusted { Source::Project } else { Source::Untrusted };
        let filed = [(user.rules, user_source), (project.rules, project_source)].into_iter();
        let filed = filed.flat_map(|(rules, source)| {
            rules.into_iter().map(move |rule| (rule.pattern, rule.action, source))
        });
        let allowed = super::choices(session).lock().allowed.clone();
        let allowed =
            allowed.into_iter().map(|pattern| (pattern, Decision::Allow, Source::Session));
        let all = filed.chain(allowed).map(|(pattern, decision, source)| {
            Rule::new(pattern, decision, source, (&config, &workspace))
        });
        let rules =
            Self { all: all.collect(), fault: user.fault.or(project.fault), has_project_file };
        if let Some(Rule { pattern, source, .. }) = rules.denials().find(|rule| !rule.names_tool())
        {
            session.notify(format!(
                "The `deny` rule `{pattern}` ({source}) matches no built-in or MCP tool. Start it \
                 with a subject, as in `{EXEC} --cmd git push` or `@coder read --file secrets/`."
            ));
        }
        rules
    }

    fn denials(&self) -> impl Iterator<Item = &Rule> {
        self.all.iter().filter(|rule| rule.decision == Decision::Deny)
    }

    /// A `deny` rule that matches any of these spellings of a call.
    pub(super) fn denies(&self, subjects: &[String]) -> Option<&Rule> {
        self.denials().find(|rule| rule.matches(subjects))
    }

    /// A `deny` rule for `rm -rf` that `rm x -f -r` would otherwise dodge.
    pub(super) fn denies_reordered(&self, step: &Step, locate: &Locate) -> Option<&Rule> {
        self.denials().find(|rule| rule.matches_reordered(step, locate))
    }

    /// A rule that denies reading `path`, with whichever tool.
    pub(super) fn denies_reading(&self, path: &Path) -> Option<&Rule> {
        self.denials().next()?;
        let subjects = about("read", path);
        self.denials().find(|rule| rule.matches(&subjects) && (rule.names_path() || path.is_file()))
    }

    /// A rule that denies changing `path`, with whichever tool.
    pub(super) fn denies_writing(&self, path: &Path) -> Option<&Rule> {
        let (writes, patches) = (about("write", path), about("patch", path));
        self.denials()
            .find(|rule| rule.matches(&writes) || rule.names_path() && rule.matches(&patches))
    }

    /// A rule that denies `tool` an existing path below `directory`.
    pub(super) fn denies_below(&self, tool: &str, directory: &Path) -> Option<&Rule> {
        self.denials().find(|rule| {
            rule.path.as_deref().is_some_and(|path| {
                path.starts_with(directory) && path.exists() && rule.matches(&about(tool, path))
            })
        })
    }

    /// The `allow` or `ask` rule that decides a call: the longest that matches, with a tie going
    /// to `allow`. `ask` rules also match the call's `other` spellings.
    pub(super) fn decides(
        &self,
        subjects: &[String],
        other: &[String],
        template: bool,
    ) -> Option<&Rule> {
        let longest = |untrusted: bool| {
            let applies = |rule: &&Rule| match rule.decision {
                _ if (rule.source == Source::Untrusted) != untrusted => false,
                _ if rule.pattern.starts_with("exec") && !template => false,
                Decision::Allow => rule.matches(subjects),
                Decision::Ask => rule.matches(subjects) || rule.matches(other),
                Decision::Deny => false,
            };
            let rank = |rule: &&Rule| {
                (rule.forms.first().map(String::len), rule.decision, rule.source == Source::Session)
            };
            self.all.iter().filter(applies).max_by_key(rank)
        };
        let own = longest(false);
        let overruled = own.is_some_and(|rule| rule.source == Source::Session);
        longest(true).filter(|rule| rule.decision == Decision::Ask && !overruled).or(own)
    }

    /// An `allow` rule that spells out this whole command line, separators and all.
    pub(super) fn allows_line(&self, line: &str) -> bool {
        // Quotes count here: they decide what is a separator.
        let spellings = [line.to_owned(), format!("'{line}'"), format!("\"{line}\"")];
        self.all.iter().any(|rule| {
            let spelt = command_of(&rule.pattern);
            rule.decision == Decision::Allow
                && rule.source != Source::Untrusted
                && spelt.is_some_and(|spelt| spellings.iter().any(|line| line == spelt))
        })
    }
}

/// The subjects of a call of `tool` on `path`, as a file and as a directory.
fn about(tool: &str, path: &Path) -> [String; 2] {
    let path = unquoted(&path.to_string_lossy());
    ["", "/"].map(|end| format!("@coder {tool} --file {path}{end}"))
}
