//! Runs the tool calls of one reply: neighbouring reads together, everything else in order.

use async_trait::async_trait;
use futures::StreamExt;

use super::run::Acted;
use crate::llm::{Message, Role, ToolCall};
use crate::policy::Action;
use crate::session::{CallKind, ShownCall, store};
use crate::text;
use crate::tools::{self, Tool};
use crate::turn::{Content, Finished, Output, Permit, PreparedCall, Turn, Work};

const MOST_AT_ONCE: usize = 8;

/// Every call has a result in the history when this returns.
pub async fn run(turn: &Turn, tools: &[Tool], requested: Vec<ToolCall>) -> Acted {
    let mut batch = Batch { turn, acted: Acted::default(), refused: false };
    let mut reads = Vec::new();
    for request in requested {
        // Prepared only now, since an earlier command may have changed where a path leads.
        let call = prepare(turn, tools, &request);
        if call.parallel {
            reads.push((request, call));
        } else {
            batch.run(std::mem::take(&mut reads)).await;
            batch.run(vec![(request, call)]).await;
        }
    }
    batch.run(reads).await;
    batch.acted
}

/// Why the next action of a reply does not run, if it does not.
pub fn skip_reason(turn: &Turn, refused: bool) -> Option<&'static str> {
    if turn.cancel.is_cancelled() {
        return Some("Not run: the user stopped the turn.");
    }
    refused.then_some("Not run: an earlier action of this reply was not permitted.")
}

struct Batch<'a> {
    turn: &'a Turn,
    acted: Acted,
    refused: bool,
}

impl Batch<'_> {
    async fn run(&mut self, together: Vec<(ToolCall, PreparedCall)>) {
        let turn = self.turn;
        if let Some(reason) = skip_reason(turn, self.refused) {
            for (request, _) in together {
                self.record(request, Output::failure(reason), None).await;
            }
            return;
        }
        let running = together.into_iter().map(|(request, call)| async move {
            let shown = call.shown(false);
            (request, shown, turn.run(call).await)
        });
        let finished: Vec<_> = futures::stream::iter(running.collect::<Vec<_>>())
            .buffered(MOST_AT_ONCE)
            .collect()
            .await;
        for (request, shown, Finished { output, refused }) in finished {
            self.refused |= refused;
            let shown = shown.map(|shown| ShownCall { failed: output.failed, ..shown });
            self.record(request, output, shown).await;
        }
    }

    async fn record(&mut self, request: ToolCall, output: Output, shown: Option<ShownCall>) {
        let session = &self.turn.session;
        let info = tools::find(tools::standard(), &request.name).and_then(|tool| tool.info);
        self.acted.waited |= info.is_some_and(|info| info.waits) && !output.failed;
        self.acted.record.extend([
            request.name,
            request.arguments.to_string(),
            output.text.clone(),
        ]);
        self.acted.ends_turn |= output.ends_turn;
        let result = Message {
            role: Role::Tool,
            text: store::fit_result(session, output.text).await,
            images: output.images,
            call_id: request.id,
            is_error: output.failed,
            ..Message::default()
        };
        self.turn.conversation.push_result(result, shown);
    }
}

fn prepare(turn: &Turn, tools: &[Tool], request: &ToolCall) -> PreparedCall {
    let name = text::one_line(&request.name, 80);
    let prepared = match (tools::find(tools, &request.name), &request.fault) {
        (_, Some(fault)) => Err(fault.clone()),
        (Some(tool), None) => tool.prepare(&request.arguments, &turn.session),
        (None, None) => {
            let names: Vec<_> = tools
                .iter()
                .filter(|tool| tool.listed)
                .map(|tool| tool.spec.name.as_str())
                .collect();
            Err(format!("There is no tool named `{name}`. Use one of: {}.", names.join(", ")))
        }
    };
    prepared.unwrap_or_else(|cause| {
        let call = PreparedCall::new(
            format!("Invalid call: {name}"),
            CallKind::Other,
            Action::default().automatic(),
            Invalid(cause),
        );
        PreparedCall { input: request.arguments.clone(), checkpointed: false, ..call }
    })
}

/// A call that cannot run. It takes the stack all the same, so that the user sees it fail.
struct Invalid(String);

#[async_trait]
impl Work for Invalid {
    async fn preview(&self, _: &Turn) -> Result<Vec<Content>, String> {
        Err(self.0.clone())
    }

    async fn run(&self, _: Permit) -> Result<Output, String> {
        Err(self.0.clone())
    }
}
