//! HTML as a stream of tags and text. No tree is built, since a parser that builds one takes
//! minutes and gigabytes over a few megabytes of badly nested tags.

use std::convert::Infallible;

use html5gum::emitters::callback::{CallbackEmitter, CallbackEvent};
use html5gum::{Span, Tokenizer};

/// The content of these elements is not for reading.
const UNREAD: &[&str] = &["script", "style", "svg", "template", "iframe", "select"];

pub enum Token<'a> {
    /// Text with its entities decoded.
    Text(&'a str),
    Open(&'a Tag),
    Close(&'a str),
}

/// A start tag, with those of its attributes that are of any use here.
#[derive(Default)]
pub struct Tag {
    pub name: String,
    pub href: String,
    pub alt: String,
    pub class: String,
}

impl Tag {
    pub fn has_class(&self, name: &str) -> bool {
        self.class.split_whitespace().any(|class| class == name)
    }
}

/// Hands each token to `take`, except comments and what `UNREAD` elements hold.
pub fn read(html: &str, mut take: impl FnMut(Token)) {
    // The tokenizer acts as a browser with scripts would, and so gives what `noscript` holds as raw
    // text. Some forums put the whole page there, so it is read a second time, as HTML.
    let mut in_noscript = false;
    tokenize(html, &mut |token| match token {
        Token::Text(inner) if in_noscript => tokenize(inner, &mut take),
        token => {
            in_noscript = matches!(token, Token::Open(tag) if tag.name == "noscript");
            take(token);
        }
    });
}

fn tokenize(html: &str, take: &mut dyn FnMut(Token)) {
    let mut tag = Tag::default();
    let mut attribute = Vec::new();
    let mut unread_element: Option<String> = None;
    let mut emitter =
        CallbackEmitter::new(|event: CallbackEvent, _: Span<()>| -> Option<Infallible> {
            let text = |bytes| String::from_utf8_lossy(bytes);
            match event {
                CallbackEvent::EndTag { name } if unread_element.is_some() => {
                    unread_element.take_if(|element| element.as_bytes() == name);
                }
                _ if unread_element.is_some() => {}
                CallbackEvent::OpenStartTag { name } => {
                    tag = Tag { name: text(name).into(), ..Tag::default() }
                }
                CallbackEvent::AttributeName { name } => attribute = name.to_vec(),
                CallbackEvent::AttributeValue { value } => match &attribute[..] {
                    b"href" => tag.href = text(value).into(),
                    b"alt" => tag.alt = text(value).into(),
                    b"class" => tag.class = text(value).into(),
                    _ => {}
                },
                CallbackEvent::CloseStartTag { self_closing } => {
                    if UNREAD.contains(&tag.name.as_str()) && !self_closing {
                        unread_element = Some(tag.name.clone());
                    }
                    take(Token::Open(&tag));
                }
                CallbackEvent::EndTag { name } => take(Token::Close(&text(name))),
                CallbackEvent::String { value } => take(Token::Text(&text(value))),
                _ => {}
            }
            None
        });
    emitter.naively_switch_states(true);
    let Ok(()) = Tokenizer::new_with_emitter(html, emitter).finish();
}
