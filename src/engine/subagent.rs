//! `delegate_subagent`: a child run with a context of its own, under the same gate and Stop.

use std::sync::{Arc, LazyLock};

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;

use super::agent_limits;
use super::ask::{Asker, Speaker};
use super::outcome::Ending;
use super::run::{self, Run};
use crate::knowledge::agents::{self, Acting, Agent};
use crate::llm::{self, Message, Model, Role};
use crate::policy::Action;
use crate::session::{CallKind, ChildEnd, Content, History, Mode, Session};
use crate::tools::{self, Access, BuiltIn, Tool, ToolInfo};
use crate::turn::{ChildTurn, Output, Permit, PreparedCall, Turn, Voice, Work};
use crate::{briefing, knowledge, mcp, policy, text};

const DEFAULT_STEPS: usize = 15;
/// Only an agent's own file can ask for more.
const MOST_STEPS: usize = 50;

#[derive(Deserialize, JsonSchema)]
pub struct Task {
    #[schemars(description = "The whole task")]
    prompt: String,
    #[schemars(description = "A short title")]
    description: Option<String>,
    #[schemars(description = "A listed agent")]
    agent: Option<String>,
    /// Claude Code's word for `agent`. Its models also name agents that only it has, such as
    /// `Explore`, for which a plain subagent does as well.
    #[schemars(skip)]
    subagent_type: Option<String>,
    #[schemars(skip)]
    tools: Option<Vec<String>>,
    #[schemars(description = "Default true, without an agent")]
    read_only: Option<bool>,
    max_turns: Option<usize>,
}

impl Task {
    /// The agent that the task names, if it names one.
    fn agent(&self, session: &Session) -> Result<Option<Arc<Agent>>, String> {
        let listed = agents::delegable(session);
        let find = |name: &str| listed.iter().find(|agent| agent.is_named(name)).cloned();
        let Some(name) =
            self.agent.as_deref().filter(|name| !matches!(name.trim(), "" | agents::NO_AGENT))
        else {
            return Ok(self.subagent_type.as_deref().and_then(find));
        };
        find(name).map(Some).ok_or_else(|| {
            let names: Vec<_> = listed.iter().map(|agent| agent.name.as_str()).collect();
            let choices = match text::one_line(&names.join(", "), 2000) {
                none if none.is_empty() => String::new(),
                names => format!(", or use one of: {names}"),
            };
            let name = text::one_line(name, 100);
            format!("There is no agent named `{name}`. Leave `agent` out{choices}.")
        })
    }
}

pub fn tool() -> Tool {
    static TOOL: LazyLock<Tool> = LazyLock::new(Tool::built_in::<Delegate>);
    TOOL.clone()
}

pub struct Delegate;

impl BuiltIn for Delegate {
    type Args = Task;

    const INFO: ToolInfo = tools::delegation::INFO;

    const HARMLESS_ARGUMENTS: &[&str] = &["model", "name", "run_in_background"];

    fn prepare(task: Task, session: &Arc<Session>) -> Result<PreparedCall, String> {
        if task.prompt.trim().is_empty() {
            return Err("`prompt` is empty: describe the task.".to_owned());
        }
        let agent = task.agent(session)?;
        let only_reads = match &agent {
            Some(agent) => task.read_only == Some(true) || !agent_limits::can_change(agent),
            None => task.read_only != Some(false),
        };
        let work = Delegation { task, agent, only_reads };
        let mut title = format!("Delegating: {}", work.title());
        let mut action = Action { automatic: only_reads, ..Self::INFO.action() };
        if let Some(agent) = &work.agent {
            title = format!("Delegating to {}", work.title());
            action = action.argument("agent", &agent.name);
        }
        let call = PreparedCall::new(title, CallKind::Think, action, work);
        Ok(PreparedCall { parallel: only_reads, ..call })
    }
}

struct Delegation {
    task: Task,
    agent: Option<Arc<Agent>>,
    only_reads: bool,
}

#[async_trait]
impl Work for Delegation {
    async fn preview(&self, _: &Turn) -> Result<Vec<Content>, String> {
        let who = match &self.agent {
            Some(agent) => format!("The agent {}", text::code(&agent.name)),
            None => "A subagent".to_owned(),
        };
        let how = if self.only_reads { "can only read" } else { "can make changes, as you permit" };
        let task = text::fenced("", &self.task.prompt);
        Ok(vec![Content::Text(format!("{who}, which {how}, gets this task:\n\n{task}"))])
    }

