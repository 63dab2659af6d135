//! `todo`: the plan that the editor shows.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::Deserialize;

use super::{Access, BuiltIn, ToolInfo};
use crate::session::{CallKind, Session};
use crate::turn::{Permit, PlanItem, PlanItemStatus, PreparedCall};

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
        in_agent_files: &["write_todos"],
        original_names: &[],
        subject: "@todo",
        access: Access::Reads,
        waits: false,
        for_subagents: false,
    };

    const HARMLESS_ARGUMENTS: &[&str] = &["explanation", "activeForm", "id", "priority"];

    fn prepare(plan: Plan, _: &Arc<Session>) -> Result<PreparedCall, String> {
        let items = plan.todos.into_iter().filter(|item| !item.description.trim().is_empty());
        let steps: Arc<[PlanItem]> = items.map(step).collect();
        if steps.is_empty() {
            return Err("`todos` is empty: send the whole plan.".to_owned());
        }
        let show = move |permit: Permit| {
            permit.turn.show_plan(&steps);
            let done = steps.iter().filter(|step| step.status == PlanItemStatus::Completed).count();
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

fn step(Item { description: text, status }: Item) -> PlanItem {
    match status.unwrap_or(Status::Pending) {
        Status::Pending => PlanItem { text, status: PlanItemStatus::Pending },
        Status::InProgress => PlanItem { text, status: PlanItemStatus::InProgress },
        Status::Completed => PlanItem { text, status: PlanItemStatus::Completed },
        // ACP has no such status.
        Status::Failed => PlanItem { text: text + " (failed)", status: PlanItemStatus::Pending },
    }
}
