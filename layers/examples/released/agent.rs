//! A whole agent on this crate alone. It takes each prompt for a file's path, asks the user, and
//! counts the file's lines. Point an editor at `cargo run -p acp-layers --example agent`.

use std::{io, time::Duration};

use layers::{schema::*, tool::*, *};
use serde::{Deserialize, de::IgnoredAny};
use serde_json::json;
use tower::{ServiceBuilder, ServiceExt};

#[tokio::main]
async fn main() -> io::Result<()> {
    let tools = ServiceBuilder::new()
        .layer(AnnounceLayer)
        .layer(CancelLayer)
        .layer(GateLayer::new(AlwaysAsk))
        .layer(TimeoutLayer)
        .service_fn(count_lines);
    let router = Router::new(ToolStack::new(tools))
        .sync("initialize", |_, _, _: IgnoredAny| Reply::json(json!({ "protocolVersion": 1 })))
        .sync("session/new", |_, _, _: IgnoredAny| Reply::json(json!({ "sessionId": new_id() })))
        .route("session/prompt", prompt);
    let turns = Turns::default();
    let stack = move |peer| {
        ServiceBuilder::new()
            .layer(CodecLayer::new(peer))
            .layer(LoggingLayer::default())
            .layer(CatchPanicLayer)
            .map_request(every_prompt_is_a_run)
            .layer(SessionLimitLayer::new(turns.clone()))
            .layer(RunLockLayer::default())
            .layer(PermissionGateLayer::new(|_| Duration::from_secs(600)))
            .layer(CancellationLayer::new(turns))
            .service(router)
    };
    transport::serve_stdio(stack, Default::default()).await
}

fn new_id() -> String {
    uuid::Uuid::new_v4().to_string()
}

fn every_prompt_is_a_run(mut call: Call) -> Call {
    if call.is_prompt() {
        call.extensions.insert(Run::global());
    }
    call
}

#[derive(Deserialize)]
struct Prompt {
    prompt: Vec<ContentBlock>,
}

async fn prompt(tools: ToolStack<Count>, call: Call, Prompt { prompt }: Prompt) -> Outcome {
    let Some(ContentBlock::Text { text: path }) = prompt.into_iter().next() else {
        return Err(error::invalid_params("send a file's path as text"));
    };
    let tool = Count { id: new_id(), path };
    let answer = match tools.oneshot(Invocation { tool, permissions: call.get()? }).await {
        Ok(lines) => format!("It has {lines} lines."),
        Err(why) => format!("I could not count: {why}."),
    };
    call.get::<Link>()?.update(Update::message(answer));
    Reply::stop(StopReason::EndTurn)
}

struct Count {
    id: String,
    path: String,
}

impl Tool for Count {
    type Output = usize;
    type Error = io::Error;
    type Refusal = &'static str;

    fn describe(&self) -> ToolCall {
        ToolCall { title: Some(format!("Counting: {}", self.path)), ..ToolCall::new(&self.id) }
    }

    fn closing(&self) -> Closing<Self> {
        Box::new(|_| ToolCall::default())
    }

    fn time_limit(&self) -> Option<Duration> {
        Some(Duration::from_secs(10))
    }
}

async fn count_lines(call: Permitted<Count, ()>) -> ToolResult<Count> {
    let text = tokio::fs::read_to_string(call.tool.path).await.map_err(ToolError::Failed)?;
    Ok(text.lines().count())
}

struct AlwaysAsk;

impl Policy<Count> for AlwaysAsk {
    type Grant = ();
    type Pending = ();

    async fn judge(&self, _: &Count) -> Verdict<(), &'static str, ()> {
        Verdict::Ask(Question::default(), ())
    }

    async fn resolve(&self, _: &Count, (): (), answer: Answer) -> Result<(), &'static str> {
        matches!(answer, Answer::Allowed { .. }).then_some(()).ok_or("it was not allowed")
    }
}
