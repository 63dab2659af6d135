//! Which of a command's arguments are files, and what it does with them.

use super::analysis::{Class, NamedAddress, NamedPath, PathUse};
use super::arguments::{Arguments, ProgramCall};
use super::finding::{Finding, READS};
use super::program::Trait;
use super::value::{Arg, Certainty, EACH_NAME, Piped, base_name};
use super::walker::Walker;
use super::wording;
use crate::policy::places;

/// How many downloads are remembered, and how many paths and commands before an upload are examined.
const RECENT: usize = 64;
/// More patterns than this, or longer ones, narrow nothing.
const MAX_NAMES: usize = 16;
const MAX_NAME: usize = 64;

impl Walker {
    /// Records the files that `call` names. Its first `skipped` operands are none.
    pub fn name_files(&mut self, call: &ProgramCall, skipped: usize, class: Class) -> Finding {
        let ProgramCall { program, arguments, .. } = call;
        let changes = class > Class::ReadOnly;
        let reveals = program.reveals(arguments);
        if changes {
            self.note_addresses(call);
        }
        let (mut named, mut finding) = in_options(call);
        let lists = program.row(arguments).is_some_and(|(row, _)| row.output == Certainty::Listed);
        let below = match (lists, reveals) {
            (true, true) => Some(PathUse::ListAll),
            (true, false) => Some(PathUse::List),
            (false, true) => Some(PathUse::Reveal),
            (false, false) => program.shows(arguments).then_some(PathUse::Show),
        };
        let only_names = only_names(call).unwrap_or_default();
        for (arg, usage) in in_operands(call, skipped, changes, below.is_some()) {
            if matches!(usage, PathUse::Read | PathUse::Search) {
                self.reads_listed |=
                    arg.certainty != Certainty::Literal && !lists && !program.has(Trait::Measures);
                named.extend(below.map(|below| (arg.clone(), below)));
            }
            let is_input = matches!(usage, PathUse::Read | PathUse::Search | PathUse::Open)
                || program.has(Trait::Interpreter);
            if is_input && !program.has(Trait::Git) && !program.has(Trait::Measures) {
                self.note_input(&arg);
            } else if program.has(Trait::Empties) && !arguments.has(&["-a", "--append"]) {
                self.note_emptied(&arg);
            }
            named.push((arg, usage));
        }
        // The second name that a wildcard or a list gives to `uniq` is its output.
        if program.has(Trait::WritesLast)
            && arguments.operands().any(|arg| arg.glob || arg.certainty != Certainty::Literal)
        {
            finding = WRITES;
        }
        for (mut arg, usage) in named {
            if program.has(Trait::Downloads) && self.downloads.len() < RECENT {
                self.downloads.push(base_name(&arg.text).to_owned());
            }
            // `-d @file` and `-F name=@file` send the file.
            if program.has(Trait::Sends)
                && let Some((_, file)) = arg.text.rsplit_once('@')
                && !file.contains(':')
            {
                arg.text = file.to_owned();
            }
            if changes && !program.has(Trait::UsesKeys) && places::is_credential(&arg.text) {
                finding = Finding::dangerous("copies, sends or changes credentials");
            }
            self.name_path(&arg, usage, if below == Some(usage) { &only_names } else { &[] });
        }
        let shows_key = arguments.has(&["-i", "--key", "--cert", "--cacert"]);
        if program.has(Trait::Sends) && changes && !shows_key && self.has_read_secret(&call.input) {
            finding = Finding::dangerous("may send a secret over the network");
        }
        finding
    }

    fn note_addresses(&mut self, ProgramCall { program, arguments, .. }: &ProgramCall) {
        let is_fetched = program.has(Trait::Downloads) || program.has(Trait::Sends);
        let values = arguments.values(&["--url"]);
        for arg in arguments.operands().chain(values) {
            let url = if arg.text.starts_with("http://") || arg.text.starts_with("https://") {
                arg.text.clone()
            } else if program.has(Trait::Downloads) {
                format!("http://{}", arg.text)
            } else {
                continue;
            };
            self.analysis.addresses.push(NamedAddress { url, is_fetched });
        }
    }

