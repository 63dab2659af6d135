//! HTML as text.

use html2text::config;

/// The parser's time grows with the square of the depth, so a deeper page loses its structure.
const MAX_DEPTH: usize = 200;
const WIDTH: usize = 10_000;
/// Elements that have no end tag, or may leave it out.
const FLAT: &str = "area base br col dd dt embed hr img input li link meta option p param source td th tr track wbr";

/// Markdown-like text with headings, lists and links, and without scripts and styles.
pub fn to_text(html: &str) -> String {
    let style = config::plain().raw_mode(true).allow_width_overflow().no_link_wrapping();
    let structured =
        (!is_too_deep(html)).then(|| style.string_from_read(html.as_bytes(), WIDTH).ok());
    structured.flatten().unwrap_or_else(|| words(html))
}

/// Only the words, with entities decoded.
pub fn words(html: &str) -> String {
    let text: String = pieces(html).map(|(_, text)| text.replace('<', "&lt;")).collect();
    let style = config::plain_no_decorate().allow_width_overflow();
    style.string_from_read(text.as_bytes(), WIDTH).unwrap_or(text).trim().to_owned()
}

fn is_too_deep(html: &str) -> bool {
    let mut open = Vec::<String>::new();
    pieces(html).any(|(tag, _)| {
        let name = name_of(tag.trim_start_matches('/'));
        if tag.starts_with('/') {
            open.truncate(open.iter().rposition(|open| *open == name).unwrap_or(open.len()));
        } else if tag.starts_with(char::is_alphabetic)
            && !FLAT.split(' ').any(|flat| flat == name)
            && !(tag.ends_with('/') && open.iter().any(|open| open == "svg" || open == "math"))
        {
            open.push(name);
        }
        open.len() > MAX_DEPTH
    })
}

fn name_of(tag: &str) -> String {
    tag.chars().take_while(char::is_ascii_alphanumeric).take(16).collect::<String>().to_lowercase()
}

/// Each tag's inside, and the text that follows it. What scripts and styles hold is passed over.
fn pieces(html: &str) -> impl Iterator<Item = (&str, &str)> {
    let mut parts = html.split('<');
    let first = ("", parts.next().unwrap_or_default());
    let mut skipping = None::<String>;
    let rest = parts.filter_map(move |part| {
        if skipping
            .as_ref()
            .is_some_and(|name| part.strip_prefix('/').is_none_or(|end| name_of(end) != *name))
        {
            return None;
        }
        let (tag, text) = part.split_once('>').unwrap_or(("", part));
        skipping = Some(name_of(tag)).filter(|name| name == "script" || name == "style");
        Some((tag, if skipping.is_some() { "" } else { text }))
    });
    std::iter::once(first).chain(rest)
}
