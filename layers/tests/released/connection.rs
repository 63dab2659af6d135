//! Order, backpressure and the end of a connection.

use layers::{testing::Client, *};
use serde_json::json;
use tokio::{io::AsyncWriteExt, time::timeout};
use tower::Layer;

use crate::agent::*;

#[tokio::test(start_paused = true)]
async fn ready_replies_keep_the_order_of_their_requests() {
    let mut client = whole(&Turns::default());
    for index in 0..3000 {
        client.request(["echo", "later", "nope"][index % 3], json!({})).await;
    }
    for id in 1..=3000 {
        assert_eq!(client.next().await["id"], id);
    }
}

#[tokio::test(start_paused = true)]
async fn the_end_of_input_answers_requests_and_cancels_turns_in_two_seconds() {
    let mut client = whole(&Turns::default());
    prompt(&mut client, "a", "hang").await;
    prompt(&mut client, "b", "work").await;
    client.request("echo", json!({})).await;
    client.request("later", json!({ "does": "hang" })).await;
    client.writer.shutdown().await.unwrap();
    expect(&mut client, 1, &["3 {}", "2 cancelled", "1 cancelled"]).await;
    assert_eq!(timeout(SECOND, client.try_next()).await, Ok(None));
}

#[tokio::test(start_paused = true)]
async fn a_client_that_never_reads_is_no_longer_read() {
    let router = Router::new("x".repeat(1 << 20))
        .sync("big", |text, _, _: serde_json::Value| Reply::json(text));
    let mut client = Client::connect(|peer| CodecLayer::new(peer).layer(router));
    let params = json!({ "pad": " ".repeat(16 << 10) });
    let mut sent = 0;
    while timeout(SECOND, client.request("big", params.clone())).await.is_ok() {
        sent += 1;
        assert!(sent < 64, "the outbox grows without bound");
    }
    assert!(sent >= 32);
}

#[tokio::test(start_paused = true)]
async fn a_slow_reader_gets_every_answer_after_the_end_of_input() {
    let mut client = whole(&Turns::default());
    for _ in 0..100 {
        client.request("echo", json!({ "text": "x".repeat(50_000) })).await;
    }
    client.writer.shutdown().await.unwrap();
    for id in 1..=100 {
        tokio::time::sleep(SECOND / 10).await;
        assert_eq!(client.next().await["id"], id);
    }
}

#[tokio::test(start_paused = true)]
async fn a_stuck_call_and_a_stuck_reader_together_cannot_hold_up_the_end() {
    let mut client = whole(&Turns::default());
    prompt(&mut client, "a", "hang").await;
    client.request("later", json!({ "does": "hang" })).await;
    client.request("echo", json!({ "text": "x".repeat(200_000) })).await;
    client.writer.shutdown().await.unwrap();
    tokio::time::sleep(SECOND * 18 / 10).await;
    let mut written = Vec::new();
    tokio::io::copy(&mut client.reader, &mut written).await.unwrap();
    assert!(written.len() < 200_000, "the connection was still open");
}