    /// Records what a call deletes, and says whether all of that could be told.
    pub fn note_deleted(&mut self, call: &ProgramCall) -> bool {
        let is_find = call.program.has(Trait::Find);
        let current = Arg::new(".", Certainty::Literal);
        let mut targets: Vec<&Arg> = call.arguments.operands().collect();
        if is_find {
            let is_directory = |arg: &&Arg| !arg.text.starts_with(['-', '(', '!']);
            targets = call.arguments.all.iter().take_while(is_directory).collect();
            if targets.is_empty() {
                targets.push(&current);
            }
        }
        let only_names = only_names(call).unwrap_or_default();
        for target in &targets {
            for base in &self.here {
                self.analysis.deleted.push(NamedPath {
                    text: places::join(base, &target.text),
                    usage: PathUse::Write,
                    glob: target.glob,
                    only_names: only_names.clone(),
                });
            }
        }
        // The `find` that passes such a name records its own directories when its visit ends.
        let is_known = |arg: &&Arg| {
            arg.certainty == Certainty::Literal
                || arg.certainty == Certainty::Fact && arg.text == EACH_NAME && self.is_in_find
        };
        targets.iter().all(is_known) && !call.arguments.has(&["-L", "-follow"])
    }

    fn has_read_secret(&self, input: &Piped) -> bool {
        let paths = self.analysis.paths.iter().rev().take(RECENT);
        let mut read = paths.filter(|path| path.usage < PathUse::Write).map(|path| &path.text);
        let mut commands = self.analysis.commands.iter().rev().take(RECENT);
        read.any(|path| places::is_secret(path) || path == "/etc/passwd")
            || matches!(input, Piped::Data(_))
                && commands.any(|command| wording::prints_environment(&command.text))
    }
}

const WRITES: Finding = Finding::ordinary("writes a file");

/// Finds patterns, one of which the name of every file that the call reaches matches.
fn only_names(ProgramCall { program, arguments, .. }: &ProgramCall) -> Option<Vec<String>> {
    let patterns = if program.has(Trait::Find) {
        find_names(arguments.all)?
    } else if arguments.has(&["--exclude"]) {
        // Before `--include`, it makes grep read the files that match neither.
        return None;
    } else {
        arguments.values(&program.narrows)
    };
    let is_plain = |arg: &&Arg| arg.certainty == Certainty::Literal && arg.text.len() <= MAX_NAME;
    (patterns.len() <= MAX_NAMES && patterns.iter().all(is_plain))
        .then(|| patterns.iter().map(|arg| arg.text.clone()).collect())
}

/// Finds the `-name` that each alternative of a `find` expression demands, if they all demand one.
fn find_names(args: &[Arg]) -> Option<Vec<&Arg>> {
    let is_not = |arg: &Arg| matches!(&*arg.text, "!" | "-not");
    let acts = |arg: &Arg| ["-print", "-exec", "-ok"].iter().any(|a| arg.text.starts_with(a));
    if args.windows(2).any(|pair| is_not(&pair[0]) && pair[1].text == "(") {
        return None;
    }
    let mut names = Vec::new();
    let has_action = args.iter().any(acts);
    for branch in args.split(|arg| matches!(&*arg.text, "-o" | "-or" | ",")) {
        let tests = branch.split(acts).next()?;
        let ends_in_prune = tests.last().is_some_and(|test| test.text == "-prune");
        let count = |mark| tests.iter().filter(|test| test.text == mark).count();
        if has_action && ends_in_prune && tests.len() == branch.len() && count("(") <= count(")") {
            continue;
        }
        let demands = |&at: &usize| {
            matches!(&*tests[at].text, "-name" | "-iname")
                && !tests[..at].last().is_some_and(is_not)
        };
        names.push(tests.get((0..tests.len()).find(demands)? + 1)?);
    }
    Some(names)
}

