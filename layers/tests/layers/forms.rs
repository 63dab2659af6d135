//! Forms, which wait for the user under the same rules as permission dialogs.

use layers::{schema::*, testing::Client, *};
use serde::Deserialize;
use serde_json::json;
use tokio::io::AsyncWriteExt;

use crate::agent::*;

#[derive(Deserialize)]
struct Script {
    does: String,
}

/// Asks one question for each word of the script, and says each answer.
async fn ask((): (), call: Call, script: Script) -> Outcome {
    let permissions: Permissions = call.get()?;
    for word in script.does.split_whitespace() {
        let answer = match word {
            "form" => format!("{:?}", permissions.fill_form(Some("c"), "Which?", json!({})).await),
            _ => format!("{:?}", permissions.ask(&ToolCall::new("c"), Choices::Once).await),
        };
        call.peer.update("a", &Update::message(answer));
    }
    Reply::stop(StopReason::EndTurn)
}

pub fn asking_router() -> Router<()> {
    Router::new(()).route(method::PROMPT, ask)
}

fn client() -> Client {
    Client::connect(|peer| StandardStack::default().build(peer, asking_router()))
}

#[tokio::test(start_paused = true)]
async fn each_end_of_a_form_stays_distinct() {
    for (result, expected) in [
        (json!({ "action": "accept", "content": { "q": 1 } }), r#"a: Ok({"q": Number(1)})"#),
        (json!({ "action": "accept" }), "a: Ok({})"),
        (json!({ "action": "decline" }), "a: Err(Rejected { always: false })"),
        (json!({ "action": "cancel" }), "a: Err(Dismissed)"),
        (json!({ "action": "newer" }), "a: Err(Dismissed)"),
    ] {
        let mut client = client();
        prompt(&mut client, "a", "form").await;
        let form = client.next().await;
        let params = json!({ "sessionId": "a", "toolCallId": "c", "mode": "form", "message": "Which?", "requestedSchema": {} });
        assert_eq!(form["params"], params);
        client.respond(&form, result).await;
        expect(&mut client, 0, &[expected, "1 end_turn"]).await;
    }
}

#[tokio::test(start_paused = true)]
async fn an_unanswered_form_or_dialog_fails_the_next_of_either_kind_at_once() {
    for (script, asked, answers) in [
        ("form dialog", method::ELICIT, ["a: Err(Unanswered)", "a: Unanswered"]),
        ("dialog form", method::REQUEST_PERMISSION, ["a: Unanswered", "a: Err(Unanswered)"]),
    ] {
        let mut client = client();
        prompt(&mut client, "a", script).await;
        expect(&mut client, 0, &[asked]).await;
        expect_silence(&mut client, 599).await;
        expect(&mut client, 1, &["$/cancel_request", answers[0], answers[1], "1 end_turn"]).await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_cancel_or_the_end_of_input_withdraws_the_form() {
    for cancels in [true, false] {
        let mut client = client();
        prompt(&mut client, "a", "form").await;
        expect(&mut client, 0, &[method::ELICIT]).await;
        if cancels {
            cancel(&mut client, "a").await;
        } else {
            client.writer.shutdown().await.unwrap();
        }
        expect(&mut client, 0, &["$/cancel_request", "a: Err(Cancelled)", "1 cancelled"]).await;
    }
}
