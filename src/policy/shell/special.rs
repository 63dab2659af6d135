//! Follows the commands and the code that one command hands on: wrappers, shells and interpreters.

use super::{
    Class,
    arguments::{Arg, Origin, join},
    inline,
    invoke::{CHANGES, Call, Finding, READS, UNSEEN_CODE, base_name, worse},
    syntax, table,
    walk::{Stream, Walker},
};

/// Stands for the names that `find`, `xargs` or `read` pass to a command.
const EACH_NAME: &str = "{}";

impl Walker {
    /// Visits the command that a wrapper starts, whose first word is the operand `at`.
    pub fn launch(&mut self, call: &Call, at: usize) -> Option<Finding> {
        let mut inner = call.arguments.tail(at);
        while let [first, rest @ ..] = inner
            && let Some((name, value)) = first.text.split_once('=')
            && call.program.has("sets-environment")
        {
            self.export(name, value);
            inner = rest;
        }
        let is_line = inner.first().is_some_and(|first| first.text.contains(' '));
        if is_line || call.program.has("takes-line") {
            let origin = inner.iter().map(|arg| arg.origin).max()?;
            return Some(worse(
                CHANGES,
                self.shell_code(&Arg::new(join(inner), origin), call.input.clone()),
            ));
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
        if code.text == EACH_NAME {
            return (Class::Dangerous, UNSEEN_CODE);
        }
        self.line(&code.text, input);
        match code.origin {
            Origin::Literal if !code.glob => READS,
            _ => (Class::Ordinary, "builds a command from a value that is not known yet"),
        }
    }

    /// Visits the value of a setting that holds a command, such as `PAGER` or `core.sshCommand`.
    pub fn setting(&mut self, name: &str, value: &str) {
        const ENDINGS: [&str; 6] = ["pager", "editor", "visual", "command", "askpass", "external"];
        let name = name.to_ascii_lowercase();
        // `EDITOR=$VISUAL` hands on the user's own choice.
        if ENDINGS.iter().any(|ending| name.ends_with(ending)) && !value.starts_with('$') {
            self.nested(|walker| Some(walker.embedded((READS, vec![value.to_owned()]))));
        }
    }

    /// Judges the programs whose arguments are a language of their own.
    pub fn special(&mut self, call: &Call) -> Option<Finding> {
        let Call { program, arguments, input } = call;
        let code = arguments.values(&program.code);
        let settings = arguments.values(&program.sets).into_iter();
        for (name, value) in settings.filter_map(|setting| setting.text.split_once('=')) {
            self.setting(name, value);
        }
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
                let known =
                    if script.origin == Origin::Literal && !script.glob { READS } else { CHANGES };
                worse(finding, worse(known, self.embedded(judge(&script.text))))
            })
        } else if program.has("database") {
            let piped = if let Stream::Text(text) = input { &**text } else { "" };
            let values = arguments.options.iter().filter_map(|option| option.value.as_ref());
            let texts = arguments.all.iter().chain(values).map(|arg| &*arg.text).chain([piped]);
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
        let mut code = call.arguments.values(&call.program.code);
        if call.arguments.operand(0).is_some_and(|subcommand| subcommand.text == "eval") {
            code.extend(call.arguments.operand(1));
        }
        if !code.is_empty() {
            return code.into_iter().fold(CHANGES, |finding, code| {
                let is_hidden = code.origin != Origin::Literal && code.text.starts_with('$');
                let seen = if is_hidden { (Class::Dangerous, UNSEEN_CODE) } else { READS };
                worse(worse(finding, seen), self.embedded(inline::script(&code.text)))
            });
        }
        if let Some(&module) = call.arguments.values(&["-m"]).first() {
            // `python -m twine upload` is as dangerous as `twine upload`.
            let rest =
                call.arguments.all.iter().skip_while(|arg| !arg.text.ends_with(&module.text));
            let command: Vec<_> = [module].into_iter().chain(rest.skip(1)).cloned().collect();
            self.hosting(true, |walker| walker.invoke(&command, Stream::Nothing));
            return CHANGES;
        }
        match (call.arguments.operand(0), &call.input) {
            (Some(file), _) if !reads_input(file) => {
                // `python manage.py flush` is as dangerous as `./manage.py flush`.
                if table::lookup(base_name(&file.text))
                    .is_some_and(|script| script.has("project-code"))
                {
                    self.hosting(true, |walker| {
                        walker.invoke(call.arguments.tail(0), Stream::Nothing)
                    });
                }
                self.script(file)
            }
            (_, Stream::Data(_)) => (Class::Dangerous, UNSEEN_CODE),
            (_, Stream::Text(text)) => self.embedded(inline::script(text)),
            _ => READS,
        }
    }

    /// Visits the shell commands found in another language's code. They are guesses, so one that
    /// does not parse is passed over.
    fn embedded(&mut self, (finding, commands): (Finding, Vec<String>)) -> Finding {
        for command in commands {
            if self.spend(command.len()) && syntax::parse(&command, 0).is_ok() {
                self.hosting(true, |walker| walker.line(&command, Stream::Nothing));
            }
        }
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
                self.assign(name, Some(Arg::new(EACH_NAME, call.input.origin())));
            }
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
