//! Stands by while a call runs at the sandbox level: asks the user about each new host that is
//! wanted, and notes when a confined command ran, so that its files are known as the thread's own.

use std::collections::HashMap;
use std::time::SystemTime;

use layers::tool::{ErrorOf, Permitted, ToolResult};
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;
use tower::ServiceExt;
use url::Url;

use super::from_fn::Next;
use super::invocation::Grant;
use super::request::Prepared;
use super::unasked::note_unanswered;
use crate::config::ApprovalLevel;
use crate::policy::{approval, confinement, hosts};
use crate::sys::Part;
use crate::turn::{Button, ButtonEffect, Dialog, Output, Pressed, Topic, Turn};

/// Why each host was refused in this turn. A program that retries raises no second dialog.
#[derive(Default)]
struct RefusedHosts(Mutex<HashMap<String, String>>);

impl Part for RefusedHosts {
    type Scope = Turn;
}

pub async fn ask_about_hosts(
    permitted: Permitted<Prepared, Grant>,
    next: Next<Permitted<Prepared, Grant>, Output, ErrorOf<Prepared>>,
) -> ToolResult<Prepared> {
    let turn = permitted.tool.turn.clone();
    if !hosts::may_ask(&turn.session) {
        return next.oneshot(permitted).await;
    }
    let call = &permitted.tool.call;
    let url = call.action.arguments.get("url").and_then(|url| Url::parse(url).ok());
    // During a long wait, the user may well make files of their own.
    let makes_own_files = permitted.grant.sandboxed && !call.waits;
    if !call.parallel && !permitted.grant.sandboxed {
        // After an edit, running a command again is a new attempt and no plea to leave the sandbox.
        confinement::forget_stopped(&turn.session);
    }

    let has_ended = CancellationToken::new();
    let running = async {
        // Asking first keeps the user's thinking out of the call's time limit. The call then meets
        // the answer when it asks for itself.
        if let Some(url) = url {
            let _ = hosts::admit_fetch(&turn.session, &url).await;
        }
        let start = SystemTime::now();
        let result = next.oneshot(permitted).await;
        if makes_own_files {
            confinement::note_activity(&turn.session, start);
        }
        has_ended.cancel();
        result
    };
    // A dialog that is open when the call ends stays, since its answer counts for the next try.
    let asking = async {
        while let Some(Some(question)) =
            has_ended.run_until_cancelled(hosts::next_question(&turn.session)).await
        {
            let answer = ask_once_a_turn(&turn, &question.host).await;
            question.answer(answer);
        }
    };
    tokio::join!(running, asking).0
}

async fn ask_once_a_turn(turn: &Turn, host: &str) -> Result<(), String> {
    let refused = turn.parts.get::<RefusedHosts>();
    let earlier = refused.0.lock().get(host).cloned();
    if let Some(cause) = earlier {
        return Err(cause);
    }
    let answer = ask(turn, host).await;
    if let Err(cause) = &answer {
        refused.0.lock().insert(host.to_owned(), cause.clone());
    }
    answer
}

async fn ask(turn: &Turn, host: &str) -> Result<(), String> {
    const FOR_THREAD: &str = "allow-once";
    const FOR_PROJECT: &str = "allow-always";
    let title = format!("Connect to {host} from the sandbox");
    let dialog = Dialog {
        topic: Topic::Network,
        title: title.clone(),
        text: format!("Whatever a command can read, it could send to `{host}`."),
        buttons: vec![
            Button::new(FOR_THREAD, "Allow this host in this thread", ButtonEffect::Allow),
            Button::new(
                FOR_PROJECT,
                "Always allow this host in this project",
                ButtonEffect::AllowAlways,
            ),
            Button::new("reject-once", "Reject", ButtonEffect::Reject),
        ],
    };
    match turn.tools.ask(dialog).await {
        Pressed::Button(FOR_THREAD) => {}
        Pressed::Button(FOR_PROJECT) => {
            hosts::allow_for_project(&turn.session, host.to_owned()).await
        }
        Pressed::Button(_) | Pressed::Nothing => {
            return Err(format!(
                "The user did not let the sandbox reach {host}. Do not work around that."
            ));
        }
        Pressed::NobodyThere => {
            note_unanswered(turn, &title, Some(ApprovalLevel::Auto));
            return Err(format!(
                "The sandbox stopped a connection to {host}, as nobody was there to allow it."
            ));
        }
    }
    approval::allow_host(&turn.session, host.to_owned());
    Ok(())
}
