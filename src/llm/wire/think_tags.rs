//! Tells a model's thoughts from its answer where the server leaves both in one text, with the
//! thoughts between tags such as `<think>`.

use std::borrow::Cow;

/// Each opening tag with its closing one.
const TAGS: [(&str, &str); 4] = [
    ("<think>", "</think>"),
    ("<thinking>", "</thinking>"),
    ("<thought>", "</thought>"),
    ("[THINK]", "[/THINK]"),
];
const FENCE: &str = "```";
/// More blank space than this is not held back to see whether a tag follows it.
const MAX_HELD: usize = 32;

pub enum Span<'a> {
    Answer(&'a str),
    Thought(&'a str),
}

/// Splits a stream as it comes. A model thinks before it answers, and an answer may well quote the
/// tags, so they open a thought only until the answer has begun.
#[derive(Default)]
pub struct ThinkTags {
    position: Position,
    /// The end of the last piece, held back because it may be the start of a tag.
    held: String,
}

#[derive(Clone, Copy, Default)]
enum Position {
    #[default]
    BeforeAnswer,
    InThought {
        closing_tag: &'static str,
    },
    /// The blank space that follows a thought is part of neither it nor the answer.
    AfterThought,
    InAnswer,
}

impl ThinkTags {
    pub fn split(&mut self, piece: &str, mut emit: impl FnMut(Span)) {
        let mut joined = std::mem::take(&mut self.held);
        let mut rest = if joined.is_empty() {
            piece
        } else {
            joined.push_str(piece);
            &joined
        };
        while !rest.is_empty() {
            rest = match self.position {
                Position::BeforeAnswer => self.read_opening(rest),
                Position::InThought { closing_tag } => {
                    self.read_thought(rest, closing_tag, &mut emit)
                }
                Position::AfterThought => self.skip_blank_space(rest),
                Position::InAnswer => return emit(Span::Answer(rest)),
            };
        }
    }

    /// Gives up what is held back, since the rest of its tag will not come.
    pub fn release(&mut self, mut emit: impl FnMut(Span)) {
        let held = std::mem::take(&mut self.held);
        match self.position {
            Position::InThought { .. } => emit(Span::Thought(&held)),
            _ => emit(Span::Answer(&held)),
        }
    }

    /// This and the two methods after it each take what they can, and return the rest.
    fn read_opening<'a>(&mut self, text: &'a str) -> &'a str {
        let content = text.trim_start();
        for (opening_tag, closing_tag) in TAGS {
            if let Some(rest) = content.strip_prefix(opening_tag) {
                self.position = Position::InThought { closing_tag };
                return rest;
            }
        }
        if text.len() <= MAX_HELD && TAGS.iter().any(|(tag, _)| tag.starts_with(content)) {
            self.held = text.to_owned();
            return "";
        }
        self.position = Position::InAnswer;
        text
    }

    fn read_thought<'a>(
        &mut self,
        text: &'a str,
        closing_tag: &str,
        emit: &mut impl FnMut(Span),
    ) -> &'a str {
        if let Some((thought, rest)) = text.split_once(closing_tag) {
            emit(Span::Thought(thought));
            self.position = Position::AfterThought;
            return rest;
        }
        let begun = (1..closing_tag.len()).rfind(|length| text.ends_with(&closing_tag[..*length]));
        let (thought, held) = text.split_at(text.len() - begun.unwrap_or(0));
        emit(Span::Thought(thought));
        self.held = held.to_owned();
        ""
    }

    fn skip_blank_space<'a>(&mut self, text: &'a str) -> &'a str {
        let rest = text.trim_start();
        if !rest.is_empty() {
            self.position = Position::BeforeAnswer;
        }
        rest
    }
}

/// Moves a thought out of a finished answer if its opening tag was in the chat template and so was
/// never sent, so that nothing in it runs or goes back as the answer.
pub fn move_shown_thoughts(answer: &mut String, thoughts: &mut String) {
    let (_, closing_tag) = TAGS[0];
    if !thoughts.is_empty() || !answer.contains(closing_tag) {
        return;
    }
    let Some(&(at, first_tag)) = tags_outside_code(answer).first() else { return };
    let thought = &answer[..at];
    let after = &answer[at + first_tag.len()..];
    // A sentence about the tag has it within a line.
    if first_tag == closing_tag && (thought.ends_with('\n') || after.starts_with(['\r', '\n'])) {
        *thoughts += thought;
        *answer = after.trim_start().to_owned();
    }
}

