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

#[derive(Default)]
pub struct Line {
    pub text: String,
    /// The shell's own state at the end of `text`.
    quote: Option<char>,
    escaped: bool,
    word: String,
    has_program: bool,
    /// From here on, no quoting can be trusted.
    plain_only: bool,
    has_interpreter: bool,
}

impl Line {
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
            match (self.quote, c) {
                _ if std::mem::take(&mut self.escaped) => self.word.push(c),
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

    /// Adds the value as part of one word. `None` where quoting cannot keep it text.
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
