//! `todo`: the plan that the editor shows.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::Deserialize;

use super::{Access, BuiltIn, ToolInfo};
use crate::session::{CallKind, Session};
use crate::turn::{Permit, PreparedCall, Step, StepStatus};

#[derive(Deserialize, JsonSchema)]
pub struct Plan {
    #[serde(alias = "plan")]
    todos: Vec<Item>,
}

#[derive(Deserialize, JsonSchema)]
pub struct Item {
    #[serde(alias = "content", alias = "step")]
    description: String,
    status: Option<Status>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Status {
    Pending,
    InProgress,
    #[serde(alias = "done")]
    Completed,
    #[schemars(skip)]
    Failed,
}

pub struct Todo;

impl BuiltIn for Todo {
    type Args = Plan;

    const INFO: ToolInfo = ToolInfo {
        name: "todo",
        description: "Replace the plan that the user sees. Update it as steps finish.",
        aliases: &["TodoWrite", "update_plan"],
        original_names: &[],
        subject: "@todo",
        access: Access::Reads,
        waits: false,
        for_subagents: false,
    };

    const HARMLESS_ARGUMENTS: &[&str] = &["explanation", "activeForm", "id", "priority"];

    fn prepare(plan: Plan, _: &Arc<Session>) -> Result<PreparedCall, String> {
        let items = plan.todos.into_iter().filter(|item| !item.description.trim().is_empty());
        let steps: Arc<[Step]> = items.map(step).collect();
        if steps.is_empty() {
            return Err("`todos` is empty: send the whole plan.".to_owned());
        }
        let show = move |permit: Permit| {
            permit.turn.show_plan(&steps);
            let done = steps.iter().filter(|step| step.status == StepStatus::Completed).count();
            std::future::ready(Ok(format!("Plan updated: {done} of {} done.", steps.len()).into()))
        };
        let call = PreparedCall::new(
            "Updating task plan",
            CallKind::Other,
            Self::INFO.action().automatic(),
            show,
        );
        Ok(PreparedCall { silent: true, checkpointed: false, ..call })
    }
}

fn step(Item { description: text, status }: Item) -> Step {
    match status.unwrap_or(Status::Pending) {
        Status::Pending => Step { text, status: StepStatus::Pending },
        Status::InProgress => Step { text, status: StepStatus::InProgress },
        Status::Completed => Step { text, status: StepStatus::Completed },
        // ACP has no such status.
        Status::Failed => Step { text: text + " (failed)", status: StepStatus::Pending },
    }
}
