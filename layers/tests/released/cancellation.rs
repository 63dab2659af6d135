//! The cancel methods, alone and in every order through the whole stack.

use std::collections::BTreeMap;

use layers::*;
use serde_json::json;
use tokio::time::timeout;

use crate::agent::*;

#[tokio::test(start_paused = true)]
async fn a_cancelled_turn_says_so_whatever_its_handler_does() {
    let mut client = under(CancellationLayer::new(Turns::default()).grace(3 * SECOND));
    for (does, seconds, expected) in [
        ("work", 0, &["a: started", "1 cancelled"][..]),
        ("fail when cancelled", 0, &["2 cancelled"]),
        ("hang", 3, &["3 cancelled"]),
    ] {
        prompt(&mut client, "a", does).await;
        cancel(&mut client, "a").await;
        expect(&mut client, seconds, expected).await;
    }
    cancel(&mut client, "a").await;
    prompt(&mut client, "a", "").await;
    client.request("session/cancel", json!({ "sessionId": "a" })).await;
    expect(&mut client, 0, &["4 end_turn", "5 {}"]).await;
}

#[tokio::test(start_paused = true)]
async fn a_request_is_cancelled_by_its_id_on_its_own_connection() {
    let layer = CancellationLayer::new(Turns::default());
    let (mut client, mut other) = (under(layer.clone()), under(layer));
    client.request("later", json!({ "does": "fail when cancelled" })).await;
    prompt(&mut client, "a", "fail when cancelled").await;
    other.notify("$/cancel_request", json!({ "requestId": 1 })).await;
    client.notify("$/cancel_request", json!({ "requestId": "1" })).await;
    expect_silence(&mut client, 5).await;
    for (id, expected) in [(1, "1 -32800"), (2, "2 cancelled")] {
        client.notify("$/cancel_request", json!({ "requestId": id })).await;
        expect(&mut client, 0, &[expected]).await;
    }
}

/// Every sequence of four steps over two sessions, each written without a pause unless it says so.
#[tokio::test(start_paused = true)]
async fn no_interleaving_loses_a_cancel_or_a_response() {
    const STEPS: [&str; 6] =
        ["prompt a", "prompt b", "cancel a", "cancel b", "withdraw a", "pause "];
    for number in 0..STEPS.len().pow(4) {
        let steps: Vec<_> =
            (0..4).map(|place| STEPS[number / STEPS.len().pow(place) % STEPS.len()]).collect();
        let turns = Turns::default();
        let mut client = whole(&turns);
        // For each prompt, what it may answer; and for each session, the prompts that may be its turn.
        let mut allowed = BTreeMap::<u64, Vec<&str>>::new();
        let mut open = BTreeMap::<&str, Vec<u64>>::new();
        for (step, session) in steps.iter().filter_map(|step| step.split_once(' ')) {
            let ids = open.entry(session).or_default();
            match step {
                "prompt" => {
                    let id = prompt(&mut client, session, "work").await;
                    allowed.insert(id, ["end_turn", "-32600"][..1 + ids.len().min(1)].to_vec());
                    ids.push(id);
                    continue;
                }
                "cancel" => cancel(&mut client, session).await,
                "withdraw" => {
                    for id in ids.iter() {
                        client.notify("$/cancel_request", json!({ "requestId": id })).await;
                    }
                }
                _ => tokio::time::sleep(SECOND).await,
            }
            ids.iter().for_each(|id| allowed.get_mut(id).unwrap()[0] = "cancelled");
        }
        while let Ok(message) = timeout(30 * SECOND, client.next()).await {
            if let Some(id) = message["id"].as_u64() {
                let (gist, allowed) = (gist(&message), allowed.remove(&id).unwrap());
                assert!(allowed.iter().any(|end| gist.ends_with(end)), "{steps:?}: {gist}");
            }
        }
        let idle = !turns.is_busy("a") && !turns.is_busy("b");
        assert!(allowed.is_empty() && idle, "{steps:?}: {allowed:?} unanswered");
    }
}
