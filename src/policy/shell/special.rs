//! Follows the commands and the code that one command hands on: wrappers, shells and interpreters.

use super::arguments::{Arguments, ProgramCall};
use super::finding::{CHANGES, Finding, READS, UNSEEN_CODE, worse};
use super::inline::{self, InlineCode};
use super::program::Trait;
use super::value::{Arg, Certainty, EACH_NAME, Piped, base_name, join};
use super::walker::Walker;
use super::{syntax, table, wording};

impl Walker {
    /// Visits the command that a wrapper starts, whose first word is the operand `at`.
    pub fn wrapped(&mut self, call: &ProgramCall, at: usize) -> Option<Finding> {
        let mut inner = call.arguments.tail(at);
        while let [first, rest @ ..] = inner
            && let Some((name, value)) = first.text.split_once('=')
            && call.program.has(Trait::SetsEnvironment)
        {
            self.export(name, value);
            inner = rest;
        }
        let is_line = inner.first().is_some_and(|first| first.text.contains(' '));
        if is_line || call.program.has(Trait::TakesLine) {
            let certainty = inner.iter().map(|arg| arg.certainty).max()?;
            return Some(worse(
                CHANGES,
                self.shell_code(&Arg::new(join(inner), certainty), call.input.clone()),
            ));
        }
        if call.program.has(Trait::Xargs) {
            let certainty = call.input.certainty();
            let marks = call.arguments.values(&["-I", "-J", "--replace"]);
            let mark = marks.first().map_or(EACH_NAME, |mark| &mark.text);
            let mut inner = with_names(inner, mark, certainty);
            if marks.is_empty() {
                inner.push(Arg {
                    splits: certainty >= Certainty::Listed,
                    ..Arg::new(EACH_NAME, certainty)
                });
            }
            self.invoke(&inner, Piped::Nothing);
        } else {
            self.invoke(inner, call.input.clone());
        }
        None
    }

    /// Visits a command line that is passed as an argument.
    fn shell_code(&mut self, code: &Arg, input: Piped) -> Finding {
        if code.text == EACH_NAME {
            return UNSEEN_CODE;
        }
        self.line(&code.text, input);
        match code.certainty {
            Certainty::Literal if !code.glob => READS,
            _ => Finding::ordinary("builds a command from a value that is not known yet"),
        }
    }

    /// Visits the value of a setting that holds a command, such as `PAGER` or `core.sshCommand`.
    pub fn setting(&mut self, name: &str, value: &str) {
        const ENDINGS: [&str; 6] = ["pager", "editor", "visual", "command", "askpass", "external"];
        let name = name.to_ascii_lowercase();
        // `EDITOR=$VISUAL` hands on the user's own choice.
        if ENDINGS.iter().any(|ending| name.ends_with(ending)) && !value.starts_with('$') {
            self.nested(|walker| {
                Some(
                    walker
                        .embedded(InlineCode { finding: READS, commands: vec![value.to_owned()] }),
                )
            });
        }
    }

    /// Judges the programs whose arguments are a language of their own.
    pub fn special(&mut self, call: &ProgramCall) -> Option<Finding> {
        let ProgramCall { program, arguments, .. } = call;
        let code = arguments.values(&program.code);
        let settings = arguments.values(&program.sets).into_iter();
        for (name, value) in settings.filter_map(|setting| setting.text.split_once('=')) {
            self.setting(name, value);
        }
        let finding = if program.has(Trait::Shell) {
            self.shell(call)
        } else if program.has(Trait::Interpreter) {
            self.interpreter(call)
        } else if program.has(Trait::Find) {
            self.find(arguments.all)
        } else if program.has(Trait::Awk) || program.has(Trait::Sed) {
            let judge = if program.has(Trait::Awk) { inline::awk } else { inline::sed };
            let scripts = if code.is_empty() { Vec::from_iter(arguments.operand(0)) } else { code };
            scripts.into_iter().fold(READS, |finding, script| {
                let known = if script.certainty == Certainty::Literal && !script.glob {
                    READS
                } else {
                    CHANGES
                };
                worse(finding, worse(known, self.embedded(judge(&script.text))))
            })
        } else if program.has(Trait::Database) {
            self.statements(call)
        } else if program.has(Trait::Cd) {
            let home = Arg::new("~", Certainty::Literal);
            match arguments.operand(0).unwrap_or(&home) {
                back if back.text == "-" => self.enter(&Arg::new("$OLDPWD", Certainty::Unknown)),
                directory => self.enter(directory),
            }
            READS
        } else if program.has(Trait::Assigns) {
            self.declare(call)
        } else {
            code.into_iter().fold(READS, |finding, line| {
                worse(worse(finding, CHANGES), self.shell_code(line, Piped::Nothing))
            })
        };
        Some(finding)
    }

