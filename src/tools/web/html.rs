//! HTML as markdown-like text, in one pass and with no tree: a parser that builds one takes
//! minutes and gigabytes over a few megabytes of badly nested tags.

use html_escape::decode_html_entities;

/// Elements whose content is not for reading.
const UNREAD: &[&str] = &["script", "style", "svg", "template", "iframe", "select"];

/// Keeps headings, lists, links, code and table rows.
pub fn to_text(html: &str) -> String {
    let mut page = Page::default();
    for (text, tag) in pieces(html) {
        page.text(&decode_html_entities(text));
        page.tag(tag);
    }
    page.out.trim().to_owned()
}

/// Only the words.
pub fn words(html: &str) -> String {
    pieces(html).map(|(text, _)| decode_html_entities(text)).collect()
}

/// A start tag's attribute, with entities decoded.
pub fn attribute(tag: &str, name: &str) -> Option<String> {
    let is_whole = |(at, _): &(usize, _)| tag[..*at].ends_with(char::is_whitespace);
    let (at, _) = tag.to_ascii_lowercase().match_indices(&format!("{name}=")).find(is_whole)?;
    let rest = &tag[at + name.len() + 1..];
    let value = match rest.chars().next()? {
        quote @ ('"' | '\'') => rest[1..].split(quote).next(),
        _ => rest.split_whitespace().next(),
    };
    Some(decode_html_entities(value?).into_owned())
}

#[derive(Default)]
struct Page {
    out: String,
    /// Line breaks, a space, and marks such as `- `: all written only if text follows.
    breaks: usize,
    space: bool,
    marks: String,
    /// The open link's target, and whether it has text yet.
    link: Option<(String, bool)>,
    preformatted: bool,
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
        (self.breaks, self.space) = (0, false);
    }

    fn tag(&mut self, tag: &str) {
        let (name, opens) = (name_of(tag), !tag.starts_with('/'));
        match (name.as_str(), opens) {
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
                let leads_away =
                    |to: &String| !to.starts_with('#') && !to.starts_with("javascript:");
                self.link = attribute(tag, "href").filter(leads_away).map(|target| (target, false));
            }
            ("code", true) => self.write("`"),
            ("code", false) => self.out.push('`'),
            ("img", _) => self.text(&attribute(tag, "alt").unwrap_or_default()),
            ("h1" | "h2" | "h3" | "h4" | "h5" | "h6", _) => {
                let level = name[1..].parse().unwrap_or(1);
                (self.breaks, self.marks) =
                    (2, if opens { "#".repeat(level) + " " } else { String::new() });
            }
            ("ul" | "ol", _) => {
                self.lists = if opens { self.lists + 1 } else { self.lists.saturating_sub(1) };
                self.breaks = if self.lists > usize::from(opens) { 1 } else { 2 };
            }
            ("li", true) => {
                self.breaks = self.breaks.max(1);
                self.marks = "  ".repeat(self.lists.clamp(1, 6) - 1) + "- ";
            }
            ("td" | "th", true) => (self.space, self.marks) = (true, "| ".into()),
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

fn name_of(tag: &str) -> String {
    let name = tag.strip_prefix('/').unwrap_or(tag).chars();
    name.take_while(|c| c.is_ascii_alphanumeric() || *c == '-')
        .map(|c| c.to_ascii_lowercase())
        .collect()
}

/// Each run of text, and the inside of the tag after it. Comments and `UNREAD` are passed over.
fn pieces(mut rest: &str) -> impl Iterator<Item = (&str, &str)> {
    std::iter::from_fn(move || {
        let starts_tag = |c: char| c.is_ascii_alphabetic() || "/!?".contains(c);
        let start = rest.match_indices('<').find(|(at, _)| rest[at + 1..].starts_with(starts_tag));
        let Some((at, _)) = start else {
            return Some((std::mem::take(&mut rest), "")).filter(|(text, _)| !text.is_empty());
        };
        let (text, inside) = (&rest[..at], &rest[at + 1..]);
        let tag;
        (tag, rest) = match inside.starts_with("!--") {
            true => ("", inside.split_once("-->").unwrap_or_default().1),
            false => split_tag(inside),
        };
        let name = name_of(tag);
        if UNREAD.contains(&name.as_str()) && !tag.starts_with('/') && !tag.ends_with('/') {
            let end = rest.match_indices("</").find(|(at, _)| name_of(&rest[at + 1..]) == name);
            rest = end.map_or("", |(at, _)| &rest[at..]);
        }
        Some((text, tag))
    })
}

/// Around the first `>` that is not in a quoted value.
fn split_tag(inside: &str) -> (&str, &str) {
    let (mut quote, mut previous) = (None, ' ');
    let is_end = |c: char| {
        match quote {
            Some(open) if c == open => quote = None,
            None if previous == '=' && matches!(c, '"' | '\'') => quote = Some(c),
            _ => {}
        }
        previous = c;
        quote.is_none() && c == '>'
    };
    inside.split_once(is_end).unwrap_or_default()
}
