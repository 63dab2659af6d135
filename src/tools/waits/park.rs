//! `park`: the run sleeps, in its open turn, until a time or a condition.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::condition::{Condition, Poll, Probe};
use super::time;
use crate::config::settings;
use crate::policy::Action;
use crate::session::{CallKind, Session};
use crate::text;
use crate::tools::arguments::required;
use crate::tools::idle::{INTERRUPTED, idle};
use crate::tools::{Access, BuiltIn, ToolInfo};
use crate::turn::{Content, Event, Output, Permit, PreparedCall, Work};

#[derive(Deserialize, JsonSchema)]
pub struct Arguments {
    cmd: Subcommand,
    #[serde(default)]
    #[schemars(with = "String")]
    #[schemars(description = "delay: 30s, 5m")]
    duration: Value,
    #[schemars(description = "until: RFC 3339 or +5m")]
    when: Option<String>,
    url: Option<String>,
    #[schemars(skip)]
    method: Option<String>,
    #[schemars(skip)]
    headers: Option<BTreeMap<String, String>>,
    command: Option<String>,
    #[serde(default)]
    #[schemars(with = "String")]
    interval: Value,
    #[serde(default)]
    #[schemars(with = "String")]
    #[schemars(description = "How long to poll")]
    deadline: Value,
    #[schemars(description = "status=200..299, exit=0, body contains:X or body matches:RE")]
    success_when: Option<String>,
}

#[derive(Clone, Copy, Deserialize, JsonSchema, PartialEq)]
#[serde(rename_all = "snake_case")]
pub enum Subcommand {
    Delay,
    Until,
    ForUrl,
    ForCmd,
}

impl Subcommand {
    /// The word by which permission rules name it.
    fn word(self) -> &'static str {
        match self {
            Self::Delay => "delay",
            Self::Until => "until",
            Self::ForUrl => "for_url",
            Self::ForCmd => "for_cmd",
        }
    }
}

pub struct Park;

impl BuiltIn for Park {
    type Args = Arguments;

    const INFO: ToolInfo = ToolInfo {
        name: "park",
        description: "Sleep for a time, or poll a URL or command, then go on.",
        aliases: &[],
        in_agent_files: &[],
        original_names: &[],
        subject: "@park",
        access: Access::Changes,
        waits: true,
        for_subagents: false,
    };

    fn prepare(arguments: Arguments, session: &Arc<Session>) -> Result<PreparedCall, String> {
        let action = Self::INFO.action_for(arguments.cmd.word());
        let call = match arguments.cmd {
            Subcommand::Delay => {
                let length = time::argument("duration", &arguments.duration, None)?;
                sleep(format!("Parking for: {}", text::spoken(length)), action, length)
            }
            Subcommand::Until => {
                let when = required("when", &arguments.when)?;
                sleep(format!("Parking until: {when}"), action, time::until(when)?)
            }
            Subcommand::ForUrl => {
                let url = required("url", &arguments.url)?;
                let headers = arguments.headers.clone().unwrap_or_default();
                let probe = Probe::url(url, arguments.method.as_deref(), headers, session)?;
                let title = format!("Polling URL: {}", text::one_line(url, 200));
                poll(title, action, probe, &arguments, session)?
            }
            Subcommand::ForCmd => {
                let line = required("command", &arguments.command)?;
                let title = format!("Polling cmd: {}", text::one_line(line, 60));
                poll(title, action, Probe::shell(line, session)?, &arguments, session)?
            }
        };
        Ok(PreparedCall { checkpointed: false, ..call })
    }

    fn uses(arguments: &Arguments, name: &str) -> bool {
        match name {
            "duration" => arguments.cmd == Subcommand::Delay,
            "when" => arguments.cmd == Subcommand::Until,
            "url" | "method" | "headers" => arguments.cmd == Subcommand::ForUrl,
            "command" => arguments.cmd == Subcommand::ForCmd,
            "interval" | "deadline" | "success_when" => {
                matches!(arguments.cmd, Subcommand::ForUrl | Subcommand::ForCmd)
            }
            _ => true,
        }
    }
}

fn sleep(title: String, action: Action, length: Duration) -> PreparedCall {
    PreparedCall::new(title, CallKind::Other, action, move |permit: Permit| async move {
        Ok(Output::from(match idle(&permit.turn, tokio::time::sleep(length)).await {
            Some(()) => format!("elapsed: {} passed.", text::spoken(length)),
            None => INTERRUPTED.to_owned(),
        }))
    })
}

fn poll(
    title: String,
    action: Action,
    probe: Probe,
    Arguments { interval, deadline, success_when, .. }: &Arguments,
    session: &Session,
) -> Result<PreparedCall, String> {
    let shortest = session.config().get(&settings::SHORTEST_POLL);
    let as_moment = |error| time::until(deadline.as_str().unwrap_or_default()).or(Err(error));
    let poll = Poll {
        action: probe.declare(action),
        condition: Condition::new(probe, success_when.as_deref())?,
        every: time::argument("interval", interval, None)?.max(shortest),
        deadline: time::argument("deadline", deadline, None).or_else(as_moment)?,
    };
    let action = poll.action.clone();
    Ok(PreparedCall::new(title.clone(), CallKind::Other, action, Monitor { title, poll }))
}

/// A poll that shows each check in its title, since an editor keeps the card itself closed.
struct Monitor {
    title: String,
    poll: Poll,
}

#[async_trait::async_trait]
impl Work for Monitor {
    async fn run(&self, Permit { turn, call_id, sandboxed }: Permit) -> Result<Output, String> {
        let retitle = |title: &str| turn.audience.send(Event::Retitle { call_id: &call_id, title });
        let looked = |number: u64, seen: &str| {
            // A narrow panel cuts off a title's end, so what changes comes first.
            let status = text::one_line(seen.lines().next().unwrap_or_default(), 40);
            retitle(&format!("Check {number}, {status}. {}", self.title));
            let details = format!("⏳ check {number}: {}", text::one_line(seen, 200));
            let content = vec![Content::Text(details)];
            turn.audience.send(Event::Progress { call_id: &call_id, content });
        };
        let polled = idle(&turn, self.poll.run(&turn.session, sandboxed, looked)).await;
        retitle(&self.title);
        Ok(polled.map_or(INTERRUPTED.to_owned(), |polled| polled.report).into())
    }
}