    async fn run(&self, permit: Permit) -> Result<Output, String> {
        let mut child = ChildTurn::open(&permit, &self.title(), &self.task.prompt);
        self.take_on_agent(&mut child.turn, &permit.turn);
        let voice = match child.is_shown_apart() {
            true => Voice::Answer,
            // A subagent that only reads may run beside others.
            false if self.only_reads => Voice::WholeThought,
            false => Voice::Thought,
        };
        let ending = self.work_in(child.turn.clone(), voice).await;
        let report = last_words(&child.turn.conversation.history());
        child.finish(child_end(&ending)).await;
        match ending.map_err(|error| format!("The subagent failed: {error}"))? {
            Ending::Answered => Ok(report.into()),
            Ending::Cancelled => {
                Err(format!("The user stopped this subagent. Its last words: {report}"))
            }
            _ => Err(format!(
                "The subagent stopped before it had finished. Its last words: {report}"
            )),
        }
    }
}

impl Delegation {
    /// The task in a few words, after the agent's name if it has one.
    fn title(&self) -> String {
        let Task { description, prompt, .. } = &self.task;
        let summary = text::one_line(description.as_ref().unwrap_or(prompt), 60);
        match &self.agent {
            Some(agent) => format!("{}: {summary}", agent.name),
            None => summary,
        }
    }

    async fn work_in(&self, turn: Turn, voice: Voice) -> Result<Ending, llm::Error> {
        let session = &turn.session;
        let mode = Mode::Coder;
        let model = turn.model().await?;
        let prompt = &self.task.prompt;
        let agent = self.agent.clone();
        let tools = self.tools(session, &model).await;
        let mut allowed = tools.clone();
        agent_limits::keep_allowed(&turn, &mut allowed).await;
        let names = allowed.iter().map(|tool| tool.spec.name.clone()).collect();
        let knowledge = knowledge::assemble_for_subagent(
            session,
            agent,
            names,
            &model,
            prompt,
            policy::readable,
        )
        .await;
        let background = briefing::background(&turn, mode, &model, knowledge).await;
        turn.conversation.push_prompt_with(Message::user(prompt.clone()), None, background);

        let asker = Asker { turn, mode, model, tools, speaker: Speaker::Subagent, voice };
        Run::new(asker, self.step_limit()).finish().await
    }

    /// Binds the child to its agent's tools and model. With no agent it keeps to its parent's, so
    /// that delegating is no way around a persona's limits.
    fn take_on_agent(&self, child: &mut Turn, parent: &Turn) {
        let Some(agent) = self.agent.clone() else {
            let inherited = agents::acting_in(&parent.conversation)
                .map(|acting| Acting { only_inherits_tools: true, ..acting });
            agents::set_acting(&child.conversation, inherited);
            return;
        };
        let wish = agents::choice_of(&child.session, &agent);
        let choice = &mut Arc::make_mut(&mut child.overrides).choice;
        choice.model = wish.model.or(choice.model.take());
        choice.effort = wish.effort.or(choice.effort);
        agents::set_acting(&child.conversation, Some(Acting { agent, only_inherits_tools: false }));
    }

    /// The tools that the task leaves the child. Its agent's own limits are applied to each request.
    async fn tools(&self, session: &Arc<Session>, model: &Model) -> Vec<Tool> {
        let mut tools = tools::offered(session, model, None).await;
        // Nothing says what a plugin or a server's tool changes, so only an agent may have one.
        let takes_outside_tools = self.agent.is_some() && !self.only_reads;
        if takes_outside_tools {
            mcp::join(session, &mut tools).await;
        }
        let named = self.task.tools.as_deref().unwrap_or_default();
        tools.retain(|tool| {
            let Some(info) = tool.info else { return takes_outside_tools && named.is_empty() };
            let is_wanted = named.is_empty() || named.iter().any(|name| info.answers_to(name));
            info.for_subagents && is_wanted && (info.access == Access::Reads || !self.only_reads)
        });
        tools
    }

    fn step_limit(&self) -> usize {
        let (usual, most) = match &self.agent {
            Some(agent) => {
                let own = agent.step_limit.unwrap_or(MOST_STEPS).min(run::MOST_STEPS);
                (own, own)
            }
            None => (DEFAULT_STEPS, MOST_STEPS),
        };
        self.task.max_turns.unwrap_or(usual).clamp(1, most)
    }
}

fn child_end(ending: &Result<Ending, llm::Error>) -> ChildEnd {
    match ending {
        Ok(Ending::Answered) => ChildEnd::Answered,
        Ok(Ending::OutputLimit) => ChildEnd::OutputLimit,
        Ok(Ending::StepLimit) => ChildEnd::StepLimit,
        Ok(Ending::Refusal) => ChildEnd::Refusal,
        Ok(Ending::Cancelled) => ChildEnd::Cancelled,
        Err(error) => ChildEnd::Failed(error.to_string()),
    }
}

fn last_words(history: &History) -> String {
    let replies = history.messages().filter(|message| message.role == Role::Assistant);
    let spoken = replies.filter(|reply| !reply.text.trim().is_empty());
    spoken.last().map_or("(nothing)", |reply| &reply.text).to_owned()
}
