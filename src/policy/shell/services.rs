//! Judges what no row can list for the tools that manage databases, clusters and clouds: the verbs
//! that they share, the runners that start them, and whether they are aimed at production.

use super::arguments::{Arguments, ProgramCall};
use super::finding::{Finding, READS, worse};
use super::program::Trait;
use super::value::{Arg, Piped};
use super::walker::Walker;
use super::{inline, table, wording};

impl Walker {
    /// Judges a call that no row of its own section fits. A task runner or an unknown program may
    /// be given one of these tools to start, as in `pnpm prisma migrate reset`.
    pub fn unforeseen(&mut self, call: &ProgramCall, is_listed: bool) -> Finding {
        let ProgramCall { program, arguments, .. } = call;
        let manages = program.has(Trait::Manages);
        let runs_tasks = !is_listed || program.has(Trait::RunsTasks);
        let is_tool = |arg: &Arg| table::lookup(&arg.text).is_some_and(|p| p.has(Trait::Manages));
        if runs_tasks
            && !manages
            && let Some(at) = arguments.operands().position(is_tool)
            && arguments.operand(at + 1).is_some()
        {
            let visit = |walker: &mut Self| walker.invoke(arguments.tail(at), call.input.clone());
            self.hosting(true, |walker| walker.nested(visit));
        }
        if !manages && !runs_tasks || wording::is_dry_run(arguments) {
            return READS;
        }
        if self.is_aimed_at_production(arguments) && wording::changes_service(arguments) {
            return Finding::dangerous("changes what runs or is stored in production");
        }
        let shared_row = table::unlisted().row(arguments).filter(|_| manages);
        shared_row.map_or(READS, |(row, _)| row.finding)
    }

    /// Judges the statements that a database's client is given.
    pub fn statements(&self, ProgramCall { arguments, input, .. }: &ProgramCall) -> Finding {
        let piped = if let Piped::Text(text) = input { &**text } else { "" };
        let values = arguments.options.iter().filter_map(|option| option.value.as_ref());
        let mut texts = arguments.all.iter().chain(values).map(|arg| &*arg.text).chain([piped]);
        let finding = texts.clone().map(inline::query).fold(READS, worse);

        let is_unseen =
            matches!(input, Piped::File | Piped::Data(_)) || arguments.has(&["-f", "--file"]);
        let is_remote = self.is_aimed_at_production(arguments)
            || arguments.values(&["-h", "--host"]).iter().any(|host| is_other_machine(&host.text));
        if is_remote && (is_unseen || texts.any(inline::changes_data)) {
            worse(finding, Finding::dangerous("may change a database on another machine"))
        } else {
            finding
        }
    }

    fn is_aimed_at_production(&self, arguments: &Arguments) -> bool {
        // An option such as `--production` only picks dependencies, and a statement may say anything.
        let is_target =
            |arg: &&Arg| !arg.text.starts_with("--prod") && !arg.text.contains(char::is_whitespace);
        self.in_production
            || arguments.all.iter().filter(is_target).any(|arg| wording::is_production(&arg.text))
    }
}

/// A name without a dot is most often a container of the project's own.
fn is_other_machine(host: &str) -> bool {
    host.contains('.')
        && !host.starts_with(['/', '.'])
        && !host.starts_with("127.")
        && !matches!(host, "0.0.0.0" | "host.docker.internal")
}
