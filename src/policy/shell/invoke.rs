//! Judges one simple command by its program and arguments.

use super::analysis::{Class, SimpleCommand};
use super::arguments::{Arguments, ProgramCall};
use super::finding::{CHANGES, Finding, READS, UNSEEN_CODE, worse};
use super::program::{ClassRow, Program, Trait};
use super::value::{Arg, Certainty, PROCESS_FILE, Piped, base_name, join};
use super::walker::Walker;
use super::{table, wording};

/// A program named with any other directory may be the project's own, whatever it is called.
const SYSTEM_DIRECTORIES: [&str; 6] =
    ["/bin", "/usr/bin", "/sbin", "/usr/sbin", "/usr/local/bin", "/opt/homebrew/bin"];

fn simple_command(name: &str, text: &str, arguments: &Arguments, class: Class) -> SimpleCommand {
    let operands: Vec<_> = arguments.operands().map(|arg| arg.text.as_str()).collect();
    SimpleCommand {
        text: text.to_owned(),
        bare: format!("{name} {}", operands.join(" ")),
        options: arguments.options.iter().map(|option| option.name.clone()).collect(),
        class,
        incidental: false,
    }
}

impl Walker {
    /// Visits the command `args`, and says what it prints.
    pub fn invoke(&mut self, args: &[Arg], input: Piped) -> Piped {
        let Some((first, rest)) = args.split_first() else { return Piped::Nothing };
        let text = join(args);
        if !self.spend(text.len()) {
            return Piped::Nothing;
        }
        // File systems that ignore case run `RM` as `rm`.
        let name = base_name(&first.text).to_ascii_lowercase();
        let name = name.trim_end_matches(".exe");
        let listed = table::lookup(name);
        let program = listed.unwrap_or_else(table::unlisted);
        let call = ProgramCall { program, arguments: Arguments::parse(rest, program), input };
        let row = program.row(&call.arguments);
        let wrapping = program.wrapping(&call.arguments);
        let subcommands = row.map_or(0, |(_, taken)| taken);

        let asks_help = matches!(rest, [only] if only.text == "--version" || only.text == "--help");
        let mut finding = match (row, wrapping) {
            _ if asks_help && listed.is_some() && !program.has(Trait::ProjectCode) => READS,
            (Some((row, _)), _) => row.finding,
            (None, Some((wrapping, at)))
                if wrapping.transparent && program.is_sure_of(&call.arguments, at + 1) =>
            {
                READS
            }
            (None, _) => CHANGES,
        };
        finding = worse(finding, self.program_name(first, name));
        if finding.class > Class::ReadOnly && (listed.is_none() || program.has(Trait::RunsTasks)) {
            finding = worse(finding, wording::of_task(name, &call.arguments));
        }
        finding = worse(finding, self.printed_secret(name, &call));
        if call.arguments.hides_option && !program.always_reads() {
            finding = worse(finding, Finding::ordinary("has an argument that could be any option"));
        }

        let outside = self.here.clone();
        for option in call.arguments.options.iter().filter(|option| option.changes_directory) {
            if let Some(directory) = &option.value {
                self.enter(directory);
            }
        }
        self.note_settings(program);
        let commands_before = self.analysis.commands.len();
        if !asks_help {
            let inner = self.nested(|walker| walker.special(&call));
            finding = worse(finding, inner.unwrap_or(READS));
        }
        if row.is_none() && !asks_help && (wrapping.is_none() || program.has(Trait::Manages)) {
            finding = worse(finding, self.unforeseen(&call, listed.is_some()));
        }
        if let Some((wrapping, at)) = wrapping {
            let visit = |walker: &mut Self| walker.nested(|walker| walker.wrapped(&call, at));
            let inner = self.hosting(!wrapping.transparent, visit);
            finding = worse(finding, inner.unwrap_or(READS));
        }
        let skipped = if wrapping.is_some() { usize::MAX } else { subcommands };
        finding = worse(finding, self.name_files(&call, skipped, finding.class));
        if finding.only_deletes {
            finding.only_deletes = self.note_deleted(&call);
        }
        if !program.chdir.is_empty() {
            self.here = outside;
        }

        let class = finding.class;
        let is_wrapper = class == Class::ReadOnly && self.analysis.commands.len() > commands_before;
        let operands = call.arguments.operands().map(|arg| arg.text.as_str());
        let subject: Vec<_> = [name].into_iter().chain(operands.take(subcommands)).collect();
        self.report(finding, &format!("`{}`", subject.join(" ")));
        self.add_command(SimpleCommand {
            incidental: is_wrapper,
            ..simple_command(name, &text, &call.arguments, class)
        });
        self.other_readings(name, &text, program, rest);
        output_of(&call, row.filter(|_| !is_wrapper).map(|(row, _)| row))
    }

