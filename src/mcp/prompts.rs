//! The servers' prompts, which the user runs as `/mcp:<server>:<prompt>`.

use std::sync::Arc;

use serde_json::{Map, Value};

use super::invoke::ReadyServer;
use super::offering::{OfferedPrompt, PromptArgument};
use super::peer::Operation;
use super::requester::Requester;
use super::server::Server;
use super::{registry, result};
use crate::config::settings;
use crate::session::Session;
use crate::text;
use crate::turn::{Output, Turn};

const PREFIX: &str = "mcp:";

/// A prompt as the editor lists it among the slash commands.
pub struct PromptCommand {
    pub name: String,
    pub about: String,
    /// The prompt's arguments, which the editor shows while the user types.
    pub hint: Option<String>,
}

/// The prompts of the servers that are connected. This starts no server and waits for none.
pub fn prompt_commands(session: &Session) -> Vec<PromptCommand> {
    let mut commands = Vec::new();
    for server in registry::started_servers(session) {
        for prompt in &server.status().offering.prompts {
            let about = prompt.description.as_ref().or(prompt.title.as_ref());
            let usage = usage(prompt);
            commands.push(PromptCommand {
                name: command_name(&server.spec.name, &prompt.name),
                about: text::one_line(about.unwrap_or(&prompt.name), 500),
                hint: if usage.is_empty() { None } else { Some(text::one_line(&usage, 500)) },
            });
        }
    }
    commands
}

/// The text that `/command typed` stands for, or why it has none, if that is the name of a prompt.
pub async fn expand_prompt(
    turn: &Turn,
    command: &str,
    typed: &str,
) -> Option<Result<String, String>> {
    let command = command.to_lowercase();
    if !command.starts_with(PREFIX) {
        return None;
    }
    let Some((server, prompt)) = find(&turn.session, &command).await else {
        return Some(Err(format!(
            "No connected MCP server has the prompt `/{}`. `/mcp` shows the state of each server.",
            text::one_line(&command, 200)
        )));
    };
    let outcome = fetch(turn, &server, &prompt, typed).await;
    Some(outcome.map_err(|cause| format!("`/{command}` was not sent. {cause}")))
}

/// A command is one word, and the user may type it in any letter case.
fn command_name(server: &str, prompt: &str) -> String {
    format!("{PREFIX}{server}:{prompt}").to_lowercase().replace(char::is_whitespace, "-")
}

async fn find(session: &Arc<Session>, command: &str) -> Option<(Arc<Server>, OfferedPrompt)> {
    for server in registry::servers(session).await {
        if !command.starts_with(&command_name(&server.spec.name, "")) {
            continue;
        }
        let patience = session.config().get(&settings::MCP_START_WAIT);
        let _ = tokio::time::timeout(patience, server.settled()).await;
        let is_named =
            |prompt: &&OfferedPrompt| command_name(&server.spec.name, &prompt.name) == command;
        if let Some(prompt) = server.status().offering.prompts.iter().find(is_named) {
            return Some((server.clone(), prompt.clone()));
        }
    }
    None
}

/// Asks the server for the prompt's text.
async fn fetch(
    turn: &Turn,
    server: &Server,
    prompt: &OfferedPrompt,
    typed: &str,
) -> Result<String, String> {
    let (arguments, unused) = bind(prompt, typed)?;
    let operation = Operation::GetPrompt { name: prompt.name.clone(), arguments };
    let request = async {
        let ready = ReadyServer::find(&turn.session, &server.spec.name).await?;
        ready.run(&operation, Requester { turn, call_id: None }).await
    };
    let reply = turn.cancel.run_until_cancelled(request).await.ok_or("You stopped it.")??;
    let output = joined_messages(&reply)?;
    if !output.images.is_empty() {
        turn.warn("The prompt's images are left out; only its text is sent.");
    }
    let text = turn.session.redact(output.text.trim());
    Ok(format!("{text}\n\n{unused}").trim().to_owned())
}

