//! `delegate_subagent`: a child run with a context of its own, under the same gate and Stop.

use std::sync::{Arc, LazyLock};

use schemars::JsonSchema;
use serde::Deserialize;

use super::instructions;
use super::run::{Ending, Run};
use crate::llm::{Message, Role};
use crate::policy;
use crate::session::{CallKind, Mode, Session};
use crate::tools::{self, Access, BuiltIn, Tool, ToolInfo};
use crate::turn::{Output, Permit, PreparedCall, Turn};
use crate::{knowledge, text};

const DEFAULT_STEPS: usize = 15;
const MOST_STEPS: usize = 50;

#[derive(Clone, Deserialize, JsonSchema)]
pub struct Task {
    #[schemars(description = "The whole task")]
    prompt: String,
    #[schemars(description = "A short title")]
    description: Option<String>,
    #[schemars(skip)]
    tools: Option<Vec<String>>,
    #[schemars(description = "Default true")]
    read_only: Option<bool>,
    max_turns: Option<usize>,
}

pub fn tool() -> Tool {
    static TOOL: LazyLock<Tool> = LazyLock::new(Tool::built_in::<Delegate>);
    TOOL.clone()
}

pub struct Delegate;

impl BuiltIn for Delegate {
    type Args = Task;

    const INFO: ToolInfo = ToolInfo {
        name: "delegate_subagent",
        description: "Give a self-contained task to a subagent with a fresh context, and get its report.",
        aliases: &["Task", "Agent"],
        original_names: &[],
        subject: "@coder delegate",
        access: Access::Changes,
        waits: false,
        for_subagents: false,
    };

    fn prepare(task: Task, _: &Arc<Session>) -> Result<PreparedCall, String> {
        if task.prompt.trim().is_empty() {
            return Err("`prompt` is empty: describe the task.".to_owned());
        }
        let title = format!(
            "Delegating: {}",
            text::one_line(task.description.as_ref().unwrap_or(&task.prompt), 60)
        );
        Ok(PreparedCall::new(title, CallKind::Think, Self::INFO.action(), move |permit: Permit| {
            delegate(permit.turn, task.clone())
        }))
    }
}

async fn delegate(parent: Turn, task: Task) -> Result<Output, String> {
    let turn = Turn { conversation: Arc::default(), ..parent };
    let session = turn.session.clone();
    let granted = |tool: &Tool| {
        let Some(info) = tool.info.filter(|info| info.for_subagents) else { return false };
        let wanted = task.tools.as_deref().unwrap_or_default();
        (info.access == Access::Reads || task.read_only == Some(false))
            && (wanted.is_empty() || wanted.iter().any(|name| info.answers_to(name)))
    };
    let tools = tools::offered(&session, None).await.into_iter().filter(granted).collect();
    let model = turn.model().await.map_err(|error| error.to_string())?;
    let context =
        knowledge::assemble(&session, Mode::Coder, &model, &task.prompt, policy::readable).await;
    let stable = format!("{}\n\n{}", instructions::DELEGATED, context.stable);
    let mut run = Run {
        model,
        system: instructions::system(Mode::Coder, &session.workspace(), stable.trim_end()).into(),
        relevant: context.relevant,
        steps: task.max_turns.unwrap_or(DEFAULT_STEPS).clamp(1, MOST_STEPS),
        mode: Mode::Coder,
        delegated: true,
        tools,
        turn,
    };
    run.turn.conversation.push_prompt(Message::user(task.prompt), None);
    let ending = run.finish().await.map_err(|error| format!("The subagent failed: {error}"))?;
    let messages = run.turn.conversation.history().for_model(&run.model, true);
    let said = messages
        .iter()
        .rfind(|message| message.role == Role::Assistant && !message.text.trim().is_empty());
    let report = said.map_or("(nothing)", |message| &message.text);
    match ending {
        Ending::Answered => Ok(report.to_owned().into()),
        _ => Err(format!("The subagent stopped before it had finished. Its last words: {report}")),
    }
}
