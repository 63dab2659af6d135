//! Tells a model's thoughts from its answer where the server leaves both in one text, with the
//! thoughts between tags such as `<think>`.

/// Each opening tag with its closing one.
const TAGS: [(&str, &str); 4] = [
    ("<think>", "</think>"),
    ("<thinking>", "</thinking>"),
    ("<thought>", "</thought>"),
    ("[THINK]", "[/THINK]"),
];
const FENCE: &str = "```";
/// A line that is indented further than this opens neither a thought nor a fence.
const MAX_INDENT: usize = 8;

pub enum Span<'a> {
    Answer(&'a str),
    Thought(&'a str),
}

/// Splits a stream as it comes. An answer may well mention a tag, so one opens a thought here only
/// at the start of a line, and outside fenced code.
#[derive(Default)]
pub struct ThinkTags {
    position: Position,
    is_in_fence: bool,
    /// The end of the last piece, held back because it may be the start of a tag or a fence.
    held: String,
}

#[derive(Clone, Copy, Default)]
enum Position {
    #[default]
    LineStart,
    InLine,
    InThought {
        closing_tag: &'static str,
    },
    /// The blank space that follows a thought is part of neither it nor the answer.
    AfterThought,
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
                Position::LineStart => self.read_line_start(rest),
                Position::InLine => self.read_line(rest, &mut emit),
                Position::InThought { closing_tag } => {
                    self.read_thought(rest, closing_tag, &mut emit)
                }
                Position::AfterThought => self.skip_blank_space(rest),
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

    /// This and the three methods after it each take what they can, and return the rest.
    fn read_line_start<'a>(&mut self, text: &'a str) -> &'a str {
        let content = text.trim_start_matches([' ', '\t']);
        self.position = Position::InLine;
        if text.len() - content.len() > MAX_INDENT {
            return text;
        }
        let tags = if self.is_in_fence { &[][..] } else { &TAGS[..] };
        for (opening_tag, closing_tag) in tags {
            if let Some(rest) = content.strip_prefix(opening_tag) {
                self.position = Position::InThought { closing_tag };
                return rest;
            }
        }
        if content.starts_with(FENCE) {
            self.is_in_fence = !self.is_in_fence;
        } else if FENCE.starts_with(content) || tags.iter().any(|(tag, _)| tag.starts_with(content))
        {
            self.position = Position::LineStart;
            self.held = text.to_owned();
            return "";
        }
        text
    }

    fn read_line<'a>(&mut self, text: &'a str, emit: &mut impl FnMut(Span)) -> &'a str {
        let mut end = text.len();
        if let Some(newline) = memchr::memchr(b'\n', text.as_bytes()) {
            end = newline + 1;
            self.position = Position::LineStart;
        }
        emit(Span::Answer(&text[..end]));
        &text[end..]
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
            self.position = Position::LineStart;
        }
        rest
    }
}

/// Moves the thoughts that could not be told while they streamed out of a finished answer, so that
/// nothing in them runs or goes back as the answer. Those are a thought of several lines that opened
/// in mid-line, and one whose opening tag was in the chat template and so was never sent.
pub fn move_shown_thoughts(answer: &mut String, thoughts: &mut String) {
    let (opening_tag, closing_tag) = TAGS[0];
    if !answer.contains(closing_tag) {
        return;
    }
    let mut kept = String::new();
    // The answer is sorted up to `done`. The open thought's tag is at `opened`, its text after that.
    let mut done = 0;
    let mut opened = thoughts.is_empty().then_some(0);
    for at in tags_outside_code(answer) {
        if answer[at..].starts_with(opening_tag) {
            opened = Some(at);
        } else if let Some(start) = opened.take() {
            let thought = &answer[start..at];
            let after = &answer[at + closing_tag.len()..];
            let has_own_line = thought.ends_with('\n') || after.starts_with(['\r', '\n']);
            // A sentence about the tags has them within one line.
            if has_own_line || (thought.starts_with(opening_tag) && thought.contains('\n')) {
                kept += &answer[done..start];
                *thoughts += thought.trim_start_matches(opening_tag);
                done = at + closing_tag.len();
            }
        }
    }
    if done > 0 {
        kept += &answer[done..];
        *answer = kept.trim_start().to_owned();
    }
}

/// The offsets of `<think>` and `</think>` where they stand in neither fenced nor inline code.
fn tags_outside_code(text: &str) -> Vec<usize> {
    let (opening_tag, closing_tag) = TAGS[0];
    let mut offsets = Vec::new();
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
        for (at, mark) in prose.match_indices(['`', '<']) {
            let is_tag =
                prose[at..].starts_with(opening_tag) || prose[at..].starts_with(closing_tag);
            if mark == "`" {
                is_in_code = !is_in_code;
            } else if is_tag && !is_in_code {
                offsets.push(line_start + prose_start + at);
            }
        }
        line_start += line.len();
    }
    offsets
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
            (" <thinking>a</thinking>One\n[THINK]b[/THINK]Two", "One\nTwo", "ab"),
            ("<think>never closed </th", "", "never closed </th"),
            ("So\n```sh\nrm x\n```\n</think>\n\nNo.", "No.", "So\n```sh\nrm x\n```\n"),
            ("Well <think>\n```sh\nrm x\n```</think> no.", "Well  no.", "\n```sh\nrm x\n```"),
        ];
        for (text, answer, thoughts) in cases {
            for piece_size in 1..=text.len() {
                assert_eq!(sort(text, piece_size), (answer.into(), thoughts.into()), "{text:?}");
            }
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
        ];
        for text in answers {
            for piece_size in 1..=text.len() {
                assert_eq!(sort(text, piece_size), (text.into(), String::new()));
            }
        }
    }
}
