//! Works out as much of a word's value as the command line itself gives away.

use super::analysis::Class;
use super::syntax::{Word, WordPart};
use super::value::{Arg, Certainty, PROCESS_FILE, Piped};
use super::walker::Walker;

/// Braces that give more words than this count as unknown.
const MAX_BRACE_WORDS: usize = 64;

impl Walker {
    /// Returns the arguments that `words` become. Commands inside them are visited on the way.
    pub fn expand_all(&mut self, words: &[Word]) -> Vec<Arg> {
        let mut args = Vec::new();
        for word in words {
            let arg = self.expand(word);
            match brace_words(word, &arg.text) {
                Some(texts) if self.spend(texts.iter().map(String::len).sum()) => {
                    args.extend(texts.into_iter().map(|text| Arg { text, ..arg }));
                }
                _ => args.push(Arg { certainty: Certainty::Unknown, splits: true, ..arg }),
            }
        }
        args
    }

    pub fn expand(&mut self, word: &Word) -> Arg {
        self.concatenate(&word.0)
    }

    fn concatenate(&mut self, parts: &[WordPart]) -> Arg {
        let mut whole = Arg::default();
        for part in parts {
            let value = self.value_of(part);
            if !self.spend(value.text.len()) {
                break;
            }
            whole.text.push_str(&value.text);
            whole.certainty = whole.certainty.max(value.certainty);
            whole.glob |= value.glob;
            whole.splits |= value.splits;
        }
        whole
    }

    fn value_of(&mut self, part: &WordPart) -> Arg {
        let (mut value, quoted) = match part {
            WordPart::Quoted(text) => (Arg::new(text, Certainty::Literal), true),
            WordPart::Bare(text) => (Arg::new(text, Certainty::Literal), false),
            WordPart::Variable { name, quoted } => (self.variable(name), *quoted),
            WordPart::Substitution { nodes, quoted } => {
                let certainty = self.subshell(nodes, Piped::Nothing).certainty();
                (Arg::new("$(...)", certainty), *quoted)
            }
            WordPart::Process(nodes) => {
                self.subshell(nodes, Piped::Data(Certainty::Unknown));
                (Arg::new(PROCESS_FILE, Certainty::Literal), true)
            }
            WordPart::Computed { parts, evaluates } => {
                self.concatenate(parts);
                if *evaluates {
                    self.effect("${...}", Class::Ordinary, "evaluates an expression");
                }
                (Arg::new("${...}", Certainty::Unknown), false)
            }
        };
        if !quoted {
            if value.certainty == Certainty::Literal && value.text.contains([' ', '\t', '\n']) {
                value.certainty = Certainty::Unknown;
            }
            let opens_set = value.text.contains('[') && !matches!(&*value.text, "[" | "[[");
            value.glob |= opens_set || value.text.contains(['*', '?']);
            value.splits = value.certainty >= Certainty::Listed;
        }
        value
    }

    fn variable(&self, name: &str) -> Arg {
        match (self.variables.get(name), name) {
            (Some(value), _) => Arg { splits: false, ..value.clone() },
            (None, "HOME") => Arg::new("~", Certainty::Literal),
            (None, "PWD") => Arg::new(".", Certainty::Literal),
            (None, "?" | "$" | "#" | "!" | "RANDOM" | "USER" | "UID") => {
                Arg::new(format!("${name}"), Certainty::Fact)
            }
            (None, _) => Arg::new(format!("${name}"), Certainty::Unknown),
        }
    }
}

/// Returns the words that `{a,b}` makes of `text`, the value of `word`, unless that is too hard.
fn brace_words(word: &Word, text: &str) -> Option<Vec<String>> {
    let bare: String = word
        .0
        .iter()
        .filter_map(|part| if let WordPart::Bare(text) = part { Some(&**text) } else { None })
        .collect();
    if !(bare.contains('{') && (bare.contains(',') || bare.contains(".."))) {
        return Some(vec![text.to_owned()]);
    }
    let signs = |text: &str| text.matches(['{', ',', '}']).count();
    if signs(&bare) != signs(text) {
        return None;
    }
    let mut done = Vec::new();
    let mut pending = vec![text.to_owned()];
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

#[cfg(test)]
mod tests {
    use crate::policy::shell::classify;

    fn last_command(line: &str) -> String {
        classify(line).commands.pop().expect("the line has a command").text
    }

    #[test]
    fn braces_and_certain_variables_are_expanded() {
        assert_eq!(last_command("cat a.{rs,md}"), "cat a.rs a.md");
        assert_eq!(last_command("cat 'a.{rs,md}'"), "cat a.{rs,md}");
        assert_eq!(last_command("f=a.rs; cat $f $HOME/b"), "cat a.rs ~/b");
    }

    #[test]
    fn a_value_that_may_not_have_been_assigned_stays_unknown() {
        assert!(classify("ls && f=a.rs; cat $f").hides_paths);
        assert!(classify("cat {a..z}").hides_paths);
        assert!(!classify("f=a.rs; cat $f").hides_paths);
    }
}
