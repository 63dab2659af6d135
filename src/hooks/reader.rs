//! Reads the `hooks` of a file. A list is in the original's format, and an object in Claude Code's.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::Deserialize;
use serde_json::value::RawValue;
use url::Url;

use super::hook::{Event, Format, Handler, Hook, Matcher};
use crate::compat::typed::{Members, TypedJson};
use crate::text;

const ORIGINALS_TIMEOUT: Duration = Duration::from_secs(10);
const CLAUDES_TIMEOUT: Duration = Duration::from_secs(600);
const SESSION_END_TIMEOUT: Duration = Duration::from_millis(1500);
const LONGEST_TIMEOUT: Duration = Duration::from_secs(86_400);
const MAX_HOOKS: usize = 200;

/// A hook, or the line and the cause for which it is left out.
pub type Read = Result<Hook, String>;

/// Go, which the original is written in, takes a key with a capital too.
#[derive(Deserialize)]
struct OriginalEntry {
    #[serde(alias = "Name")]
    name: Option<String>,
    #[serde(alias = "Event")]
    event: String,
    #[serde(rename = "type", alias = "Type")]
    kind: String,
    #[serde(alias = "Command")]
    command: Option<String>,
    #[serde(alias = "URL")]
    url: Option<String>,
    #[serde(alias = "Timeout")]
    timeout: Option<f64>,
    #[serde(alias = "Enabled")]
    enabled: Option<bool>,
    #[serde(rename = "toolPattern", alias = "ToolPattern", alias = "toolpattern")]
    tool_pattern: Option<String>,
}

#[derive(Deserialize)]
struct ClaudeGroup<'a> {
    matcher: Option<String>,
    #[serde(borrow)]
    hooks: Vec<&'a RawValue>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ClaudeEntry {
    #[serde(rename = "type")]
    kind: String,
    command: Option<String>,
    args: Option<Vec<String>>,
    url: Option<String>,
    #[serde(default)]
    headers: BTreeMap<String, String>,
    #[serde(default)]
    allowed_env_vars: Vec<String>,
    timeout: Option<f64>,
    #[serde(rename = "if")]
    condition: Option<String>,
    #[serde(default, rename = "async")]
    is_async: bool,
    on_failure: Option<String>,
    #[serde(default)]
    once: bool,
    status_message: Option<String>,
}

pub fn hooks_of(json: &TypedJson) -> Vec<Read> {
    let read = json.member("hooks").and_then(|hooks| match hooks {
        None => Ok(misplaced_events(json, json.members()?)),
        Some(list) if list.get().starts_with('[') => {
            let entries: Vec<&RawValue> = json.read(list)?;
            Ok(entries.into_iter().filter_map(|entry| original(json, entry).transpose()).collect())
        }
        Some(events) => Ok(claude(json, json.read(events)?)),
    });
    let mut read = read.unwrap_or_else(|fault| vec![Err(fault)]);
    if read.len() > MAX_HOOKS {
        read.truncate(MAX_HOOKS);
        read.push(Err(format!("it has more than {MAX_HOOKS} hooks, and the rest are left out")));
    }
    read
}

/// People paste the inside of `hooks` into a file that has no such key.
fn misplaced_events(json: &TypedJson, top: Members) -> Vec<Read> {
    let events = top.into_iter().filter(|(name, _)| matches!(event_named(name), Ok(Some(_))));
    events
        .map(|(name, raw)| Err(json.fault(raw, format!("`{name}` must be inside `hooks`"))))
        .collect()
}

/// Gives `None` for a hook that the user has switched off.
fn original(json: &TypedJson, raw: &RawValue) -> Result<Option<Hook>, String> {
    let entry: OriginalEntry = json.read(raw)?;
    if entry.enabled == Some(false) {
        return Ok(None);
    }
    let located = |cause: String| json.fault(raw, cause);
    let event = event_named(&entry.event).map_err(located)?;
    let event = event.ok_or_else(|| located(format!("{} is no event", quoted(&entry.event))))?;
    if event == Event::PermissionRequest {
        return Err(located("only Claude Code's format has the event `PermissionRequest`".into()));
    }
    let pattern = entry.tool_pattern.filter(|_| event.is_about_a_call()).unwrap_or_default();
    Ok(Some(Hook {
        format: Format::Original,
        event,
        name: entry.name.filter(|name| !name.is_empty()),
        matcher: Matcher::of_original(&pattern),
        condition: None,
        handler: handler(&entry.kind, entry.command, entry.url).map_err(located)?,
        timeout: timeout(entry.timeout.map(|ms| ms / 1000.0)).unwrap_or(ORIGINALS_TIMEOUT),
        is_async: false,
        fails_closed: false,
        runs_once: false,
        status_message: None,
    }))
}

