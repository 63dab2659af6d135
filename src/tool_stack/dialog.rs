//! Shows a dialog that is about no tool call. ACP ties every dialog to one, so it gets its own.

use layers::schema::{
    OptionKind, PermissionOption, ToolCall, ToolContent, ToolKind, ToolStatus, Update,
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
    let id = format!("call-{:016x}", fastrand::u64(..));
    let call = ToolCall {
        title: Some(dialog.title),
        kind: Some(match dialog.topic {
            Topic::Network => ToolKind::Fetch,
            Topic::ApprovalLevel => ToolKind::SwitchMode,
        }),
        status: Some(ToolStatus::Pending),
        content: Some(vec![ToolContent::text(dialog.text)]),
        ..ToolCall::new(&id)
    };
    permissions.link().update(Update::ToolCall(call.clone()));
    let mut announced = Announced { link: permissions.link(), id: &id, status: ToolStatus::Failed };

    let options: Vec<_> = dialog.buttons.iter().map(option).collect();
    let chosen = match permissions.choose(&call, &options).await {
        Ok(chosen) => chosen,
        Err(Answer::Dismissed | Answer::Cancelled) => return Pressed::Nothing,
        Err(_) => return Pressed::NobodyThere,
    };
    let Some(button) = dialog.buttons.iter().find(|button| button.id == chosen) else {
        return Pressed::Nothing;
    };
    if button.effect != ButtonEffect::Reject {
        announced.status = ToolStatus::Completed;
    }
    Pressed::Button(button.id)
}

fn option(button: &Button) -> PermissionOption {
    let kind = match button.effect {
        ButtonEffect::Allow => OptionKind::AllowOnce,
        ButtonEffect::AllowAlways => OptionKind::AllowAlways,
        ButtonEffect::Reject => OptionKind::RejectOnce,
    };
    PermissionOption { id: button.id.into(), name: button.label.clone(), kind }
}
