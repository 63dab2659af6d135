//! A small agent for the layers to stand on, and what the tests say to it.

use std::{future::pending, time::Duration};

use layers::{schema::*, testing::Client, *};
use serde::{Deserialize, de::IgnoredAny};
use serde_json::{Value, json};
use tokio::time::{sleep, timeout};
use tower::{Layer, ServiceBuilder};

pub const SECOND: Duration = Duration::from_secs(1);

/// A prompt names what its turn does.
#[derive(Deserialize)]
struct Script {
    #[serde(default)]
    does: String,
}

pub fn router() -> Router<()> {
    Router::new(())
        .sync("echo", |(), _, params: Value| Reply::json(params))
        .sync("typed", |(), _, _: Script| Ok(Reply::empty()?.then("s", Update::message("after"))))
        .sync("panic", |(), _, _: IgnoredAny| panic!("in call"))
        .route("later", act)
        .route(method::PROMPT, act)
}

async fn act((): (), call: Call, Script { does }: Script) -> Outcome {
    let say = |text: &str| {
        call.peer.update(call.session_id().map_or("", |id| id), &Update::message(text))
    };
    match &*does {
        "hang" => pending().await,
        "panic" => panic!("in the future"),
        "work" => {
            say("started");
            call.token.run_until_cancelled(sleep(10 * SECOND)).await;
        }
        "fail when cancelled" => {
            call.token.cancelled().await;
            return Err(error::internal("interrupted"));
        }
        "greet" => say("hello"),
        "park" => {
            call.get::<RunPermit>()?.lend(call.token.run_until_cancelled(sleep(SECOND))).await;
            say("woke");
        }
        "park too long" => {
            _ = timeout(SECOND, call.get::<RunPermit>()?.lend(pending::<()>())).await;
            tokio::task::yield_now().await;
            say("woke");
        }
        "ask" | "ask twice" => {
            for _ in does.split(' ') {
                let answer =
                    call.get::<Permissions>()?.ask(&ToolCall::new("c"), Choices::Once).await;
                say(&format!("{answer:?}"));
            }
        }
        "request" => say(&format!("{:?}", call.peer.request::<u8>("question", ()).await)),
        _ => {}
    }
    Reply::stop(StopReason::EndTurn)
}

/// A client of the agent under `layer` and the codec, and nothing else.
pub fn under<L>(layer: L) -> Client
where
    L: Layer<Router<()>, Service: CallService + Send + 'static>,
{
    let service = layer.layer(router());
    Client::connect(|peer| CodecLayer::new(peer).layer(service))
}

/// Marks every prompt as a run, under the key in its params if there is one.
pub fn mark_runs(mut call: Call) -> Call {
    if call.is_prompt() {
        let params: Value = call.parse().unwrap();
        call.extensions.insert(params["key"].as_str().map_or_else(Run::global, Run::keyed));
    }
    call
}

pub fn whole_stack(peer: Peer, turns: Turns, lock: RunLockLayer) -> impl FrameService {
    ServiceBuilder::new()
        .layer(CodecLayer::new(peer))
        .layer(LoggingLayer::default())
        .layer(CatchPanicLayer)
        .map_request(mark_runs)
        .layer(SessionLimitLayer::new(turns.clone()))
        .layer(lock)
        .layer(PermissionGateLayer::new(|_| 60 * SECOND))
        .layer(CancellationLayer::new(turns))
        .service(router())
}

pub fn whole(turns: &Turns) -> Client {
    let turns = turns.clone();
    Client::connect(|peer| whole_stack(peer, turns, RunLockLayer::default()))
}

pub async fn prompt(client: &mut Client, session: &str, does: &str) -> u64 {
    client.request(method::PROMPT, json!({ "sessionId": session, "does": does })).await
}

pub async fn cancel(client: &mut Client, session: &str) {
    client.notify(method::CANCEL, json!({ "sessionId": session })).await;
}

/// A message in a few words: `1 end_turn`, `2 -32600`, `a: started`, or a method's name.
pub fn gist(message: &Value) -> String {
    let plain = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    let (params, update) = (&message["params"], &message["params"]["update"]);
    match message["method"].as_str() {
        Some(method::UPDATE) if update["toolCallId"].is_string() => plain(&update["status"]),
        Some(method::UPDATE) => {
            format!("{}: {}", plain(&params["sessionId"]), plain(&update["content"]["text"]))
        }
        Some(method) => method.into(),
        None => {
            let outcome = message.pointer("/error/code").or(message.pointer("/result/stopReason"));
            format!("{} {}", message["id"], plain(outcome.unwrap_or(&message["result"])))
        }
    }
}

/// Asserts that these messages come next, within `seconds` of the paused clock.
pub async fn expect(client: &mut Client, seconds: u32, expected: &[&str]) {
    let mut seen = Vec::new();
    let reading = async {
        while seen.len() < expected.len() {
            seen.push(gist(&client.next().await));
        }
    };
    _ = timeout(seconds * SECOND + SECOND / 100, reading).await;
    assert_eq!(seen, expected);
}

pub async fn expect_silence(client: &mut Client, seconds: u32) {
    let message = timeout(seconds * SECOND, client.next()).await;
    assert!(message.is_err(), "{message:?}");
}
