//! Turns any history into one that providers accept. A message is repaired from what precedes
//! it, so a request's prefix stays the same as the conversation grows.

use std::collections::{HashMap, HashSet, VecDeque};
use std::sync::Arc;

use super::entry::Entry;
use crate::llm::{Message, Model, Role, ToolCall};

const INTERRUPTED: &str = "This call was interrupted. It may or may not have taken effect.";
const NO_IMAGE: &str = "[An image was here. It was left out: the model did not accept it.]";
const NO_START: &str = "[The start of this conversation is not shown.]";

/// These are the strictest limits among providers.
const ID_LENGTH: usize = 40;
const NAME_LENGTH: usize = 64;

/// The messages to send for these entries. Without `native_calls`, calls and results become text.
pub(super) fn valid<'a>(
    entries: impl Iterator<Item = &'a Entry>,
    model: &Model,
    native_calls: bool,
) -> Vec<Arc<Message>> {
    let mut valid = Vec::new();
    let mut ids = HashSet::new();
    let mut rest = entries.map(|entry| repaired_alone(entry, model)).peekable();
    while let Some(mut message) = rest.next() {
        if message.role == Role::Tool || is_blank(&message) {
            continue;
        }
        if valid.is_empty() && message.role == Role::Assistant {
            valid.push(Arc::new(Message::user(NO_START)));
        }
        if message.calls.is_empty() {
            valid.push(message);
            continue;
        }
        // Results go right after their calls, ahead of whatever the user said meanwhile.
        let mut found = HashMap::<_, VecDeque<_>>::new();
        let mut meanwhile = Vec::new();
        while let Some(next) = rest.next_if(|next| next.role != Role::Assistant) {
            match next.role {
                Role::Tool => found.entry(next.call_id.clone()).or_default().push_back(next),
                _ if is_blank(&next) => {}
                _ => meanwhile.push(next),
            }
        }
        let result_of = |call: &ToolCall| {
            found.get_mut(&call.id).and_then(VecDeque::pop_front).unwrap_or_else(interrupted)
        };
        let mut results: Vec<_> = message.calls.iter().map(result_of).collect();
        if native_calls {
            match_ids(&mut message, &mut results, &mut ids);
        } else {
            (message, results) = as_text(&message, &results);
        }
        valid.extend([message].into_iter().chain(results).chain(meanwhile));
    }
    valid
}

fn is_blank(message: &Message) -> bool {
    message.text.trim().is_empty() && message.images.is_empty() && message.calls.is_empty()
}

fn interrupted() -> Arc<Message> {
    Arc::new(Message { role: Role::Tool, is_error: true, ..Message::user(INTERRUPTED) })
}

/// Makes the repairs that need no other message.
fn repaired_alone(entry: &Entry, model: &Model) -> Arc<Message> {
    let mut message = entry.sent();
    if message.reasoning.as_ref().is_some_and(|reasoning| reasoning.model != model.id) {
        Arc::make_mut(&mut message).reasoning = None;
    }
    if !message.images.is_empty() && (entry.images_refused || !model.takes_images) {
        let message = Arc::make_mut(&mut message);
        message.images.clear();
        message.text = format!("{}\n\n{NO_IMAGE}", message.text).trim_start().to_owned();
    }
    if message.text.trim().is_empty() {
        let text = if message.role == Role::Tool { "(no output)" } else { "" };
        if message.text != text {
            Arc::make_mut(&mut message).text = text.to_owned();
        }
    }
    message
}

/// Gives each call a well-formed name and an id of its own, which its result repeats.
fn match_ids(reply: &mut Arc<Message>, results: &mut [Arc<Message>], ids: &mut HashSet<String>) {
    for (index, result) in results.iter_mut().enumerate() {
        let call = &reply.calls[index];
        // A model's signed reasoning may refer to its own ids, however they are spelled.
        let acceptable = is_plain(&call.id, ID_LENGTH) || reply.reasoning.is_some();
        let mut id = call.id.clone();
        if !acceptable || id.is_empty() || ids.contains(&id) {
            let mut fresh = (ids.len()..).map(|number| format!("call_r{number}"));
            id = fresh.find(|id| !ids.contains(id)).unwrap_or_default();
        }
        ids.insert(id.clone());
        if id != call.id || !is_name(&call.name) {
            let call = &mut Arc::make_mut(reply).calls[index];
            let name = call.name.chars().skip_while(|c| !c.is_ascii_alphabetic());
            let name: String = name.filter(|c| is_plain_char(*c)).take(NAME_LENGTH).collect();
            call.name = if name.is_empty() { "unknown".into() } else { name };
            call.id = id.clone();
        }
        if result.call_id != id {
            Arc::make_mut(result).call_id = id;
        }
    }
}

fn is_name(word: &str) -> bool {
    is_plain(word, NAME_LENGTH) && word.starts_with(|c: char| c.is_ascii_alphabetic())
}

fn is_plain(word: &str, most: usize) -> bool {
    (1..=most).contains(&word.len()) && word.chars().all(is_plain_char)
}

fn is_plain_char(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_' || c == '-'
}

/// Words a reply and its results as text, since providers refuse calls in a request without tools.
fn as_text(reply: &Message, results: &[Arc<Message>]) -> (Arc<Message>, Vec<Arc<Message>>) {
    let mut said = Message::assistant(&reply.text);
    let mut heard = Message::default();
    for (call, result) in reply.calls.iter().zip(results) {
        said.text += &format!("\n[Called {} with {}]", call.name, call.arguments);
        heard.text += &format!("[Result of {}]\n{}\n", call.name, result.text);
        heard.images.extend_from_slice(&result.images);
    }
    (Arc::new(said), vec![Arc::new(heard)])
}

#[cfg(test)]
mod tests {
    use super::*;

    fn calling(calls: &[(&str, &str)]) -> Arc<Message> {
        let calls = calls.iter().map(|(id, name)| ToolCall {
            id: (*id).to_owned(),
            name: (*name).to_owned(),
            arguments: serde_json::json!({}),
            fault: None,
        });
        Arc::new(Message { calls: calls.collect(), ..Message::assistant("") })
    }

    #[test]
    fn each_call_gets_a_plain_name_and_an_id_of_its_own_that_its_result_repeats() {
        let mut reply = calling(&[("a", "read"), ("a", "@coder"), ("x:0", "!")]);
        let mut results = [interrupted(), interrupted(), interrupted()];
        match_ids(&mut reply, &mut results, &mut HashSet::new());
        let calls: Vec<_> = reply.calls.iter().map(|call| (&*call.id, &*call.name)).collect();
        assert_eq!(calls, [("a", "read"), ("call_r1", "coder"), ("call_r2", "unknown")]);
        assert!(reply.calls.iter().zip(&results).all(|(call, result)| call.id == result.call_id));
    }

    #[test]
    fn without_tools_a_call_and_its_result_become_text() {
        let (said, heard) = as_text(&calling(&[("a", "read")]), &[interrupted()]);
        assert_eq!((said.text.trim(), said.calls.len()), ("[Called read with {}]", 0));
        assert_eq!(heard[0].text, format!("[Result of read]\n{INTERRUPTED}\n"));
    }
}
