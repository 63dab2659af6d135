//! The model's work on memory: picking facts out of a conversation, and merging them.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use serde::Deserialize;

use super::Voice;
use super::quality::whole_text;
use crate::config::settings;
use crate::knowledge::memory::{self, CATEGORIES, Fact, Provenance};
use crate::llm::{Request, Role, SilentListener};
use crate::session::Conversation;
use crate::session::Session;
use crate::sys::Part;
use crate::turn::Turn;
use crate::{sys, text};

const NEW_MESSAGES: usize = 4;
const INTERVAL: Duration = Duration::from_secs(120);
const TIME: Duration = Duration::from_secs(120);
const MAX_EXTRACTED: usize = 10;

const EXTRACT: &str = r#"List what in this conversation will still matter in later ones: the user's lasting preferences, decisions, and traps of the project. Leave out secrets, guesses and the passing state of a task. Reply only with a JSON array, often empty, of {"content": one self-contained sentence, "category": one of the categories}."#;
const MERGE: &str = r#"These are numbered facts from your long-term memory. Find the groups that say the same thing or belong in one sentence. Reply only with a JSON array, possibly empty, of {"replaces": [two or more numbers], "content": one sentence that loses no detail, "category": one of the categories}."#;

#[derive(Default, Deserialize)]
#[serde(default)]
struct Proposal {
    content: String,
    category: String,
    replaces: Vec<usize>,
}

/// How many messages the last extraction had seen, and when it began.
#[derive(Default)]
struct Progress(Mutex<(usize, Option<Instant>)>);

impl Part for Progress {
    type Scope = Conversation;
}

/// Starts an extraction in the background, if the user has opted in and one is due.
pub fn after_turn(turn: &Turn) {
    let (session, config) = (turn.session.clone(), turn.session.config());
    if !config.get(&settings::MEMORY_EXTRACT) || !config.get(&settings::MEMORY) {
        return;
    }
    let Some(conversation) = unseen(&session) else { return };
    tokio::spawn(async move {
        let extraction = tokio::time::timeout(TIME, extract(&session, conversation));
        match session.closed.run_until_cancelled(extraction).await {
            Some(Ok(Err(cause))) => session.notify(format!("No facts were extracted: {cause}")),
            Some(Err(_)) => session.notify("No facts were extracted: the model took too long."),
            Some(Ok(Ok(()))) | None => {}
        }
    });
}

/// What was said since the last extraction. The output of tools and commands is left out: a file
/// or page could otherwise plant a fact.
fn unseen(session: &Session) -> Option<String> {
    let progress = session.conversation.parts.get::<Progress>();
    let history = session.conversation.history();
    let (seen, began) = &mut *progress.0.lock();
    let count = history.messages().count();
    if count < *seen {
        *seen = 0;
    }
    if count - *seen < NEW_MESSAGES || began.is_some_and(|began| began.elapsed() < INTERVAL) {
        return None;
    }
    let prompts: HashSet<_> = history.turns().map(|(_, prompt)| prompt).collect();
    let said = (history.messages().skip(*seen))
        .filter(|message| message.role == Role::Assistant || prompts.contains(&*message.text));
    let lines: Vec<_> =
        said.map(|it| format!("{:?}: {}", it.role, text::ends(&it.text, 2000))).collect();
    (*seen, *began) = (count, Some(Instant::now()));
    Some(text::tail(&lines.join("\n\n"), 24_000).to_owned())
}

async fn extract(session: &Arc<Session>, conversation: String) -> Result<(), String> {
    let (config, choice) = (session.config(), session.choice.get());
    let model = session.process.models.resolve(&config, &choice).await;
    let model = model.map_err(|error| error.to_string())?;
    let reply = model.call(&request(EXTRACT, conversation), &SilentListener).await;
    let reply = reply.map_err(|error| error.to_string())?;
    session.record_usage(&model, reply.usage);
    let proposals = proposals(&reply.message.text)?;
    let learned: Vec<_> =
        proposals.iter().filter_map(|it| it.fact(session)).take(MAX_EXTRACTED).collect();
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

/// Has the model merge facts that overlap. It cannot delete one outright. Returns how many there
/// were, and are.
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
    let reply = tokio::time::timeout(TIME, whole_text(turn, &model, &request, Voice::Silent)).await;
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

/// The array in a reply, which may have a fence or a sentence around it.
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
