//! Merging, backpressure, and a change of driver.

use layers::{schema::Update, testing::Client, *};
use serde_json::json;
use tokio::{sync::oneshot, time::timeout};
use tower::Layer;

use crate::agent::*;

pub async fn connect() -> (Client, Peer) {
    let (sender, peer) = oneshot::channel();
    let client = Client::connect(|peer| {
        _ = sender.send(peer.clone());
        CodecLayer::new(peer).layer(router())
    });
    (client, peer.await.unwrap())
}

#[tokio::test(start_paused = true)]
async fn only_waiting_text_of_one_stream_merges() {
    let (mut client, peer) = connect().await;
    let (a, b) = (Link::new("a", &peer), Link::new("b", &peer));
    for text in ["one \\", "\"two\"", "", "\n"] {
        a.update(Update::message(text));
    }
    a.update(Update::thought("hm"));
    b.update(Update::thought("other"));
    expect(&mut client, 0, &["a: one \\\"two\"\n", "a: hm", "b: other"]).await;
    b.update(Update::thought("at once"));
    expect(&mut client, 0, &["b: at once"]).await;
}

#[tokio::test(start_paused = true)]
async fn there_is_room_again_when_the_client_reads_or_is_replaced() {
    let ((mut slow, peer), (_next, next_peer)) = (connect().await, connect().await);
    let link = Link::new("a", &peer);
    for replace in [false, true] {
        link.update(Update::message("x".repeat(2 << 20)));
        let mut room = std::pin::pin!(link.room());
        assert!(timeout(SECOND, &mut room).await.is_err());
        if replace {
            link.take_over(&next_peer);
        } else {
            slow.next().await;
        }
        assert!(timeout(SECOND, room).await.is_ok());
    }
}

#[tokio::test(start_paused = true)]
async fn a_dialog_follows_the_latest_driver() {
    let ((mut first, peer), (mut second, second_peer)) = (connect().await, connect().await);
    let link = Link::new("a", &peer);
    let asking = link.clone();
    let answer = tokio::spawn(async move { asking.ask::<u8>("question", ()).await });
    let stale = first.next().await;
    assert!(!link.join(&second_peer), "no turn keeps a journal");
    link.keep_journal(|| vec![Update::user("before")]);
    assert!(link.join(&second_peer));
    expect(&mut first, 0, &["$/cancel_request"]).await;
    first.respond(&stale, json!(1)).await;
    expect(&mut second, 0, &["a: before"]).await;
    let question = second.next().await;
    second.respond(&question, json!(2)).await;
    assert_eq!(answer.await.unwrap().unwrap(), 2);
}
