//! What a model is told of the agent that it acts as, and of those that it can delegate to.

use super::acting::delegable;
use super::agent::Agent;
use super::model::choice_of;
use crate::knowledge::assembled::{Assembled, Recipient, add_section};
use crate::knowledge::budget::Budget;
use crate::session::Session;
use crate::text;

/// The list from which the model picks an agent may have this many bytes. It is longer than that
/// of skills, since no tool searches the agents.
const MAX_LIST_BYTES: usize = 24_000;
pub const DELEGATE_TOOL: &[&str] = &["delegate_subagent", "Task", "Agent", "delegate"];

pub fn add(session: &Session, recipient: &Recipient, assembled: &mut Assembled) {
    if let Some(agent) = recipient.agent {
        add_prompt(session, agent, Budget::new(recipient.free_bytes / 3), assembled);
    }
    if recipient.is_subagent {
        return;
    }
    if let Some(persona) = recipient.agent {
        add_wish(session, persona, assembled);
    }
    if recipient.has_tool(DELEGATE_TOOL, false) {
        add_list(session, Budget::new(MAX_LIST_BYTES.min(recipient.free_bytes / 8)), assembled);
    }
}

fn add_prompt(session: &Session, agent: &Agent, mut budget: Budget, assembled: &mut Assembled) {
    let prompt = budget.cut(&agent.prompt);
    if prompt.len() < agent.prompt.len() {
        let path = text::code(agent.path.display());
        session.notify(format!("{path} was cut short to fit {}.", budget.limit()));
    }
    let title = format!("You act as the agent {}, with only the tools you are given", agent.name);
    add_section(&mut assembled.stable, &title, prompt);
}

/// A skill that this very prompt calls up has the closer wish, and keeps it.
fn add_wish(session: &Session, persona: &Agent, assembled: &mut Assembled) {
    let wish = choice_of(session, persona);
    if let Some(model) = &wish.model {
        session.notify(format!(
            "The persona {} uses {}, whichever model is picked.",
            text::code(&persona.name),
            text::code(model)
        ));
    }
    let choice = &mut assembled.choice;
    choice.model = choice.model.take().or(wish.model);
    choice.effort = choice.effort.or(wish.effort);
}

fn add_list(session: &Session, mut budget: Budget, assembled: &mut Assembled) {
    let agents = delegable(session);
    if agents.is_empty() {
        return;
    }
    let described: Vec<_> =
        agents.iter().map(|agent| (agent.name.as_str(), agent.description.as_str())).collect();
    let list = budget.list_described(&described);
    let listed = list.lines().count();
    if listed < agents.len() {
        session.notify(format!(
            "The model is told of only {listed} of the {} agents, for lack of room. Name another \
             in your prompt to have it used.",
            agents.len()
        ));
    }
    let body = format!("When one fits a task, name it as delegate_subagent's `agent`.\n{list}");
    add_section(&mut assembled.stable, "Agents", &body);
}
