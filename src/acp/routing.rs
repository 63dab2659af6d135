//! Does what a prompt asks for: a task for the model, a change of mode or a built-in command.

use std::sync::Arc;

use super::command_list;
use super::resolve::Resolved;
use crate::briefing::PLANNING;
use crate::commands::{self, Attachments, Reply, Route, templates};
use crate::engine::{self, Ending};
use crate::hooks;
use crate::llm::{self, Image, Message};
use crate::session::{Mode, store};
use crate::turn::{Overrides, Turn};

/// What came of a prompt, unless the model failed.
pub enum Handled {
    Ended(Ending),
    /// A slash command failed, and has said why. A script needs to know, but it is no error.
    CommandFailed,
    /// A hook blocked the prompt or ended the turn, which a script needs to know too.
    EndedByHook,
}

const ANSWERED: Handled = Handled::Ended(Ending::Answered);

/// What the model is to work on.
struct Task {
    mode: Mode,
    text: String,
    images: Vec<Image>,
    /// This is what the user wrote, if a command or a template has made `text` of it.
    typed: Option<String>,
    overrides: Overrides,
}

pub async fn follow_route(turn: &Turn, resolved: Resolved) -> Result<Handled, llm::Error> {
    let Resolved { route, images, parts, attached, deferred, mode, .. } = resolved;
    turn.conversation.expect_prompt(parts);
    let documents = deferred.read(turn).await;
    let typed = route.task_command();
    match route {
        Route::Text(text) => answer_text(turn, mode, text, images, &documents).await,
        Route::Switch(_, text) => {
            turn.say(&format!("{} mode: {}.", mode.spec().name, mode.spec().about.to_lowercase()));
            store::save_soon(&turn.session);
            answer_text(turn, mode, text, images, &documents).await
        }
        Route::Command(command, arguments) => {
            let attached = Attachments { text: attached + &documents, images: images.clone() };
            let has_attachments = !attached.text.is_empty() || !images.is_empty();
            let running = command.reply(&commands::REGISTRY, turn, &arguments, attached);
            let handled = match turn.cancel.run_until_cancelled(running).await {
                Some(Reply::Task { mode, text, overrides }) => {
                    return ask_model(turn, Task { mode, text, images, typed, overrides }).await;
                }
                Some(Reply::Answered) => ANSWERED,
                Some(Reply::Said(output)) => {
                    turn.say(&output);
                    if has_attachments {
                        // Some editors attach the open file to every prompt, so this is said once.
                        let name = command.name;
                        turn.session
                            .notify(format!("No model got what was attached to `/{name}`."));
                    }
                    ANSWERED
                }
                Some(Reply::Failed(why)) => fail(turn, &why),
                None => Handled::Ended(Ending::Cancelled),
            };
            let refresh = turn.cancel.run_until_cancelled(command_list::refresh(&turn.session));
            tokio::join!(store::save(&turn.session), refresh);
            Ok(handled)
        }
    }
}

fn fail(turn: &Turn, why: &str) -> Handled {
    turn.say(why);
    Handled::CommandFailed
}

/// Gives the text to the model, after expanding it if it names a template or a skill. The text of
/// the attached `documents` follows it.
async fn answer_text(
    turn: &Turn,
    mode: Mode,
    text: String,
    images: Vec<Image>,
    documents: &str,
) -> Result<Handled, llm::Error> {
    if text.is_empty() && images.is_empty() {
        return Ok(ANSWERED);
    }
    let mut expanded = None;
    if let Some((name, arguments)) = commands::slash_word(&text) {
        expanded = Box::pin(templates::expand(&commands::REGISTRY, turn, name, arguments)).await;
        if expanded.is_none()
            && let Some(refusal) = commands::refusal(&turn.session, name).await
        {
            return Ok(fail(turn, &refusal));
        }
    }
    let (text, overrides, typed) = match expanded {
        Some(Ok((expansion, overrides))) => (expansion, overrides, Some(text)),
        Some(Err(refusal)) => return Ok(fail(turn, &format!("⚠️ {refusal}"))),
        None => (text, Overrides::default(), None),
    };
    ask_model(turn, Task { mode, text: text + documents, images, typed, overrides }).await
}

async fn ask_model(turn: &Turn, task: Task) -> Result<Handled, llm::Error> {
    let Task { mode, text, images, typed, overrides } = task;
    // A failed prompt is kept, so that "go on" has a meaning. Sent again, it takes that one's place.
    let words = typed.as_deref().unwrap_or(&text);
    let is_retry = turn.conversation.history().ends_with_attempt_at(words, &images, PLANNING);
    if is_retry {
        turn.conversation.drop_unanswered_prompt();
    }
    let turn = Turn { overrides: Arc::new(overrides), ..turn.clone() };
    let message = Message { images, ..Message::user(text) };
    Ok(match engine::answer(&turn, mode, message, typed).await? {
        Ending::Answered if hooks::have_ended_turn(&turn) => Handled::EndedByHook,
        ending => Handled::Ended(ending),
    })
}
