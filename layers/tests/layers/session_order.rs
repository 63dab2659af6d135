//! Closing a session, in wire order.

use layers::{schema::*, testing::Client, *};
use serde::de::IgnoredAny;
use serde_json::json;

use crate::agent::*;

/// Stands for a handler that needs a second on the disk.
async fn slow((): (), call: Call, _: IgnoredAny) -> Outcome {
    call.peer.update("a", &Update::message(&*call.method));
    tokio::time::sleep(SECOND).await;
    Reply::empty()
}

fn client(stack: &StandardStack) -> Client {
    let router =
        router().route(method::CLOSE, slow).route(method::DELETE, slow).route(method::LOAD, slow);
    let stack = stack.clone();
    Client::connect(move |peer| stack.build(peer, router))
}

#[tokio::test(start_paused = true)]
async fn a_close_ends_the_turn_first_and_refuses_what_comes_behind_it() {
    for closing in [method::CLOSE, method::DELETE] {
        let mut client = client(&StandardStack::default());
        prompt(&mut client, "a", "work").await;
        client.request(closing, json!({ "sessionId": "a" })).await;
        prompt(&mut client, "a", "greet").await;
        client.request("echo", json!({ "sessionId": "a" })).await;
        let handler_ran = format!("a: {closing}");
        expect(
            &mut client,
            0,
            &["a: started", "3 -32002", "4 -32002", "1 cancelled", &handler_ran],
        )
        .await;
        prompt(&mut client, "b", "greet").await;
        expect(&mut client, 1, &["b: hello", "5 end_turn", "2 {}"]).await;
        prompt(&mut client, "a", "greet").await;
        expect(&mut client, 0, &["a: hello", "6 end_turn"]).await;
    }
}

#[tokio::test(start_paused = true)]
async fn loads_and_closes_of_one_session_never_overlap() {
    let mut client = client(&StandardStack::default());
    for method in [method::LOAD, method::CLOSE, method::LOAD] {
        client.request(method, json!({ "sessionId": "a" })).await;
    }
    let expected =
        ["a: session/load", "1 {}", "a: session/close", "2 {}", "a: session/load", "3 {}"];
    expect(&mut client, 3, &expected).await;
}

#[tokio::test(start_paused = true)]
async fn a_load_waits_for_the_agents_own_close_and_can_be_cancelled_meanwhile() {
    let stack = StandardStack::default();
    let mut client = client(&stack);
    let closing = stack.session_order().close(&"a".into()).await;
    client.request(method::LOAD, json!({ "sessionId": "a" })).await;
    client.request(method::LOAD, json!({ "sessionId": "a" })).await;
    expect_silence(&mut client, 5).await;
    client.notify(method::CANCEL_REQUEST, json!({ "requestId": 1 })).await;
    expect(&mut client, 0, &["1 -32800"]).await;
    drop(closing);
    expect(&mut client, 1, &["a: session/load", "2 {}"]).await;
}
