//! `park`: the run sleeps, in its open turn, until a time or a condition.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use serde::Deserialize;
use serde_json::Value;

use super::condition::{Condition, Poll, Probe};
use super::{WOKEN, idle, required, time};
use crate::config::settings;
use crate::policy::Action;
use crate::session::{Kind, Session};
use crate::sys::text;
use crate::tools::{Call, Content, Event, Output, Permit, Tool, Work, parameters};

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
        "park",
        "Sleep for a time, or poll a URL or command, then go on.",
        parameters(&fields),
        prepare,
    )
}

fn prepare(arguments: Arguments, session: &Arc<Session>) -> Result<Call, String> {
    let action = Action::new(format!("@park {}", arguments.cmd));
    let sleep = |title: String, length: Duration| {
        Call::new(title, Kind::Other, action.clone(), move |permit: Permit| async move {
            let slept = idle(&permit.turn, tokio::time::sleep(length)).await;
            Ok(slept
                .map_or(WOKEN.to_owned(), |()| format!("elapsed: {} passed.", text::spoken(length)))
                .into())
        })
    };
    let poll = |title: String, probe: Probe| {
        let poll = Poll {
            action: probe.declare(action.clone()),
            condition: Condition::new(probe, arguments.success_when.as_deref())?,
            every: time::argument("interval", &arguments.interval, None)?
                .max(session.config().duration(&settings::SHORTEST_POLL)),
            deadline: time::argument("deadline", &arguments.deadline, None).or_else(|error| {
                time::until(arguments.deadline.as_str().unwrap_or_default()).or(Err(error))
            })?,
        };
        Ok::<_, String>(Call::new(title, Kind::Other, poll.action.clone(), poll))
    };
    let call = match arguments.cmd.as_str() {
        "delay" => {
            let length = time::argument("duration", &arguments.duration, None)?;
            sleep(format!("Parking for: {}", text::spoken(length)), length)
        }
        "until" => {
            let when = required("when", &arguments.when)?;
            sleep(format!("Parking until: {when}"), time::until(when)?)
        }
        "for_url" => {
            let url = required("url", &arguments.url)?;
            let probe = Probe::url(
                url,
                arguments.method.as_deref(),
                arguments.headers.clone().unwrap_or_default(),
                session,
            )?;
            poll(format!("Polling URL: {}", text::one_line(url, 200)), probe)?
        }
        "for_cmd" => {
            let line = required("command", &arguments.command)?;
            poll(format!("Polling cmd: {}", text::one_line(line, 60)), Probe::shell(line, session))?
        }
        _ => {
            return Err(
                "`cmd` is delay, until, for_url or for_cmd; a shell line goes in `command`."
                    .to_owned(),
            );
        }
    };
    Ok(Call { checkpointed: false, ..call })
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