    fn shell(&mut self, call: &ProgramCall) -> Finding {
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
                self.variables = outer;
                self.here = here;
                worse(known, finding)
            }
            _ if arguments.has(&["-n"]) && arguments.all.len() == 2 => READS,
            Some(file) if !arguments.has(&["-s"]) && !reads_input(file) => {
                self.script_operand(call, file)
            }
            _ => match &call.input {
                Piped::Data(_) => UNSEEN_CODE,
                Piped::Text(text) => {
                    self.line(text, Piped::Nothing);
                    CHANGES
                }
                Piped::File | Piped::Nothing => CHANGES,
            },
        }
    }

    fn interpreter(&mut self, call: &ProgramCall) -> Finding {
        let mut code = call.arguments.values(&call.program.code);
        if call.arguments.operand(0).is_some_and(|subcommand| subcommand.text == "eval") {
            code.extend(call.arguments.operand(1));
        }
        if !code.is_empty() {
            return code.into_iter().fold(CHANGES, |finding, code| {
                let is_hidden = code.certainty != Certainty::Literal && code.text.starts_with('$');
                let seen = if is_hidden { UNSEEN_CODE } else { READS };
                worse(worse(finding, seen), self.embedded(inline::script(&code.text)))
            });
        }
        if let Some(&module) = call.arguments.values(&["-m"]).first() {
            // `python -m twine upload` is as dangerous as `twine upload`.
            let rest =
                call.arguments.all.iter().skip_while(|arg| !arg.text.ends_with(&module.text));
            let command: Vec<_> = [module].into_iter().chain(rest.skip(1)).cloned().collect();
            self.hosting(true, |walker| walker.invoke(&command, Piped::Nothing));
            return CHANGES;
        }
        match (call.arguments.operand(0), &call.input) {
            (Some(file), _) if !reads_input(file) => {
                // `python manage.py flush` is as dangerous as `./manage.py flush`.
                if table::lookup(base_name(&file.text))
                    .is_some_and(|script| script.has(Trait::ProjectCode))
                {
                    self.hosting(true, |walker| {
                        walker.invoke(call.arguments.tail(0), Piped::Nothing)
                    });
                }
                self.script_operand(call, file)
            }
            (_, Piped::Data(_)) => UNSEEN_CODE,
            (_, Piped::Text(text)) => self.embedded(inline::script(text)),
            _ => READS,
        }
    }

    /// Judges the script that is the first operand of a shell or an interpreter.
    fn script_operand(&self, call: &ProgramCall, file: &Arg) -> Finding {
        let rest = call.arguments.tail(0).get(1..).unwrap_or_default();
        let arguments = Arguments::parse(rest, table::unlisted());
        worse(self.script(file), wording::of_task(base_name(&file.text), &arguments))
    }

    /// Visits the shell commands found in another language's code. They are guesses, so one that
    /// does not parse is passed over.
    fn embedded(&mut self, InlineCode { finding, commands }: InlineCode) -> Finding {
        for command in commands {
            if self.spend(command.len()) && syntax::parse(&command, 0).is_ok() {
                self.hosting(true, |walker| walker.line(&command, Piped::Nothing));
            }
        }
        finding
    }

    fn find(&mut self, mut args: &[Arg]) -> Finding {
        const ACTIONS: [&str; 4] = ["-exec", "-execdir", "-ok", "-okdir"];
        let mut deletes_found = false;
        while let Some(start) = args.iter().position(|arg| ACTIONS.contains(&arg.text.as_str())) {
            let rest = args.split_at(start + 1).1;
            let ends = |(index, arg): (usize, &Arg)| {
                let follows_names =
                    || index > 0 && rest.get(index - 1).is_some_and(|a| a.text == EACH_NAME);
                arg.text == ";" || arg.text == "+" && follows_names()
            };
            let (inner, after) =
                rest.split_at(rest.iter().enumerate().position(ends).unwrap_or(rest.len()));
            let command = with_names(inner, EACH_NAME, Certainty::Fact);
            let deleted_before = self.analysis.deleted.len();
            self.is_in_find = command.first().is_some_and(|program| program.text == "rm");
            self.invoke(&command, Piped::Nothing);
            self.is_in_find = false;
            deletes_found |= self.analysis.deleted[deleted_before..]
                .iter()
                .any(|path| base_name(&path.text) == EACH_NAME);
            args = after;
        }
        if deletes_found {
            Finding { only_deletes: true, ..Finding::dangerous("deletes every file it finds") }
        } else {
            READS
        }
    }

    /// Visits `export`, `read` and the like, whose operands name variables.
    fn declare(&mut self, call: &ProgramCall) -> Finding {
        let mut finding = READS;
        for arg in call.arguments.operands() {
            let (name, value) = arg.text.split_once('=').unwrap_or((&arg.text, ""));
            if !name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_') {
                finding = CHANGES;
            } else if call.program.has(Trait::SetsEnvironment) {
                self.export(name, value);
                self.variables.remove(name);
            } else {
                self.assign(name, Some(Arg::new(EACH_NAME, call.input.certainty())));
            }
        }
        finding
    }
}

fn reads_input(file: &Arg) -> bool {
    matches!(&*file.text, "-" | "/dev/stdin" | "/dev/fd/0")
}

/// Returns `args` with each `mark` standing for names of the given `certainty`.
fn with_names(args: &[Arg], mark: &str, certainty: Certainty) -> Vec<Arg> {
    let replace = |arg: &Arg| {
        if mark.is_empty() || !arg.text.contains(mark) {
            return arg.clone();
        }
        Arg {
            text: arg.text.replace(mark, EACH_NAME),
            certainty: certainty.max(arg.certainty),
            ..*arg
        }
    };
    args.iter().map(replace).collect()
}
