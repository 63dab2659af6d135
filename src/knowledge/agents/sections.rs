//! What a model is told of the agent that it acts as, and of those that it can delegate to.

use super::acting::delegable;
use super::model::choice_of;
use crate::knowledge::assembled::{Assembled, Recipient, add_section};
use crate::knowledge::budget::Budget;
use crate::session::Session;
use crate::text;

/// The list from which the model picks an agent may have this many bytes.
const MAX_LIST_BYTES: usize = 8000;

pub fn add(session: &Session, recipient: &Recipient, assembled: &mut Assembled) {
    if let Some(agent) = recipient.agent {
        let mut budget = Budget::new(recipient.free_bytes / 3);
        let prompt = budget.cut(&agent.prompt);
        if prompt.len() < agent.prompt.len() {
            let path = text::code(agent.path.display());
            session.notify(format!("{path} was cut short to fit {}.", budget.limit()));
        }
        let title =
            format!("You act as the agent {}, with only the tools you are given", agent.name);
        add_section(&mut assembled.stable, &title, prompt);
        // A skill that this very prompt calls up has the closer wish.
        let wish = choice_of(session, agent);
        assembled.choice.model = assembled.choice.model.take().or(wish.model);
        assembled.choice.effort = assembled.choice.effort.or(wish.effort);
    }

    let agents = delegable(session);
    let can_delegate =
        recipient.has_tool(&["delegate_subagent", "delegate", "Agent", "Task"], false);
    if can_delegate && !recipient.is_subagent && !agents.is_empty() {
        let described: Vec<_> =
            agents.iter().map(|agent| (agent.name.as_str(), agent.description.as_str())).collect();
        let mut budget = Budget::new(MAX_LIST_BYTES.min(recipient.free_bytes / 8));
        let list = budget.list_described(&described);
        let body = format!("When one fits a task, name it as delegate_subagent's `agent`.\n{list}");
        add_section(&mut assembled.stable, "Agents", &body);
    }
}
