//! A whole agent on this crate alone. It takes each prompt for a file's path, asks the user, and
//! counts the file's lines. Point an editor at `cargo run -p acp-layers --example agent`.

use std::{io, time::Duration};

use layers::{
    Answer, Call, Error, Link, Outcome, Reply, Router, StandardStack, error,
    reexports::{CancellationToken, tower::service_fn},
    schema::{
        ContentBlock, InitializeRequest, InitializeResponse, NewSessionRequest, NewSessionResponse,
        PromptRequest, StopReason, ToolCall, Update, method,
    },
    tool::{
        self, Closing, Invocation, Permitted, Policy, Question, Tool, ToolError, ToolResult,
        ToolStack, Verdict,
    },
    transport,
};

type Tools = ToolStack<Count>;

#[tokio::main]
async fn main() -> io::Result<()> {
    let tools = tool::standard_stack(AlwaysAsk, service_fn(count_lines));
    let router = Router::new(tools)
        .sync(method::INITIALIZE, initialize)
        .sync(method::NEW_SESSION, new_session)
        .prompt(run_turn);
    let stack = StandardStack::default();
    transport::serve_stdio(move |peer| stack.build(peer, router), CancellationToken::new()).await
}

fn initialize(_: &Tools, _: Call, _: InitializeRequest) -> Outcome {
    Reply::json(InitializeResponse::new("line-counter", "1.0.0"))
}

fn new_session(_: &Tools, _: Call, _: NewSessionRequest) -> Outcome {
    Reply::json(NewSessionResponse::new(new_id()))
}

async fn run_turn(tools: Tools, call: Call, request: PromptRequest) -> Result<StopReason, Error> {
    let Some(ContentBlock::Text { text: path }) = request.prompt.into_iter().next() else {
        return Err(error::invalid_params("send a file's path as text"));
    };
    let invocation = Invocation { tool: Count { id: new_id(), path }, permissions: call.get()? };
    let answer = match invocation.run(tools).await {
        Ok(lines) => format!("It has {lines} lines."),
        Err(why) => format!("I could not count: {why}."),
    };
    call.get::<Link>()?.update(Update::message(answer));
    Ok(StopReason::EndTurn)
}

fn new_id() -> String {
    uuid::Uuid::new_v4().to_string()
}

/// A call of the agent's only tool, which counts the lines of a file.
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
        match answer {
            Answer::Allowed { .. } => Ok(()),
            _ => Err("it was not allowed"),
        }
    }
}
