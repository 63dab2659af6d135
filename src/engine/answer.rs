//! A turn from its prompt to its end. `begin` is the one point at which a prompt enters the
//! conversation, and `end` the one at which a turn leaves it finished.

use std::sync::Arc;

use super::ask::{Asker, Speaker};
use super::gathering::model_and_knowledge;
use super::outcome::Ending;
use super::run::{MOST_STEPS, Run};
use super::{plan, subagent};
use crate::config::settings;
use crate::llm::{self, Message};
use crate::passes::extraction;
use crate::session::{Mode, Session, store};
use crate::sys::{Part, Slot};
use crate::turn::{Turn, Voice};
use crate::{briefing, checkpoint, hooks, knowledge, sys, tools};

/// Whether the session's last turn failed. The next turn reads the settings again if it did.
#[derive(Default)]
struct LastTurnFailed(Slot<bool>);

impl Part for LastTurnFailed {
    type Scope = Session;
}

/// Answers the user's message. `typed` is what the user wrote, if a template changed it.
pub async fn answer(
    turn: &Turn,
    mode: Mode,
    message: Message,
    typed: Option<String>,
) -> Result<Ending, llm::Error> {
    let beginning = Box::pin(begin(turn, mode, message, typed));
    let begun = turn.cancel.run_until_cancelled(beginning).await;
    let Some(begun) = begun else { return Ok(Ending::Cancelled) };
    turn.show_notices();
    let ending = match begun {
        Ok(None) => Ok(Ending::Answered),
        Ok(Some(mut run)) => {
            let is_planning = mode.acts() && !turn.overrides.only_reads && plan::announce(turn);
            let mut ending = run.finish().await;
            if is_planning
                && matches!(ending, Ok(Ending::Answered))
                && plan::is_approved(turn).await
            {
                ending = run.finish().await;
            }
            end(turn, mode, &ending).await;
            ending
        }
        Err(error) => Err(error),
    };
    if ending.is_err() {
        turn.session.parts.get::<LastTurnFailed>().0.set(true);
    }
    ending
}

/// Gathers what the run needs, and only then puts the prompt in the history. So a turn that fails
/// or is stopped here leaves no trace. There is no run if a hook has dropped the prompt.
async fn begin(
    turn: &Turn,
    mode: Mode,
    mut message: Message,
    mut typed: Option<String>,
) -> Result<Option<Run>, llm::Error> {
    let session = &turn.session;
    reload_settings_after_failure(session).await;
    store::adopt(session).await;
    let (turn, model, mut knowledge) =
        model_and_knowledge(turn.clone(), mode, &message.text).await?;
    let Some(from_hooks) = hooks::at_prompt(&turn, typed.as_ref().unwrap_or(&message.text)).await
    else {
        return Ok(None);
    };
    knowledge.relevant.extend(from_hooks);

    let mut tools = Vec::new();
    if mode.acts() {
        tools = tools::offered(session, &model, Some(subagent::tool())).await;
    }
    knowledge.relevant.extend(tools::files::changes_since_seen(&turn).await);
    for skill in &knowledge.invoked {
        typed.get_or_insert_with(|| message.text.clone());
        message.text.extend(["\n\n", skill.to_string().trim_end()]);
    }
    let background = briefing::background(&turn, mode, &model, knowledge).await;
    turn.conversation.push_prompt_with(message, typed, background);

    let personas_limit = knowledge::agents::step_limit_in(&turn.conversation).unwrap_or(MOST_STEPS);
    let step_limit = session.config().get(&settings::MAX_TURNS).min(personas_limit).min(MOST_STEPS);
    let asker = Asker { turn, mode, model, tools, speaker: Speaker::Main, voice: Voice::Answer };
    Ok(Some(Run::new(asker, step_limit)))
}

/// Settles what stays in the history, and saves it.
async fn end(turn: &Turn, mode: Mode, ending: &Result<Ending, llm::Error>) {
    let session = &turn.session;
    match ending {
        Ok(Ending::Answered) => extraction::after_turn(turn),
        Ok(Ending::Refusal) => checkpoint::drop_refused_turn(session).await,
        // If a prompt that the provider cannot take were kept, every later one would fail too.
        Err(llm::Error::Overflow(_) | llm::Error::Rejected { .. }) => {
            session.conversation.drop_unanswered_prompt();
        }
        Err(_) | Ok(Ending::Cancelled) if !mode.acts() => {
            session.conversation.drop_unanswered_prompt();
        }
        _ => {}
    }
    if turn.cancel.is_cancelled() {
        store::save_soon(session);
    } else {
        store::save(session).await;
    }
}

/// The error named a setting to mend, and the user may have mended it in a `.env` file.
async fn reload_settings_after_failure(session: &Session) {
    let has_failed = session.parts.get::<LastTurnFailed>().0.replace(false);
    if has_failed {
        let old = session.config();
        let new = sys::blocking(move || old.reloaded()).await;
        session.config.set(Arc::new(new));
    }
}
