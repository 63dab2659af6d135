//! Shows a dialog that is not the gate's. ACP ties every dialog to a call, so one that has none gets
//! its own.

use layers::schema::{
    Implementation, OptionKind, PermissionOption, ToolCall, ToolContent, ToolKind, ToolStatus,
    Update,
};
use layers::{Answer, Link, Permissions};

use crate::turn::{Button, ButtonEffect, Dialog, Pressed, Topic};

/// Closes the announced call when dropped, so that Stop leaves none pending.
struct Announced<'a> {
    link: &'a Link,
    id: &'a str,
    status: ToolStatus,
}

impl Drop for Announced<'_> {
    fn drop(&mut self) {
        let closed = ToolCall { status: Some(self.status), ..ToolCall::new(self.id) };
        self.link.update(Update::ToolCallUpdate(closed));
    }
}

pub async fn ask(permissions: Permissions, dialog: Dialog) -> Pressed {
    let Dialog { topic, title, text, buttons } = dialog;
    let content = Some(if text.is_empty() { Vec::new() } else { vec![ToolContent::text(text)] });
    let kind = match topic {
        Topic::Network => ToolKind::Fetch,
        Topic::ApprovalLevel => ToolKind::SwitchMode,
        Topic::Question { .. } if merges_buttons(permissions.link()) => {
            return Pressed::NobodyThere;
        }
        Topic::Question { call_id } => {
            let call = ToolCall { title: Some(title), content, ..ToolCall::new(&call_id) };
            return choose(&permissions, &call, &buttons).await;
        }
    };
    let id = format!("call-{:016x}", fastrand::u64(..));
    let call = ToolCall {
        title: Some(title),
        kind: Some(kind),
        status: Some(ToolStatus::Pending),
        content,
        ..ToolCall::new(&id)
    };
    permissions.link().update(Update::ToolCall(call.clone()));
    let mut announced = Announced { link: permissions.link(), id: &id, status: ToolStatus::Failed };
    let pressed = choose(&permissions, &call, &buttons).await;
    let allows = |button: &Button| button.effect != ButtonEffect::Reject;
    if buttons.iter().any(|button| pressed == Pressed::Button(button.id) && allows(button)) {
        announced.status = ToolStatus::Completed;
    }
    pressed
}

/// CodeCompanion shows all buttons of a kind as one, and presses the last of them. The model would
/// get an answer that the user never chose.
fn merges_buttons(link: &Link) -> bool {
    link.peer().get::<Implementation>().is_some_and(|client| client.name == "CodeCompanion.nvim")
}

async fn choose(permissions: &Permissions, call: &ToolCall, buttons: &[Button]) -> Pressed {
    let options: Vec<_> = buttons.iter().map(option).collect();
    match permissions.choose(call, &options).await {
        Ok(chosen) => {
            let button = buttons.iter().find(|button| button.id == chosen);
            button.map_or(Pressed::Nothing, |button| Pressed::Button(button.id))
        }
        Err(Answer::Dismissed | Answer::Cancelled) => Pressed::Nothing,
        Err(_) => Pressed::NobodyThere,
    }
}

fn option(button: &Button) -> PermissionOption {
    let kind = match button.effect {
        ButtonEffect::Allow => OptionKind::AllowOnce,
        ButtonEffect::AllowAlways => OptionKind::AllowAlways,
        ButtonEffect::Reject => OptionKind::RejectOnce,
    };
    PermissionOption { id: button.id.into(), name: button.label.clone(), kind }
}
