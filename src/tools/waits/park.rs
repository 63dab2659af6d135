//! `park`: the run sleeps, in its open turn, until a time or a condition.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use serde::Deserialize;
use serde_json::Value;

use super::condition::{Condition, Poll, Probe};
use super::{WOKEN, idle, time};
use crate::config::settings;
use crate::policy::Action;
use crate::session::{CallKind, Session};
use crate::text;
use crate::tools::arguments::required;
use crate::tools::{Tool, parameters};
use crate::turn::{Content, Event, Output, Permit, PreparedCall, Work};

pub const PARK: &str = "park";

#[derive(Default, Deserialize)]
#[serde(default)]
struct Arguments {
    cmd: String,
    duration: Value,
    when: Option<String>,
    url: Option<String>,
    method: Option<String>,
    headers: Option<BTreeMap<String, String>>,
    command: Option<String>,
    interval: Value,
    deadline: Value,
    success_when: Option<String>,
}

pub fn tool() -> Tool {
    let fields = [
        ("cmd", "delay|until|for_url|for_cmd", ""),
        ("duration?", "string", "delay: 30s, 5m"),
        ("when?", "string", "until: RFC 3339 or +5m"),
        ("url?", "string", ""),
        ("command?", "string", ""),
        ("interval?", "string", ""),
        ("deadline?", "string", "How long to poll"),
        ("success_when?", "string", "status=200..299, exit=0, body contains:X or body matches:RE"),
    ];
    Tool::new(
        PARK,
        "Sleep for a time, or poll a URL or command, then go on.",
        parameters(&fields),
        prepare,
    )
}

fn prepare(arguments: Arguments, session: &Arc<Session>) -> Result<PreparedCall, String> {
    let action = Action::new(format!("@park {}", arguments.cmd));
    let call = match arguments.cmd.as_str() {
        "delay" => {
            let length = time::argument("duration", &arguments.duration, None)?;
            sleep(format!("Parking for: {}", text::spoken(length)), action, length)
        }
        "until" => {
            let when = required("when", &arguments.when)?;
            sleep(format!("Parking until: {when}"), action, time::until(when)?)
        }
        "for_url" => {
            let url = required("url", &arguments.url)?;
            let headers = arguments.headers.clone().unwrap_or_default();
            let probe = Probe::url(url, arguments.method.as_deref(), headers, session)?;
            let title = format!("Polling URL: {}", text::one_line(url, 200));
            poll(title, action, probe, &arguments, session)?
        }
        "for_cmd" => {
            let line = required("command", &arguments.command)?;
            let title = format!("Polling cmd: {}", text::one_line(line, 60));
            poll(title, action, Probe::shell(line, session)?, &arguments, session)?
        }
        _ => {
            let forms =
                "`cmd` is delay, until, for_url or for_cmd; a shell line goes in `command`.";
            return Err(forms.to_owned());
        }
    };
    Ok(PreparedCall { checkpointed: false, ..call })
}

fn sleep(title: String, action: Action, length: Duration) -> PreparedCall {
    PreparedCall::new(title, CallKind::Other, action, move |permit: Permit| async move {
        Ok(Output::from(match idle(&permit.turn, tokio::time::sleep(length)).await {
            Some(()) => format!("elapsed: {} passed.", text::spoken(length)),
            None => WOKEN.to_owned(),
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
    Ok(PreparedCall::new(title, CallKind::Other, poll.action.clone(), poll))
}

#[async_trait::async_trait]
impl Work for Poll {
    async fn run(&self, Permit { turn, call_id, sandboxed }: Permit) -> Result<Output, String> {
        let looked = |seen: &str| {
            turn.audience.send(Event::Progress {
                call_id: &call_id,
                content: vec![Content::Text(format!("⏳ {seen}"))],
            })
        };
        let polled = idle(&turn, Poll::run(self, &turn.session, sandboxed, looked)).await;
        Ok(polled.map_or(WOKEN.to_owned(), |polled| polled.report).into())
    }
}
