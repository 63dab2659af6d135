//! The tool stack with tower's own layers in it, and with a policy's own buttons.

use std::io;

use layers::{schema::*, testing::Client, tool::*, *};
use serde_json::json;
use tokio::{sync::oneshot, task::JoinHandle, time::sleep};
use tokio_util::sync::CancellationToken;
use tower::{Layer, ServiceBuilder, limit::ConcurrencyLimitLayer, service_fn};

use crate::agent::*;

/// A tool that takes ten seconds.
struct Slow;

impl Tool for Slow {
    type Output = ();
    type Error = io::Error;
    type Refusal = &'static str;

    fn describe(&self) -> ToolCall {
        ToolCall::new("id")
    }

    fn closing(&self) -> Closing<Self> {
        Box::new(|_| ToolCall::default())
    }
}

struct AllowAll;

impl Policy<Slow> for AllowAll {
    type Grant = ();
    type Pending = ();

    async fn judge(&self, _: &Slow) -> Verdict<(), &'static str, ()> {
        Verdict::Allow(())
    }

    async fn resolve(&self, _: &Slow, (): (), _: Answer) -> Result<(), &'static str> {
        Ok(())
    }
}

async fn dispatch(_: Permitted<Slow, ()>) -> ToolResult<Slow> {
    sleep(10 * SECOND).await;
    Ok(())
}

/// Starts a call in a turn of its own, and gives the token that cancels that turn.
async fn start(
    stack: &ToolStack<Slow>,
) -> (Client, CancellationToken, JoinHandle<ToolResult<Slow>>) {
    let (sender, peer) = oneshot::channel();
    let client = Client::connect(|peer| {
        _ = sender.send(peer.clone());
        CodecLayer::new(peer).layer(router())
    });
    let token = CancellationToken::new();
    let permissions =
        Permissions::new(Link::new("a", &peer.await.unwrap()), token.clone(), 60 * SECOND);
    let call = tokio::spawn(Invocation { tool: Slow, permissions }.run(stack.clone()));
    sleep(SECOND).await;
    (client, token, call)
}

#[tokio::test(start_paused = true)]
async fn calls_wait_at_a_full_limit_and_a_cancel_ends_the_wait() {
    let limit = ConcurrencyLimitLayer::new(1);
    let gate = || GateLayer::new(AllowAll).layer(service_fn(dispatch));
    for stack in [
        ToolStack::new(limit.layer(standard_stack(AllowAll, service_fn(dispatch)))),
        ToolStack::new(AnnounceLayer.layer(limit.layer(CancelLayer.layer(gate())))),
        ToolStack::new(AnnounceLayer.layer(CancelLayer.layer(limit.layer(gate())))),
        standard_stack(AllowAll, limit.layer(service_fn(dispatch))),
    ] {
        let started = tokio::time::Instant::now();
        let (_, _, first) = start(&stack).await;
        let (_, token, cancelled) = start(&stack).await;
        let (_, _, last) = start(&stack).await;
        token.cancel();
        assert!(matches!(cancelled.await.unwrap(), Err(ToolError::Cancelled)));
        assert!(!first.is_finished());
        last.await.unwrap().unwrap();
        assert_eq!(started.elapsed().as_secs(), 20);
    }
}

#[tokio::test(start_paused = true)]
async fn a_shed_or_timed_out_call_fails_and_is_closed() {
    let limited = ServiceBuilder::new()
        .map_err(|error| ToolError::from_tower(error, io::Error::other))
        .load_shed()
        .concurrency_limit(1)
        .timeout(5 * SECOND)
        .service_fn(dispatch);
    let stack = standard_stack(AllowAll, limited);
    let timed_out = start(&stack).await;
    let shed = start(&stack).await;
    for ((mut client, _, call), cause) in [(shed, "overloaded"), (timed_out, "timed out")] {
        expect(&mut client, 5, &["pending", "in_progress", "failed"]).await;
        let error = call.await.unwrap().unwrap_err();
        assert!(matches!(&error, ToolError::Failed(why) if why.to_string().contains(cause)));
    }
}

struct AsksWithOwnButton;

impl Policy<Slow> for AsksWithOwnButton {
    type Grant = ();
    type Pending = &'static str;

    async fn judge(&self, _: &Slow) -> Verdict<(), &'static str, &'static str> {
        Verdict::Ask(Question::default(), "Allow in this folder")
    }

    fn options(&self, name: &&'static str) -> Option<Vec<PermissionOption>> {
        let kind = OptionKind::AllowAlways;
        Some(vec![PermissionOption { id: "folder".into(), name: (*name).into(), kind }])
    }

    async fn resolve(&self, _: &Slow, _: &str, answer: Answer) -> Result<(), &'static str> {
        if answer == (Answer::Allowed { always: true }) { Ok(()) } else { Err("refused") }
    }
}

#[tokio::test(start_paused = true)]
async fn only_a_button_that_the_policy_offered_allows_the_call() {
    for (chosen, runs) in [("folder", true), ("allow-always", false)] {
        let (mut client, _, call) =
            start(&standard_stack(AsksWithOwnButton, service_fn(dispatch))).await;
        expect(&mut client, 0, &["pending"]).await;
        let dialog = client.next().await;
        assert_eq!(dialog["params"]["options"][0]["name"], "Allow in this folder");
        let outcome = json!({ "outcome": "selected", "optionId": chosen });
        client.respond(&dialog, json!({ "outcome": outcome })).await;
        assert_eq!(call.await.unwrap().is_ok(), runs);
    }
}