    /// Finds a call that prints a secret variable, or that picks such variables out of all.
    fn printed_secret(&self, name: &str, call: &ProgramCall) -> Finding {
        let mut operands = call.arguments.operands();
        let follows_environment = matches!(call.input, Piped::Data(_))
            && self
                .analysis
                .commands
                .last()
                .is_some_and(|last| wording::prints_environment(&last.text));
        let prints_secret = if name == "printenv" {
            operands.any(|arg| wording::is_secret_variable(&arg.text))
        } else if call.program.has(Trait::Prints) {
            operands.any(|arg| {
                arg.certainty == Certainty::Unknown && wording::expands_secret(&arg.text)
            })
        } else {
            follows_environment
                && !call.arguments.has(&["-v", "-c", "-q"])
                && call.arguments.all.iter().any(|arg| wording::looks_for_secrets(&arg.text))
        };
        if prints_secret { Finding::dangerous("prints secrets") } else { READS }
    }

    /// Judges the call again wherever its subcommand might start, so that what comes before it hides
    /// it neither from a `danger` row nor from a `deny` rule.
    fn other_readings(&mut self, name: &str, text: &str, program: &Program, rest: &[Arg]) {
        let mut arguments = Arguments::parse(rest, program);
        while arguments.skip_doubtful(program) && self.spend(text.len()) {
            if let Some((row, _)) = program.row(&arguments)
                && row.finding.class == Class::Dangerous
            {
                self.raise(Class::Dangerous, &format!("`{name}`"), row.finding.reason);
            }
            self.add_command(SimpleCommand {
                incidental: true,
                ..simple_command(name, text, &arguments, Class::ReadOnly)
            });
        }
    }

    /// Notes where the program looks for settings that could make it run the project's code.
    fn note_settings(&mut self, program: &Program) {
        for directory in &self.here {
            if program.has(Trait::Git) || program.has(Trait::RunsGit) {
                self.analysis.repositories.push(directory.clone());
            }
            self.analysis
                .obeyed
                .extend(program.obeys.iter().map(|&name| (directory.clone(), name)));
        }
    }

    /// Judges the program by how it is spelt in `first`.
    fn program_name(&self, first: &Arg, name: &str) -> Finding {
        if first.splits && !first.text.contains('/')
            || first.glob
            || first.certainty != Certainty::Literal && name.contains(['$', '{'])
        {
            return Finding::dangerous("is a program whose name is only known once it runs");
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
            UNSEEN_CODE
        } else {
            Finding::ordinary("runs a script or program")
        }
    }
}

/// Says what a call prints. `row` is the table's row for it, unless another command does the work.
fn output_of(
    ProgramCall { program, arguments, input }: &ProgramCall,
    row: Option<&ClassRow>,
) -> Piped {
    let operands: Vec<_> = arguments.operands().map(|arg| arg.text.as_str()).collect();
    if program.has(Trait::Prints)
        && arguments.all.iter().all(|arg| arg.certainty == Certainty::Literal)
    {
        let text = operands.join(" ").replace("\\n", "\n");
        let has_other_escapes = text.contains('\\');
        return if has_other_escapes {
            Piped::Data(Certainty::Unknown)
        } else {
            Piped::Text(text.into())
        };
    }
    if let Some(row) = row.filter(|row| row.output != Certainty::Unknown) {
        return Piped::Data(row.output);
    }
    let passes_lines_on = program.has(Trait::Filter)
        && operands.len() <= usize::from(program.has(Trait::PatternFirst))
        && !arguments.has(&["-o", "--only-matching", "-e", "-r"]);
    Piped::Data(if passes_lines_on { input.certainty() } else { Certainty::Unknown })
}
