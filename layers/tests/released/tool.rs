//! The tool stack.

use std::time::Duration;

use layers::{schema::*, testing::Client, tool::*, *};
use serde_json::json;
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;
use tower::{ServiceBuilder, ServiceExt};

use crate::{agent::*, link::connect};

/// Words that say what the policy does with the call, and what the call does.
struct Scripted(&'static str);

impl Tool for Scripted {
    type Output = &'static str;
    type Error = &'static str;
    type Refusal = &'static str;

    fn describe(&self) -> ToolCall {
        ToolCall { title: Some("Title".into()), ..ToolCall::new("id") }
    }

    fn closing(&self) -> Closing<Self> {
        Box::new(|result| ToolCall {
            raw_output: Some(json!(format!("{result:?}"))),
            ..ToolCall::default()
        })
    }

    fn is_silent(&self) -> bool {
        self.0 == "silent"
    }

    fn time_limit(&self) -> Option<Duration> {
        Some(5 * SECOND)
    }
}

struct Rules;

impl Policy<Scripted> for Rules {
    type Grant = &'static str;
    type Pending = ();

    async fn judge(&self, Scripted(script): &Scripted) -> Verdict<&'static str, &'static str, ()> {
        let (reason, preview) = (Some("why".into()), vec![ToolContent::text("preview")]);
        match *script {
            "deny" => Verdict::Deny("by rule"),
            "ask" => Verdict::Ask(Question { reason, choices: Choices::OnceOrAlways, preview }, ()),
            _ => Verdict::Allow("by rule"),
        }
    }

    async fn resolve(
        &self,
        _: &Scripted,
        (): (),
        answer: Answer,
    ) -> Result<&'static str, &'static str> {
        if answer == (Answer::Allowed { always: true }) { Ok("by user") } else { Err("by user") }
    }
}

async fn dispatch(
    Permitted { tool, grant, .. }: Permitted<Scripted, &'static str>,
) -> ToolResult<Scripted> {
    tokio::time::sleep(if tool.0 == "slow" { 6 } else { 1 } * SECOND).await;
    match tool.0 {
        "fail" => Err(ToolError::Failed("broken")),
        "panic" => panic!("in a tool"),
        _ => Ok(grant),
    }
}

async fn start(
    script: &'static str,
) -> (Client, CancellationToken, JoinHandle<ToolResult<Scripted>>) {
    let ((client, peer), token) = (connect().await, CancellationToken::new());
    let stack = ServiceBuilder::new()
        .layer(AnnounceLayer)
        .layer(CancelLayer)
        .layer(GateLayer::new(Rules))
        .layer(TimeoutLayer)
        .service_fn(dispatch);
    let permissions = Permissions::new(Link::new("a", &peer), token.clone(), 60 * SECOND);
    let call = ToolStack::new(stack).oneshot(Invocation { tool: Scripted(script), permissions });
    (client, token, tokio::spawn(call))
}

#[tokio::test(start_paused = true)]
async fn every_call_is_announced_and_closed_once() {
    let ran = |end| vec!["pending", "in_progress", end];
    for (script, statuses, result) in [
        ("allow", ran("completed"), Some(Ok("by rule"))),
        ("silent", vec![], Some(Ok("by rule"))),
        ("deny", vec!["pending", "failed"], Some(Err(ToolError::Refused("by rule")))),
        ("fail", ran("failed"), Some(Err(ToolError::Failed("broken")))),
        ("slow", ran("failed"), Some(Err(ToolError::TimedOut(5 * SECOND)))),
        ("panic", ran("failed"), None),
    ] {
        let (mut client, _, call) = start(script).await;
        expect(&mut client, 5, &statuses).await;
        expect_silence(&mut client, 10).await;
        assert_eq!(call.await.ok(), result, "{script}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_dialog_shows_the_preview_and_does_not_use_up_the_time_limit() {
    let (mut client, _, call) = start("ask").await;
    expect(&mut client, 0, &["pending"]).await;
    let dialog = client.next().await;
    let content = [ToolContent::text("preview")];
    let shown = json!({ "toolCallId": "id", "title": "Title — why", "status": "pending", "content": content });
    assert_eq!(dialog["params"]["toolCall"], shown);
    expect_silence(&mut client, 30).await;
    client
        .respond(
            &dialog,
            json!({ "outcome": { "outcome": "selected", "optionId": "allow-always" } }),
        )
        .await;
    assert_eq!(client.next().await["params"]["update"]["title"], "Title");
    assert_eq!(client.next().await["params"]["update"]["rawOutput"], "Ok(\"by user\")");
    assert_eq!(call.await.unwrap(), Ok("by user"));
}

#[tokio::test(start_paused = true)]
async fn a_cancel_or_a_drop_ends_the_dialog_and_the_call() {
    for (script, before, after) in [
        ("ask", "session/request_permission", &["$/cancel_request", "failed"][..]),
        ("slow", "in_progress", &["failed"]),
    ] {
        for cancels in [true, false] {
            let (mut client, token, call) = start(script).await;
            expect(&mut client, 0, &["pending", before]).await;
            if cancels {
                token.cancel()
            } else {
                call.abort()
            }
            expect(&mut client, 0, after).await;
            assert_eq!(call.await.ok(), cancels.then_some(Err(ToolError::Cancelled)));
        }
    }
}
