//! Dialogs and their ends.

use layers::{testing::Client, *};
use serde_json::json;

use crate::agent::*;

fn client() -> Client {
    under(PermissionGateLayer::new(|_| 60 * SECOND))
}

#[tokio::test(start_paused = true)]
async fn each_kind_of_answer_stays_distinct() {
    let selected =
        |id| json!({ "result": { "outcome": { "outcome": "selected", "optionId": id } } });
    for (mut response, expected) in [
        (selected("allow-once"), "Allowed { always: false }"),
        (selected("allow-always"), "Allowed { always: false }"),
        (selected("reject-always"), "Rejected { always: false }"),
        (selected("made-up"), "Rejected { always: false }"),
        (json!({ "result": { "outcome": { "outcome": "cancelled" } } }), "Dismissed"),
        (json!({ "result": {} }), "Failed"),
        (json!({ "error": { "code": -32603, "message": "broken" } }), "Failed(\"broken\")"),
        (json!({ "error": { "code": -32601, "message": "" } }), "Unsupported"),
    ] {
        let mut client = client();
        prompt(&mut client, "a", "ask").await;
        let dialog = client.next().await;
        assert_eq!(dialog["params"]["options"].as_array().unwrap().len(), 2);
        response["id"] = dialog["id"].clone();
        client.send(response.to_string()).await;
        let said = gist(&client.next().await);
        assert!(said.starts_with(&format!("a: {expected}")), "{response}: {said}");
    }
}

#[tokio::test(start_paused = true)]
async fn after_one_unanswered_dialog_the_turn_asks_no_more() {
    let mut client = client();
    prompt(&mut client, "a", "ask twice").await;
    let late = client.next().await;
    expect_silence(&mut client, 59).await;
    expect(&mut client, 1, &["$/cancel_request", "a: Unanswered", "a: Unanswered", "1 end_turn"])
        .await;
    prompt(&mut client, "a", "ask").await;
    expect(&mut client, 0, &["session/request_permission"]).await;
    client
        .respond(&late, json!({ "outcome": { "outcome": "selected", "optionId": "allow-once" } }))
        .await;
    expect_silence(&mut client, 59).await;
}

#[tokio::test(start_paused = true)]
async fn a_cancel_withdraws_the_dialog() {
    let mut client = whole(&Turns::default());
    prompt(&mut client, "a", "ask").await;
    cancel(&mut client, "a").await;
    let expected =
        ["session/request_permission", "$/cancel_request", "a: Cancelled", "1 cancelled"];
    expect(&mut client, 0, &expected).await;
}
