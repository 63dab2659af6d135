//! Puts what the user sees of a tool call into the protocol's types, with secrets masked.

use std::borrow::Cow;

use layers::schema::{self, ToolCall, ToolContent, ToolKind};
use serde_json::Value;

use crate::config::Config;
use crate::session::{CallKind, Location, Session, ShownCall};
use crate::text;
use crate::turn::Content;

/// An editor is shown this many bytes of a result. The model's copy has its own limit.
const SHOWN_RESULT_BYTES: usize = 8192;

/// Describes a call. The status and the content are left to the caller.
pub fn call(session: &Session, mut shown: ShownCall) -> ToolCall {
    mask(&session.config(), &mut shown.input);
    let kind = match shown.kind {
        CallKind::Read => ToolKind::Read,
        CallKind::Edit => ToolKind::Edit,
        CallKind::Delete => ToolKind::Delete,
        CallKind::Move => ToolKind::Move,
        CallKind::Search => ToolKind::Search,
        CallKind::Execute => ToolKind::Execute,
        CallKind::Think => ToolKind::Think,
        CallKind::Fetch => ToolKind::Fetch,
        CallKind::Other => ToolKind::Other,
    };
    ToolCall {
        title: Some(title(session, shown.kind, &shown.title)),
        kind: Some(kind),
        locations: locations(session, &shown.locations),
        raw_input: Some(shown.input).filter(|input| !input.is_null()),
        ..ToolCall::new(shown.id)
    }
}

/// Editors draw a title as markdown, unless it is that of a command. So what a title is about goes
/// in a code span if it would not survive that, as `__init__.py` would not.
pub fn title(session: &Session, kind: CallKind, title: &str) -> String {
    let title = session.redact(title);
    if kind == CallKind::Execute || !has_markup(&title) {
        return title;
    }
    match title.split_once(": ") {
        Some((action, subject)) if !has_markup(action) => {
            format!("{action}: {}", text::code(subject))
        }
        _ => text::code(title),
    }
}

/// Whether markdown might take some of the text for markup. An underscore within a word is none.
fn has_markup(text: &str) -> bool {
    let has_loose_underscore = text
        .split(|c: char| !c.is_alphanumeric() && c != '_')
        .any(|word| word.starts_with('_') || word.ends_with('_'));
    let has_entity = text.split_once('&').is_some_and(|(_, rest)| rest.contains(';'));
    has_loose_underscore
        || has_entity
        || text.contains(['*', '`', '[', '<', '\\'])
        || text.matches('~').count() > 1
        || text.matches('$').count() > 1
}

/// Puts the pointer to a child session ahead of what its call shows.
pub fn with_child(child: &str, content: Option<Vec<ToolContent>>) -> Option<Vec<ToolContent>> {
    let pointer = ToolContent::Session { session_id: child.to_owned() };
    Some([pointer].into_iter().chain(content.into_iter().flatten()).collect())
}

fn mask(config: &Config, input: &mut Value) {
    match input {
        Value::String(text) => {
            if let Cow::Owned(masked) = config.redact(text) {
                *text = masked;
            }
        }
        Value::Array(items) => items.iter_mut().for_each(|inner| mask(config, inner)),
        Value::Object(members) => members.values_mut().for_each(|inner| mask(config, inner)),
        _ => {}
    }
}

pub fn locations(session: &Session, locations: &[Location]) -> Vec<schema::Location> {
    let workspace = session.workspace();
    let convert = |location: &Location| schema::Location {
        path: workspace.for_editor(&location.path).to_string_lossy().into_owned(),
        line: location.line,
    };
    locations.iter().map(convert).collect()
}

pub fn content(session: &Session, content: &[Content]) -> Vec<ToolContent> {
    let workspace = session.workspace();
    let masked = |text: &String| session.redact(text);
    let convert = |content: &Content| match content {
        Content::Text(markdown) => ToolContent::text(masked(markdown)),
        Content::Diff { path, old, new } => ToolContent::Diff {
            path: workspace.for_editor(path).to_string_lossy().into_owned(),
            old_text: old.as_ref().map(masked),
            new_text: masked(new),
        },
        Content::Terminal(id) => ToolContent::Terminal { terminal_id: id.clone() },
    };
    content.iter().map(convert).collect()
}

/// What a finished call shows of its result's text.
pub fn result(kind: CallKind, failed: bool, result: &str) -> Option<Vec<ToolContent>> {
    let result = result.trim();
    if result.is_empty() || (kind == CallKind::Read && !failed) {
        return None;
    }
    let head = text::head(result, SHOWN_RESULT_BYTES);
    // An editor draws markdown, which would run lines of output together.
    let verbatim = matches!(kind, CallKind::Execute | CallKind::Search) && head.contains('\n');
    let mut shown = if verbatim { text::fenced("", head) } else { head.to_owned() };
    if head.len() < result.len() {
        shown += &format!("\n\n(Display cut: {} more bytes.)", result.len() - head.len());
    }
    Some(vec![ToolContent::text(shown)])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_markdown_would_change_counts_as_markup() {
        for text in ["pkg/__init__.py", "_a.rs", "*.rs", "app/[id].tsx", "Vec<T>", r"\.", "&lt;"] {
            assert!(has_markup(text), "{text}");
        }
        for text in ["src/tool_stack/a__b.rs", "~/notes", "https://a.example/?b=1&c=2", "a → b"] {
            assert!(!has_markup(text), "{text}");
        }
    }
}
