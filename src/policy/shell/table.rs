//! What is known of each program, read from the files in `programs/`, whose README gives the format.

use std::{collections::HashMap, sync::LazyLock};

use super::{
    Class,
    arguments::{Arguments, Opt, Origin},
};

const FILES: [&str; 7] = [
    include_str!("programs/files.txt"),
    include_str!("programs/shell.txt"),
    include_str!("programs/git.txt"),
    include_str!("programs/languages.txt"),
    include_str!("programs/system.txt"),
    include_str!("programs/network.txt"),
    include_str!("programs/services.txt"),
];

static TABLE: LazyLock<Table> = LazyLock::new(Table::read);

#[derive(Default)]
struct Table {
    programs: Vec<Program>,
    by_name: HashMap<&'static str, usize>,
}

/// One `[section]` of the table.
#[derive(Default)]
pub struct Program {
    traits: Vec<&'static str>,
    takes: Vec<&'static str>,
    flags: Vec<&'static str>,
    pub writes: Vec<&'static str>,
    pub chdir: Vec<&'static str>,
    pub code: Vec<&'static str>,
    pub obeys: Vec<&'static str>,
    pub sets: Vec<&'static str>,
    pub narrows: Vec<&'static str>,
    rows: Vec<Row>,
    launches: Vec<Launch>,
    searches: Vec<Condition>,
    reveals: Vec<Condition>,
}

/// The class of the calls that meet a condition.
pub struct Row {
    condition: Condition,
    pub class: Class,
    /// What its output is good for when another command takes it as arguments.
    pub output: Origin,
    pub reason: &'static str,
}

/// The calls in which the remaining operands are another command.
pub struct Launch {
    condition: Condition,
    /// Whether the program adds no effect of its own.
    pub transparent: bool,
}

struct Condition(&'static str);

impl Table {
    fn read() -> Self {
        let mut table = Self::default();
        let lines = FILES.iter().flat_map(|file| file.lines());
        for line in lines.filter(|line| !line.is_empty() && !line.starts_with('#')) {
            if let Some(names) = line.strip_prefix('[').and_then(|line| line.strip_suffix(']')) {
                for name in names.split_whitespace() {
                    let earlier = table.by_name.insert(name, table.programs.len());
                    debug_assert!(earlier.is_none(), "`{name}` has two sections");
                }
                table.programs.push(Program::default());
            } else if let Some(program) = table.programs.last_mut() {
                program.add(line);
            }
        }
        table
    }
}

/// The section for the program called `name`. `python3.12` and `mkfs.ext4` find `python` and `mkfs`.
pub fn lookup(name: &str) -> Option<&'static Program> {
    let unversioned = name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
    let family = name.split_once('.').map(|(family, _)| format!("{family}.*")).unwrap_or_default();
    let names = [name, unversioned, &family];
    TABLE.programs.get(*names.iter().find_map(|&name| TABLE.by_name.get(name))?)
}

/// The section for programs that have none.
pub fn unlisted() -> &'static Program {
    lookup("*").expect("the table has this section")
}

impl Program {
    fn add(&mut self, line: &'static str) {
        let (line, reason) = line.split_once(" => ").unwrap_or((line, ""));
        let (keyword, rest) = line.split_once(' ').unwrap_or((line, ""));
        let (words, conditions) = (rest.split_whitespace(), rest.split(", ").map(Condition));
        let (class, output) = match keyword {
            "is" => return self.traits.extend(words),
            "takes" => return self.takes.extend(words),
            "flags" => return self.flags.extend(words),
            "writes" => return self.writes.extend(words),
            "chdir" => return self.chdir.extend(words),
            "code" => return self.code.extend(words),
            "obeys" => return self.obeys.extend(words),
            "sets" => return self.sets.extend(words),
            "narrows" => return self.narrows.extend(words),
            "searches" => return self.searches.extend(conditions),
            "reveals" => return self.reveals.extend(conditions),
            "wraps" | "runs" => {
                let transparent = keyword == "wraps";
                let launches = conditions.map(|condition| Launch { condition, transparent });
                return self.launches.extend(launches);
            }
            "read" => (Class::ReadOnly, Origin::Unknown),
            "list" => (Class::ReadOnly, Origin::Listed),
            "fact" => (Class::ReadOnly, Origin::Fact),
            "danger" => (Class::Dangerous, Origin::Unknown),
            _ => {
                debug_assert_eq!(keyword, "change", "unknown keyword in `{line}`");
                (Class::Ordinary, Origin::Unknown)
            }
        };
        self.rows.extend(conditions.map(|condition| Row { condition, class, output, reason }));
    }

    pub fn has(&self, name: &str) -> bool {
        self.traits.contains(&name)
    }

    pub fn takes_value(&self, option: &str) -> bool {
        [&self.takes, &self.writes, &self.chdir, &self.code, &self.sets]
            .iter()
            .any(|list| list.contains(&option))
    }

