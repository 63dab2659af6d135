//! What parks and waits poll for.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use regex::Regex;
use reqwest::Method;
use tokio::time::{Instant, sleep, timeout};
use url::Url;

use crate::net::http;
use crate::policy::{self, Action, Verdict};
use crate::session::Session;
use crate::tools::{arguments, shell, web};
use crate::{hooks, sys, text};

/// One look may take this long, and then counts as "not yet".
const LOOK_LIMIT: Duration = Duration::from_secs(5 * 60);
const BODY_LIMIT: usize = 1 << 20;
const REPORTED_BYTES: usize = 4000;

pub enum Probe {
    Url { url: Url, method: Method, headers: BTreeMap<String, String> },
    Shell { line: String, dir: PathBuf },
    File(PathBuf),
}

enum Expected {
    /// An HTTP status or an exit code.
    Code(RangeInclusive<i32>),
    Contains(String),
    Matches(Regex),
}

pub struct Condition {
    probe: Probe,
    expected: Expected,
}

/// What one look found.
struct Observation {
    code: i32,
    status: String,
    body: String,
}

pub struct PollOutcome {
    pub matched: bool,
    /// The text for the model, which starts with `matched`, `timeout` or `error`.
    pub report: String,
}

impl Probe {
    pub fn url(
        address: &str,
        method: Option<&str>,
        headers: BTreeMap<String, String>,
        session: &Session,
    ) -> Result<Self, String> {
        let method = method
            .unwrap_or("GET")
            .to_uppercase()
            .parse()
            .map_err(|_| "`method` is no HTTP method.")?;
        Ok(Self::Url { url: web::address(&session.config(), address)?, method, headers })
    }

    pub fn shell(line: &str, session: &Session) -> Result<Self, String> {
        shell::check(line)?;
        Ok(Self::Shell { line: line.trim().to_owned(), dir: session.workspace().resolve(".") })
    }

    /// The action with what this probe does added, so that one approval covers every look.
    pub fn declare(&self, action: Action) -> Action {
        match self {
            Self::Url { url, method, .. } if method == Method::GET => {
                action.argument("url", url.as_str())
            }
            Self::Url { url, method, .. } => {
                action.argument("method", method.as_str()).argument("url", url.as_str())
            }
            Self::Shell { line, dir } => action.argument("cmd", line).runs(line, dir.clone()),
            Self::File(path) => action.reads("file", path.clone()),
        }
    }
}

impl Condition {
    /// `success_when` is `status=200..299`, `exit=0`, `body contains:TEXT` or `body matches:REGEX`.
    pub fn new(probe: Probe, success_when: Option<&str>) -> Result<Self, String> {
        let written = success_when.unwrap_or_default().trim();
        let expected = if written.is_empty() {
            Expected::Code(if matches!(probe, Probe::Url { .. }) { 200..=299 } else { 0..=0 })
        } else if let Some(part) = written.strip_prefix("body contains:") {
            Expected::Contains(part.trim().to_owned())
        } else if let Some(pattern) = written.strip_prefix("body matches:") {
            Expected::Matches(Regex::new(pattern.trim()).map_err(|error| error.to_string())?)
        } else {
            Expected::Code(codes(written).ok_or(
                "Write `success_when` as status=200..299, exit=0, body contains:TEXT or \
                 body matches:REGEX.",
            )?)
        };
        Ok(Self { probe, expected })
    }

    /// Reads the scheduler's short form: `URL`, `URL==200`, `file:PATH` or `shell: COMMAND`.
    pub fn parse(written: &str, session: &Session) -> Result<Self, String> {
        if let Some(line) = written.strip_prefix("shell:") {
            Self::new(Probe::shell(line, session)?, None)
        } else if let Some(path) = written.strip_prefix("file:") {
            Self::new(Probe::File(arguments::resolve(session, path.trim())?), None)
        } else if written.starts_with("http") {
            let split =
                written.rsplit_once("==").filter(|(_, code)| code.trim().parse::<u16>().is_ok());
            let (address, status) = split.map_or((written, None), |(address, code)| {
                (address, Some(format!("status={code}")))
            });
            Self::new(
                Probe::url(address.trim(), None, BTreeMap::new(), session)?,
                status.as_deref(),
            )
        } else {
            Err("Write `until` as URL==200, file:PATH or shell: COMMAND.".to_owned())
        }
    }

