//! Judges one simple command by its program and arguments, and follows the commands it starts.

use super::{
    Class, Step, Usage,
    arguments::{Arg, Arguments, Origin, join},
    expand::PROCESS_FILE,
    inline,
    table::{self, Program},
    walk::{Stream, Walker},
};
use crate::policy::places;

/// A program named with any other directory may be the project's own, whatever it is called.
const SYSTEM_DIRECTORIES: [&str; 6] =
    ["/bin", "/usr/bin", "/sbin", "/usr/sbin", "/usr/local/bin", "/opt/homebrew/bin"];

/// Stands for the names that `find` or `xargs` pass to a command.
const EACH_NAME: &str = "{}";

const UNSEEN_CODE: &str = "runs code that cannot be seen beforehand";
const MAY_CHANGE: &str = "is not known to only read";

/// A class and the reason for it.
pub type Finding = (Class, &'static str);

const READS: Finding = (Class::ReadOnly, "");
const CHANGES: Finding = (Class::Ordinary, MAY_CHANGE);

fn worse(first: Finding, second: Finding) -> Finding {
    if second.0 > first.0 { second } else { first }
}

fn base_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// A command being judged.
struct Call<'a> {
    program: &'a Program,
    arguments: Arguments<'a>,
    input: Stream,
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
        let unlisted = Program::default();
        let listed = table::lookup(name);
        let program = listed.unwrap_or(&unlisted);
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
        for directory in call.arguments.values(&program.chdir) {
            self.enter(directory);
        }
        if program.has("git") {
            self.analysis.repositories.extend(self.here.iter().cloned());
        }
        let steps_before = self.analysis.steps.len();
        if !asks_help {
            finding = worse(finding, self.nested(|walker| walker.special(&call)).unwrap_or(READS));
        }
        if let Some((launch, at)) = launch {
            let hosted = self.hosted;
            self.hosted |= !launch.transparent;
            finding =
                worse(finding, self.nested(|walker| walker.launch(&call, at)).unwrap_or(READS));
            self.hosted = hosted;
        }
        finding = worse(finding, self.name_paths(&call, taken, finding.0, launch.is_some()));
        if call.arguments.has(&program.chdir) {
            self.here = outside;
        }

        let (class, reason) = finding;
        let is_wrapper = class == Class::ReadOnly && self.analysis.steps.len() > steps_before;
        let operands: Vec<_> = call.arguments.operands().map(|arg| arg.text.as_str()).collect();
        let bare = format!("{name} {}", operands.join(" "));
        let subject = [&[name], operands.get(..taken).unwrap_or_default()].concat().join(" ");
        self.raise(class, &format!("`{subject}`"), reason);
        self.analysis.steps.push(Step { text, bare, class, incidental: self.hosted || is_wrapper });

        match row {
            _ if program.has("prints") && rest.iter().all(|arg| arg.origin == Origin::Literal) => {
                Stream::Text(operands.join(" ").replace("\\n", "\n").into())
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

    /// What the spelling of the program, `first`, says about it.
    fn program_name(&mut self, first: &Arg, name: &str) -> Finding {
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

    fn script(&self, file: &Arg) -> Finding {
        if file.text == PROCESS_FILE
            || self.downloads.iter().any(|name| name == base_name(&file.text))
        {
            (Class::Dangerous, UNSEEN_CODE)
        } else {
            (Class::Ordinary, "runs a script or program")
        }
    }

    /// Visits the command that a wrapper starts, whose first word is the operand `at`.
    fn launch(&mut self, call: &Call, at: usize) -> Option<Finding> {
        let mut inner = call.arguments.tail(at);
        while let [first, rest @ ..] = inner
            && let Some((name, value)) = first.text.split_once('=')
            && call.program.has("sets-environment")
        {
            self.export(name, value);
            inner = rest;
        }
        if call.program.has("takes-line") || matches!(inner, [only] if only.text.contains(' ')) {
            let origin = inner.iter().map(|arg| arg.origin).max()?;
            return Some(self.shell_code(&Arg::new(join(inner), origin), call.input.clone()));
        }
        if call.program.has("xargs") {
            let origin = call.input.origin();
            let marks = call.arguments.values(&["-I", "-J", "--replace"]);
            let mark = marks.first().map_or(EACH_NAME, |mark| &mark.text);
            let mut inner = with_names(inner, mark, origin);
            if marks.is_empty() {
                inner.push(Arg { splits: origin >= Origin::Listed, ..Arg::new(EACH_NAME, origin) });
            }
            self.invoke(&inner, Stream::Nothing);
        } else {
            self.invoke(inner, call.input.clone());
        }
        None
    }

    /// Visits a command line that is passed as an argument.
    fn shell_code(&mut self, code: &Arg, input: Stream) -> Finding {
        self.line(&code.text, input);
        match code.origin {
            Origin::Literal => READS,
            _ => (Class::Ordinary, "builds a command from a value that is not known yet"),
        }
    }

    /// Judges the programs whose arguments are a language of their own.
    fn special(&mut self, call: &Call) -> Option<Finding> {
        let Call { program, arguments, input } = call;
        let code = arguments.values(&program.code);
        let finding = if program.has("shell") {
            self.shell(call)
        } else if program.has("interpreter") {
            self.interpreter(call)
        } else if program.has("find") {
            self.find(arguments.all)
        } else if program.has("awk") || program.has("sed") {
            let judge = if program.has("awk") { inline::awk } else { inline::sed };
            let scripts = if code.is_empty() { Vec::from_iter(arguments.operand(0)) } else { code };
            scripts.into_iter().fold(READS, |finding, script| {
                let known = if script.origin == Origin::Literal { READS } else { CHANGES };
                worse(finding, worse(known, self.embedded(judge(&script.text))))
            })
        } else if program.has("database") {
            let piped = if let Stream::Text(text) = input { &**text } else { "" };
            let texts = arguments.all.iter().map(|arg| arg.text.as_str()).chain([piped]);
            texts.map(inline::query).fold(READS, worse)
        } else if program.has("cd") {
            let home = Arg::new("~", Origin::Literal);
            match arguments.operand(0).unwrap_or(&home) {
                back if back.text == "-" => self.enter(&Arg::new("$OLDPWD", Origin::Unknown)),
                directory => self.enter(directory),
            }
            READS
        } else if program.has("assigns") {
            self.declare(call)
        } else {
            code.into_iter().fold(READS, |finding, line| {
                worse(worse(finding, CHANGES), self.shell_code(line, Stream::Nothing))
            })
        };
        Some(finding)
    }

    fn shell(&mut self, call: &Call) -> Finding {
        let arguments = &call.arguments;
        let known = if call.program.is_sure_of(arguments, 1) { READS } else { CHANGES };
        match arguments.operand(0) {
            Some(code) if arguments.has(&["-c"]) => {
                // Another shell: it has the exported variables only, and parameters of its own.
                let parameters = arguments.operands().skip(1).enumerate();
                let parameters = parameters.map(|(index, arg)| (index.to_string(), arg.clone()));
                let outer = std::mem::replace(&mut self.variables, parameters.collect());
                let here = self.here.clone();
                let finding = self.shell_code(code, call.input.clone());
                (self.variables, self.here) = (outer, here);
                worse(known, finding)
            }
            _ if arguments.has(&["-n"]) && arguments.all.len() == 2 => READS,
            Some(file) if !arguments.has(&["-s"]) && !reads_input(file) => self.script(file),
            _ => match &call.input {
                Stream::Data(_) => (Class::Dangerous, UNSEEN_CODE),
                Stream::Text(text) => {
                    self.line(text, Stream::Nothing);
                    CHANGES
                }
                Stream::File | Stream::Nothing => CHANGES,
            },
        }
    }

    fn interpreter(&mut self, call: &Call) -> Finding {
        let code = call.arguments.values(&call.program.code);
        if !code.is_empty() {
            return code.into_iter().fold(CHANGES, |finding, code| {
                let is_hidden = code.origin != Origin::Literal && code.text.starts_with('$');
                let seen = if is_hidden { (Class::Dangerous, UNSEEN_CODE) } else { READS };
                worse(worse(finding, seen), self.embedded(inline::script(&code.text)))
            });
        }
        match (call.arguments.operand(0), &call.input) {
            _ if call.arguments.has(&["-m"]) => READS,
            (Some(file), _) if !reads_input(file) => self.script(file),
            (_, Stream::Data(_)) => (Class::Dangerous, UNSEEN_CODE),
            (_, Stream::Text(text)) => self.embedded(inline::script(text)),
            _ => READS,
        }
    }

    /// Visits the shell commands found in another language's code. They are guesses, so only one
    /// that is surely dangerous counts.
    fn embedded(&mut self, (finding, commands): (Finding, Vec<String>)) -> Finding {
        let hosted = std::mem::replace(&mut self.hosted, true);
        for command in commands {
            if super::syntax::parse(&command, 0).is_ok() {
                self.line(&command, Stream::Nothing);
            }
        }
        self.hosted = hosted;
        finding
    }

    fn find(&mut self, mut args: &[Arg]) -> Finding {
        const ACTIONS: [&str; 4] = ["-exec", "-execdir", "-ok", "-okdir"];
        while let Some(start) = args.iter().position(|arg| ACTIONS.contains(&arg.text.as_str())) {
            let rest = args.split_at(start + 1).1;
            let ends = |(index, arg): (usize, &Arg)| {
                let follows_names =
                    || index > 0 && rest.get(index - 1).is_some_and(|a| a.text == EACH_NAME);
                arg.text == ";" || arg.text == "+" && follows_names()
            };
            let (inner, after) =
                rest.split_at(rest.iter().enumerate().position(ends).unwrap_or(rest.len()));
            self.invoke(&with_names(inner, EACH_NAME, Origin::Fact), Stream::Nothing);
            args = after;
        }
        READS
    }

    /// `export`, `read` and the like, whose operands name variables.
    fn declare(&mut self, call: &Call) -> Finding {
        let mut finding = READS;
        for arg in call.arguments.operands() {
            let (name, value) = arg.text.split_once('=').unwrap_or((&arg.text, ""));
            if !name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_') {
                finding = CHANGES;
            } else if call.program.has("sets-environment") {
                self.export(name, value);
                self.variables.remove(name);
            } else {
                self.assign(name, Some(Arg::new(format!("${name}"), call.input.origin())));
            }
        }
        finding
    }

    /// Records the files that the command names. The first `taken` operands are subcommands.
    fn name_paths(&mut self, call: &Call, taken: usize, class: Class, launches: bool) -> Finding {
        let Call { program, arguments, .. } = call;
        let mut finding = READS;
        let mut named: Vec<(Arg, Usage)> = Vec::new();
        for option in &arguments.options {
            let writes = program.writes.iter().any(|name| option.may_be(name));
            let value = option.value.as_ref();
            if writes && !value.is_some_and(|file| places::is_stream(&file.text)) {
                finding = (Class::Ordinary, "writes a file");
            }
            if !program.has("no-files") && !program.chdir.contains(&option.name.as_str()) {
                let usage = if writes { Usage::Write } else { Usage::Mention };
                named.extend(value.map(|value| (value.clone(), usage)));
            }
        }
        let skips = launches || program.has("no-files") || program.has("cd");
        let operands: Vec<_> = arguments.operands().skip(taken).filter(|_| !skips).collect();
        let has_pattern = program.has("pattern-first")
            && !arguments.has(&["-e", "-f", "--regexp", "--file", "--expression", "--files"]);
        let changes = class > Class::ReadOnly;
        for (index, &operand) in operands.iter().enumerate() {
            let is_last = index > 0 && index + 1 == operands.len();
            let usage = if index == 0 && has_pattern {
                Usage::Mention
            } else if changes
                && (program.has("writes-all") || is_last && program.has("writes-last"))
            {
                Usage::Write
            } else if changes {
                Usage::Open
            } else if program.has("searches") {
                Usage::Search
            } else {
                Usage::Read
            };
            named.push(match operand.text.split_once('=') {
                Some(("of", file)) => (Arg { text: file.into(), ..*operand }, Usage::Write),
                Some(("if", file)) => (Arg { text: file.into(), ..*operand }, Usage::Read),
                _ => (operand.clone(), usage),
            });
        }
        let has_input = !matches!(call.input, Stream::Nothing) && !arguments.has(&["-r", "-R"]);
        if program.has("searches") && !has_input && operands.len() <= usize::from(has_pattern) {
            named.push((Arg::new(".", Origin::Literal), Usage::Search));
        }
        for (mut arg, usage) in named {
            if program.has("downloads") && self.downloads.len() < 64 {
                self.downloads.push(base_name(&arg.text).to_owned());
            }
            if program.has("sends") {
                // `-d @file` and `-F name=@file` send the file.
                if let Some((_, file)) =
                    arg.text.rsplit_once('@').filter(|(_, file)| !file.contains(':'))
                {
                    arg.text = file.to_owned();
                }
            }
            if changes && !program.has("uses-keys") && places::is_credential(&arg.text) {
                finding = (Class::Dangerous, "copies, sends or changes credentials");
            }
            self.name_path(&arg, usage);
        }
        let sends_secret = || {
            self.analysis
                .paths
                .iter()
                .rev()
                .take(64)
                .any(|path| path.usage != Usage::Write && places::is_secret(&path.text))
        };
        if program.has("sends")
            && changes
            && !arguments.has(&["-i", "--key", "--cert", "--cacert"])
            && sends_secret()
        {
            finding = (Class::Dangerous, "may send a secret over the network");
        }
        finding
    }
}

fn reads_input(file: &Arg) -> bool {
    matches!(&*file.text, "-" | "/dev/stdin" | "/dev/fd/0")
}

/// `args` with each `mark` standing for names of the given `origin`.
fn with_names(args: &[Arg], mark: &str, origin: Origin) -> Vec<Arg> {
    let replace = |arg: &Arg| match !mark.is_empty() && arg.text.contains(mark) {
        true => {
            Arg { text: arg.text.replace(mark, EACH_NAME), origin: origin.max(arg.origin), ..*arg }
        }
        false => arg.clone(),
    };
    args.iter().map(replace).collect()
}