    pub fn changes_directory(&self, option: &Opt) -> bool {
        option.position == 0 && self.chdir.contains(&option.name.as_str())
    }

    pub fn knows(&self, option: &str) -> bool {
        self.flags.contains(&option) || self.takes_value(option)
    }

    /// Whether no argument at all can make it do more than read.
    pub fn always_reads(&self) -> bool {
        self.writes.is_empty()
            && self.code.is_empty()
            && self.rows.iter().all(|row| row.class == Class::ReadOnly)
            && self.rows.last().is_some_and(|row| row.condition.0.is_empty())
    }

    /// Whether the operands up to `position` are surely operands: an unknown option before one of
    /// them might take it as its value.
    pub fn is_sure_of(&self, arguments: &Arguments, position: usize) -> bool {
        let is_clear = |option: &Opt| {
            option.position >= position
                || option.cluster
                || option.value.is_some()
                || self.knows(&option.name)
                || option.name.chars().skip(1).all(|c| c.is_ascii_digit())
        };
        arguments.options.iter().all(is_clear)
    }

    /// The first row that fits, and how many operands it took as subcommands.
    pub fn row(&self, arguments: &Arguments) -> Option<(&Row, usize)> {
        self.rows.iter().find_map(|row| {
            let strict = row.class == Class::ReadOnly;
            let taken = row.condition.test(arguments, strict)?;
            (!strict || self.is_sure_of(arguments, taken)).then_some((row, taken))
        })
    }

    /// Whether the call can read every file below a directory.
    pub fn searches(&self, arguments: &Arguments) -> bool {
        self.searches.iter().any(|condition| condition.test(arguments, false).is_some())
    }

    /// Whether the call reaches any file below a directory, hidden or ignored.
    pub fn reveals(&self, arguments: &Arguments) -> bool {
        self.reveals.iter().any(|condition| condition.test(arguments, false).is_some())
    }

    /// How it starts another command, and the position of that command's first word.
    pub fn launch(&self, arguments: &Arguments) -> Option<(&Launch, usize)> {
        self.launches.iter().find_map(|launch| {
            let taken = launch.condition.test(arguments, true)?;
            arguments.operand(taken).map(|_| (launch, taken))
        })
    }
}

impl Condition {
    /// How many leading operands it names, if it holds. Unless `strict`, letter case and
    /// abbreviations count too: doubt must only ever raise a class.
    fn test(&self, arguments: &Arguments, strict: bool) -> Option<usize> {
        let mut taken = 0;
        for term in self.0.split_whitespace() {
            let holds = if term == "$" {
                arguments.operand(taken).is_none()
            } else if let Some(allowed) = term.strip_prefix("only:") {
                let mut options = arguments.options.iter().filter(|option| !option.cluster);
                options.all(|option| allowed.split('|').any(|name| name == option.name))
            } else if let Some(term) = term.strip_prefix('!') {
                !is_present(term, arguments, taken, !strict)
            } else if term.starts_with(['-', '?']) {
                is_present(term, arguments, taken, strict)
            } else {
                let operand = arguments.operand(taken)?;
                taken += 1;
                term.split('|').any(|pattern| fits(pattern, &operand.text, strict))
            };
            if !holds {
                return None;
            }
        }
        Some(taken)
    }
}

/// Whether one of the options, or `?operands` after the first `taken`, of `term` is there.
fn is_present(term: &str, arguments: &Arguments, taken: usize, strict: bool) -> bool {
    term.split('|').any(|choice| {
        if !choice.starts_with('-') {
            let pattern = choice.strip_prefix('?').unwrap_or(choice);
            return arguments.operands().skip(taken).any(|arg| fits(pattern, &arg.text, strict));
        }
        let (name, pattern) = choice.split_once('=').unzip();
        let name = name.unwrap_or(choice);
        arguments.options.iter().any(|option| {
            let value = option.value.as_ref().map(|value| value.text.as_str());
            (option.name == name || !strict && option.may_be(name))
                && pattern.is_none_or(|pattern| value.is_some_and(|v| fits(pattern, v, strict)))
        })
    })
}

/// Matches `text` against a word that may have the wildcard `*` at either end. `\*` is a star.
fn fits(pattern: &str, text: &str, strict: bool) -> bool {
    let lowered;
    let (pattern, text) = if strict {
        (pattern, text)
    } else {
        lowered = (pattern.to_ascii_lowercase(), text.to_ascii_lowercase());
        (lowered.0.as_str(), lowered.1.as_str())
    };
    let (any_start, pattern) =
        pattern.strip_prefix('*').map_or((false, pattern), |rest| (true, rest));
    let start = pattern.strip_suffix('*').filter(|start| !start.ends_with('\\'));
    let core = start.unwrap_or(pattern).replace("\\*", "*");
    match (any_start, start.is_some()) {
        (true, true) => text.contains(&core),
        (true, false) => text.ends_with(&core),
        (false, true) => text.starts_with(&core),
        (false, false) => text == core,
    }
}