/// The part of an answer that may run. What tags enclose in its midst is shown and kept, since it
/// may be a quotation, but it may as well be a thought. A tag that starts a line needs no closing one.
pub fn outside_think_tags(answer: &str) -> Cow<'_, str> {
    let tags = tags_outside_code(answer);
    if tags.is_empty() {
        return answer.into();
    }
    let mut kept = String::new();
    let mut done = 0;
    // The offset of the tag that is open, and the tag that would close it.
    let mut open: Option<(usize, &str)> = None;
    for (at, tag) in tags {
        let closing_tag = TAGS.iter().find(|(opening, _)| *opening == tag).map(|pair| pair.1);
        match open {
            Some((start, awaited)) if tag == awaited => {
                kept += &answer[done..start];
                done = at + tag.len();
                open = None;
            }
            Some((start, _)) if starts_line(answer, start) => {}
            // The earlier tag was only mentioned if another one opens before it is closed.
            _ => open = closing_tag.map(|closing_tag| (at, closing_tag)).or(open),
        }
    }
    let unclosed = open.map(|(start, _)| start).filter(|start| starts_line(answer, *start));
    (kept + &answer[done..unclosed.unwrap_or(answer.len())]).into()
}

fn starts_line(text: &str, offset: usize) -> bool {
    text[..offset].trim_end_matches([' ', '\t']).chars().next_back().is_none_or(|last| last == '\n')
}

/// The tags that stand in neither fenced nor inline code, with their offsets.
fn tags_outside_code(text: &str) -> Vec<(usize, &'static str)> {
    let mut found = Vec::new();
    let mut line_start = 0;
    let mut is_in_fence = false;
    for line in text.split_inclusive('\n') {
        let mut prose_start = 0;
        if let Some(after_fence) = line.trim_start().strip_prefix(FENCE) {
            is_in_fence = !is_in_fence;
            prose_start = line.len() - after_fence.trim_start_matches('`').len();
        }
        let prose = if is_in_fence { "" } else { &line[prose_start..] };
        let mut is_in_code = false;
        for (at, mark) in prose.match_indices(['`', '<', '[']) {
            let mut tags = TAGS.iter().flat_map(|(opening, closing)| [*opening, *closing]);
            if mark == "`" {
                is_in_code = !is_in_code;
            } else if !is_in_code && let Some(tag) = tags.find(|tag| prose[at..].starts_with(tag)) {
                found.push((line_start + prose_start + at, tag));
            }
        }
        line_start += line.len();
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The answer and the thoughts of a text that comes in pieces of this many characters.
    fn sort(text: &str, piece_size: usize) -> (String, String) {
        let mut answer = String::new();
        let mut thoughts = String::new();
        let mut collect = |span: Span| match span {
            Span::Answer(piece) => answer += piece,
            Span::Thought(piece) => thoughts += piece,
        };
        let mut tags = ThinkTags::default();
        for piece in text.chars().collect::<Vec<_>>().chunks(piece_size) {
            tags.split(&piece.iter().collect::<String>(), &mut collect);
        }
        tags.release(&mut collect);
        move_shown_thoughts(&mut answer, &mut thoughts);
        (answer, thoughts)
    }

    #[test]
    fn thoughts_are_found_at_any_split() {
        let cases = [
            ("<think>é < b</think>\n\nHi", "Hi", "é < b"),
            ("\n <thinking>a</thinking>\n[THINK]b[/THINK]One", "One", "ab"),
            ("<think>never closed </th", "", "never closed </th"),
            ("So\n```sh\nrm x\n```\n</think>\n\nNo.", "No.", "So\n```sh\nrm x\n```\n"),
        ];
        for (text, answer, thoughts) in cases {
            for piece_size in 1..=text.len() {
                assert_eq!(sort(text, piece_size), (answer.into(), thoughts.into()), "{text:?}");
            }
        }
    }

    #[test]
    fn what_tags_enclose_in_an_answer_cannot_run() {
        for (answer, runnable) in [
            ("Well <think>\n```sh\nrm x\n```</think> no.", "Well  no."),
            ("A\n[THINK]b <think> c[/THINK]D\n <thought>\nrm x", "A\nD\n "),
            ("The <think> tag.\nrun\n<think>x</think>", "The <think> tag.\nrun\n"),
            ("```sh\necho '<think>x</think>'\n```", "```sh\necho '<think>x</think>'\n```"),
        ] {
            assert_eq!(outside_think_tags(answer), runnable);
        }
    }

    #[test]
    fn an_answer_about_the_tags_stays_whole() {
        let answers = [
            "Strip `<think>` and\n`</think>`\nfrom it.",
            "Put it between <think> and </think> tags.",
            "```xml\n<think>\nx\n</think>\n```\n",
            "<thin ice\n  \n`` <",
            "It ends with <",
            "Use this prompt:\n<thinking>\nPlan.\n</thinking>\nThen answer.",
            "It prints\n<think>\nand never stops.",
        ];
        for text in answers {
            for piece_size in 1..=text.len() {
                assert_eq!(sort(text, piece_size), (text.into(), String::new()));
            }
        }
    }
}
