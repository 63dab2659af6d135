//! `delegate_subagent`: a child run with a context of its own, under the same gate and Stop.

use std::sync::{Arc, LazyLock};

use schemars::JsonSchema;
use serde::Deserialize;

use super::ask::{Asker, Speaker};
use super::outcome::Ending;
use super::run::Run;
use crate::llm::{Message, Role};
use crate::policy::Action;
use crate::session::{CallKind, Conversation, History, Mode, Session};
use crate::tools::{self, Access, BuiltIn, Tool, ToolInfo};
use crate::turn::{Output, Permit, PreparedCall, Turn, Voice};
use crate::{briefing, knowledge, policy, text};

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

impl Task {
    fn only_reads(&self) -> bool {
        self.read_only != Some(false)
    }

    fn may_use(&self, tool: &Tool) -> bool {
        let Some(info) = tool.info else { return false };
        let named = self.tools.as_deref().unwrap_or_default();
        let is_wanted = named.is_empty() || named.iter().any(|name| info.answers_to(name));
        let is_allowed = info.access == Access::Reads || !self.only_reads();
        info.for_subagents && is_allowed && is_wanted
    }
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

    const HARMLESS_ARGUMENTS: &[&str] = &["subagent_type", "model", "name", "run_in_background"];

    fn prepare(task: Task, _: &Arc<Session>) -> Result<PreparedCall, String> {
        if task.prompt.trim().is_empty() {
            return Err("`prompt` is empty: describe the task.".to_owned());
        }
        let summary = text::one_line(task.description.as_ref().unwrap_or(&task.prompt), 60);
        let title = format!("Delegating: {summary}");
        let parallel = task.only_reads();
        let work = move |permit: Permit| delegate(permit.turn, task.clone());
        let action = Action { automatic: parallel, ..Self::INFO.action() };
        let call = PreparedCall::new(title, CallKind::Think, action, work);
        Ok(PreparedCall { parallel, ..call })
    }
}

async fn delegate(parent: Turn, task: Task) -> Result<Output, String> {
    let conversation = Arc::<Conversation>::default();
    let turn = Turn { conversation: conversation.clone(), ..parent };
    let session = &turn.session;
    let mode = Mode::Coder;
    // A subagent that only reads may run beside others.
    let voice = if task.only_reads() { Voice::WholeThought } else { Voice::Thought };
    let model = turn.model().await.map_err(|error| error.to_string())?;
    let mut tools = tools::offered(session, &model, None).await;
    tools.retain(|tool| task.may_use(tool));
    let knowledge =
        knowledge::assemble(session, mode, &model, &task.prompt, policy::readable).await;
    let background = briefing::background(&turn, mode, &model, knowledge).await;
    conversation.push_prompt_with(Message::user(task.prompt), None, background);

    let step_limit = task.max_turns.unwrap_or(DEFAULT_STEPS).clamp(1, MOST_STEPS);
    let asker = Asker { turn, mode, model, tools, speaker: Speaker::Subagent, voice };
    let ending = Run::new(asker, step_limit).finish().await;
    let ending = ending.map_err(|error| format!("The subagent failed: {error}"))?;
    let report = last_words(&conversation.history());
    match ending {
        Ending::Answered => Ok(report.into()),
        _ => Err(format!("The subagent stopped before it had finished. Its last words: {report}")),
    }
}

fn last_words(history: &History) -> String {
    let replies = history.messages().filter(|message| message.role == Role::Assistant);
    let spoken = replies.filter(|reply| !reply.text.trim().is_empty());
    spoken.last().map_or("(nothing)", |reply| &reply.text).to_owned()
}
