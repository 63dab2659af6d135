//! HTML as text in the manner of markdown.

use super::tokens::{self, Tag, Token};

/// Keeps headings, lists, links, code and table rows.
pub fn to_text(html: &str) -> String {
    let mut page = Page::default();
    tokens::read(html, |token| match token {
        Token::Text(text) => page.text(text),
        Token::Open(tag) => page.tag(&tag.name, Some(tag)),
        Token::Close(name) => page.tag(name, None),
    });
    page.out.trim().to_owned()
}

/// Keeps only the words.
pub fn words(html: &str) -> String {
    let mut words = String::new();
    tokens::read(html, |token| {
        if let Token::Text(text) = token {
            words += text;
        }
    });
    words
}

#[derive(Default)]
struct Page {
    out: String,
    /// Line breaks, a space, and marks such as `- ` wait in these three fields until text follows.
    breaks: usize,
    space: bool,
    marks: String,
    /// The open link's target, and whether it has text yet.
    link: Option<(String, bool)>,
    preformatted: bool,
    /// How many lists are open.
    lists: usize,
}

impl Page {
    fn text(&mut self, text: &str) {
        if self.preformatted {
            return self.write(&text.replace("\r\n", "\n"));
        }
        for (index, word) in text.split(char::is_whitespace).enumerate() {
            self.space |= index > 0;
            self.write(word);
        }
    }

    fn write(&mut self, text: &str) {
        if text.is_empty() {
            return;
        }
        self.out += &"\n\n"[..self.breaks];
        self.out.extend((self.space && self.breaks == 0).then_some(' '));
        self.out += &std::mem::take(&mut self.marks);
        if let Some((_, has_text @ false)) = &mut self.link {
            *has_text = true;
            self.out.push('[');
        }
        self.out += text;
        self.breaks = 0;
        self.space = false;
    }

    /// `start` is missing for an end tag.
    fn tag(&mut self, name: &str, start: Option<&Tag>) {
        let opens = start.is_some();
        match (name, opens) {
            ("pre", _) if opens != self.preformatted => {
                self.preformatted = opens;
                self.breaks = if opens { 2 } else { usize::from(!self.out.ends_with('\n')) };
                self.write("```");
                self.breaks = if opens { 1 } else { 2 };
            }
            ("br", _) if self.preformatted => self.write("\n"),
            _ if self.preformatted => {}
            ("a", _) => {
                if let Some((target, true)) = self.link.take() {
                    self.out += &format!("]({target})");
                }
                let leads_away = |to: &String| {
                    !to.is_empty() && !to.starts_with('#') && !to.starts_with("javascript:")
                };
                self.link = start
                    .map(|tag| tag.href.clone())
                    .filter(leads_away)
                    .map(|target| (target, false));
            }
            ("code", true) => self.write("`"),
            ("code", false) => self.out.push('`'),
            ("img", _) => self.text(start.map_or("", |tag| &tag.alt)),
            ("h1" | "h2" | "h3" | "h4" | "h5" | "h6", _) => {
                let level = name[1..].parse().unwrap_or(1);
                self.breaks = 2;
                self.marks = if opens { "#".repeat(level) + " " } else { String::new() };
            }
            ("ul" | "ol", _) => {
                self.lists = if opens { self.lists + 1 } else { self.lists.saturating_sub(1) };
                self.breaks = if self.lists > usize::from(opens) { 1 } else { 2 };
            }
            ("li", true) => {
                self.breaks = self.breaks.max(1);
                self.marks = "  ".repeat(self.lists.clamp(1, 6) - 1) + "- ";
            }
            ("td" | "th", true) => {
                self.space = true;
                self.marks = "| ".into();
            }
            ("li" | "td" | "th", false) => self.marks.clear(),
            ("p" | "div", _) if self.marks == "| " => {}
            ("p" | "table" | "blockquote" | "title" | "hr" | "dl", _) => self.breaks = 2,
            (
                "br" | "div" | "tr" | "dt" | "dd" | "section" | "article" | "header" | "footer"
                | "nav" | "main" | "aside" | "summary" | "figure" | "form",
                _,
            ) => self.breaks = self.breaks.max(1),
            ("button" | "label" | "input", _) => self.space = true,
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_not_for_reading_is_left_out() {
        let html = "<script>a = '<p>'</script><svg><text>x</text></svg><!-- y --><noscript><b>z &lt;</b></noscript>";
        assert_eq!(to_text(html), "z <");
    }

    #[test]
    fn a_link_without_text_or_target_leaves_no_mark() {
        assert_eq!(
            to_text("<a href=/a></a><a>b</a> <A HREF='/c?d&amp;e'><img alt=f></A>"),
            "b [f](/c?d&e)"
        );
    }
}
