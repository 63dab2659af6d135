//! A command's arguments after expansion, sorted into options and operands.

use super::program::{Program, Trait};
use super::value::{Arg, Piped};

/// One call of a program, as the classifier judges it.
pub struct ProgramCall<'a> {
    pub program: &'a Program,
    pub arguments: Arguments<'a>,
    pub input: Piped,
}

pub struct GivenOption {
    pub name: String,
    pub value: Option<Arg>,
    /// How many operands come before it.
    pub position: usize,
    /// Whether this is a word such as `-rf`, whose letters follow as options of their own.
    pub cluster: bool,
    /// This holds for the `-C` of `git -C dir switch`, and not for that of `git switch -C branch`.
    pub changes_directory: bool,
}

impl GivenOption {
    /// Whether it is `name`, or an abbreviation that the program may take for `name`.
    pub fn may_be(&self, name: &str) -> bool {
        self.name == name
            || self.name.len() > 2 && self.name.starts_with("--") && name.starts_with(&self.name)
    }
}

pub struct Arguments<'a> {
    pub all: &'a [Arg],
    pub options: Vec<GivenOption>,
    /// These are indices into `all`.
    operands: Vec<usize>,
    /// Whether an argument of unknown value stands where an option could.
    pub hides_option: bool,
}

impl<'a> Arguments<'a> {
    pub fn parse(all: &'a [Arg], program: &Program) -> Self {
        let mut parsed =
            Self { all, options: Vec::new(), operands: Vec::new(), hides_option: false };
        let mut args = all.iter().enumerate().peekable();
        let mut options_ended = false;
        while let Some((index, arg)) = args.next() {
            let hides_option = arg.may_hide_option() && (arg.splits || !program.has(Trait::Steady));
            parsed.hides_option |= hides_option && !options_ended;
            if options_ended || !arg.text.starts_with('-') || arg.text == "-" {
                parsed.operands.push(index);
                options_ended |= program.has(Trait::OptionsFirst);
            } else if arg.text == "--" {
                options_ended = !program.has(Trait::Steady);
            } else if parsed.add_options(arg, program)
                && let Some(option) = parsed.options.last_mut()
                && let Some(&(_, value)) = args.peek()
            {
                parsed.hides_option |= value.may_hide_option();
                option.value = Some(value.clone());
                // Under another subcommand the option may take no value, so `-x` counts as both.
                args.next_if(|_| {
                    !value.text.starts_with('-') || matches!(&*value.text, "-" | "--")
                });
            }
        }
        parsed
    }

    /// Adds the options in `arg`, and says whether the last one's value is the next argument.
    fn add_options(&mut self, arg: &Arg, program: &Program) -> bool {
        let position = self.operands.len();
        let mut add = |name: &str, value: Option<&str>, cluster| {
            let value = value.map(|value| arg.with_text(value));
            let changes_directory = position == 0 && program.chdir.contains(&name);
            let name = name.to_owned();
            self.options.push(GivenOption { name, value, position, cluster, changes_directory });
        };
        let (name, value) = match arg.text.split_once('=') {
            Some((name, value)) => (name, Some(value)),
            None => (arg.text.as_str(), None),
        };
        let whole =
            name.starts_with("--") || program.has(Trait::SingleDash) || program.knows(&arg.text);
        add(name, value, !whole);
        if whole {
            return value.is_none() && program.takes_value(name);
        }
        let mut letters = arg.text.chars();
        letters.next();
        while let Some(letter) = letters.next() {
            let name = format!("-{letter}");
            let rest = letters.as_str();
            if program.takes_value(&name) {
                add(&name, (!rest.is_empty()).then(|| rest.trim_start_matches('=')), false);
                return rest.is_empty();
            }
            // An option that the table does not know may still have a path attached.
            add(&name, rest.starts_with(['/', '~', '.']).then_some(rest), false);
            if !letter.is_ascii_alphanumeric() || rest.starts_with(['/', '~', '.']) {
                break;
            }
        }
        false
    }

    /// Drops the first operand if it may be no subcommand, but a toolchain such as `+nightly` or the
    /// value of a long option that the table lacks. Says whether it dropped one.
    pub fn skip_doubtful(&mut self, program: &Program) -> bool {
        let [index, _, ..] = self.operands[..] else { return false };
        let may_take = |Arg { text, .. }: &Arg| {
            text.len() > 2 && text.starts_with("--") && !text.contains('=') && !program.knows(text)
        };
        let (before, rest) = self.all.split_at(index);
        let is_toolchain = rest.first().is_some_and(|arg| arg.text.starts_with('+'));
        let is_doubtful = is_toolchain || before.last().is_some_and(may_take);
        if is_doubtful {
            self.operands.remove(0);
        }
        is_doubtful
    }

    pub fn operands(&self) -> impl Iterator<Item = &'a Arg> {
        self.operands.iter().filter_map(|&index| self.all.get(index))
    }

    pub fn operand(&self, position: usize) -> Option<&'a Arg> {
        self.tail(position).first()
    }

    /// Returns every argument from the operand at `position` on.
    pub fn tail(&self, position: usize) -> &'a [Arg] {
        self.operands.get(position).and_then(|&index| self.all.get(index..)).unwrap_or_default()
    }

    pub fn has(&self, names: &[&str]) -> bool {
        self.options.iter().any(|option| names.contains(&option.name.as_str()))
    }

    /// Returns the values given to any of the options `names`.
    pub fn values(&self, names: &[&str]) -> Vec<&Arg> {
        let named =
            self.options.iter().filter(|option| names.iter().any(|name| option.may_be(name)));
        named.filter_map(|option| option.value.as_ref()).collect()
    }
}
