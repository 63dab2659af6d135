//! Judges one simple command by its program and arguments.

use super::{
    Class, Step,
    arguments::{Arg, Arguments, Origin, join},
    expand::PROCESS_FILE,
    table::{self, Program},
    walk::{Stream, Walker},
};

/// A program named with any other directory may be the project's own, whatever it is called.
const SYSTEM_DIRECTORIES: [&str; 6] =
    ["/bin", "/usr/bin", "/sbin", "/usr/sbin", "/usr/local/bin", "/opt/homebrew/bin"];

pub const UNSEEN_CODE: &str = "runs code that cannot be seen beforehand";
const MAY_CHANGE: &str = "is not known to only read";

/// A class and the reason for it.
pub type Finding = (Class, &'static str);

pub const READS: Finding = (Class::ReadOnly, "");
pub const CHANGES: Finding = (Class::Ordinary, MAY_CHANGE);

pub fn worse(first: Finding, second: Finding) -> Finding {
    if second.0 > first.0 { second } else { first }
}

pub fn base_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

fn step(name: &str, text: &str, arguments: &Arguments, class: Class) -> Step {
    let operands: Vec<_> = arguments.operands().map(|arg| arg.text.as_str()).collect();
    Step {
        text: text.to_owned(),
        bare: format!("{name} {}", operands.join(" ")),
        options: arguments.options.iter().map(|option| option.name.clone()).collect(),
        class,
        incidental: false,
    }
}

/// A command being judged.
pub struct Call<'a> {
    pub program: &'a Program,
    pub arguments: Arguments<'a>,
    pub input: Stream,
}

impl Walker {
    /// Visits the command `args`, and says what it prints.
    pub fn invoke(&mut self, args: &[Arg], input: Stream) -> Stream {
        let Some((first, rest)) = args.split_first() else { return Stream::Nothing };
        let text = join(args);
        if !self.spend(text.len()) {
            return Stream::Nothing;
        }
        // File systems that ignore case run `RM` as `rm`.
        let name = base_name(&first.text).to_ascii_lowercase();
        let name = name.trim_end_matches(".exe");
        let listed = table::lookup(name);
        let program = listed.unwrap_or_else(table::unlisted);
        let call = Call { program, arguments: Arguments::parse(rest, program), input };
        let row = program.row(&call.arguments);
        let launch = program.launch(&call.arguments);
        let taken = row.map_or(0, |(_, taken)| taken);

        let asks_help = matches!(rest, [only] if only.text == "--version" || only.text == "--help");
        let mut finding = match (row, launch) {
            _ if asks_help && listed.is_some() && !program.has("project-code") => READS,
            (Some((row, _)), _) if row.reason.is_empty() => (row.class, MAY_CHANGE),
            (Some((row, _)), _) => (row.class, row.reason),
            (None, Some((launch, at))) if launch.transparent => {
                if program.is_sure_of(&call.arguments, at + 1) { READS } else { CHANGES }
            }
            (None, _) => CHANGES,
        };
        finding = worse(finding, self.program_name(first, name));
        if call.arguments.hides_option && !program.always_reads() {
            finding = worse(finding, (Class::Ordinary, "has an argument that could be any option"));
        }

        let outside = self.here.clone();
        let moves =
            call.arguments.options.iter().filter(|option| program.changes_directory(option));
        moves
            .filter_map(|option| option.value.as_ref())
            .for_each(|directory| self.enter(directory));
        self.note_settings(program);
        let steps_before = self.analysis.steps.len();
        if !asks_help {
            finding = worse(finding, self.nested(|walker| walker.special(&call)).unwrap_or(READS));
        }
        if let Some((launch, at)) = launch {
            let inner = |walker: &mut Self| walker.nested(|walker| walker.launch(&call, at));
            finding = worse(finding, self.hosting(!launch.transparent, inner).unwrap_or(READS));
        }
        let skipped = if launch.is_some() { usize::MAX } else { taken };
        finding = worse(finding, self.name_files(&call, skipped, finding.0));
        if !program.chdir.is_empty() {
            self.here = outside;
        }

        let (class, reason) = finding;
        let is_wrapper = class == Class::ReadOnly && self.analysis.steps.len() > steps_before;
        let operands: Vec<_> = call.arguments.operands().map(|arg| arg.text.as_str()).collect();
        let subject = [&[name], operands.get(..taken).unwrap_or_default()].concat().join(" ");
        self.raise(class, &format!("`{subject}`"), reason);
        self.step(Step { incidental: is_wrapper, ..step(name, &text, &call.arguments, class) });
        self.other_readings(name, &text, program, rest);

        match row {
            _ if program.has("prints") && rest.iter().all(|arg| arg.origin == Origin::Literal) => {
                match operands.join(" ").replace("\\n", "\n") {
                    escaped if escaped.contains('\\') => Stream::Data(Origin::Unknown),
                    text => Stream::Text(text.into()),
                }
            }
            Some((row, _)) if row.output != Origin::Unknown && !is_wrapper => {
                Stream::Data(row.output)
            }
            _ if program.has("filter")
                && operands.len() <= usize::from(program.has("pattern-first")) =>
            {
                let is_intact = !call.arguments.has(&["-o", "--only-matching", "-e", "-r"]);
                Stream::Data(if is_intact { call.input.origin() } else { Origin::Unknown })
            }
            _ => Stream::Data(Origin::Unknown),
        }
    }

    /// Judges the call again wherever its subcommand might start, so that what comes before it hides
    /// it neither from a `danger` row nor from a `deny` rule.
    fn other_readings(&mut self, name: &str, text: &str, program: &Program, rest: &[Arg]) {
        let mut arguments = Arguments::parse(rest, program);
        while arguments.skip_doubtful(program).is_some() && self.spend(text.len()) {
            if let Some((row, _)) = program.row(&arguments)
                && row.class == Class::Dangerous
            {
                self.raise(row.class, &format!("`{name}`"), row.reason);
            }
            self.step(Step { incidental: true, ..step(name, text, &arguments, Class::ReadOnly) });
        }
    }

    /// Notes where the program looks for settings that could make it run the project's code.
    fn note_settings(&mut self, program: &Program) {
        for directory in &self.here {
            self.analysis.repositories.extend(program.has("git").then(|| directory.clone()));
            self.analysis
                .obeyed
                .extend(program.obeys.iter().map(|&name| (directory.clone(), name)));
        }
    }

    /// What the spelling of the program, `first`, says about it.
    fn program_name(&self, first: &Arg, name: &str) -> Finding {
        if first.splits && !first.text.contains('/')
            || first.glob
            || first.origin != Origin::Literal && name.contains(['$', '{'])
        {
            return (Class::Dangerous, "is a program whose name is only known once it runs");
        }
        match first.text.rsplit_once('/') {
            Some((directory, _)) if !SYSTEM_DIRECTORIES.contains(&directory) => self.script(first),
            _ if base_name(&first.text) != name => CHANGES,
            _ => READS,
        }
    }

    pub fn script(&self, file: &Arg) -> Finding {
        if file.text == PROCESS_FILE
            || file.text.contains("://")
            || self.downloads.iter().any(|name| name == base_name(&file.text))
        {
            (Class::Dangerous, UNSEEN_CODE)
        } else {
            (Class::Ordinary, "runs a script or program")
        }
    }
}
