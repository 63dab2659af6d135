//! tower's own layers, at every place in the request stack.

use std::{
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    task::{Context, Poll},
};

use futures::future::{Ready, ready};
use layers::{testing::Client, *};
use serde_json::json;
use tower::{Layer, Service, ServiceBuilder, limit::ConcurrencyLimitLayer, util::BoxService};

use crate::agent::*;

type Boxed = BoxService<Call, Reply, Error>;

/// There is a place above each of the seven layers under the codec, and one above the router.
const PLACES: std::ops::Range<usize> = 0..8;

fn boxed<L>(layer: L) -> Box<dyn FnOnce(Boxed) -> Boxed>
where
    L: Layer<Boxed, Service: CallService + Send + 'static> + 'static,
{
    Box::new(move |inner| BoxService::new(layer.layer(inner)))
}

/// Connects to the whole stack, with `extra` at `place`.
fn with_layer_at<L>(place: usize, extra: L) -> Client
where
    L: Layer<Boxed, Service: CallService + Send + 'static> + 'static,
{
    let turns = Turns::default();
    let mut layers = vec![
        boxed(LoggingLayer::default()),
        boxed(CatchPanicLayer),
        boxed(SessionOrderLayer::new(turns.clone())),
        boxed(SessionLimitLayer::new(turns.clone())),
        boxed(ServiceBuilder::new().map_request(mark_runs).layer(RunLockLayer::default())),
        boxed(PermissionGateLayer::default()),
        boxed(CancellationLayer::new(turns)),
    ];
    layers.insert(place, boxed(extra));
    let stack = layers.into_iter().rfold(BoxService::new(router()), |inner, wrap| wrap(inner));
    Client::connect(|peer| CodecLayer::new(peer).layer(stack))
}

/// Fills a stack that takes one call at a time, and checks what still gets through.
async fn check_a_full_stack(mut client: Client) {
    prompt(&mut client, "a", "work").await;
    client.request("echo", json!({})).await;
    expect(&mut client, 0, &["a: started", "2 -32600"]).await;
    cancel(&mut client, "a").await;
    expect(&mut client, 0, &["1 cancelled"]).await;

    client.request("later", json!({ "does": "fail when cancelled" })).await;
    client.request("$/cancel_request", json!({ "requestId": 3 })).await;
    expect(&mut client, 0, &["4 {}", "3 -32800"]).await;

    prompt(&mut client, "a", "ask").await;
    let dialog = client.next().await;
    client.respond(&dialog, json!({ "outcome": { "outcome": "cancelled" } })).await;
    expect(&mut client, 0, &["a: Dismissed", "5 end_turn"]).await;
    assert_eq!(client.call("echo", json!({})).await["result"], json!({}));
}

#[tokio::test(start_paused = true)]
async fn cancels_and_responses_get_through_a_full_concurrency_limit() {
    for place in PLACES {
        check_a_full_stack(with_layer_at(place, ConcurrencyLimitLayer::new(1))).await;
    }
}

#[tokio::test(start_paused = true)]
async fn cancels_and_responses_get_through_a_load_shed() {
    for place in PLACES {
        let shed =
            ServiceBuilder::new().map_err(error::from_tower).load_shed().concurrency_limit(1);
        check_a_full_stack(with_layer_at(place, shed)).await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_limit_may_even_stand_above_the_codec() {
    let client = Client::connect(|peer| {
        ConcurrencyLimitLayer::new(1).layer(StandardStack::default().build(peer, router()))
    });
    check_a_full_stack(client).await;
}

#[tokio::test(start_paused = true)]
async fn a_timeout_withdraws_the_dialog_and_frees_the_session_and_the_lock() {
    for place in PLACES {
        let timeout = ServiceBuilder::new().map_err(error::from_tower).timeout(5 * SECOND);
        let mut client = with_layer_at(place, timeout);
        prompt(&mut client, "a", "ask").await;
        expect(&mut client, 5, &["session/request_permission", "$/cancel_request", "1 -32603"])
            .await;
        prompt(&mut client, "a", "greet").await;
        client.request("typed", json!({ "does": 1 })).await;
        expect(&mut client, 0, &["a: hello", "2 end_turn", "3 -32602"]).await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_burst_of_quick_requests_never_finds_the_limit_full() {
    let mut client = with_layer_at(0, ConcurrencyLimitLayer::new(1));
    client.send([r#"{"jsonrpc":"2.0","id":1,"method":"echo"}"#; 1000].join("\n")).await;
    expect(&mut client, 0, &["1 {}"; 1000]).await;
}

#[tokio::test(start_paused = true)]
async fn a_refused_cancel_reaches_the_turn_that_the_client_drives_and_no_other() {
    let stack = StandardStack::default();
    let link = Arc::new(std::sync::OnceLock::new());
    let connect = || {
        let link = link.clone();
        let share_link = move |mut call: Call| {
            let link: &Link = link.get_or_init(|| Link::new("a", &call.peer));
            if &*call.method == "echo" {
                link.take_over(&call.peer);
            }
            call.extensions.insert(link.clone());
            call
        };
        let own = ServiceBuilder::new().concurrency_limit(1).map_request(share_link);
        let stack = stack.clone();
        Client::connect(move |peer| stack.build_with(peer, own, router()))
    };
    let mut sender = connect();
    prompt(&mut sender, "a", "work").await;
    expect(&mut sender, 0, &["a: started"]).await;
    for drives in [false, true] {
        let mut other = connect();
        if drives {
            other.call("echo", json!({})).await;
        }
        other.request("later", json!({ "does": "hang" })).await;
        cancel(&mut other, "a").await;
        if drives {
            expect(&mut sender, 0, &["1 cancelled"]).await;
        } else {
            expect_silence(&mut sender, 2).await;
        }
    }
}

/// A service that fails when it is asked for readiness, and counts how often it is used.
struct Broken(Arc<AtomicUsize>);

impl Service<Call> for Broken {
    type Response = Reply;
    type Error = Error;
    type Future = Ready<Outcome>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Error>> {
        self.0.fetch_add(1, Relaxed);
        Poll::Ready(Err(error::new(7, "broken")))
    }

    fn call(&mut self, _: Call) -> Self::Future {
        self.0.fetch_add(1, Relaxed);
        ready(Reply::empty())
    }
}

#[tokio::test(start_paused = true)]
async fn a_service_that_failed_to_get_ready_is_not_used_again() {
    let uses = Arc::new(AtomicUsize::new(0));
    let broken = Broken(uses.clone());
    let mut client = Client::connect(|peer| StandardStack::default().build(peer, broken));
    client.request("echo", json!({})).await;
    client.request("echo", json!({})).await;
    expect(&mut client, 0, &["1 7", "2 7"]).await;
    assert_eq!(uses.load(Relaxed), 1);
}