    pub fn probe(&self) -> &Probe {
        &self.probe
    }
}

/// Reads `status=200..299` or `exit=0`.
fn codes(written: &str) -> Option<RangeInclusive<i32>> {
    let codes = written.strip_prefix("status=").or(written.strip_prefix("exit="))?;
    let codes = codes.trim_start_matches('=');
    let (low, high) = codes.split_once("..").unwrap_or((codes, codes));
    Some(low.trim().parse().ok()?..=high.trim().parse().ok()?)
}

/// A condition, how often and how long to look for it, and the action that was approved for it.
pub struct Poll {
    pub condition: Condition,
    pub action: Action,
    pub every: Duration,
    pub deadline: Duration,
}

impl Poll {
    /// Looks at once, then at each interval. `looked` hears the number of each look that did not
    /// match, and what it saw, of which the first line is the status.
    pub async fn run(
        &self,
        session: &Arc<Session>,
        sandboxed: bool,
        looked: impl Fn(u64, &str) + Sync,
    ) -> PollOutcome {
        let start = Instant::now();
        let mut last = "no answer".to_owned();
        let looking = async {
            for number in 1_u64.. {
                still_permitted(session, &self.action).await?;
                let seen = timeout(LOOK_LIMIT, self.look(session, sandboxed))
                    .await
                    .unwrap_or_else(|_| Err("no answer".to_owned()));
                last = match &seen {
                    Ok(seen) => {
                        format!("{}\n{}", seen.status, text::ends(seen.body.trim(), REPORTED_BYTES))
                    }
                    Err(cause) => cause.clone(),
                };
                if seen.is_ok_and(|seen| self.is_met(&seen)) {
                    break;
                }
                looked(number, &last);
                sleep(self.every).await;
            }
            Ok::<(), String>(())
        };
        let outcome = timeout(self.deadline, looking).await;
        let elapsed = text::spoken(start.elapsed());
        let last = last.trim_end();
        match outcome {
            Ok(Ok(())) => {
                PollOutcome { matched: true, report: format!("matched after {elapsed}: {last}") }
            }
            Ok(Err(cause)) => PollOutcome { matched: false, report: format!("error: {cause}") },
            Err(_) => PollOutcome {
                matched: false,
                report: format!("timeout after {elapsed}. Last seen: {last}"),
            },
        }
    }

    fn is_met(&self, seen: &Observation) -> bool {
        match &self.condition.expected {
            Expected::Code(codes) => codes.contains(&seen.code),
            Expected::Contains(part) => seen.body.contains(part),
            Expected::Matches(pattern) => pattern.is_match(&seen.body),
        }
    }

    async fn look(&self, session: &Arc<Session>, sandboxed: bool) -> Result<Observation, String> {
        match &self.condition.probe {
            Probe::Url { url, method, headers } => {
                let request = |client: &reqwest::Client, url| {
                    let bare = client.request(method.clone(), url);
                    headers.iter().fold(bare, |request, (name, value)| request.header(name, value))
                };
                let response = web::send(session, url, request).await?;
                let code = response.status().as_u16().into();
                let body =
                    String::from_utf8_lossy(&http::body(response, BODY_LIMIT).await).into_owned();
                Ok(Observation { code, status: format!("status {code}"), body })
            }
            Probe::Shell { line, dir } => {
                let (code, body) = shell::run_quietly(session, line, dir, sandboxed).await?;
                Ok(Observation { code, status: format!("exit code {code}"), body })
            }
            Probe::File(path) => {
                let path = path.clone();
                sys::blocking(move || path.metadata()).await.map_err(|error| error.to_string())?;
                Ok(Observation {
                    code: 0,
                    status: "the file exists".to_owned(),
                    body: String::new(),
                })
            }
        }
    }
}

/// An approval covers what runs later, unless a rule has come to deny it or a hook blocks it.
pub async fn still_permitted(session: &Arc<Session>, action: &Action) -> Result<(), String> {
    match policy::judge(session, action, policy::Circumstances::default()).await {
        Verdict::Deny { reason } => Err(reason),
        _ => hooks::before_later_run(session, action).await,
    }
}
