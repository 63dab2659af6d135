//! One turn to a session, across connections.

use layers::*;

use crate::agent::*;

#[tokio::test(start_paused = true)]
async fn an_overlapping_prompt_is_rejected_and_the_first_goes_on() {
    let layer = SessionLimitLayer::default();
    let (mut first, mut second) = (under(layer.clone()), under(layer));
    prompt(&mut first, "a", "work").await;
    prompt(&mut first, "a", "").await;
    prompt(&mut first, "b", "").await;
    expect(&mut first, 0, &["a: started", "2 -32600", "3 end_turn"]).await;
    prompt(&mut second, "a", "").await;
    expect(&mut second, 0, &["1 -32600"]).await;
    expect(&mut first, 10, &["1 end_turn"]).await;
    prompt(&mut second, "a", "").await;
    expect(&mut second, 0, &["2 end_turn"]).await;
}

#[tokio::test(start_paused = true)]
async fn turns_can_be_cancelled_and_awaited() {
    let turns = Turns::default();
    let mut client = under(SessionLimitLayer::new(turns.clone()));
    for session in ["a", "b", "c"] {
        prompt(&mut client, session, "work").await;
        client.next().await;
    }
    turns.cancel("idle").await;
    turns.cancel("a").await;
    let busy = || ["a", "b", "c"].map(|session| turns.is_busy(session));
    assert_eq!(busy(), [false, true, true]);
    turns.cancel_all().await;
    assert_eq!(busy(), [false; 3]);
}
