//! The standard stack, and a prompt handler that states what it needs.

use layers::{schema::*, testing::Client, *};
use serde_json::json;
use tower::util::MapRequestLayer;

use crate::agent::*;

#[tokio::test(start_paused = true)]
async fn the_standard_stack_limits_queues_cancels_and_counts_across_connections() {
    let stack = StandardStack::default();
    let [mut first, mut second] = [stack.clone(), stack.clone()]
        .map(|stack| Client::connect(move |peer| stack.build(peer, router())));
    prompt(&mut first, "a", "work").await;
    expect(&mut first, 0, &["a: started"]).await;
    prompt(&mut second, "a", "greet").await;
    prompt(&mut second, "b", "panic").await;
    expect(&mut second, 0, &["1 -32600"]).await;
    expect_silence(&mut second, 5).await;
    cancel(&mut second, "a").await;
    expect(&mut first, 0, &["1 cancelled"]).await;
    expect(&mut second, 0, &["2 -32603"]).await;
    let prompts = stack.metrics().methods()[method::PROMPT];
    assert_eq!((prompts.calls, prompts.errors), (3, 2));
}

/// What the test's own layer leaves for prompts to the session `known`.
#[derive(Clone)]
struct Found;

impl FromCall for Found {
    fn from_call(call: &mut Call) -> Result<Self, Error> {
        call.take()
    }
}

#[tokio::test(start_paused = true)]
async fn a_layer_of_ones_own_provides_the_handlers_need_and_the_dialog_timeout() {
    let find = MapRequestLayer::new(|mut call: Call| {
        if call.session_id().is_some_and(|id| &**id == "known") {
            call.extensions.insert(Found);
            call.extensions.insert(DialogTimeout(3 * SECOND));
        }
        call
    });
    let router = Router::new(()).prompt(async |(), call: Call, Found| {
        call.get::<Permissions>().unwrap().ask(&ToolCall::new("c"), Choices::Once).await;
        StopReason::Refusal
    });
    let mut client =
        Client::connect(|peer| StandardStack::default().build_with(peer, find, router));
    prompt(&mut client, "known", "").await;
    expect(&mut client, 3, &[method::REQUEST_PERMISSION, "$/cancel_request", "1 refusal"]).await;
    let response = client.call(method::PROMPT, json!({ "sessionId": "other" })).await;
    assert!(response["error"]["message"].as_str().unwrap().ends_with("Found"), "{response}");
}