fn in_options(
    ProgramCall { program, arguments, .. }: &ProgramCall,
) -> (Vec<(Arg, PathUse)>, Finding) {
    let mut named = Vec::new();
    let mut finding = READS;
    for option in &arguments.options {
        let writes = program.writes.iter().any(|name| option.may_be(name));
        let value = option.value.as_ref();
        if writes && !value.is_some_and(|file| places::is_stream(&file.text)) {
            finding = WRITES;
        }
        if !program.has(Trait::NoFiles) && !option.changes_directory {
            let usage = if writes { PathUse::Write } else { PathUse::Mention };
            named.extend(value.map(|value| (value.clone(), usage)));
        }
    }
    (named, finding)
}

/// Says where the sources land if the last operand is a directory, unless an option moves them.
fn copies(operands: &[&Arg], arguments: &Arguments) -> Option<Vec<Arg>> {
    const ELSEWHERE: [&str; 6] =
        ["-t", "-T", "--target-directory", "--no-target-directory", "--parents", "--relative"];
    let (target, sources) = operands.split_last()?;
    let is_known = sources.iter().all(|source| source.certainty == Certainty::Literal)
        && !arguments.options.iter().any(|option| ELSEWHERE.iter().any(|name| option.may_be(name)));
    let copy = |source: &&Arg| Arg {
        text: format!("{}/{}", target.text, base_name(&source.text)),
        glob: source.glob || target.glob,
        ..**target
    };
    is_known.then(|| sources.iter().map(copy).collect())
}

fn in_operands(
    ProgramCall { program, arguments, input }: &ProgramCall,
    skipped: usize,
    changes: bool,
    goes_below: bool,
) -> Vec<(Arg, PathUse)> {
    if program.has(Trait::NoFiles) || program.has(Trait::Cd) {
        return Vec::new();
    }
    let operands: Vec<_> = arguments.operands().skip(skipped).collect();
    let has_pattern = program.has(Trait::PatternFirst)
        && !arguments.has(&["-e", "-f", "--regexp", "--file", "--expression", "--files"]);
    let reading = if program.searches(arguments) { PathUse::Search } else { PathUse::Read };
    let copies = program.has(Trait::Copies).then(|| copies(&operands, arguments)).flatten();
    let adds = copies.is_some() || program.has(Trait::OnlyAdds);
    let mut named: Vec<_> =
        copies.into_iter().flatten().map(|copy| (copy, PathUse::Write)).collect();
    for (index, &operand) in operands.iter().enumerate() {
        let is_last = index > 0 && index + 1 == operands.len();
        let usage = if index == 0 && has_pattern {
            PathUse::Mention
        } else if changes && adds && (is_last || program.has(Trait::OnlyAdds)) {
            PathUse::Add
        } else if changes
            && (program.has(Trait::WritesAll) || is_last && program.has(Trait::WritesLast))
        {
            PathUse::Write
        } else if changes {
            PathUse::Open
        } else {
            reading
        };
        named.push((operand.clone(), usage));
        if usage >= PathUse::Open && usage != PathUse::Add && reading == PathUse::Search {
            named.push((operand.clone(), reading));
        }
        named.extend(match operand.text.split_once(['=', ':']) {
            Some(("of", file)) if changes => Some((operand.with_text(file), PathUse::Write)),
            Some(("if", file)) if changes => Some((operand.with_text(file), PathUse::Read)),
            // `git show HEAD:file`
            Some((_, file)) if program.has(Trait::Git) && !file.starts_with('/') => {
                Some((operand.with_text(file), PathUse::Read))
            }
            _ => None,
        });
    }
    let reads_input =
        !matches!(input, Piped::Nothing) && !arguments.has(&["-r", "-R", "--recursive"]);
    let descends = goes_below || reading == PathUse::Search;
    // What follows the first test of `find` is no directory, and git's operands need not be.
    let has_no_directory = operands.len() <= usize::from(has_pattern)
        || program.has(Trait::Git)
        || program.has(Trait::Find) && arguments.options.iter().any(|option| option.position == 0);
    if descends && !reads_input && has_no_directory {
        named.push((Arg::new(".", Certainty::Literal), reading));
    }
    named
}