fn claude(json: &TypedJson, events: Members) -> Vec<Read> {
    let mut read = Vec::new();
    for (name, groups) in events {
        let event = match event_named(&name) {
            Ok(Some(event)) => event,
            // Claude Code has many more events, which never happen here.
            Ok(None) => continue,
            Err(cause) => {
                read.push(Err(json.fault(groups, cause)));
                continue;
            }
        };
        let groups = json.read::<Vec<&RawValue>>(groups).map_err(|fault| read.push(Err(fault)));
        for raw_group in groups.unwrap_or_default() {
            match json.read::<ClaudeGroup>(raw_group) {
                Ok(ClaudeGroup { matcher, hooks }) => read.extend(hooks.into_iter().map(|raw| {
                    claude_hook(event, matcher.as_deref().unwrap_or_default(), json.read(raw)?)
                        .map_err(|cause| json.fault(raw, cause))
                })),
                Err(fault) => read.push(Err(fault)),
            }
        }
    }
    read
}

fn claude_hook(event: Event, matcher: &str, entry: ClaudeEntry) -> Read {
    let handler = match (handler(&entry.kind, entry.command, entry.url)?, entry.args) {
        (Handler::ShellLine(program), Some(arguments)) => Handler::Program { program, arguments },
        (Handler::Http { url, .. }, _) => {
            Handler::Http { url, headers: entry.headers, allowed_variables: entry.allowed_env_vars }
        }
        (handler, _) => handler,
    };
    if entry.condition.is_some() && !event.is_about_a_call() {
        return Err(format!(
            "a {} hook with `if` never runs, as `if` is about a tool call",
            event.name()
        ));
    }
    let usual = if event == Event::SessionEnd { SESSION_END_TIMEOUT } else { CLAUDES_TIMEOUT };
    Ok(Hook {
        format: Format::Claude,
        event,
        name: None,
        matcher: Matcher::of_claude(matcher)?,
        condition: entry.condition,
        handler,
        timeout: timeout(entry.timeout).unwrap_or(usual),
        is_async: entry.is_async,
        fails_closed: entry.on_failure.is_some_and(|word| word.eq_ignore_ascii_case("block")),
        runs_once: entry.once,
        status_message: entry.status_message,
    })
}

/// Both products compare the name exactly, so one in another letter case has never run.
fn event_named(name: &str) -> Result<Option<Event>, String> {
    match Event::ALL.into_iter().find(|event| event.name().eq_ignore_ascii_case(name.trim())) {
        Some(event) if event.name() != name => {
            Err(format!("the event {} must be written `{}`", quoted(name), event.name()))
        }
        event => Ok(event),
    }
}

fn handler(kind: &str, command: Option<String>, url: Option<String>) -> Result<Handler, String> {
    match kind {
        "command" => {
            let line = command.filter(|line| !line.trim().is_empty());
            Ok(Handler::ShellLine(line.ok_or("the hook has no `command`")?))
        }
        "http" => {
            let url = url.and_then(|url| Url::parse(&url).ok());
            let url = url.filter(|url| matches!(url.scheme(), "http" | "https"));
            let url = url.ok_or("the hook's `url` must be an http:// or https:// address")?;
            Ok(Handler::Http { url, headers: BTreeMap::new(), allowed_variables: Vec::new() })
        }
        _ => Err(format!(
            "a hook of the type {} is not run; only `command` and `http` are",
            quoted(kind)
        )),
    }
}

fn timeout(seconds: Option<f64>) -> Option<Duration> {
    let seconds = seconds.filter(|seconds| *seconds > 0.0)?;
    Some(Duration::from_secs_f64(seconds.min(LONGEST_TIMEOUT.as_secs_f64())))
}

fn quoted(word: &str) -> String {
    text::code(text::one_line(word, 40))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> Vec<Read> {
        hooks_of(&TypedJson::new(text.into()).unwrap())
    }

    #[test]
    fn a_timeout_has_the_unit_of_its_format() {
        let entry = r#""type": "command", "command": "x", "timeout": 2500"#;
        let original = read(&format!(r#"{{"hooks": [{{"event": "PreToolUse", {entry}}}]}}"#));
        let claude = read(&format!(r#"{{"hooks": {{"Stop": [{{"hooks": [{{{entry}}}]}}]}}}}"#));
        assert_eq!(original[0].as_ref().unwrap().timeout, Duration::from_millis(2500));
        assert_eq!(claude[0].as_ref().unwrap().timeout, Duration::from_secs(2500));
    }

    #[test]
    fn a_broken_hook_is_told_with_its_line_and_the_rest_load() {
        let hooks = read(
            r#"{"hooks": {"WorktreeCreate": 1, "Stop": [{"hooks": [
                {"type": "prompt", "prompt": "Done?"},
                {"type": "command", "command": "x"}]}],
                "stop": []}}"#,
        );
        assert!(hooks[0].as_ref().unwrap_err().starts_with("line 2: a hook of the type `prompt`"));
        assert!(hooks[1].is_ok());
        assert_eq!(
            hooks[2].as_ref().unwrap_err(),
            "line 4: the event `stop` must be written `Stop`"
        );
        assert_eq!(hooks.len(), 3);
    }
}
