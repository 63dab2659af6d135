//! Values as far as a command line gives them away: arguments, and what flows through pipes.

/// The shell passes such a pipe in place of `<(...)`.
pub const PROCESS_FILE: &str = "/dev/fd/63";

/// This stands for the names that `find`, `xargs` or `read` pass to a command.
pub const EACH_NAME: &str = "{}";

/// How much is known of a value before the command runs.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Certainty {
    /// Its text is all there is to it.
    #[default]
    Literal,
    /// It is a commit id, a number or a path below a checked directory, and never an option.
    Fact,
    /// It is the name of a file in a directory that was checked. It might start with a dash.
    Listed,
    Unknown,
}

#[derive(Clone, Default)]
pub struct Arg {
    /// The value, with a stand-in for each part that is not known.
    pub text: String,
    pub certainty: Certainty,
    /// Whether it holds a live wildcard.
    pub glob: bool,
    /// Whether an unknown part is unquoted, and so may become several arguments.
    pub splits: bool,
}

impl Arg {
    pub fn new(text: impl Into<String>, certainty: Certainty) -> Self {
        Self { text: text.into(), certainty, ..Self::default() }
    }

    pub fn with_text(&self, text: &str) -> Self {
        Self { text: text.to_owned(), ..*self }
    }

    /// Whether it could turn out to be an option that its text does not show.
    pub fn may_hide_option(&self) -> bool {
        let name = self.text.split('=').next().unwrap_or_default();
        self.certainty >= Certainty::Listed
            && (self.splits || self.text.starts_with(['$', '{', '-']))
            || self.glob && name.starts_with('-') && name.contains(['*', '?', '['])
    }
}

pub fn join(args: &[Arg]) -> String {
    args.iter().map(|arg| arg.text.as_str()).collect::<Vec<_>>().join(" ")
}

pub fn base_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// What flows into or out of a command.
#[derive(Clone, Default)]
pub enum Piped {
    #[default]
    Nothing,
    /// The line spells this text out.
    Text(std::rc::Rc<str>),
    /// It is the content of a file.
    File,
    /// It is another command's output.
    Data(Certainty),
}

impl Piped {
    pub fn certainty(&self) -> Certainty {
        if let Self::Data(certainty) = self { *certainty } else { Certainty::Unknown }
    }
}
