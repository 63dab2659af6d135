//! `todo`: the plan that the editor shows.

use std::sync::Arc;

use serde::Deserialize;
use serde_json::json;

use super::{Tool, lenient, parameters};
use crate::policy::Action;
use crate::session::{CallKind, Session};
use crate::turn::{Event, Permit, PreparedCall, Step, StepStatus};

#[derive(Deserialize)]
struct Plan {
    todos: Vec<Item>,
}

#[derive(Deserialize)]
struct Item {
    #[serde(alias = "content")]
    description: String,
    status: Option<String>,
}

pub fn tool() -> Tool {
    let item = parameters(&[
        ("description", "string", ""),
        ("status", "pending|in_progress|completed", ""),
    ]);
    let mut schema = parameters(&[("todos", "array", "")]);
    schema["properties"]["todos"] = json!({"type": "array", "items": item});
    lenient(
        "todo",
        "Replace the plan that the user sees. Update it as steps finish.",
        schema,
        prepare,
    )
}

fn prepare(plan: Plan, _: &Arc<Session>) -> Result<PreparedCall, String> {
    let items = plan.todos.into_iter().filter(|item| !item.description.trim().is_empty());
    let steps: Arc<[Step]> = items.map(step).collect::<Result<_, _>>()?;
    if steps.is_empty() {
        return Err("`todos` is empty: send the whole plan.".to_owned());
    }
    let show = move |permit: Permit| {
        permit.turn.audience.send(Event::Plan(&steps));
        let done = steps.iter().filter(|step| step.status == StepStatus::Completed).count();
        std::future::ready(Ok(format!("Plan updated: {done} of {} done.", steps.len()).into()))
    };
    let call = PreparedCall::new(
        "Updating task plan",
        CallKind::Other,
        Action::new("@todo").automatic(),
        show,
    );
    Ok(PreparedCall { silent: true, checkpointed: false, ..call })
}

fn step(Item { description: mut text, status }: Item) -> Result<Step, String> {
    let status = match status.unwrap_or_default().to_lowercase().replace(['-', ' '], "_").as_str() {
        "" | "pending" => StepStatus::Pending,
        "in_progress" => StepStatus::InProgress,
        "completed" | "done" => StepStatus::Completed,
        // ACP has no such status.
        "failed" => {
            text += " (failed)";
            StepStatus::Pending
        }
        other => {
            return Err(format!(
                "Unknown status `{other}`: use pending, in_progress or completed."
            ));
        }
    };
    Ok(Step { text, status })
}