fn joined_messages(reply: &Value) -> Result<Output, String> {
    let messages = reply["messages"].as_array().filter(|messages| !messages.is_empty());
    let messages = messages.ok_or("The server's reply holds no messages.")?;
    // All messages become one of the user's, so a prompt with examples must say who speaks.
    let has_examples = messages.iter().any(|message| message["role"] == "assistant");
    let mut whole = Output::default();
    for message in messages {
        let part = result::of_blocks(std::slice::from_ref(&message["content"]));
        if has_examples {
            whole.text += if message["role"] == "assistant" { "Assistant: " } else { "User: " };
        }
        whole.text += &format!("{}\n\n", part.text);
        whole.images.extend(part.images);
    }
    Ok(whole)
}

fn declared(prompt: &OfferedPrompt) -> &[PromptArgument] {
    prompt.arguments.as_deref().unwrap_or_default()
}

fn usage(prompt: &OfferedPrompt) -> String {
    let words = declared(prompt).iter().map(|PromptArgument { name, required }| {
        if *required == Some(true) { format!("<{name}>") } else { format!("[{name}]") }
    });
    words.collect::<Vec<_>>().join(" ")
}

/// Gives each argument its value: by `name=value`, or else in order. The last one takes the rest
/// of the text as it was typed. Returns the values, and the text that no argument took.
fn bind<'a>(
    prompt: &OfferedPrompt,
    typed: &'a str,
) -> Result<(Map<String, Value>, &'a str), String> {
    let mut values = Map::new();
    let mut rest = typed.trim();
    while !rest.is_empty() {
        let mut open =
            declared(prompt).iter().filter(|argument| !values.contains_key(&argument.name));
        let by_name = open.clone().find_map(|argument| {
            let value = rest.strip_prefix(&argument.name)?.strip_prefix('=')?;
            Some((argument, value))
        });
        let is_last = open.clone().count() == 1;
        let Some((argument, text)) = by_name.or_else(|| Some((open.next()?, rest))) else { break };
        let (value, later) = split_value(text, is_last);
        values.insert(argument.name.clone(), value.into());
        rest = later.trim_start();
    }
    let is_missing = |argument: &&PromptArgument| {
        argument.required == Some(true) && !values.contains_key(&argument.name)
    };
    match declared(prompt).iter().find(is_missing) {
        Some(missing) => Err(format!("It needs `{}`; give it `{}`.", missing.name, usage(prompt))),
        None => Ok((values, rest)),
    }
}

/// Splits off one value: what is in double quotes, or else one word, or with `takes_rest` all.
fn split_value(text: &str, takes_rest: bool) -> (&str, &str) {
    let quoted = text.strip_prefix('"').and_then(|inside| inside.split_once('"'));
    match quoted {
        Some((value, rest)) if !takes_rest || rest.is_empty() => (value, rest),
        _ if takes_rest => (text, ""),
        _ => text.split_once(char::is_whitespace).unwrap_or((text, "")),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn bound(arguments: Value, typed: &str) -> Result<(Value, &str), String> {
        let prompt = serde_json::from_value(json!({"name": "p", "arguments": arguments})).unwrap();
        bind(&prompt, typed).map(|(values, rest)| (values.into(), rest))
    }

    #[test]
    fn values_go_by_name_or_in_order_and_the_last_takes_the_rest() {
        let arguments = json!([{"name": "city", "required": true}, {"name": "note"}]);
        let cases = [
            ("Oslo", json!({"city": "Oslo"})),
            (r#""New York" it's  "big""#, json!({"city": "New York", "note": r#"it's  "big""#})),
            (r#"note="a b" Oslo"#, json!({"city": "Oslo", "note": "a b"})),
        ];
        for (typed, values) in cases {
            assert_eq!(bound(arguments.clone(), typed), Ok((values, "")), "{typed}");
        }
        assert!(bound(arguments, "note=x").unwrap_err().contains("`<city> [note]`"));
    }

    #[test]
    fn text_that_no_argument_takes_is_kept() {
        assert_eq!(bound(Value::Null, " and be brief "), Ok((json!({}), "and be brief")));
    }
}
