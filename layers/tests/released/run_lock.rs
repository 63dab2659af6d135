//! The queue of runs.

use layers::{testing::Client, *};
use serde_json::json;
use tower::ServiceBuilder;

use crate::agent::*;

fn client(permits: usize) -> Client {
    under(ServiceBuilder::new().map_request(mark_runs).layer(RunLockLayer::new(permits)))
}

#[tokio::test(start_paused = true)]
async fn runs_go_in_order_and_other_calls_pass() {
    let mut client = client(1);
    for (session, does) in [("a", "greet"), ("b", "work"), ("c", "work"), ("d", "greet")] {
        prompt(&mut client, session, does).await;
    }
    client.request("later", json!({})).await;
    expect(&mut client, 0, &["a: hello", "1 end_turn", "b: started", "5 end_turn"]).await;
    expect_silence(&mut client, 9).await;
    expect(&mut client, 11, &["2 end_turn", "c: started", "3 end_turn", "d: hello", "4 end_turn"])
        .await;
}

#[tokio::test(start_paused = true)]
async fn keys_and_permits_let_runs_overlap() {
    let mut client = client(2);
    for (session, key) in [("a", "x"), ("b", "x"), ("c", "x"), ("d", "y")] {
        client
            .request("session/prompt", json!({ "sessionId": session, "does": "work", "key": key }))
            .await;
    }
    expect(&mut client, 0, &["a: started", "b: started", "d: started"]).await;
    expect_silence(&mut client, 9).await;
}

#[tokio::test(start_paused = true)]
async fn a_parked_run_lends_the_lock_and_queues_for_it_again() {
    for park in ["park", "park too long"] {
        let mut client = client(1);
        prompt(&mut client, "a", park).await;
        prompt(&mut client, "b", "work").await;
        expect(&mut client, 0, &["b: started"]).await;
        expect(&mut client, 10, &["2 end_turn", "a: woke", "1 end_turn"]).await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_cancelled_waiter_leaves_at_once() {
    let mut client = whole(&Turns::default());
    for (session, does) in [("parked", "park"), ("a", "work"), ("b", "work"), ("c", "work")] {
        prompt(&mut client, session, does).await;
    }
    expect(&mut client, 0, &["a: started"]).await;
    expect_silence(&mut client, 2).await;
    cancel(&mut client, "b").await;
    expect(&mut client, 0, &["3 cancelled"]).await;
    cancel(&mut client, "parked").await;
    expect(&mut client, 0, &["parked: woke", "1 cancelled"]).await;
    expect(&mut client, 8, &["2 end_turn", "c: started"]).await;
}
