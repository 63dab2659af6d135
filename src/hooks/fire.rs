//! Runs the hooks that match an occasion, and gathers what they say.

use std::sync::Arc;

use futures::future::join_all;
use tokio::task::JoinHandle;

use super::catalog::{self, FiledHook};
use super::execute;
use super::hook::Format;
use super::occasion::{Occasion, Site};
use super::outcome::{Outcome, Ruling};
use crate::policy::claude;
use crate::sys::{self, Part, Slot};
use crate::text;
use crate::turn::Turn;

/// Whether a hook has blocked the prompt, or said that the whole turn is to end.
#[derive(Default)]
pub struct EndedByHook(pub Slot<bool>);

impl Part for EndedByHook {
    type Scope = Turn;
}

/// Fires the hooks of one format, shows the user what is meant for them, and notes an end of the turn.
pub async fn in_turn(turn: &Turn, format: Format, occasion: &Occasion) -> Outcome {
    let site = Site::of_turn(turn);
    let hooks = matching(&site, format, occasion).await;
    if hooks.is_empty() {
        return Outcome::default();
    }
    for message in hooks.iter().filter_map(|filed| filed.hook.status_message.as_ref()) {
        turn.inform(&text::one_line(message, 200));
    }
    // Unboxed, its several kilobytes would be copied with every turn and call that has no hooks.
    let outcome = Box::pin(run_all(&site, hooks, occasion)).await;
    turn.show_notices();
    for message in &outcome.for_user {
        turn.inform(message);
    }
    if let Some(reason) = &outcome.end_of_turn {
        turn.parts.get::<EndedByHook>().0.set(true);
        turn.say(format!("A hook has ended this turn. {reason}").trim_end());
    }
    outcome
}

/// Fires the hooks of one format where there is no turn to show anything in.
pub async fn quietly(site: &Site, format: Format, occasion: &Occasion) -> Outcome {
    Box::pin(run_all(site, matching(site, format, occasion).await, occasion)).await
}

/// Fires the hooks of one format without holding anything up. The process waits briefly for them
/// when it exits.
pub fn in_background(site: Site, format: Format, occasion: Occasion) -> JoinHandle<Outcome> {
    let tasks = site.session.process.tasks.clone();
    tasks.spawn(async move { quietly(&site, format, &occasion).await })
}

async fn matching(site: &Site, format: Format, occasion: &Occasion) -> Vec<Arc<FiledHook>> {
    let session = &site.session;
    let names = occasion.names(site);
    let mut found = Vec::<Arc<FiledHook>>::new();
    for filed in catalog::in_force(session).await.iter() {
        let hook = &filed.hook;
        let is_for_it = hook.format == format
            && hook.event == occasion.event()
            && (names.is_empty() || names.iter().any(|name| hook.matcher.matches(name)));
        let is_spent = || hook.runs_once && filed.last_result(session).is_some();
        let is_repeat = format == Format::Claude
            && found.iter().any(|other| other.hook.handler == hook.handler);
        if is_for_it && !is_spent() && !is_repeat && condition_holds(site, filed, occasion).await {
            found.push(filed.clone());
        }
    }
    found
}

/// A hook whose `if` cannot be read runs, since it may be a guard.
async fn condition_holds(site: &Site, filed: &FiledHook, occasion: &Occasion) -> bool {
    let Some(rule) = filed.hook.condition.clone() else { return true };
    let Some(action) = occasion.tool().map(|tool| tool.action.clone()) else { return false };
    let session = site.session.clone();
    let holds = sys::blocking(move || claude::condition_holds(&session, &rule, &action)).await;
    holds.unwrap_or_else(|cause| {
        let label = filed.hook.label();
        site.session.notify(format!("The `if` of the {label} is ignored: {cause}."));
        true
    })
}

/// The original's hooks run in turn, up to the first that blocks. Claude Code's run together.
async fn run_all(site: &Site, hooks: Vec<Arc<FiledHook>>, occasion: &Occasion) -> Outcome {
    let mut all = Outcome::default();
    let mut together = Vec::new();
    for filed in hooks {
        if filed.hook.format == Format::Original {
            if all.block_reason().is_none() {
                all.add(run(site, filed, occasion).await);
            }
        } else if filed.hook.is_async {
            let own_site = site.clone();
            let occasion = occasion.clone();
            site.session.process.tasks.spawn(async move { run(&own_site, filed, &occasion).await });
        } else {
            together.push(run(site, filed, occasion));
        }
    }
    for outcome in join_all(together).await {
        all.add(outcome);
    }
    all
}

/// A failure costs the user a notice, and decides nothing unless the hook asks for that.
async fn run(site: &Site, filed: Arc<FiledHook>, occasion: &Occasion) -> Outcome {
    let session = &site.session;
    let hook = &filed.hook;
    let label = hook.label();
    let tool = occasion.tool().map_or("", |tool| &tool.tool_name);
    filed.set_result(session, "did not finish".to_owned());
    let running = execute::run(session, &filed, tool, occasion.input(hook.format, site));
    let Some(exit) = site.cancel.run_until_cancelled(running).await else {
        return Outcome::default();
    };
    let read = exit.and_then(|exit| Outcome::of(&exit, hook.format, hook.event));
    let result = match &read {
        Ok(outcome) if outcome.block_reason().is_some() => "blocked",
        Ok(_) => "succeeded",
        Err(failure) => failure,
    };
    tracing::debug!(session = session.id, event = ?hook.event, result, "hook");
    filed.set_result(session, result.to_owned());
    let mut outcome = read.unwrap_or_else(|failure| {
        let told = session.redact(&format!("The {label} {failure}."));
        session.notify(&told);
        if hook.fails_closed { Outcome::blocked(told) } else { Outcome::default() }
    });
    if let Some(remark) = outcome.remark.take() {
        session.notify(session.redact(&format!("The {label} {remark}.")));
    }
    if let Some(Ruling::Ask(reason) | Ruling::Block(reason)) = &mut outcome.ruling {
        *reason = if reason.is_empty() {
            format!("the {label} gave no reason")
        } else {
            session.redact(reason)
        };
    }
    for words in &mut outcome.for_model {
        *words = session.redact(words);
    }
    outcome
}
