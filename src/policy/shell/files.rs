//! Which of a command's arguments are files, and what it does with them.

use super::{
    Class, Usage,
    arguments::{Arg, Origin},
    invoke::{Call, Finding, READS, base_name},
    walk::{Stream, Walker},
};
use crate::policy::places;

/// How many downloads are remembered, and how many paths and steps before an upload are examined.
const RECENT: usize = 64;

impl Walker {
    /// Records the files that `call` names. Its first `skipped` operands are none.
    pub fn name_files(&mut self, call: &Call, skipped: usize, class: Class) -> Finding {
        let Call { program, arguments, .. } = call;
        let (changes, reveals) = (class > Class::ReadOnly, program.reveals(arguments));
        let (mut named, mut finding) = in_options(call);
        let lists = program.row(arguments).is_some_and(|(row, _)| row.output == Origin::Listed);
        for (arg, usage) in in_operands(call, skipped, changes) {
            if matches!(usage, Usage::Read | Usage::Search) {
                self.reads_listed |=
                    arg.origin != Origin::Literal && !lists && !program.has("measures");
                let below = if lists { Usage::List } else { Usage::Reveal };
                named.extend(reveals.then(|| (arg.clone(), below)));
            }
            named.push((arg, usage));
        }
        // The second name that a wildcard or a list gives to `uniq` is its output.
        if program.has("writes-last")
            && arguments.operands().any(|arg| arg.glob || arg.origin != Origin::Literal)
        {
            finding = WRITES;
        }
        for (mut arg, usage) in named {
            if program.has("downloads") && self.downloads.len() < RECENT {
                self.downloads.push(base_name(&arg.text).to_owned());
            }
            // `-d @file` and `-F name=@file` send the file.
            if program.has("sends")
                && let Some((_, file)) = arg.text.rsplit_once('@')
                && !file.contains(':')
            {
                arg.text = file.to_owned();
            }
            if changes && !program.has("uses-keys") && places::is_credential(&arg.text) {
                finding = (Class::Dangerous, "copies, sends or changes credentials");
            }
            self.name_path(&arg, usage);
        }
        let shows_key = arguments.has(&["-i", "--key", "--cert", "--cacert"]);
        if program.has("sends") && changes && !shows_key && self.has_read_secret(&call.input) {
            finding = (Class::Dangerous, "may send a secret over the network");
        }
        finding
    }

    fn has_read_secret(&self, input: &Stream) -> bool {
        let paths = self.analysis.paths.iter().rev().take(RECENT);
        let mut read = paths.filter(|path| path.usage != Usage::Write).map(|path| &path.text);
        let mut steps = self.analysis.steps.iter().rev().take(RECENT);
        read.any(|path| places::is_secret(path) || path == "/etc/passwd")
            || matches!(input, Stream::Data(_))
                && steps.any(|step| matches!(&*step.text, "env" | "printenv"))
    }
}

const WRITES: Finding = (Class::Ordinary, "writes a file");

fn in_options(Call { program, arguments, .. }: &Call) -> (Vec<(Arg, Usage)>, Finding) {
    let (mut named, mut finding) = (Vec::new(), READS);
    for option in &arguments.options {
        let writes = program.writes.iter().any(|name| option.may_be(name));
        let value = option.value.as_ref();
        if writes && !value.is_some_and(|file| places::is_stream(&file.text)) {
            finding = WRITES;
        }
        if !program.has("no-files") && !program.changes_directory(option) {
            let usage = if writes { Usage::Write } else { Usage::Mention };
            named.extend(value.map(|value| (value.clone(), usage)));
        }
    }
    (named, finding)
}

fn in_operands(
    Call { program, arguments, input }: &Call,
    skipped: usize,
    changes: bool,
) -> Vec<(Arg, Usage)> {
    if program.has("no-files") || program.has("cd") {
        return Vec::new();
    }
    let operands: Vec<_> = arguments.operands().skip(skipped).collect();
    let has_pattern = program.has("pattern-first")
        && !arguments.has(&["-e", "-f", "--regexp", "--file", "--expression", "--files"]);
    let reading = if program.has("searches") { Usage::Search } else { Usage::Read };
    let mut named = Vec::new();
    for (index, &operand) in operands.iter().enumerate() {
        let is_last = index > 0 && index + 1 == operands.len();
        let usage = if index == 0 && has_pattern {
            Usage::Mention
        } else if changes && (program.has("writes-all") || is_last && program.has("writes-last")) {
            Usage::Write
        } else if changes {
            Usage::Open
        } else {
            reading
        };
        named.push((operand.clone(), usage));
        named.extend(match operand.text.split_once(['=', ':']) {
            Some(("of", file)) if changes => Some((operand.with_text(file), Usage::Write)),
            Some(("if", file)) if changes => Some((operand.with_text(file), Usage::Read)),
            // `git show HEAD:file`
            Some((_, file)) if program.has("git") && !file.starts_with('/') => {
                Some((operand.with_text(file), Usage::Read))
            }
            _ => None,
        });
    }
    let reads_input =
        !matches!(input, Stream::Nothing) && !arguments.has(&["-r", "-R", "--recursive"]);
    let descends = program.has("searches") || program.reveals(arguments);
    // What follows the first test of `find` is no directory.
    let has_no_directory = operands.len() <= usize::from(has_pattern)
        || program.has("find") && arguments.options.iter().any(|option| option.position == 0);
    if descends && !reads_input && has_no_directory {
        named.push((Arg::new(".", Origin::Literal), reading));
    }
    named
}
