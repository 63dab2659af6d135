//! The commands that show what a session and the process have used.

use std::time::Instant;

use super::model::current_selection;
use super::{Answer, Args, Command, form};
use crate::llm::Selection;
use crate::turn::{RequestCount, Turn};
use crate::{sys, text};

pub const COMMANDS: &[Command] = &[
    Command {
        name: "cost",
        about: "Show this session's tokens and cost",
        forms: &[form!("", "Show the tokens and the cost of each model", cost)],
    },
    Command {
        name: "ratelimit",
        about: "Show the rate limits that providers reported",
        forms: &[form!("", "Show what is left of each provider's limits", rate_limits)],
    },
    Command {
        name: "metrics",
        about: "Show the size of this session and of the process",
        forms: &[form!(
            "",
            "Show the history's size, the memory in use and the requests served",
            metrics
        )],
    },
];

fn heading(current: Option<Selection>) -> String {
    current.map_or("No provider is configured".into(), |current| {
        format!("Provider {}, model `{}`", current.provider.name, current.model)
    })
}

fn dollars(amount: f64) -> String {
    if amount > 0.0 && amount < 0.01 { format!("${amount:.6}") } else { format!("${amount:.4}") }
}

async fn cost(turn: &Turn, _: &Args) -> Answer {
    let heading = heading(current_selection(turn).await);
    let spend = turn.session.spend();
    let Some(since) = spend.since else {
        return Ok(format!("{heading}. This session has made no requests, and used 0 tokens."));
    };
    let rows = spend.models.iter().map(|(id, account)| {
        let usage = account.usage;
        [
            format!("`{id}`"),
            account.requests.to_string(),
            usage.prompt().to_string(),
            usage.cache_read.to_string(),
            usage.cache_write.to_string(),
            usage.output.to_string(),
            usage.reasoning.to_string(),
            if usage.estimated { "estimated" } else { "reported" }.into(),
            if account.unpriced > 0 { "unknown".into() } else { dollars(account.dollars) },
        ]
    });
    let header = [
        "Model",
        "Requests",
        "Input",
        "of it cached",
        "of it written to cache",
        "Output",
        "of it reasoning",
        "Counts",
        "Cost",
    ];
    let total = match (spend.dollars(), spend.known_dollars()) {
        (Some(total), _) => format!("**{}** at list prices", dollars(total)),
        (None, known) if known > 0.0 => format!("**unknown**, and at least {}", dollars(known)),
        (None, _) => "**unknown**: no price is known, or the provider reported no counts".into(),
    };
    let duration = text::spoken(jiff::Timestamp::now().duration_since(since).unsigned_abs());
    let warning = spend.budget_warning(&turn.session.config()).map(|w| format!("\n\n⚠️ {w}"));
    Ok(format!(
        "{heading}; duration {duration}.\n\n{}\n\nTotal cost: {total}.{}",
        text::table(header, rows),
        warning.unwrap_or_default()
    ))
}

async fn rate_limits(turn: &Turn, _: &Args) -> Answer {
    let limits = turn.session.process.models.rate_limits();
    if limits.is_empty() {
        return Ok(
            "No rate limits have been reported yet. Providers send them with a reply.".into()
        );
    }
    let rows = limits.into_iter().map(|(provider, limit)| {
        let used = limit.limit.saturating_sub(limit.remaining) as f64 / limit.limit.max(1) as f64;
        let reset = limit.reset.map(|reset| reset.saturating_duration_since(Instant::now()));
        [
            provider.into(),
            limit.unit.into(),
            format!("{} of {}", limit.remaining, limit.limit),
            format!("{:.0}%", used * 100.0),
            reset.map_or("unknown".into(), |reset| format!("{:.0}s", reset.as_secs_f64().ceil())),
        ]
    });
    Ok(text::table(["Provider", "Limit", "Remaining", "Used", "Resets in"], rows))
}

async fn metrics(turn: &Turn, _: &Args) -> Answer {
    let heading = heading(current_selection(turn).await);
    let model = turn.model().await.ok();
    let history = turn.conversation.history();
    let session = &turn.session;
    let tokens = history.tokens();
    let context = match model {
        Some(model) => format!("{tokens} of {} ({}%)", model.window, tokens * 100 / model.window),
        None => tokens.to_string(),
    };
    let turns = history.turn_count();
    let rows = [
        ("Session", session.binding().unwrap_or_else(|| session.id.clone())),
        ("History", format!("{} messages", history.len())),
        ("User turns", turns.to_string()),
        ("Estimated tokens", context),
        ("Open sessions", session.process.sessions().len().to_string()),
        ("Process memory", sys::blocking(resident_memory).await.unwrap_or("unknown".into())),
    ];
    let table = text::table(["Metric", "Value"], rows.map(|(name, value)| [name.into(), value]));
    Ok(format!("{heading}.\n\n{table}\n\n{}", request_table(turn.requests.by_method())))
}

fn request_table(counts: Vec<RequestCount>) -> String {
    let row = |count: RequestCount| {
        [
            format!("`{}`", count.method),
            count.served.to_string(),
            count.failed.to_string(),
            format!("{:.1?}", count.mean),
            format!("{:.1?}", count.slowest),
        ]
    };
    text::table(["Request", "Served", "Failed", "Mean", "Slowest"], counts.into_iter().map(row))
}

/// The memory that the process holds. This blocks.
fn resident_memory() -> Option<String> {
    let kilobytes: f64 = if cfg!(target_os = "linux") {
        let status = std::fs::read_to_string("/proc/self/status").ok()?;
        status.split_once("VmRSS:")?.1.split_whitespace().next()?.parse().ok()?
    } else {
        let mut ps = std::process::Command::new("/bin/ps");
        let output =
            ps.env_clear().args(["-o", "rss=", "-p", &std::process::id().to_string()]).output();
        String::from_utf8(output.ok()?.stdout).ok()?.trim().parse().ok()?
    };
    Some(format!("{:.1} MB", kilobytes / 1024.0))
}
