//! The model's work on memory: picking facts out of a conversation, and merging them.

use std::sync::Arc;
use std::time::{Duration, Instant};

use serde::Deserialize;

use super::whole_text::whole_text;
use crate::config::settings;
use crate::knowledge::memory::{self, CATEGORIES, Fact, Provenance};
use crate::llm::{Request, SilentListener};
use crate::session::{Conversation, Session, TurnId};
use crate::sys::{Part, Slot};
use crate::turn::{Turn, Voice};
use crate::{sys, text};

/// An extraction is due when this many messages are new and `SHORTEST_INTERVAL` has passed.
const FEWEST_NEW_MESSAGES: usize = 4;
const SHORTEST_INTERVAL: Duration = Duration::from_secs(120);
const TIME_LIMIT: Duration = Duration::from_secs(120);
const MOST_EXTRACTED_FACTS: usize = 10;
const MESSAGE_BYTES: usize = 2_000;
const DIALOGUE_BYTES: usize = 24_000;

const EXTRACT: &str = r#"List what in this conversation will still matter in later ones: the user's lasting preferences, decisions, and traps of the project. Leave out secrets, guesses and the passing state of a task. Reply only with a JSON array, often empty, of {"content": one self-contained sentence, "category": one of the categories}."#;
const MERGE: &str = r#"These are numbered facts from your long-term memory. Find the groups that say the same thing or belong in one sentence. Reply only with a JSON array, possibly empty, of {"replaces": [two or more numbers], "content": one sentence that loses no detail, "category": one of the categories}."#;

/// A fact that the model proposes to store.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Proposal {
    content: String,
    category: String,
    /// In a merge, these are the numbers of the facts that it stands for, counted from 1.
    replaces: Vec<usize>,
}

/// Where the next extraction takes up the conversation. `new_dialogue` reads and advances it.
#[derive(Default)]
struct LastExtraction {
    turn: Slot<Option<TurnId>>,
    began: Slot<Option<Instant>>,
}

impl Part for LastExtraction {
    type Scope = Conversation;
}

/// Starts an extraction in the background, if the user has opted in and one is due.
pub fn after_turn(turn: &Turn) {
    let session = turn.session.clone();
    let config = session.config();
    if !config.get(&settings::MEMORY_EXTRACT) || !config.get(&settings::MEMORY) {
        return;
    }
    let Some(dialogue) = new_dialogue(&session.conversation) else { return };
    sys::spawn(async move {
        let extraction = tokio::time::timeout(TIME_LIMIT, extract(&session, dialogue));
        match session.closed.run_until_cancelled(extraction).await {
            Some(Ok(Err(cause))) => session.notify(format!("No facts were extracted: {cause}")),
            Some(Err(_)) => session.notify("No facts were extracted: the model took too long."),
            Some(Ok(Ok(()))) | None => {}
        }
    });
}

/// What was said since the last extraction, if another is due. The output of tools and commands is
/// left out, because a file or page could otherwise plant a fact.
fn new_dialogue(conversation: &Conversation) -> Option<String> {
    let last = conversation.parts.get::<LastExtraction>();
    let history = conversation.history();
    let messages: Vec<_> = history.messages_after(last.turn.get()).collect();
    let is_too_soon = last.began.get().is_some_and(|began| began.elapsed() < SHORTEST_INTERVAL);
    if messages.len() < FEWEST_NEW_MESSAGES || is_too_soon {
        return None;
    }
    last.turn.set(history.last_turn());
    last.began.set(Some(Instant::now()));
    let mut lines = Vec::new();
    for (role, words) in messages {
        if let Some(words) = words {
            lines.push(format!("{role:?}: {}", text::ends(words, MESSAGE_BYTES)));
        }
    }
    Some(text::tail(&lines.join("\n\n"), DIALOGUE_BYTES).to_owned())
}

async fn extract(session: &Arc<Session>, dialogue: String) -> Result<(), String> {
    let config = session.config();
    session.spend().check_budget(&config).map_err(|error| error.to_string())?;
    let choice = session.choice.get();
    let model = session.process.models.resolve(&config, &choice).await;
    let model = model.map_err(|error| error.to_string())?;
    let reply = model.call(&request(EXTRACT, dialogue), &SilentListener).await;
    let reply = reply.map_err(|error| error.to_string())?;
    session.record_usage(&model, reply.usage);
    let proposals = proposals(&reply.message.text)?;
    let learned: Vec<_> =
        proposals.iter().filter_map(|it| it.fact(session)).take(MOST_EXTRACTED_FACTS).collect();
    let store = move || {
        memory::edit(&config, |facts| {
            for fact in learned {
                if !facts.was_forgotten(&fact) {
                    facts.remember(fact);
                }
            }
        })
    };
    sys::blocking(store).await.map(drop).map_err(|error| error.to_string())
}

/// Has the model merge facts that overlap. It cannot delete one outright. Returns the number of
/// facts before and after.
pub async fn merge_facts(turn: &Turn) -> Result<(usize, usize), String> {
    let session = turn.session.clone();
    let known = sys::blocking(move || memory::known(&session)).await?;
    let before = known.facts.len();
    if before < 2 {
        return Ok((before, before));
    }
    let numbered =
        known.facts.iter().zip(1..).map(|(fact, number)| format!("{number}. {}\n", fact.line()));
    let model = turn.model().await.map_err(|error| error.to_string())?;
    let request = request(MERGE, numbered.collect());
    let reply =
        tokio::time::timeout(TIME_LIMIT, whole_text(turn, &model, &request, Voice::Silent)).await;
    let proposals = proposals(&reply.map_err(|_| "the model took too long")??)?;

    let session = turn.session.clone();
    sys::blocking(move || {
        let merge = |facts: &mut memory::Facts| {
            for mut proposal in proposals {
                proposal.replaces.sort_unstable();
                proposal.replaces.dedup();
                let numbered = |number: &usize| known.facts.get(number.checked_sub(1)?);
                let old: Vec<_> = proposal.replaces.iter().filter_map(numbered).collect();
                if let Some(new) = proposal.fact(&session).filter(|_| old.len() >= 2) {
                    facts.replace(&old, new);
                }
            }
        };
        memory::edit(&session.config(), merge).map_err(|error| error.to_string())?;
        Ok((before, memory::known(&session)?.facts.len()))
    })
    .await
}

fn request(task: &str, material: String) -> Request {
    Request::single(&format!("{task} The categories: {}.", CATEGORIES.join(", ")), material)
}

/// Reads the array in a reply, which may have a fence or a sentence around it.
fn proposals(reply: &str) -> Result<Vec<Proposal>, String> {
    let array =
        reply.find('[').zip(reply.rfind(']')).and_then(|(start, end)| reply.get(start..=end));
    let parsed = array.and_then(|array| serde_json::from_str(array).ok());
    parsed.ok_or_else(|| "the model did not reply with a list of facts; memory is unchanged".into())
}

impl Proposal {
    fn fact(&self, session: &Session) -> Option<Fact> {
        Fact::learned(session, &self.content, &self.category, Provenance::Extraction).ok()
    }
}
