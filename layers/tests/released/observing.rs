//! Logging and panic catching.

use layers::*;
use serde_json::json;

use crate::agent::*;

#[tokio::test(start_paused = true)]
async fn calls_are_counted_and_timed() {
    let metrics = Metrics::default();
    let mut client = under(LoggingLayer::new(metrics.clone()));
    prompt(&mut client, "a", "work").await;
    client.call("typed", json!({ "does": 1 })).await;
    expect(&mut client, 10, &["1 end_turn"]).await;
    let (methods, time) = (metrics.methods(), 10 * SECOND);
    let MethodStats { calls, errors, total, max, .. } = methods["session/prompt"];
    assert_eq!((calls, errors, total, max), (1, 0, time, time));
    assert_eq!(methods["typed"].errors, 1);
}

#[tokio::test(start_paused = true)]
async fn made_up_methods_do_not_grow_the_counters() {
    let metrics = Metrics::default();
    let mut client = under(LoggingLayer::new(metrics.clone()));
    for index in 0..500 {
        client.call(&format!("method{index}"), json!({})).await;
    }
    assert!(metrics.methods().len() <= 65);
    assert_eq!(metrics.methods().values().map(|stats| stats.calls).sum::<u64>(), 500);
}

#[tokio::test(start_paused = true)]
async fn a_panic_fails_only_its_own_call() {
    let mut client = under(CatchPanicLayer);
    client.request("panic", json!({})).await;
    prompt(&mut client, "a", "panic").await;
    prompt(&mut client, "a", "").await;
    expect(&mut client, 0, &["1 -32603", "2 -32603", "3 end_turn"]).await;
}

#[tokio::test(start_paused = true)]
async fn a_panic_frees_its_session_and_the_lock() {
    let mut client = whole(&Turns::default());
    prompt(&mut client, "a", "panic").await;
    prompt(&mut client, "a", "").await;
    expect(&mut client, 0, &["1 -32603", "2 end_turn"]).await;
}
