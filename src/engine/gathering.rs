//! Reads the set-up afresh for a new prompt, and finds the model and the knowledge that answer it.

use std::ops::ControlFlow::{Break, Continue};
use std::sync::Arc;

use futures::FutureExt;

use crate::knowledge::{self, Assembled, Assembly};
use crate::llm::{self, Model};
use crate::session::{Mode, Process};
use crate::sys::{Part, Places};
use crate::turn::Turn;
use crate::{policy, setup, sys};

/// Prompts that come in a crowd take turns at these threads. If all set out at once, they would also
/// come back at once, and a Stop would wait behind every one of them.
#[derive(Default)]
struct GatheringThreads(Places<8>);

impl Part for GatheringThreads {
    type Scope = Process;
}

/// A skill among the knowledge may ask for another model or effort. The turn that is returned has
/// that wish among its overrides.
pub async fn model_and_knowledge(
    mut turn: Turn,
    mode: Mode,
    prompt: &str,
) -> Result<(Turn, Model, Assembled), llm::Error> {
    let (mut knowledge, usual) = with_usual_model(&turn, mode, prompt).await?;
    let wish = &knowledge.choice;
    if wish.model.is_none() && wish.effort.is_none() {
        return Ok((turn, usual, knowledge));
    }
    let choice = &mut Arc::make_mut(&mut turn.overrides).choice;
    if choice.model.is_none() {
        choice.model.clone_from(&wish.model);
    }
    choice.effort = choice.effort.or(wish.effort);
    let model = turn.model().await?;
    if model.window != usual.window {
        let again =
            knowledge::assemble(&turn.session, mode, &model, prompt, policy::readable).await;
        // Only the first look finds that a context is gone.
        let lost_a_context = knowledge.lost_a_context || again.lost_a_context;
        knowledge = Assembled { lost_a_context, ..again };
    }
    Ok((turn, model, knowledge))
}

/// The model depends on the logins, and the knowledge on the model's window. The model is nearly
/// always known without a wait, and then one trip to another thread serves all three.
async fn with_usual_model(
    turn: &Turn,
    mode: Mode,
    prompt: &str,
) -> Result<(Assembled, Model), llm::Error> {
    let assembly = Assembly::new(&turn.session, mode, prompt, policy::readable);
    let owner = turn.clone();
    let mut resolving = async move { owner.model().await }.boxed();
    let threads = turn.session.process.parts.get::<GatheringThreads>();
    let thread = threads.0.take().await;
    let turn = turn.clone();
    let progress = sys::blocking(move || {
        setup::reload_once_on_this_thread(&turn);
        // Stop does not wait for this thread, so nothing more may begin here after it.
        if !turn.cancel.is_cancelled()
            && let Some(model) = (&mut resolving).now_or_never()
        {
            return Break(model.map(|model| (assembly.run(&model), model)));
        }
        Continue((resolving, assembly))
    })
    .await;
    drop(thread);
    match progress {
        Break(gathered) => gathered,
        // The keychain or a server has to be asked.
        Continue((resolving, assembly)) => {
            let model = resolving.await?;
            Ok((assembly.run_off_thread(&model).await, model))
        }
    }
}
