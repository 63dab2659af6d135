//! Which of a command's arguments are files, and what it does with them.

use super::{
    Class, Usage,
    arguments::{Arg, Arguments, Origin},
    invoke::{Call, Finding, READS, base_name},
    walk::{Stream, Walker},
};
use crate::policy::places;

/// How many downloads are remembered, and how many paths and steps before an upload are examined.
const RECENT: usize = 64;
/// More patterns than this, or longer ones, narrow nothing.
const MAX_NAMES: usize = 16;
const MAX_NAME: usize = 64;

impl Walker {
    /// Records the files that `call` names. Its first `skipped` operands are none.
    pub fn name_files(&mut self, call: &Call, skipped: usize, class: Class) -> Finding {
        let Call { program, arguments, .. } = call;
        let (changes, reveals) = (class > Class::ReadOnly, program.reveals(arguments));
        let (mut named, mut finding) = in_options(call);
        let lists = program.row(arguments).is_some_and(|(row, _)| row.output == Origin::Listed);
        let below = match (lists, reveals) {
            (true, true) => Some(Usage::ListAll),
            (true, false) => Some(Usage::List),
            (false, true) => Some(Usage::Reveal),
            (false, false) => None,
        };
        let only_names = only_names(call).unwrap_or_default();
        for (arg, usage) in in_operands(call, skipped, changes, below.is_some()) {
            if matches!(usage, Usage::Read | Usage::Search) {
                self.reads_listed |=
                    arg.origin != Origin::Literal && !lists && !program.has("measures");
                named.extend(below.map(|below| (arg.clone(), below)));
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
            self.name_path(&arg, usage, if below == Some(usage) { &only_names } else { &[] });
        }
        let shows_key = arguments.has(&["-i", "--key", "--cert", "--cacert"]);
        if program.has("sends") && changes && !shows_key && self.has_read_secret(&call.input) {
            finding = (Class::Dangerous, "may send a secret over the network");
        }
        finding
    }

    fn has_read_secret(&self, input: &Stream) -> bool {
        let paths = self.analysis.paths.iter().rev().take(RECENT);
        let mut read = paths.filter(|path| path.usage < Usage::Write).map(|path| &path.text);
        let mut steps = self.analysis.steps.iter().rev().take(RECENT);
        read.any(|path| places::is_secret(path) || path == "/etc/passwd")
            || matches!(input, Stream::Data(_))
                && steps.any(|step| matches!(&*step.text, "env" | "printenv"))
    }
}

const WRITES: Finding = (Class::Ordinary, "writes a file");

/// Patterns, one of which the name of every file that the call reaches matches.
fn only_names(Call { program, arguments, .. }: &Call) -> Option<Vec<String>> {
    let patterns = match program.has("find") {
        true => find_names(arguments.all)?,
        // Before `--include`, it makes grep read the files that match neither.
        false if arguments.has(&["--exclude"]) => return None,
        false => arguments.values(&program.narrows),
    };
    let is_plain = |arg: &&Arg| arg.origin == Origin::Literal && arg.text.len() <= MAX_NAME;
    (patterns.len() <= MAX_NAMES && patterns.iter().all(is_plain))
        .then(|| patterns.iter().map(|arg| arg.text.clone()).collect())
}

/// The `-name` that each alternative of a `find` expression demands, if they all demand one.
fn find_names(args: &[Arg]) -> Option<Vec<&Arg>> {
    let is_not = |arg: &Arg| matches!(&*arg.text, "!" | "-not");
    let acts = |arg: &Arg| ["-print", "-exec", "-ok"].iter().any(|a| arg.text.starts_with(a));
    if args.windows(2).any(|pair| is_not(&pair[0]) && pair[1].text == "(") {
        return None;
    }
    let (mut names, has_action) = (Vec::new(), args.iter().any(acts));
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

/// Where the sources land if the last operand is a directory, unless an option sends them elsewhere.
fn copies(operands: &[&Arg], arguments: &Arguments) -> Option<Vec<Arg>> {
    const ELSEWHERE: [&str; 6] =
        ["-t", "-T", "--target-directory", "--no-target-directory", "--parents", "--relative"];
    let (target, sources) = operands.split_last()?;
    let is_known = sources.iter().all(|source| source.origin == Origin::Literal)
        && !arguments.options.iter().any(|option| ELSEWHERE.iter().any(|name| option.may_be(name)));
    let copy = |source: &&Arg| Arg {
        text: format!("{}/{}", target.text, base_name(&source.text)),
        glob: source.glob || target.glob,
        ..**target
    };
    is_known.then(|| sources.iter().map(copy).collect())
}

fn in_operands(
    Call { program, arguments, input }: &Call,
    skipped: usize,
    changes: bool,
    goes_below: bool,
) -> Vec<(Arg, Usage)> {
    if program.has("no-files") || program.has("cd") {
        return Vec::new();
    }
    let operands: Vec<_> = arguments.operands().skip(skipped).collect();
    let has_pattern = program.has("pattern-first")
        && !arguments.has(&["-e", "-f", "--regexp", "--file", "--expression", "--files"]);
    let reading = if program.searches(arguments) { Usage::Search } else { Usage::Read };
    let copies = program.has("copies").then(|| copies(&operands, arguments)).flatten();
    let adds = copies.is_some() || program.has("only-adds");
    let mut named: Vec<_> = copies.into_iter().flatten().map(|copy| (copy, Usage::Write)).collect();
    for (index, &operand) in operands.iter().enumerate() {
        let is_last = index > 0 && index + 1 == operands.len();
        let usage = if index == 0 && has_pattern {
            Usage::Mention
        } else if changes && adds && (is_last || program.has("only-adds")) {
            Usage::Add
        } else if changes && (program.has("writes-all") || is_last && program.has("writes-last")) {
            Usage::Write
        } else if changes {
            Usage::Open
        } else {
            reading
        };
        named.push((operand.clone(), usage));
        if usage >= Usage::Open && usage != Usage::Add && reading == Usage::Search {
            named.push((operand.clone(), reading));
        }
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
    let descends = goes_below || reading == Usage::Search;
    // What follows the first test of `find` is no directory, and git's operands need not be.
    let has_no_directory = operands.len() <= usize::from(has_pattern)
        || program.has("git")
        || program.has("find") && arguments.options.iter().any(|option| option.position == 0);
    if descends && !reads_input && has_no_directory {
        named.push((Arg::new(".", Origin::Literal), reading));
    }
    named
}
