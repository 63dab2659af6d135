//! The commands that show what a session and the process have used.

use std::time::Instant;

use super::model::current_selection;
use super::{Answer, Args, Command, form};
use crate::config::settings;
use crate::llm::{Selection, Spend, amounts};
use crate::text::counted;
use crate::turn::{RequestCount, Turn};
use crate::{sys, text};

pub const COMMANDS: &[Command] = &[
    Command {
        name: "cost",
        about: "Show this thread's tokens and cost",
        forms: &[form!("", "Show the tokens and the cost of each model", cost)],
    },
    Command {
        name: "ratelimit",
        about: "Show the rate limits that providers reported",
        forms: &[form!("", "Show what is left of each provider's limits", rate_limits)],
    },
    Command {
        name: "metrics",
        about: "Show the size of this thread and of the process",
        forms: &[form!(
            "",
            "Show the history's size, the memory in use and the requests served",
            metrics
        )],
    },
];

fn heading(current: Option<Selection>) -> String {
    current.map_or("No provider is configured".into(), |current| {
        format!("Now using {} with {}", current.provider.name, text::code(&current.model))
    })
}

async fn cost(turn: &Turn, _: &Args) -> Answer {
    let heading = heading(current_selection(turn).await);
    let spend = turn.session.spend();
    let Some(since) = spend.since else {
        return Ok(format!("{heading}. This thread has made no requests, and used 0 tokens."));
    };
    let total = match (spend.dollars(), spend.known_dollars()) {
        (Some(total), _) => format!("**{}** at list prices", amounts::cost(total)),
        (None, known) if known > 0.0 => {
            format!("**unknown**, and at least {}", amounts::cost(known))
        }
        (None, _) => "**unknown**: no price is known, or the provider reported no counts".into(),
    };
    let duration = text::spoken(jiff::Timestamp::now().duration_since(since).unsigned_abs());
    let warning = spend.budget_warning(&turn.session.config()).map(|w| format!("⚠️ {w}"));
    let budget = turn.session.config().get(&settings::BUDGET).filter(|dollars| *dollars > 0.0);
    let budget = budget.map(|dollars| format!(" The budget is ${dollars}.")).unwrap_or_default();
    let opening = [format!("Total cost: {total}.{budget}"), warning.unwrap_or_default()];
    let accounts = spend.models.keys().map(|model| describe_account(&spend, model));
    let closing = format!("{heading}. Duration since the first request: {duration}.");
    Ok(text::paragraphs(opening.into_iter().chain(accounts).chain([closing])))
}

fn describe_account(spend: &Spend, model: &str) -> String {
    let account = &spend.models[model];
    let usage = account.usage;
    let cost = match account.unpriced {
        0 => amounts::cost(account.dollars),
        _ if account.dollars > 0.0 => format!("at least {}", amounts::cost(account.dollars)),
        _ => "price unknown".to_owned(),
    };
    let share = |count: u64, what: &str| match count {
        0 => String::new(),
        _ => format!(", {count} of them {what}"),
    };
    let cached = share(usage.cache_read, "cached") + &share(usage.cache_write, "written to cache");
    let lines = [
        format!("Requests: {}", account.requests),
        format!("Input: {} tokens{cached}", usage.prompt()),
        format!("Output: {} tokens{}", usage.output, share(usage.reasoning, "reasoning")),
        format!(
            "Counts: {}",
            if usage.estimated { "estimated" } else { "reported by the provider" }
        ),
    ];
    format!("{}: {cost}\n\n{}", text::code(model), text::list(lines))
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
        let reset = reset.map(|reset| format!(", resets in {:.0}s", reset.as_secs_f64().ceil()));
        format!(
            "{provider}: {} of {} {} left ({:.0}% used){}",
            limit.remaining,
            limit.limit,
            limit.unit,
            used * 100.0,
            reset.unwrap_or_default()
        )
    });
    Ok(format!("As of each provider's last reply:\n\n{}", text::list(rows)))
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
    let memory = sys::blocking(resident_memory).await.unwrap_or("unknown".into());
    let own = [
        match session.binding() {
            Some(name) => format!("Saved session: {}", text::code(name)),
            None => format!("Thread: {}", text::code(&session.id)),
        },
        format!("History: {}", counted(history.len(), "message", "messages")),
        format!("User turns: {}", history.turn_count()),
        format!("Estimated tokens in the history: {context}"),
        format!("Open threads: {}", session.process.sessions().len()),
        format!("Process memory: {memory}"),
    ];
    let requests = turn.requests.by_method().into_iter().map(describe_requests);
    Ok(text::paragraphs([
        format!("{heading}."),
        text::list(own),
        "The editor's requests so far:".to_owned(),
        text::list(requests),
    ]))
}

fn describe_requests(count: RequestCount) -> String {
    let RequestCount { method, served, failed, mean, slowest } = count;
    format!("`{method}`: {served} served, {failed} failed; mean {mean:.1?}, slowest {slowest:.1?}")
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
