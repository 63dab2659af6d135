//! Builds a shell command from a template's text and typed values, which must stay data.

/// Inside these, quotes do not work as they do outside.
const NESTING: [&str; 8] = ["`", "$(", "${", "$[", "$'", "((", "[[", "<<"];
/// These read their arguments as shell text a second time.
const SHELLS: &str = "eval sh bash zsh dash ksh fish ssh watch su trap";
/// These read a quoted argument as their own program.
const INTERPRETERS: &str = "python python3 node perl ruby php osascript";
/// After these, the program to run is still to come.
const LAUNCHERS: &str = "! { if then elif else while until do time env exec command builtin \
    sudo doas nohup nice timeout xargs eval source . sh bash zsh dash ksh fish watch";

/// A command as it is being written, with the state that a shell would be in at its end.
#[derive(Default)]
pub struct ShellLine {
    pub text: String,
    /// The quote that is open at the end of `text`.
    quote: Option<char>,
    /// Whether `text` ends in a backslash that applies to the next character.
    escaped: bool,
    /// The word that `text` ends in, without its quotes.
    word: String,
    /// Whether the command at the end of `text` has named its program. Until it has, a value would
    /// be run as the program.
    has_program: bool,
    /// No quoting can be trusted from here on, so only values that need none are taken.
    plain_only: bool,
    /// Whether the command gives an interpreter its program as an argument, as `python -c` does.
    has_interpreter: bool,
}

impl ShellLine {
    /// `command` is the template's whole command.
    pub fn new(command: &str) -> Self {
        let words = || command.split(|c: char| c.is_whitespace() || "/;|&(".contains(c));
        let has = |list| words().any(|word| is_in(list, word));
        Self {
            plain_only: has(SHELLS),
            has_interpreter: has(INTERPRETERS) && has("-c -e -p -r --eval"),
            ..Self::default()
        }
    }

    pub fn push_shell(&mut self, text: &str) {
        for c in text.chars() {
            self.text.push(c);
            self.plain_only |= NESTING.iter().any(|opening| self.text.ends_with(opening));
            let is_escaped = std::mem::take(&mut self.escaped);
            match (self.quote, c) {
                _ if is_escaped => self.word.push(c),
                (None | Some('"'), '\\') => self.escaped = true,
                (None, '"' | '\'') => self.quote = Some(c),
                (Some(open), _) if open == c => self.quote = None,
                (None, ';' | '|' | '&' | '(' | '`') | (Some('"'), '`') => self.start_command(),
                (Some('"'), '(') if self.text.ends_with("$(") => self.start_command(),
                (None, '#') => self.plain_only = true,
                (None, _) if c.is_whitespace() => self.end_word(),
                _ => self.word.push(c),
            }
        }
    }

    /// Adds the value as part of one word. Gives `None` where quoting cannot keep it text.
    pub fn push_value(&mut self, value: &str) -> Option<()> {
        let is_program = !self.has_program && self.word.is_empty();
        if is_program || self.escaped || self.text.ends_with('$') {
            return None;
        }
        if value.chars().all(|c| c.is_alphanumeric() || "_-./:,@+".contains(c)) {
            self.text += value;
        } else if self.plain_only || (self.has_interpreter && self.quote.is_some()) {
            return None;
        } else {
            // Any open quote is closed around the value.
            let open = self.quote.map(String::from).unwrap_or_default();
            self.text += &format!("{open}'{}'{open}", value.replace('\'', r"'\''"));
        }
        // Only the fact that the word is no longer empty matters from here on.
        self.word.push('x');
        Some(())
    }

    fn start_command(&mut self) {
        self.word.clear();
        self.has_program = false;
    }

    fn end_word(&mut self) {
        let word = std::mem::take(&mut self.word);
        let name = word.rsplit('/').next().unwrap_or_default();
        let is_option = word.starts_with(|c: char| c == '-' || c.is_ascii_digit());
        self.has_program |=
            !(word.is_empty() || is_option || word.contains('=') || is_in(LAUNCHERS, name));
    }
}

fn is_in(list: &str, word: &str) -> bool {
    list.split(' ').any(|listed| listed == word)
}
