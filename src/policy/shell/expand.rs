//! Works out as much of a word's value as the command line itself gives away.

use super::{
    Class,
    arguments::{Arg, Origin},
    syntax::{Part, Word},
    walk::{Stream, Walker},
};

/// Braces that give more words than this count as unknown.
const MAX_BRACE_WORDS: usize = 64;

/// Stands for the pipe that the shell passes in place of `<(...)`.
pub const PROCESS_FILE: &str = "/dev/fd/63";

impl Walker {
    /// The arguments that `words` become. Commands inside them are visited on the way.
    pub fn expand_all(&mut self, words: &[Word]) -> Vec<Arg> {
        let mut args = Vec::new();
        for word in words {
            let arg = self.expand(word);
            match brace_words(word, &arg.text) {
                Some(texts) if self.spend(texts.iter().map(String::len).sum()) => {
                    args.extend(texts.into_iter().map(|text| Arg { text, ..arg }));
                }
                _ => args.push(Arg { origin: Origin::Unknown, splits: true, ..arg }),
            }
        }
        args
    }

    pub fn expand(&mut self, word: &Word) -> Arg {
        self.concatenate(&word.0)
    }

    fn concatenate(&mut self, parts: &[Part]) -> Arg {
        let mut whole = Arg::default();
        for part in parts {
            let value = self.value_of(part);
            if !self.spend(value.text.len()) {
                break;
            }
            whole.text.push_str(&value.text);
            whole.origin = whole.origin.max(value.origin);
            whole.glob |= value.glob;
            whole.splits |= value.splits;
        }
        whole
    }

    fn value_of(&mut self, part: &Part) -> Arg {
        let (mut value, quoted) = match part {
            Part::Quoted(text) => (Arg::new(text, Origin::Literal), true),
            Part::Bare(text) => (Arg::new(text, Origin::Literal), false),
            Part::Variable { name, quoted } => (self.variable(name), *quoted),
            Part::Substitution { nodes, quoted } => {
                let origin = self.subshell(nodes, Stream::Nothing).origin();
                (Arg::new("$(...)", origin), *quoted)
            }
            Part::Process(nodes) => {
                self.subshell(nodes, Stream::Data(Origin::Unknown));
                (Arg::new(PROCESS_FILE, Origin::Literal), true)
            }
            Part::Computed { parts, evaluates } => {
                self.concatenate(parts);
                if *evaluates {
                    self.effect("${...}", Class::Ordinary, "evaluates an expression");
                }
                (Arg::new("${...}", Origin::Unknown), false)
            }
        };
        if !quoted {
            if value.origin == Origin::Literal && value.text.contains([' ', '\t', '\n']) {
                value.origin = Origin::Unknown;
            }
            let opens_set = value.text.contains('[') && !matches!(&*value.text, "[" | "[[");
            value.glob |= opens_set || value.text.contains(['*', '?']);
            value.splits = value.origin >= Origin::Listed;
        }
        value
    }

    fn variable(&self, name: &str) -> Arg {
        match (self.variables.get(name), name) {
            (Some(value), _) => Arg { splits: false, ..value.clone() },
            (None, "HOME") => Arg::new("~", Origin::Literal),
            (None, "PWD") => Arg::new(".", Origin::Literal),
            (None, "?" | "$" | "#" | "!" | "RANDOM" | "USER" | "UID") => {
                Arg::new(format!("${name}"), Origin::Fact)
            }
            (None, _) => Arg::new(format!("${name}"), Origin::Unknown),
        }
    }
}

/// The words that `{a,b}` makes of `text`, the value of `word`; `None` if that is too hard to say.
fn brace_words(word: &Word, text: &str) -> Option<Vec<String>> {
    let bare: String = word
        .0
        .iter()
        .filter_map(|part| if let Part::Bare(text) = part { Some(&**text) } else { None })
        .collect();
    if !(bare.contains('{') && (bare.contains(',') || bare.contains(".."))) {
        return Some(vec![text.to_owned()]);
    }
    let signs = |text: &str| text.matches(['{', ',', '}']).count();
    if signs(&bare) != signs(text) {
        return None;
    }
    let (mut done, mut pending) = (Vec::new(), vec![text.to_owned()]);
    for _ in 0..2 * MAX_BRACE_WORDS {
        let Some(text) = pending.pop() else { return Some(done) };
        let Some((head, rest)) = text.rsplit_once('{') else {
            done.push(text);
            continue;
        };
        let (choices, tail) = rest.split_once('}')?;
        let is_range = choices.chars().all(|c| c.is_ascii_digit() || c == '.');
        if choices.matches(',').count() > MAX_BRACE_WORDS
            || !is_range && choices.contains("..") && !choices.contains(',')
        {
            return None;
        }
        pending.extend(choices.rsplit(',').map(|choice| format!("{head}{choice}{tail}")));
    }
    None
}
